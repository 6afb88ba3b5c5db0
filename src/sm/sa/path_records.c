/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* PathRecord and MultiPathRecord: which pairs of ports and of LIDs a query is about. */
#include "sm/sa/groups.h"
#include "sm/sa/path.h"
#include "sm/sa/ports.h"
#include "sm/sa/selector.h"

#define ANY_PORT TOPO_NONE

enum {
	PREFERENCE_SHARED_LID = 2,
};

/* The LIDs by which one end of a path may be addressed. */
struct lids {
	uint32_t port;
	unsigned first, count;
};

static struct lids lids_of(const struct sm_snapshot *snapshot, uint32_t port)
{
	const struct topo_port *end = &snapshot->topo->ports[port];

	return (struct lids){ port, end->lid, 1U << end->lmc };
}

static size_t choice_count(const struct lids *from, const struct lids *to)
{
	return MIN(from->count, to->count) + from->count * to->count;
}

/* Adds the path for one choice of LIDs. Those that share no LID with each other come first. */
static void add_choice(struct sa_request *request, const struct sa_path_query *query,
		       const struct lids *from, const struct lids *to, size_t choice)
{
	size_t disjoint = MIN(from->count, to->count);
	size_t i = choice < disjoint ? choice : (choice - disjoint) / to->count;
	size_t j = choice < disjoint ? choice : (choice - disjoint) % to->count;
	struct ibv_path_record path;

	if (choice >= disjoint && i == j)
		return;
	if (!sa_path_describe(request, query, (struct sa_path_end){ from->port, from->first + i },
			      (struct sa_path_end){ to->port, to->first + j }, &path))
		return;
	path.preference = i == j ? 0 : PREFERENCE_SHARED_LID;
	sa_add(request, &path);
}

/* An end that the query leaves open takes a LID from `*unit`, and exists if that is a base LID. */
static bool pick_end(const struct sm_snapshot *snapshot, uint32_t named, size_t *unit,
		     struct lids *lids)
{
	uint16_t lid;

	if (named != ANY_PORT) {
		*lids = lids_of(snapshot, named);
		return true;
	}
	lid = (uint16_t)(*unit % snapshot->lid_top + 1);
	*unit /= snapshot->lid_top;
	if (sm_snapshot_find_lid(snapshot, lid) == TOPO_NONE)
		return false;
	*lids = lids_of(snapshot, sm_snapshot_find_lid(snapshot, lid));
	return lids->first == lid;
}

static void list_paths(struct sa_request *request, size_t unit)
{
	const struct ibv_path_record *record = sa_query(request);
	const struct sa_path_query query = { record, request->components };
	size_t choice = request->resume_at, last = SIZE_MAX;
	struct lids from, to;

	if (!pick_end(request->snapshot, request->source, &unit, &from) ||
	    !pick_end(request->snapshot, request->destination, &unit, &to))
		return;
	if (sa_gives(request, IB_PATH_BY_SLID))
		from = (struct lids){ from.port, be16toh(record->slid), 1 };
	if (sa_gives(request, IB_PATH_BY_DLID))
		to = (struct lids){ to.port, be16toh(record->dlid), 1 };
	if (!choice)
		request->unit_count = request->count;
	if (sa_gives(request, IB_PATH_BY_COUNT) && !request->enough)
		last = request->unit_count + (record->reversible_numpath & IB_PATH_COUNT);
	request->resume_at = 0;
	while (choice < choice_count(&from, &to) && request->count < last && !sa_is_done(request)) {
		if (sa_turn_is_over(request)) {
			request->resume_at = choice;
			return;
		}
		add_choice(request, &query, &from, &to, choice++);
	}
}

/* The port that a GID, a LID or both name, or ANY_PORT. Returns a status. */
static int find_end(struct sa_request *request, const uint8_t *gid, const __be16 *lid,
		    uint32_t *port)
{
	uint32_t by_gid = gid ? sa_find_gid(request->snapshot, gid) : ANY_PORT;
	uint32_t by_lid = lid ? sm_snapshot_find_lid(request->snapshot, be16toh(*lid)) : ANY_PORT;

	if ((gid && by_gid == TOPO_NONE) || (lid && by_lid == TOPO_NONE))
		return IB_SA_STATUS(NO_RECORDS);
	if (gid && lid && by_gid != by_lid)
		return sa_refuse(request, IB_SA_STATUS(REQ_INVALID),
				 "its GID and LID name different ports");
	*port = gid ? by_gid : by_lid;
	return 0;
}

static void offer_multicast_path(struct sa_request *request)
{
	const struct ibv_path_record *query = sa_query(request);
	const struct sa_group *group = sa_group_find(request->sa, query->dgid.raw);
	struct ibv_path_record path = *query;
	uint32_t sl_flow_hop;

	if (!group || !sa_is_member(request, be16toh(group->record.pkey)))
		return;
	if (request->source != ANY_PORT &&
	    !sa_group_member(group, request->snapshot->topo->ports[request->source].guid))
		return;
	sl_flow_hop = be32toh(group->record.sl_flow_hop);
	path.dlid = group->record.mlid;
	path.flowlabel_hoplimit = htobe32(sl_flow_hop & (IB_PATH_FLOW_LABEL | IB_PATH_HOP_LIMIT));
	path.tclass = group->record.tclass;
	path.reversible_numpath = 1;
	path.pkey = group->record.pkey;
	path.qosclass_sl = htobe16(sl_flow_hop >> 28);
	path.mtu = group->record.mtu;
	path.rate = group->record.rate;
	path.packetlifetime = group->record.pkt_life;
	sa_ignore(request, IB_PATH_BY_REVERSIBLE | IB_PATH_BY_COUNT | IB_PATH_BY_QOS_CLASS |
				   IB_PATH_BY_MTU | IB_PATH_BY_RATE | IB_PATH_BY_LIFE);
	if ((!sa_gives(request, IB_PATH_BY_MTU) ||
	     sa_wish_admits(SA_MTU, query->mtu, sa_code(path.mtu))) &&
	    (!sa_gives(request, IB_PATH_BY_RATE) ||
	     sa_wish_admits(SA_RATE, query->rate, sa_code(path.rate))))
		sa_offer(request, &path);
}

static int find_pairs(struct sa_request *request)
{
	const struct ibv_path_record *query = sa_query(request);
	size_t lids = request->snapshot->lid_top;
	int status = find_end(request, sa_gives(request, IB_PATH_BY_SGID) ? query->sgid.raw : NULL,
			      sa_gives(request, IB_PATH_BY_SLID) ? &query->slid : NULL,
			      &request->source);

	if (status)
		return status;
	if (sa_gives(request, IB_PATH_BY_DGID) && ib_gid_is_multicast(query->dgid.raw)) {
		offer_multicast_path(request);
		return 0;
	}
	status = find_end(request, sa_gives(request, IB_PATH_BY_DGID) ? query->dgid.raw : NULL,
			  sa_gives(request, IB_PATH_BY_DLID) ? &query->dlid : NULL,
			  &request->destination);
	if (status)
		return status;
	request->end_unit = (request->source == ANY_PORT ? lids : 1) *
			    (request->destination == ANY_PORT ? lids : 1);
	if (!request->enough && request->end_unit > SA_REQUEST_WORK_MAX)
		return sa_refuse(request, IB_SA_STATUS(NO_RESOURCES),
				 "the subnet has too many pairs; give a source or a destination");
	return 0;
}

static int find_paths(struct sa_request *request)
{
	int status = sa_path_prepare(
		request, &(struct sa_path_query){ sa_query(request), request->components });

	/* Any one path answers a Get. */
	request->enough = request->query.mad_hdr.method == UMAD_METHOD_GET;
	if (!status)
		status = find_pairs(request);
	return status == IB_SA_STATUS(NO_RECORDS) ? 0 : status;
}

const struct sa_record_type sa_path_records = {
	.name = "PathRecord",
	.attribute = UMAD_SA_ATTR_PATH_REC,
	.size = sizeof(struct ibv_path_record),
	.widths = (const uint16_t[]){ 8, 56, 128, 128, 16, 16, 1, 3, 20, 8, 8, 1,
				      7, 16, 12,  4,   2,  6,  2, 6, 2,	 6, 8, 0 },
	.find = find_paths,
	.list = list_paths,
};

static struct sa_path_query as_path_query(struct sa_request *request,
					  struct ibv_path_record *record)
{
	const struct ib_multipath_record *multi = sa_query(request);
	uint64_t components = (request->components & IB_MULTIPATH_BY_PATH_FIELDS) * IB_PATH_BY_RAW;
	uint8_t *service_id = (uint8_t *)&record->service_id;

	*record = (struct ibv_path_record){ .flowlabel_hoplimit = multi->flowlabel_hoplimit,
					    .tclass = multi->tclass,
					    .reversible_numpath = multi->reversible_numpath,
					    .pkey = multi->pkey,
					    .qosclass_sl = multi->qosclass_sl,
					    .mtu = multi->mtu,
					    .rate = multi->rate,
					    .packetlifetime = multi->packetlifetime };
	service_id[0] = multi->service_id_high;
	memcpy(service_id + 1, multi->service_id_low, sizeof(multi->service_id_low));
	if (request->components & IB_MULTIPATH_BY_SERVICE_ID)
		components |=
			sa_gives(request, IB_MULTIPATH_BY_SERVICE_ID) ? IB_PATH_BY_SERVICE_ID : 1;
	return (struct sa_path_query){ record, components };
}

/* The GIDs, which may run past the first MAD. */
static const uint8_t *multipath_gid(const struct sa_request *request, size_t index)
{
	return (const uint8_t *)request + offsetof(struct sa_request, query.data) +
	       sizeof(struct ib_multipath_record) + index * IB_GID_SIZE;
}

/*
 * Every pair of ports gives one path before any gives a second, and consecutive pairs differ at
 * both ends. So however few paths were asked for, they are as independent as the ports allow.
 */
static void list_multipaths(struct sa_request *request, size_t unit)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	const struct ib_multipath_record *multi = sa_query(request);
	size_t pairs = (size_t)multi->sgid_count * multi->dgid_count;
	size_t source = unit % multi->sgid_count;
	size_t destination = (source + unit % pairs / multi->sgid_count) % multi->dgid_count;
	struct lids from = lids_of(snapshot, sa_find_gid(snapshot, multipath_gid(request, source)));
	struct lids to = lids_of(
		snapshot,
		sa_find_gid(snapshot, multipath_gid(request, multi->sgid_count + destination)));
	struct ibv_path_record record;
	struct sa_path_query query = as_path_query(request, &record);

	if (unit / pairs < choice_count(&from, &to))
		add_choice(request, &query, &from, &to, unit / pairs);
}

static int find_multipaths(struct sa_request *request)
{
	const struct ib_multipath_record *multi = sa_query(request);
	size_t gids = multi->sgid_count + multi->dgid_count;
	struct ibv_path_record record;
	struct sa_path_query query = as_path_query(request, &record);
	struct lids widest = { .count = 1 };

	if (!sa_gives(request, IB_MULTIPATH_BY_GID_COUNTS))
		return sa_refuse(request, IB_SA_STATUS(INSUF_COMPS), "it does not count its GIDs");
	if (!multi->sgid_count || !multi->dgid_count ||
	    IB_SA_HEADER_SIZE + sizeof(*multi) + gids * IB_GID_SIZE > request->size)
		return sa_refuse(request, IB_SA_STATUS(REQ_INVALID), "it lacks GIDs");
	for (size_t i = 0; i < gids; i++) {
		uint32_t port = sa_find_gid(request->snapshot, multipath_gid(request, i));

		if (port == TOPO_NONE)
			return IB_SA_STATUS(INVALID_GID);
		widest.count = MAX(widest.count, lids_of(request->snapshot, port).count);
	}
	request->enough = query.components & IB_PATH_BY_COUNT
				  ? multi->reversible_numpath & IB_PATH_COUNT
				  : IB_PATH_COUNT;
	if (request->enough)
		request->end_unit =
			choice_count(&widest, &widest) * multi->sgid_count * multi->dgid_count;
	return sa_path_prepare(request, &query);
}

const struct sa_record_type sa_multipath_records = {
	.name = "MultiPathRecord",
	.attribute = UMAD_SA_ATTR_MULTI_PATH_REC,
	.size = sizeof(struct ibv_path_record),
	.find = find_multipaths,
	.list = list_multipaths,
};
