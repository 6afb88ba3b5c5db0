/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "rig.h"

#include "base/array.h"
#include "base/log.h"

#include <stdlib.h>

static void on_send(void *context, const ib_mad_addr_t *to, const void *mad, size_t size)
{
	const struct umad_sa_packet *packet = mad;
	struct rig *rig = context;
	unsigned host = (be16toh(to->lid) >> rig->lmc) - 1;

	assert_in_range(host, 0, RIG_HOSTS - 1);
	assert_in_range(size, IB_SA_HEADER_SIZE, SA_TABLE_BYTES_MAX);
	if (packet->mad_hdr.method == UMAD_METHOD_REPORT) {
		rig->reports[host]++;
		rig->report = rig->confirmations[host] = *packet;
		return;
	}
	rig->answers[host]++;
	rig->answer_size = size;
	memcpy(&rig->answer, mad, MIN(size, sizeof(rig->answer)));
}

static int64_t on_set_multicast(void *context, uint16_t mlid, const uint64_t *guids UNUSED,
				size_t count)
{
	struct rig *rig = context;

	assert_in_range(mlid - IB_LID_MULTICAST_BASE, 0, RIG_MULTICAST_CAPACITY - 1);
	rig->tree_sizes[mlid - IB_LID_MULTICAST_BASE] = count;
	return (int64_t)++rig->tree_ticket;
}

static bool have_one_name(const struct smdb_change *a, const struct smdb_change *b)
{
	static const size_t name_sizes[] = {
		[SMDB_GROUP] = IB_GID_SIZE,
		[SMDB_MEMBER] = offsetof(struct smdb_member, requester),
		[SMDB_SERVICE] = offsetof(struct ib_service_record, reserved),
		[SMDB_SUBSCRIPTION] = offsetof(struct smdb_subscription, number) + sizeof(uint16_t),
	};

	return a->kind == b->kind && !memcmp(&a->group, &b->group, name_sizes[a->kind]);
}

static void apply(struct rig *rig, const struct smdb_change *change)
{
	for (size_t i = 0; i < rig->stored_count; i++) {
		if (have_one_name(&rig->stored[i], change))
			rig->stored[i] = rig->stored[--rig->stored_count];
	}
	if (change->removed)
		return;
	assert_false(array_reserve(rig->stored, rig->stored_capacity, rig->stored_count + 1));
	rig->stored[rig->stored_count++] = *change;
}

static int64_t on_store(void *context, struct smdb_batch *batch)
{
	struct rig *rig = context;

	rig->batch_lost |= rig->store_fails;
	rig->incomplete = rig->store_fails || (rig->incomplete && !batch->complete);
	if (!rig->incomplete && batch->complete)
		rig->stored_count = 0;
	for (size_t i = 0; !rig->incomplete && i < batch->count; i++)
		apply(rig, &batch->changes[i]);
	free(batch->changes);
	*batch = (struct smdb_batch){ 0 };
	return (int64_t)++rig->store_ticket;
}

static struct sm_policy *load_policy(const struct rig_options *options)
{
	const struct sm_override overrides[] = { { "partition_config_file", "/dev/null" },
						 options->option };
	const struct sm_policy_source source = { .config_file = "/dev/null",
						 .overrides = overrides,
						 .override_count = options->option.name ? 2 : 1,
						 .extra_partitions = options->partitions };
	struct sm_policy *policy;
	struct error error;

	if (sm_policy_load(&source, &policy, &error))
		fail_msg("%s", error.message);
	return policy;
}

static struct sm_port cabled_port(uint32_t peer)
{
	static const struct sm_pkeys full_member = { 1, { IB_PKEY_DEFAULT } };
	struct sm_port port = { .pkeys = &full_member, .peer = peer, .flags = SM_PORT_KNOWN };

	port.info.capabilities = htobe32(IB_CAP_EXTENDED_SPEEDS);
	port.info.width_active = ib_width_from_lanes(4);
	port.info.guid_cap = IB_GUID_BLOCK;
	ib_set(&port.info, IB_PI_EXT_ACTIVE, 1 << (IB_EDR - IB_FDR));
	ib_set(&port.info, IB_PI_MTU_CAP, 5);
	ib_set(&port.info, IB_PI_NEIGHBOR_MTU, 5);
	return port;
}

static void take_snapshot(struct rig *rig, struct sm_policy *policy)
{
	struct sm_node nodes[1 + RIG_HOSTS] = { 0 };
	struct sm_port ports[1 + 3 * RIG_HOSTS] = { cabled_port(TOPO_NONE) };
	struct sm_peer self = { .guid = rig_guid(0), .state = IB_SM_MASTER };
	uint16_t switch_lid = rig_lid(rig, RIG_HOSTS);
	struct topo *topo = topo_create();

	assert_int_equal(topo_add_node(topo, IB_NODE_SWITCH, 1, RIG_HOSTS), 0);
	assert_false(sm_row_own(&nodes[0].unicast, switch_lid + 1, 0));
	topo->ports[0].guid = 1;
	topo->ports[0].lid = switch_lid;
	nodes[0].present = true;
	nodes[0].info.port_count = RIG_HOSTS;
	nodes[0].switch_info.linear_top = htobe16(switch_lid);
	nodes[0].switch_info.multicast_cap = htobe16(RIG_MULTICAST_CAPACITY);
	for (unsigned host = 0; host < RIG_HOSTS; host++) {
		int node = topo_add_node(topo, IB_NODE_ADAPTER, rig_guid(host) << 16, 1);
		uint32_t port = topo_port_index(topo, node, 1);

		topo_connect(topo, port, host + 1, 4, IB_EDR);
		topo->ports[port].guid = rig_guid(host);
		topo->ports[port].lid = rig_lid(rig, host);
		topo->ports[port].lmc = rig->lmc;
		memset(nodes[0].unicast->bytes + rig_lid(rig, host), (int)host + 1, 1U << rig->lmc);
		nodes[node] =
			(struct sm_node){ .info.partition_cap = htobe16(64), .present = true };
		ports[port] = cabled_port(host + 1);
		ports[host + 1] = cabled_port(port);
	}
	self.port = topo_port_index(topo, 1, 1);
	rig->snapshot = sm_snapshot_create(
		&(struct sm_snapshot_source){ topo, nodes, ports, policy, &self, 1, self.port },
		NULL);
	assert_non_null(rig->snapshot);
	sm_row_release(nodes[0].unicast);
	topo_destroy(topo);
}

void rig_restart(struct rig *rig)
{
	const struct sa_io io = { rig, on_send, on_set_multicast, on_store };

	sa_destroy(rig->sa);
	memset(rig->tree_sizes, 0, sizeof(rig->tree_sizes));
	rig->store_ticket = 0;
	rig->sa = sa_create(&io, rig->snapshot->policy, rig->time);
	assert_non_null(rig->sa);
	for (enum smdb_kind kind = 0; kind < SMDB_KIND_COUNT; kind++) {
		for (size_t i = 0; i < rig->stored_count; i++)
			assert_false(rig->stored[i].kind == kind &&
				     sa_restore(rig->sa, &rig->stored[i]));
	}
	sa_start(rig->sa);
	sa_set_state(rig->sa, IB_SM_MASTER);
	sa_set_snapshot(rig->sa, sm_snapshot_hold(rig->snapshot));
	rig_run(rig);
}

struct rig *rig_create(struct rig_options options)
{
	struct rig *rig = calloc(1, sizeof(*rig));
	struct sm_policy *policy = load_policy(&options);

	assert_non_null(rig);
	log_set_level(LOG_LEVEL_ERROR);
	rig->time = (struct sa_time){ 1000, INT64_C(1700000000000) };
	rig->lmc = options.lmc;
	take_snapshot(rig, policy);
	sm_policy_release(policy);
	rig_restart(rig);
	return rig;
}

void rig_destroy(struct rig *rig)
{
	sa_destroy(rig->sa);
	sm_snapshot_release(rig->snapshot);
	free(rig->stored);
	free(rig);
}

struct umad_sa_packet rig_packet(uint8_t method, uint16_t attribute, uint64_t components,
				 const void *record, size_t size)
{
	struct umad_sa_packet packet = {
		.mad_hdr = { UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, method,
			     .attr_id = htobe16(attribute) },
		.comp_mask = htobe64(components),
	};

	if (size)
		memcpy(packet.data, record, size);
	return packet;
}

void rig_send(struct rig *rig, unsigned host, const void *mad, size_t size)
{
	sa_receive(rig->sa,
		   &(struct mad_received){
			   .mad = mad,
			   .size = size,
			   .from = { .qpn = htobe32(1), .lid = htobe16(rig_lid(rig, host)) },
		   });
}

static bool confirm_reports(struct rig *rig)
{
	bool any = false;

	for (unsigned host = 0; host < RIG_HOSTS; host++) {
		struct umad_sa_packet *packet = &rig->confirmations[host];

		if (!rig->confirms[host] || packet->mad_hdr.method != UMAD_METHOD_REPORT)
			continue;
		packet->mad_hdr.method = UMAD_METHOD_REPORT_RESP;
		rig_send(rig, host, packet, sizeof(*packet));
		any = true;
	}
	return any;
}

void rig_run(struct rig *rig)
{
	for (int idle_runs = 0; idle_runs < 2; idle_runs++) {
		if (!rig->trees_stalled)
			sa_trees_programmed(rig->sa, rig->tree_ticket);
		if (!rig->store_stalled) {
			sa_stored(rig->sa, rig->store_ticket, rig->batch_lost);
			rig->batch_lost = false;
		}
		if (!sa_run(rig->sa) || confirm_reports(rig))
			idle_runs = -1;
	}
}

void rig_wait(struct rig *rig, uint64_t ms)
{
	rig->time.now_ms += ms;
	rig->time.wall_ms += (int64_t)ms;
	sa_set_time(rig->sa, rig->time);
	rig_run(rig);
}

int rig_ask(struct rig *rig, unsigned host, struct umad_sa_packet packet)
{
	size_t before = rig->answers[host];

	rig_send(rig, host, &packet, sizeof(packet));
	rig_run(rig);
	return rig->answers[host] == before ? RIG_NO_ANSWER : be16toh(rig->answer.mad_hdr.status);
}

struct sa_stats rig_stats(const struct rig *rig)
{
	struct sa_stats stats;

	sa_get_stats(rig->sa, &stats);
	return stats;
}

#define BY(component) UMAD_SA_MCM_COMP_MASK_##component

struct umad_sa_packet rig_membership(uint8_t method, unsigned host, uint32_t group, uint8_t state)
{
	struct umad_sa_mcmember_record record = { .pkey = IB_PKEY_DEFAULT, .scope_state = state };

	ib_gid_make(record.mgid, 0xff12123400000000, group);
	rig_gid(host, record.portgid);
	return rig_packet(method, UMAD_SA_ATTR_MCMEMBER_REC,
			  BY(MGID) | BY(PORT_GID) | BY(JOIN_STATE) | BY(QKEY) | BY(PKEY) | BY(SL) |
				  BY(FLOW_LABEL) | BY(TCLASS),
			  &record, sizeof(record));
}

struct umad_sa_packet rig_service(uint8_t method, unsigned host, uint64_t id, uint32_t lease_s)
{
	struct ib_service_record record = { .id = htobe64(id),
					    .pkey = IB_PKEY_DEFAULT,
					    .lease_s = htobe32(lease_s) };

	rig_gid(host, record.gid);
	return rig_packet(method, UMAD_SA_ATTR_SERVICE_REC,
			  IB_SERVICE_BY_ID | IB_SERVICE_BY_GID | IB_SERVICE_BY_PKEY |
				  IB_SERVICE_BY_LEASE,
			  &record, sizeof(record));
}

struct umad_sa_packet rig_subscription(uint16_t trap, bool subscribe)
{
	const struct ib_inform_info info = { .first_lid = UINT16_MAX,
					     .generic = 1,
					     .subscribe = subscribe,
					     .type = UINT16_MAX,
					     .trap = htobe16(trap),
					     .producer = { 0xff, 0xff, 0xff } };

	return rig_packet(UMAD_METHOD_SET, UMAD_ATTR_INFORM_INFO, 0, &info, sizeof(info));
}
