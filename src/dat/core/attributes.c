/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What an adapter and its provider say of themselves. */
#include "dat/core/manager.h"
#include "ib/link.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
	PROVIDER_MAJOR = 2,
	PROVIDER_MINOR = 0
};

enum ibv_mtu dapl_ia_mtu(const struct dapl_ia *ia)
{
	enum ibv_mtu mtu = ia->port.attr.active_mtu;

	while (mtu > IBV_MTU_256 && ib_mtu_bytes(mtu) > ia->settings.mtu_bytes)
		mtu--;
	return mtu;
}

uint8_t dapl_ia_service_level(const struct dapl_ia *ia, DAT_QOS qos, uint8_t fallback)
{
	const struct dapl_settings *settings = &ia->settings;
	const uint32_t levels[] = { settings->throughput_level, settings->latency_level,
				    settings->economy_level, settings->premium_level };

	for (size_t bit = 0; bit < ARRAY_SIZE(levels); bit++)
		if (qos & 1U << bit && levels[bit] != DAPL_UNSET)
			return levels[bit];
	return fallback;
}

DAT_COUNT dapl_ia_max_dtos(const struct dapl_ia *ia)
{
	return MIN(ia->port.limits.max_qp_wr - DAPL_HIDDEN_MAX, (DAT_COUNT)ia->settings.work_max);
}

void dapl_ia_set_attribute(struct dapl_ia *ia, const char *name, const char *format, ...)
{
	char value[DAPL_ATTRIBUTE_SIZE];
	DAT_COUNT index = 0;
	va_list arguments;

	while (index < ia->attribute_count && strcmp(ia->attributes[index].name, name) != 0)
		index++;
	assert(index < DAPL_ATTRIBUTES_MAX);
	if (index == ia->attribute_count)
		ia->attributes[ia->attribute_count++] =
			(DAT_NAMED_ATTR){ name, ia->attribute_values[index] };
	va_start(arguments, format);
	vsnprintf(value, sizeof(value), format, arguments);
	va_end(arguments);
	/* Another thread may be reading the result of an earlier query. */
	if (strcmp(ia->attribute_values[index], value) != 0)
		memcpy(ia->attribute_values[index], value, strlen(value) + 1);
}

static void set_flag(struct dapl_ia *ia, const char *name, bool value)
{
	dapl_ia_set_attribute(ia, name, "%s", value ? "TRUE" : "FALSE");
}

/* As groups of four digits. */
static void set_hexadecimal(struct dapl_ia *ia, const char *name, const void *value, size_t size)
{
	const uint8_t *bytes = value;
	char text[DAPL_ATTRIBUTE_SIZE];

	for (size_t group = 0; group < size / 2; group++)
		snprintf(text + 5 * group, 6, "%02x%02x:", bytes[2 * group], bytes[2 * group + 1]);
	dapl_ia_set_attribute(ia, name, "%.*s", (int)(size / 2 * 5 - 1), text);
}

static bool has_attribute(const struct dapl_ia *ia, const char *name)
{
	for (DAT_COUNT index = 0; index < ia->attribute_count; index++)
		if (!strcmp(ia->attributes[index].name, name))
			return true;
	return false;
}

static void describe(struct dapl_ia *ia)
{
	static const char *const states[] = { "NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "DEFER" };
	const struct rdma_port *port = &ia->port;
	bool infiniband = !dapl_ia_is_iwarp(ia);
	bool atomics = port->limits.atomic_cap != IBV_ATOMIC_NONE;

	dapl_ia_set_attribute(ia, "DAT_IB_PROVIDER_NAME", "%s", dapl_manager.name);
	dapl_ia_set_attribute(ia, "DAT_IB_DEVICE_NAME", "%s", port->device);
	if (!has_attribute(ia, "DAT_IB_CONNECTIVITY_MODE"))
		dapl_ia_set_attribute(ia, "DAT_IB_CONNECTIVITY_MODE", "DIRECT");
	set_flag(ia, "DAT_IB_RDMA_READ", port->limits.max_qp_init_rd_atom > 0);
	set_hexadecimal(ia, "DAT_IB_NODE_GUID", &port->limits.node_guid, sizeof(__be64));
	set_hexadecimal(ia, "DAT_IB_GID", &port->gid, sizeof(port->gid));
	dapl_ia_set_attribute(ia, "DAT_IB_TRANSPORT_MTU", "%u", ib_mtu_bytes(dapl_ia_mtu(ia)));
	dapl_ia_set_attribute(ia, "DAT_IB_PORT_STATUS", "%s",
			      port->attr.state < ARRAY_SIZE(states) ? states[port->attr.state]
								    : "UNKNOWN");
	dapl_ia_set_attribute(ia, "DAT_IB_PORT_NUMBER", "%u", port->number);
	set_flag(ia, "DAT_EXTENSION_INTERFACE", true);
	set_flag(ia, DAT_IB_ATTR_FETCH_AND_ADD, atomics);
	set_flag(ia, DAT_IB_ATTR_CMP_AND_SWAP, atomics);
	set_flag(ia, DAT_IB_ATTR_IMMED_DATA, infiniband);
	set_flag(ia, DAT_IB_ATTR_UD, dapl_manager.datagrams && port->limits.max_ah);
	set_flag(ia, DAT_IB_ATTR_COUNTERS, true);
}

static void fill_adapter(struct dapl_ia *ia, DAT_IA_ATTR *attr)
{
	const struct ibv_device_attr *limits = &ia->port.limits;
	bool iwarp = dapl_ia_is_iwarp(ia);
	char *rest;

	*attr = (DAT_IA_ATTR){
		.hardware_version_major = limits->hw_ver,
		.firmware_version_major = strtoul(limits->fw_ver, &rest, 10),
		.ia_address_ptr = &ia->address.any,
		.max_eps = limits->max_qp,
		.max_dto_per_ep = dapl_ia_max_dtos(ia),
		.max_rdma_read_per_ep_in = limits->max_qp_rd_atom,
		.max_rdma_read_per_ep_out = limits->max_qp_init_rd_atom,
		.max_evds = limits->max_cq,
		.max_evd_qlen = limits->max_cqe,
		.max_iov_segments_per_dto = limits->max_sge,
		.max_lmrs = limits->max_mr,
		.max_lmr_block_size = MIN(limits->max_mr_size, UINT32_MAX),
		.max_lmr_virtual_address = UINTPTR_MAX,
		.max_pzs = limits->max_pd,
		.max_message_size = ia->port.attr.max_msg_sz,
		.max_rdma_size = ia->port.attr.max_msg_sz,
		.max_rmrs = limits->max_mw ? limits->max_mw : limits->max_mr,
		.max_rmr_target_address = UINTPTR_MAX,
		.max_srqs = limits->max_srq,
		.max_ep_per_srq = limits->max_srq ? limits->max_qp : 0,
		.max_recv_per_srq = limits->max_srq_wr,
		.max_iov_segments_per_rdma_read = iwarp ? 1 : limits->max_sge,
		.max_iov_segments_per_rdma_write = limits->max_sge,
		.max_rdma_read_in = limits->max_qp_rd_atom,
		.max_rdma_read_out = limits->max_qp_init_rd_atom,
		.max_rdma_read_per_ep_in_guaranteed = DAT_TRUE,
		.max_rdma_read_per_ep_out_guaranteed = DAT_TRUE,
		.zb_supported = DAT_TRUE,
		.extension_supported = iwarp ? DAT_EXTENSION_NONE : DAT_EXTENSION_IB,
		.extension_version = DAT_IB_EXTENSION_VERSION,
	};
	attr->firmware_version_minor = *rest ? strtoul(rest + 1, NULL, 10) : 0;
	snprintf(attr->adapter_name, sizeof(attr->adapter_name), "%s", ia->port.device);
	snprintf(attr->vendor_name, sizeof(attr->vendor_name), "%#x", limits->vendor_id);
}

static void fill_provider(struct dapl_ia *ia, DAT_PROVIDER_ATTR *attr)
{
	bool shares = ia->port.limits.max_srq > 0;

	describe(ia);
	*attr = (DAT_PROVIDER_ATTR){
		.provider_version_major = PROVIDER_MAJOR,
		.provider_version_minor = PROVIDER_MINOR,
		/* The original registry finds its entry again by these three. */
		.dapl_version_major = ia->entry->info.dapl_version_major,
		.dapl_version_minor = ia->entry->info.dapl_version_minor,
		.is_thread_safe = ia->entry->info.is_thread_safe,
		.lmr_mem_types_supported = DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL,
		.iov_ownership_on_return = DAT_IOV_CONSUMER,
		.dat_qos_supported = (DAT_QOS)DAPL_QOS_ALL,
		.completion_flags_supported =
			DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG |
			DAT_COMPLETION_BARRIER_FENCE_FLAG | DAT_COMPLETION_EVD_THRESHOLD_FLAG,
		.max_private_data_size = (DAT_COUNT)dapl_manager.request_data,
		.ep_creator = DAT_PSP_CREATES_EP_IFASKED,
		.pz_support = DAT_PZ_UNIQUE,
		.optimal_buffer_alignment = DAT_OPTIMAL_ALIGNMENT,
		.srq_supported = shares,
		.srq_watermarks_supported = shares ? 0x111 : 0, /* low, soft high and hard high */
		.srq_ep_pz_difference_supported = shares,
		.srq_info_supported = shares ? 0x11 : 0, /* both counts */
		.ep_recv_info_supported = 0x11,
		.dto_async_return_guaranteed = DAT_TRUE,
		.rdma_write_for_rdma_read_req = dapl_ia_is_iwarp(ia),
		.rdma_read_lmr_rmr_context_exposure = dapl_ia_is_iwarp(ia),
		.rmr_scope_supported =
			dapl_ia_has_ep_windows(ia) ? DAT_RMR_SCOPE_ANY : DAT_RMR_SCOPE_PZ,
		.num_provider_specific_attr = ia->attribute_count,
		.provider_specific_attr = ia->attributes,
	};
	memcpy(attr->provider_name, ia->entry->info.ia_name, sizeof(attr->provider_name));
	for (size_t row = 0; row < ARRAY_SIZE(attr->evd_stream_merging_supported); row++)
		for (size_t column = 0; column < ARRAY_SIZE(*attr->evd_stream_merging_supported);
		     column++)
			attr->evd_stream_merging_supported[row][column] = DAT_TRUE;
}

DAT_RETURN dapl_ia_query(DAT_IA_HANDLE handle, DAT_EVD_HANDLE *async_evd, DAT_IA_ATTR_MASK ia_mask,
			 DAT_IA_ATTR *ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
			 DAT_PROVIDER_ATTR *provider_attr)
{
	struct dapl_ia *ia = dapl_find(IA, handle);

	if (!ia)
		return BAD_HANDLE(IA);
	if (ia_mask & ~DAT_IA_FIELD_ALL)
		return BAD_ARGUMENT(3);
	if (ia_mask && !ia_attr)
		return BAD_ARGUMENT(4);
	if (provider_mask && !provider_attr)
		return BAD_ARGUMENT(6);
	DAPL_HOLD(&ia->lock);
	if (async_evd)
		*async_evd = ia->async_evd;
	if (ia_mask)
		fill_adapter(ia, ia_attr);
	if (provider_mask)
		fill_provider(ia, provider_attr);
	return DAT_SUCCESS;
}
