// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Adapters: one for each InfiniBand or RoCE port, for as long as its device exists. */

#include <linux/cpu.h>
#include <linux/inetdevice.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <net/addrconf.h>

#include "kdapl_ib.h"

struct kdapl_port {
	struct dat_provider provider;
	struct ib_device *device;	/* NULL if the port is not registered */
	u32 number;
};

struct workqueue_struct *kdapl_wq;

void *kdapl_object_new(struct dat_adapter *ia, size_t size, const struct dat_object_ops *ops)
{
	struct dat_object *obj = kzalloc(size, GFP_KERNEL);

	if (obj) {
		obj->ia = ia;
		obj->ops = ops;
	}
	return obj;
}

u32 kdapl_object_finish(struct dat_object *obj, enum dat_handle_type type, u32 ret,
			struct dat_object **result)
{
	if (!ret)
		ret = dat_object_add(obj->ia, obj, type);
	if (ret)
		dat_object_destroy(obj);
	else
		*result = obj;
	return ret;
}

static long run_softirqs(void *unused)
{
	local_bh_disable();
	local_bh_enable();
	return 0;
}

/*
 * Soft-RoCE in Linux 6.1 notifies from a tasklet inside the completion queue, and
 * frees the queue without waiting for it. Two passes, because a tasklet that is
 * pending on one CPU is put off for as long as it runs on another.
 */
void kdapl_finish_notifications(struct kdapl_ia *ia)
{
	int pass, cpu;

	if (!ia->software)
		return;
	cpus_read_lock();
	for (pass = 0; pass < 2; pass++)
		for_each_online_cpu(cpu)
			work_on_cpu(cpu, run_softirqs, NULL);
	cpus_read_unlock();
}

static bool nth_ipv4(struct net_device *netdev, int *n, union kdapl_address *address)
{
	struct in_device *in = __in_dev_get_rcu(netdev);
	const struct in_ifaddr *entry;

	if (!in)
		return false;
	in_dev_for_each_ifa_rcu(entry, in) {
		if ((*n)--)
			continue;
		address->v4.sin_addr.s_addr = entry->ifa_local;
		return true;
	}
	return false;
}

static bool nth_ipv6(struct net_device *netdev, int *n, union kdapl_address *address)
{
	struct inet6_dev *in = __in6_dev_get(netdev);
	struct inet6_ifaddr *entry;

	if (!in)
		return false;
	list_for_each_entry_rcu(entry, &in->addr_list, if_list) {
		if (entry->scope || (*n)--)
			continue;
		address->v6.sin6_addr = entry->addr;
		return true;
	}
	return false;
}

/* By number, because what we then do with an address sleeps. */
static bool nth_address(sa_family_t family, int n, union kdapl_address *address)
{
	struct net_device *netdev;
	bool found = false;

	memset(address, 0, sizeof(*address));
	address->any.sa_family = family;
	rcu_read_lock();
	for_each_netdev_rcu(&init_net, netdev) {
		if (netdev->flags & IFF_LOOPBACK)
			continue;
		found = family == AF_INET ? nth_ipv4(netdev, &n, address) :
					    nth_ipv6(netdev, &n, address);
		if (found)
			break;
	}
	rcu_read_unlock();
	return found;
}

static int ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* rdma_cm alone knows which port an address belongs to, through IPoIB, VLANs and bonds. */
static bool address_is_ours(struct kdapl_ia *ia)
{
	struct rdma_cm_id *id;
	bool ours;

	id = rdma_create_id(&init_net, ignore_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return false;
	ours = !rdma_bind_addr(id, &ia->address.any) && id->device == ia->device &&
	       id->port_num == ia->port;
	if (ours)
		ia->gid_index = id->route.addr.dev_addr.sgid_attr->index;
	rdma_destroy_id(id);
	return ours;
}

static bool find_address(struct kdapl_ia *ia, sa_family_t family)
{
	int n;

	for (n = 0; nth_address(family, n, &ia->address); n++)
		if (address_is_ours(ia))
			return true;
	return false;
}

static void describe(struct kdapl_ia *ia, const struct ib_port_attr *port)
{
	const struct ib_device_attr *device = &ia->device->attrs;
	int iov = min3(device->max_send_sge, device->max_recv_sge, KDAPL_MAX_IOV);
	struct dat_ia_attr *attr = &ia->base.attr;

	snprintf(attr->vendor_name, sizeof(attr->vendor_name), "0x%06x", device->vendor_id);
	attr->hardware_version_major = device->hw_ver;
	attr->firmware_version_major = device->fw_ver >> 32;
	attr->firmware_version_minor = (device->fw_ver >> 16) & 0xffff;
	attr->ia_address_ptr = &ia->address.any;
	attr->max_eps = device->max_qp;
	attr->max_dto_per_ep = min(device->max_qp_wr, device->max_cqe);
	attr->max_rdma_read_per_ep_in = min_t(int, device->max_qp_rd_atom, U8_MAX);
	attr->max_rdma_read_per_ep_out = min_t(int, device->max_qp_init_rd_atom, U8_MAX);
	attr->max_iov_segments_per_dto = iov;
	attr->max_iov_segments_per_rdma_read = min(iov, device->max_sge_rd);
	attr->max_iov_segments_per_rdma_write = iov;
	attr->max_lmrs = device->max_mr;
	/* Drivers that have no limit say UINT_MAX, and a scatterlist's length has 32 bits. */
	attr->max_lmr_block_size = min_t(u64, (u64)device->max_fast_reg_page_list_len * PAGE_SIZE,
					 SZ_2G);
	attr->max_lmr_virtual_address = U64_MAX;
	attr->max_rmr_target_address = U64_MAX;
	attr->max_pzs = device->max_pd;
	attr->max_message_size = port->max_msg_sz;
	attr->max_rdma_size = port->max_msg_sz;
	attr->max_srqs = device->max_srq;
	attr->max_ep_per_srq = device->max_qp;
	attr->max_recv_per_srq = min(device->max_srq_wr, device->max_cqe);
	attr->max_rdma_read_in = device->max_res_rd_atom;
	attr->max_rdma_read_out = INT_MAX;
	attr->max_rdma_read_per_ep_out_guaranteed = true;
	attr->dma_device = get_device(ia->device->dma_device);
}

static void device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct kdapl_ia *ia = container_of(handler, struct kdapl_ia, device_events);

	if (event->event == IB_EVENT_DEVICE_FATAL)
		dat_async_deliver(&ia->base.obj, DAT_ASYNC_ERROR_IA_CATASTROPHIC,
				  DAT_IA_CATASTROPHIC_ERROR);
}

static void ia_stop(struct dat_object *obj)
{
	struct kdapl_ia *ia = to_ia(obj->ia);

	kdapl_links_destroy(ia);
	ib_unregister_event_handler(&ia->device_events);
	ia->device = NULL;
}

static const struct dat_object_ops ia_ops = {
	.stop = ia_stop,
};

static u32 ia_open(struct dat_provider *provider, struct dat_adapter **result)
{
	struct kdapl_port *port = container_of(provider, struct kdapl_port, provider);
	struct ib_port_attr port_attr;
	struct kdapl_ia *ia;

	if (ib_query_port(port->device, port->number, &port_attr))
		return DAT_OUT_OF(DEVICE);
	ia = kdapl_object_new(NULL, sizeof(*ia), &ia_ops);
	if (!ia)
		return DAT_OUT_OF(MEMORY);
	ia->base.obj.ia = &ia->base;
	ia->device = port->device;
	ia->port = port->number;
	ia->software = ib_uses_virt_dma(ia->device);
	if (!find_address(ia, AF_INET) && !find_address(ia, AF_INET6)) {
		kfree(ia);
		return DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
	}
	ia->base.reserved_lmr = kdapl_lmr_reserved(&ia->base);
	if (!ia->base.reserved_lmr) {
		kfree(ia);
		return DAT_OUT_OF(MEMORY);
	}

	describe(ia, &port_attr);
	kdapl_links_init(ia);
	INIT_IB_EVENT_HANDLER(&ia->device_events, ia->device, device_event);
	ib_register_event_handler(&ia->device_events);
	*result = &ia->base;
	return DAT_SUCCESS;
}

static void ia_close(struct dat_adapter *base)
{
	cancel_work_sync(&to_ia(base)->link_work);
	put_device(base->attr.dma_device);
}

static const struct dat_provider_attr provider_attr = {
	.provider_name = KBUILD_MODNAME,
	.provider_version_major = 1,
	.dapl_version_major = DAT_VERSION_MAJOR,
	.dapl_version_minor = DAT_VERSION_MINOR,
	.lmr_mem_types_supported = DAT_MEM_TYPE_VIRTUAL | DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_PHYSICAL |
				   DAT_MEM_TYPE_PLATFORM | DAT_MEM_TYPE_IA,
	.iov_ownership_on_return = DAT_IOV_CONSUMER,
	.dat_qos_supported = DAT_QOS_BEST_EFFORT,
	.completion_flags_supported = DAT_COMPLETION_SUPPRESS_FLAG |
				      DAT_COMPLETION_SOLICITED_WAIT_FLAG |
				      DAT_COMPLETION_UNSIGNALLED_FLAG |
				      DAT_COMPLETION_BARRIER_FENCE_FLAG,
	.is_thread_safe = true,
	.max_private_data_size = KDAPL_REQUEST_DATA_SIZE,
	.ep_creator = DAT_PSP_CREATES_EP_IFASKED,
	.optimal_buffer_alignment = DAT_OPTIMAL_ALIGNMENT,
	.srq_watermarks_supported = 1,
	.srq_ep_pz_difference_supported = true,
	.srq_info_supported = 1,
	.ep_recv_info_supported = 1,
};

static const struct dat_provider_ops provider_ops = {
	.owner = THIS_MODULE,
	.attr = &provider_attr,
	.max_reply_data_size = IB_CM_REP_PRIVATE_DATA_SIZE,
	.ia_open = ia_open,
	.ia_close = ia_close,
	.pz_create = kdapl_pz_create,
	.lmr_create = kdapl_lmr_create,
	.lmr_allocate = kdapl_lmr_allocate,
	.lmr_fill = kdapl_lmr_fill,
	.lmr_invalidate = kdapl_lmr_invalidate,
	.lmr_query = kdapl_lmr_query,
	.lmr_sync = kdapl_lmr_sync,
	.ep_create = kdapl_ep_create,
	.ep_query = kdapl_ep_query,
	.ep_modify = kdapl_ep_modify,
	.ep_connect = kdapl_ep_connect,
	.ep_disconnect = kdapl_ep_disconnect,
	.ep_reset = kdapl_ep_reset,
	.ep_post = kdapl_ep_post,
	.ep_status = kdapl_ep_status,
	.srq_create = kdapl_srq_create,
	.srq_query = kdapl_srq_query,
	.srq_resize = kdapl_srq_resize,
	.srq_set_lw = kdapl_srq_set_lw,
	.srq_post = kdapl_srq_post,
	.sp_create = kdapl_sp_create,
	.sp_query = kdapl_sp_query,
	.cr_query = kdapl_cr_query,
	.cr_accept = kdapl_cr_accept,
	.cr_reject = kdapl_cr_reject,
	.cr_handoff = kdapl_cr_handoff,
};

#define NAME_SIZE	(IB_DEVICE_NAME_MAX + 12)

static const char *port_name(char name[NAME_SIZE], struct ib_device *device, u32 number)
{
	snprintf(name, NAME_SIZE, "%s-%u", dev_name(&device->dev), number);
	return name;
}

static struct ib_client client;

static int add_device(struct ib_device *device)
{
	struct kdapl_port *ports;
	char name[NAME_SIZE];
	u32 number;

	if (device->node_type != RDMA_NODE_IB_CA ||
	    !(device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return -EOPNOTSUPP;
	ports = kcalloc(rdma_end_port(device) + 1, sizeof(*ports), GFP_KERNEL);
	if (!ports)
		return -ENOMEM;

	rdma_for_each_port(device, number) {
		struct kdapl_port *port = &ports[number];

		if (!rdma_cap_ib_cm(device, number))
			continue;
		port->provider.ops = &provider_ops;
		port->device = device;
		port->number = number;
		if (dat_registry_add_provider(&port->provider, port_name(name, device, number))) {
			dev_warn(&device->dev, "the kDAPL adapter name %s is taken\n", name);
			port->device = NULL;
		}
	}
	ib_set_client_data(device, &client, ports);
	return 0;
}

/* Clients leave in reverse order of arrival, so rdma_cm still works here. */
static void remove_device(struct ib_device *device, void *data)
{
	struct kdapl_port *ports = data;
	u32 number;

	rdma_for_each_port(device, number)
		if (ports[number].device)
			dat_registry_remove_provider(&ports[number].provider);
	kfree(ports);
}

static void rename_device(struct ib_device *device, void *data)
{
	struct kdapl_port *ports = data;
	char name[NAME_SIZE];
	u32 number;

	rdma_for_each_port(device, number)
		if (ports[number].device)
			dat_registry_rename_provider(&ports[number].provider,
						     port_name(name, device, number));
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
	.rename = rename_device,
};

static int __init kdapl_ib_init(void)
{
	int ret;

	kdapl_wq = alloc_workqueue(KBUILD_MODNAME, WQ_HIGHPRI, 0);
	if (!kdapl_wq)
		return -ENOMEM;
	ret = ib_register_client(&client);
	if (ret)
		destroy_workqueue(kdapl_wq);
	return ret;
}

static void __exit kdapl_ib_exit(void)
{
	ib_unregister_client(&client);
	destroy_workqueue(kdapl_wq);
}

module_init(kdapl_ib_init);
module_exit(kdapl_ib_exit);

MODULE_DESCRIPTION("kDAPL 1.2 provider for InfiniBand and RoCE");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_IMPORT_NS(KDAT_PROVIDER);
