/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/device.h"

#include "hca/control.h"
#include "hca/verbs/command.h"
#include "hca/verbs/cq.h"
#include "hca/verbs/datagram.h"
#include "hca/verbs/memory.h"
#include "hca/verbs/qp.h"
#include "ib/smp.h"

#include <stdlib.h>
#include <string.h>

enum {
	FIRMWARE_MAJOR = 1,
	/* 4.096 us times two to this, 67 ms: how late the tick of a busy machine can answer. */
	ACK_DELAY = 14,
	VL_0_TO_7 = 4,
};

static struct list contexts = LIST_INITIALIZER(contexts);

struct context *context_create(unsigned number, const struct hca_file_ops *ops)
{
	const struct hca_host *host = hca_host();
	const struct fabric_node *node;
	struct context *context;

	if (!host || number >= host->view.adapter_count) {
		errno = ENODEV;
		return NULL;
	}
	node = &fabric_nodes(host->fabric)[host->view.adapters[number]];
	context = calloc(1, sizeof(*context) + node->port_count * sizeof(*context->events_seen));
	if (!context)
		return NULL;
	context->file.ops = ops;
	context->node = node;
	list_init(&context->link);
	return context;
}

static void destroy_object(struct object *object)
{
	switch ((enum object_type)object->type) {
	case OBJECT_WINDOW:
		window_destroy((struct window *)object);
		break;
	case OBJECT_QP:
		qp_destroy((struct qp *)object);
		break;
	case OBJECT_ADDRESS:
		address_handle_destroy((struct address_handle *)object);
		break;
	case OBJECT_SRQ:
		srq_destroy((struct srq *)object);
		break;
	case OBJECT_CQ:
		cq_destroy((struct cq *)object);
		break;
	case OBJECT_REGION:
		region_destroy((struct region *)object);
		break;
	default:
		object_free(object);
	}
}

void context_destroy(struct context *context)
{
	for (unsigned type = 0; type < OBJECT_TYPE_COUNT; type++) {
		for (uint32_t handle = 1; handle < objects_end(); handle++) {
			struct object *object = object_find(context, handle, type);

			if (object)
				destroy_object(object);
		}
	}
	list_remove(&context->link);
	event_file_put(context->async);
	free(context);
}

void object_raise(struct object *object, enum ibv_event_type type)
{
	event_file_raise(object->context->async, object->user_handle, type, &object->events_read);
}

void object_withdraw_events(struct object *object)
{
	event_file_withdraw(object->context->async, &object->events_read);
}

static void check_port(struct context *context, unsigned number)
{
	static const enum ibv_event_type types[FABRIC_EVENT_COUNT] = {
		[FABRIC_EVENT_ERROR] = IBV_EVENT_PORT_ERR,
		[FABRIC_EVENT_LID] = IBV_EVENT_LID_CHANGE,
		[FABRIC_EVENT_PKEY] = IBV_EVENT_PKEY_CHANGE,
		[FABRIC_EVENT_GID] = IBV_EVENT_GID_CHANGE,
		[FABRIC_EVENT_SM] = IBV_EVENT_SM_CHANGE,
		[FABRIC_EVENT_REREGISTER] = IBV_EVENT_CLIENT_REREGISTER,
		[FABRIC_EVENT_ACTIVE] = IBV_EVENT_PORT_ACTIVE,
	};
	const struct fabric_port *port = port_at(context->node->first_port + number);
	uint8_t *seen = context->events_seen[number - 1];
	/* Several changes may be seen at once. The last event must tell the present state. */
	unsigned first =
		port->state == IB_PORT_ACTIVE ? FABRIC_EVENT_ERROR : FABRIC_EVENT_ERROR + 1;

	for (unsigned i = 0; i < FABRIC_EVENT_COUNT; i++) {
		unsigned event = (first + i) % FABRIC_EVENT_COUNT;
		uint8_t count = port->events[event];

		if (seen[event] != count)
			event_file_raise(context->async, number, types[event], NULL);
		seen[event] = count;
	}
}

void contexts_check_ports(void)
{
	bool stopped = engine.fabric->stopped || hca_is_cut_off();

	list_for_each (struct context, context, &contexts, link) {
		for (unsigned number = 1; number <= context->node->port_count; number++)
			check_port(context, number);
		if (stopped && !context->failed)
			event_file_raise(context->async, 0, IBV_EVENT_DEVICE_FATAL, NULL);
		context->failed = stopped;
	}
	if (stopped)
		qps_fail_all();
}

void contexts_after_fork(void)
{
	list_for_each (struct context, context, &contexts, link)
		event_file_after_fork(context->async);
	for (uint32_t handle = 1; handle < objects_end(); handle++) {
		if (objects[handle] && objects[handle]->type == OBJECT_CQ)
			event_file_after_fork(((struct cq *)objects[handle])->channel);
	}
}

int command_get_context(struct command *command)
{
	struct ib_uverbs_get_context_resp *out = command->out;
	struct context *context = command->context;
	int rc = context->async ? -EINVAL : engine_start();

	if (!rc)
		rc = event_file_open(false, &context->async);
	if (rc < 0)
		return rc;
	event_file_hold(context->async);
	for (unsigned i = 0; i < context->node->port_count; i++)
		memcpy(context->events_seen[i], port_at(context->node->first_port + 1 + i)->events,
		       FABRIC_EVENT_COUNT);
	list_append(&contexts, &context->link);
	out->async_fd = (uint32_t)rc;
	out->num_comp_vectors = DEVICE_VECTORS;
	return 0;
}

int command_create_channel(struct command *command)
{
	struct ib_uverbs_create_comp_channel_resp *out = command->out;
	struct event_file *channel;
	int fd = event_file_open(true, &channel);

	out->fd = (uint32_t)fd;
	return MIN(fd, 0);
}

static void describe_device(const struct fabric_node *node, struct ib_uverbs_query_device_resp *out)
{
	*out = (struct ib_uverbs_query_device_resp){
		.fw_ver = (uint64_t)FIRMWARE_MAJOR << 32,
		.node_guid = htobe64(node->guid),
		.sys_image_guid = htobe64(node->system_guid),
		.max_mr_size = UINT64_MAX,
		.page_size_cap = ~UINT64_C(0xfff),
		.vendor_id = node->vendor_id,
		.vendor_part_id = node->device_id,
		.max_qp = SEGMENT_QPS - 1,
		.max_qp_wr = DEVICE_WORK_REQUESTS_MAX,
		.device_cap_flags = IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR |
				    IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
				    IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
				    IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_MEM_WINDOW |
				    IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_MEM_MGT_EXTENSIONS,
		.max_sge = DEVICE_SGES_MAX,
		.max_sge_rd = DEVICE_SGES_MAX,
		.max_cq = SEGMENT_QPS,
		.max_cqe = DEVICE_COMPLETIONS_MAX,
		.max_mr = SEGMENT_KEYS - 1,
		.max_pd = SEGMENT_QPS,
		.max_qp_rd_atom = DEVICE_READS_MAX,
		.max_res_rd_atom = DEVICE_READS_MAX * SEGMENT_QPS,
		.max_qp_init_rd_atom = DEVICE_READS_MAX,
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_mw = SEGMENT_KEYS - 1,
		.max_mcast_grp = DEVICE_ATTACHMENTS_MAX,
		.max_mcast_qp_attach = DEVICE_ATTACHMENTS_MAX,
		.max_total_mcast_qp_attach = DEVICE_ATTACHMENTS_MAX,
		.max_ah = SEGMENT_QPS,
		.max_srq = SEGMENT_QPS,
		.max_srq_wr = DEVICE_WORK_REQUESTS_MAX,
		.max_srq_sge = DEVICE_SGES_MAX,
		.max_pkeys = FABRIC_PKEYS,
		.local_ca_ack_delay = ACK_DELAY,
		.phys_port_cnt = node->port_count,
	};
}

int command_query_device(struct command *command)
{
	const uint32_t messages =
		IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
	struct ib_uverbs_ex_query_device_resp *out = command->out;

	describe_device(command->context->node, &out->base);
	if (!command->extended)
		return 0;
	out->response_length = (uint32_t)MIN(command->out_size, sizeof(*out));
	out->device_cap_flags_ex = out->base.device_cap_flags;
	out->odp_caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
	out->odp_caps.per_transport_caps.ud_odp_caps = messages;
	out->odp_caps.per_transport_caps.uc_odp_caps = messages | IBV_ODP_SUPPORT_WRITE;
	out->odp_caps.per_transport_caps.rc_odp_caps =
		messages | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
	return 0;
}

int command_query_port(struct command *command)
{
	const struct ib_uverbs_query_port *in = command->in;
	struct ib_uverbs_query_port_resp *out = command->out;
	const struct fabric_port *port;

	if (!context_has_port(command->context, in->port_num))
		return -EINVAL;
	port = port_at(command->context->node->first_port + in->port_num);
	*out = (struct ib_uverbs_query_port_resp){
		.port_cap_flags = port->capabilities,
		.max_msg_sz = DEVICE_MESSAGE_MAX,
		.bad_pkey_cntr = port->p_key_violations,
		.qkey_viol_cntr = port->q_key_violations,
		.gid_tbl_len = FABRIC_GUIDS,
		.pkey_tbl_len = FABRIC_PKEYS,
		.lid = port->lid,
		.sm_lid = port->sm_lid,
		.state = port->state,
		.max_mtu = FABRIC_MTU,
		.active_mtu = port->mtu,
		.lmc = port->lmc,
		.max_vl_num = VL_0_TO_7,
		.sm_sl = port->sm_sl,
		.subnet_timeout = port->subnet_timeout,
		.active_width = ib_width_from_lanes(port->lanes),
		/* The field has no bit for XDR, which the kernel also shows as NDR here. */
		.active_speed = (uint8_t)(1U << MIN(port->speed, IB_NDR)),
		.phys_state = port->phys_state,
		.link_layer = IBV_LINK_LAYER_INFINIBAND,
	};
	return 0;
}
