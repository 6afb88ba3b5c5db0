/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sa/path.h"

#include "base/array.h"
#include "sm/sa/ports.h"
#include "sm/sa/selector.h"

enum {
	HOPS_MAX = 64,
	VL_DROP = 15,
	RATE_UNKNOWN = 3, /* 10 Gb/s, for a path that crosses no link */
	RATE_28 = 19,
	RATE_50 = 20,
};

/* What every link so far allows. */
struct limits {
	uint32_t mbps;
	uint16_t sls; /* a bit for each that no port drops */
	uint8_t mtu, rate;
};

/* A node as a packet meets it. An adapter has no table. */
struct crossing {
	const struct sm_row *table;
	uint32_t first_port;
	uint8_t port_count;
};

/* What follows from leaving by a port. It is kept, since in a snapshot it lies in five places. */
struct sa_exit {
	uint64_t serial; /* of the snapshot, or 0 */
	struct crossing next;
	struct limits limits;
	uint32_t peer;
};

static bool gives(const struct sa_path_query *query, uint64_t components)
{
	return (query->components & components) == components;
}

static uint8_t wish(const struct sa_path_query *query, uint64_t components, uint8_t selected)
{
	return gives(query, components) ? selected : SA_BEST;
}

int sa_path_prepare(struct sa_request *request, const struct sa_path_query *query)
{
	struct sa *sa = request->sa;

	if (array_reserve(sa->exits, sa->exit_capacity, request->snapshot->topo->port_count))
		return sa_refuse(request, IB_SA_STATUS(NO_RESOURCES), "out of memory");
	if (!sa_wish_is_valid(SA_MTU, wish(query, IB_PATH_BY_MTU, query->record->mtu)) ||
	    !sa_wish_is_valid(SA_RATE, wish(query, IB_PATH_BY_RATE, query->record->rate)))
		return sa_refuse(request, IB_SA_STATUS(REQ_INVALID), "no such MTU or rate");
	if ((query->components & IB_PATH_BY_SERVICE_ID) && !gives(query, IB_PATH_BY_SERVICE_ID))
		return sa_refuse(request, IB_SA_STATUS(INSUF_COMPS), "it gives half a service ID");
	return 0;
}

static void narrow(struct limits *limits, struct limits other)
{
	if (other.mbps < limits->mbps) {
		limits->mbps = other.mbps;
		limits->rate = other.rate;
	}
	limits->sls &= other.sls;
	limits->mtu = MIN(limits->mtu, other.mtu);
}

/* A switch's port 0 may show neither a rate nor an MTU. */
static struct limits limits_of(const struct sm_snapshot *snapshot, uint32_t port)
{
	uint8_t mtu = ib_get(&sm_snapshot_port(snapshot, port)->info, IB_PI_MTU_CAP);
	uint32_t mbps = sa_port_mbps(snapshot, port) ?: UINT32_MAX;

	return (struct limits){ mbps, UINT16_MAX, mtu ?: SA_MTU_MAX, sa_rate_code(mbps) };
}

static struct crossing crossing_at(const struct sm_snapshot *snapshot, uint32_t port)
{
	uint32_t index = snapshot->topo->ports[port].node;
	const struct topo_node *node = &snapshot->topo->nodes[index];

	return (struct crossing){ snapshot->nodes[index].unicast, node->first_port,
				  node->port_count };
}

/* The port by which the LID is forwarded, or TOPO_NONE. */
static uint32_t forward(struct crossing at, uint16_t lid)
{
	if (!at.table || lid >= at.table->size || at.table->bytes[lid] > at.port_count)
		return TOPO_NONE;
	return at.first_port + at.table->bytes[lid];
}

static void study_exit(const struct sm_snapshot *snapshot, uint32_t port, struct sa_exit *exit)
{
	const struct sm_port *state = sm_snapshot_port(snapshot, port);

	*exit = (struct sa_exit){ .serial = snapshot->serial,
				  .limits = limits_of(snapshot, port),
				  .peer = state->peer };
	for (unsigned sl = 0; state->vl && sl < SM_SL_COUNT; sl++) {
		if (state->vl->sl2vl[sl] == VL_DROP)
			exit->limits.sls &= ~(1U << sl);
	}
	if (state->peer == TOPO_NONE)
		return;
	exit->next = crossing_at(snapshot, state->peer);
	exit->limits.mtu = MIN(exit->limits.mtu, limits_of(snapshot, state->peer).mtu);
}

static bool trace(const struct sa_request *request, uint32_t from, struct sa_path_end to,
		  struct limits *limits)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	uint32_t out = from;

	if (from != to.port && !snapshot->topo->ports[from].number) {
		narrow(limits, limits_of(snapshot, from));
		out = forward(crossing_at(snapshot, from), to.lid);
	}
	for (int hops = 0; out != TOPO_NONE && hops <= HOPS_MAX; hops++) {
		struct sa_exit *exit = &request->sa->exits[out];

		/* A switch's port 0, or a port that talks to itself. */
		if (out == to.port) {
			narrow(limits, limits_of(snapshot, out));
			return true;
		}
		if (exit->serial != snapshot->serial)
			study_exit(snapshot, out, exit);
		narrow(limits, exit->limits);
		if (exit->peer == to.port)
			return true;
		out = forward(exit->next, to.lid);
	}
	return false;
}

static struct sm_qos_port qos_port(const struct sm_snapshot *snapshot, uint32_t index)
{
	const struct topo_port *port = &snapshot->topo->ports[index];
	const struct topo_node *node = &snapshot->topo->nodes[port->node];
	const struct sm_pkeys *pkeys = sa_port_pkeys(snapshot, index);

	return (struct sm_qos_port){ .guid = port->guid,
				     .description = node->description,
				     .pkeys = pkeys ? pkeys->keys : NULL,
				     .pkey_count = pkeys ? pkeys->count : 0,
				     .number = port->number,
				     .node_type = node->type,
				     .self = index == snapshot->local_port };
}

static const struct sm_qos_level *find_level(const struct sm_snapshot *snapshot,
					     const struct sa_path_query *query, uint32_t source,
					     uint32_t destination)
{
	if (!snapshot->policy->config.qos)
		return NULL;
	return sm_qos_policy_match(&snapshot->policy->qos,
				   &(struct sm_qos_query){
					   .source = qos_port(snapshot, source),
					   .destination = qos_port(snapshot, destination),
					   .service_id = be64toh(query->record->service_id),
					   .qos_class = be16toh(query->record->qosclass_sl) >> 4,
					   .pkey = be16toh(query->record->pkey),
					   .has_service_id = gives(query, IB_PATH_BY_SERVICE_ID),
					   .has_qos_class = gives(query, IB_PATH_BY_QOS_CLASS),
					   .has_pkey = gives(query, IB_PATH_BY_PKEY),
				   });
}

static bool may_use(const struct sm_qos_level *level, uint16_t pkey)
{
	return !level || !level->pkeys.count ||
	       sm_ranges_contain(&level->pkeys, pkey & ~IB_PKEY_FULL);
}

/* The key that the path is to use, or 0. */
static uint16_t choose_pkey(const struct sa_path_query *query, const struct sm_qos_level *level,
			    const struct sm_pkeys *source, const struct sm_pkeys *destination)
{
	uint16_t best = 0;

	for (size_t i = 0; source && i < source->count; i++) {
		uint16_t key = source->keys[i], asked = be16toh(query->record->pkey);

		if (!ib_pkey_match(key, sm_pkeys_find(destination, key)) || !may_use(level, key))
			continue;
		if (!gives(query, IB_PATH_BY_PKEY)) {
			if (!best || ib_pkey_rank(key) < ib_pkey_rank(best))
				best = key;
		} else if (ib_pkey_rank(key) == ib_pkey_rank(asked)) {
			return asked;
		}
	}
	return best;
}

/* The service level, or -1 if the query asks for one that the policy does not give. */
static int choose_sl(const struct sm_policy *policy, const struct sa_path_query *query,
		     const struct sm_qos_level *level, uint16_t pkey)
{
	unsigned asked = be16toh(query->record->qosclass_sl) & IB_PATH_SL;
	const struct sm_partition *partition;

	if (gives(query, IB_PATH_BY_SL))
		return !level || level->sl == asked ? (int)asked : -1;
	if (level)
		return level->sl;
	partition = sm_partitions_find(&policy->partitions, pkey);
	return partition ? partition->sl : 0;
}

/* An older adapter may have a path through a 2x link, but no name for that link's rate. */
static bool knows_rate(const struct sm_snapshot *snapshot, uint32_t port, uint8_t rate)
{
	const struct ib_port_info *info = &sm_snapshot_port(snapshot, port)->info;
	uint16_t needed = IB_CAP2_WIDTH_2X | (rate == RATE_50 ? IB_CAP2_HDR : 0);

	return (rate != RATE_28 && rate != RATE_50) ||
	       ((be32toh(info->capabilities) & IB_CAP_MASK2) &&
		(be16toh(info->capabilities2) & needed));
}

/* A path on its way to becoming a record. */
struct draft {
	const struct sm_snapshot *snapshot;
	const struct sa_path_query *query;
	const struct sm_qos_level *level;
	struct sa_path_end source, destination;
	struct limits limits;
	bool reversible;
	int sl;
};

static bool measure(const struct sa_request *request, struct draft *draft)
{
	const struct sa_path_query *query = draft->query;
	struct limits *forth = &draft->limits, both;

	*forth = (struct limits){ UINT32_MAX, UINT16_MAX, SA_MTU_MAX, RATE_UNKNOWN };
	if (draft->level && draft->level->mtu_limit)
		forth->mtu = draft->level->mtu_limit;
	if (draft->level && draft->level->rate_limit) {
		forth->rate = draft->level->rate_limit;
		forth->mbps = sa_rate_mbps(forth->rate);
	}
	if (!trace(request, draft->source.port, draft->destination, forth) ||
	    !(forth->sls >> draft->sl & 1))
		return false;
	both = *forth;
	draft->reversible = trace(request, draft->destination.port, draft->source, &both) &&
			    (both.sls >> draft->sl & 1);
	if (gives(query, IB_PATH_BY_REVERSIBLE) &&
	    (query->record->reversible_numpath & IBV_PATH_RECORD_REVERSIBLE)) {
		*forth = both;
		return draft->reversible;
	}
	draft->reversible = draft->reversible && both.mtu == forth->mtu && both.mbps == forth->mbps;
	return true;
}

static int choose_rate(const struct draft *draft)
{
	const struct sm_snapshot *snapshot = draft->snapshot;
	uint8_t asked = wish(draft->query, IB_PATH_BY_RATE, draft->query->record->rate);
	int rate = draft->limits.rate;

	if (asked >> UMAD_SA_SELECTOR_SHIFT == UMAD_SA_SELECTOR_LESS_THAN)
		rate = sa_wish_grant(SA_RATE, asked, rate);
	if (rate < 0)
		return -1;
	if (snapshot->policy->config.use_original_extended_sa_rates_only ||
	    !knows_rate(snapshot, draft->source.port, rate) ||
	    !knows_rate(snapshot, draft->destination.port, rate))
		rate = sa_rate_original(rate);
	return sa_wish_admits(SA_RATE, asked, rate) ? rate : -1;
}

static uint8_t lifetime(const struct draft *draft)
{
	if (draft->source.port == draft->destination.port)
		return 0;
	if (draft->level && draft->level->packet_life >= 0)
		return (uint8_t)draft->level->packet_life;
	return (uint8_t)draft->snapshot->policy->config.subnet_timeout;
}

/* The fields that no route within a subnet decides are as the query wants them. */
static void echo(const struct sa_path_query *query, struct ibv_path_record *path)
{
	uint32_t kept = (gives(query, IB_PATH_BY_FLOW_LABEL) ? IB_PATH_FLOW_LABEL : 0) |
			(gives(query, IB_PATH_BY_HOP_LIMIT) ? IB_PATH_HOP_LIMIT : 0);

	path->flowlabel_hoplimit = query->record->flowlabel_hoplimit & htobe32(kept);
	if (gives(query, IB_PATH_BY_SERVICE_ID))
		path->service_id = query->record->service_id;
	if (gives(query, IB_PATH_BY_TRAFFIC_CLASS))
		path->tclass = query->record->tclass;
	if (gives(query, IB_PATH_BY_QOS_CLASS))
		path->qosclass_sl |= query->record->qosclass_sl & htobe16(IB_PATH_QOS_CLASS);
}

static bool write_record(const struct draft *draft, uint16_t pkey, struct ibv_path_record *path)
{
	const struct sa_path_query *query = draft->query;
	int mtu = sa_wish_grant(SA_MTU, wish(query, IB_PATH_BY_MTU, query->record->mtu),
				draft->limits.mtu);
	int life =
		sa_wish_grant(SA_LIFE, wish(query, IB_PATH_BY_LIFE, query->record->packetlifetime),
			      lifetime(draft));
	int rate = choose_rate(draft);

	if (mtu < 0 || rate < 0 || life < 0)
		return false;
	*path = (struct ibv_path_record){
		.dlid = htobe16(draft->destination.lid),
		.slid = htobe16(draft->source.lid),
		.reversible_numpath = draft->reversible ? IBV_PATH_RECORD_REVERSIBLE : 0,
		.pkey = htobe16(pkey),
		.qosclass_sl = htobe16(draft->sl),
		.mtu = sa_exactly(mtu),
		.rate = sa_exactly(rate),
		.packetlifetime = sa_exactly(life),
	};
	sa_port_gid(draft->snapshot, draft->source.port, path->sgid.raw);
	sa_port_gid(draft->snapshot, draft->destination.port, path->dgid.raw);
	echo(query, path);
	return true;
}

bool sa_path_describe(struct sa_request *request, const struct sa_path_query *query,
		      struct sa_path_end source, struct sa_path_end destination,
		      struct ibv_path_record *path)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	struct draft draft = { snapshot, query, .source = source, .destination = destination };
	uint16_t pkey;

	request->work++;
	if (!sa_may_see(request, source.port) || !sa_may_see(request, destination.port))
		return false;
	/* Raw packets have been withdrawn from the architecture. */
	if (gives(query, IB_PATH_BY_RAW) &&
	    (be32toh(query->record->flowlabel_hoplimit) & IB_PATH_RAW))
		return false;
	draft.level = find_level(snapshot, query, source.port, destination.port);
	pkey = choose_pkey(query, draft.level, sa_port_pkeys(snapshot, source.port),
			   sa_port_pkeys(snapshot, destination.port));
	draft.sl = choose_sl(snapshot->policy, query, draft.level, pkey);
	return pkey && draft.sl >= 0 && measure(request, &draft) &&
	       write_record(&draft, pkey, path);
}
