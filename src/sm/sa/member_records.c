/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* MCMemberRecord: who may create, join, leave and see a multicast group. */
#include "sm/sa/groups.h"
#include "sm/sa/ports.h"
#include "sm/sa/selector.h"

#include <arpa/inet.h>

#define BY(component) UMAD_SA_MCM_COMP_MASK_##component

enum {
	TO_JOIN = BY(MGID) | BY(PORT_GID) | BY(JOIN_STATE),
	TO_CREATE = BY(QKEY) | BY(PKEY) | BY(SL) | BY(FLOW_LABEL) | BY(TCLASS),
	BY_MTU = BY(MTU_SEL) | BY(MTU),
	BY_RATE = BY(RATE_SEL) | BY(RATE),
	BY_LIFE = BY(LIFE_TIME_SEL) | BY(LIFE_TIME),
	/* What sa_matches() cannot compare bit by bit. */
	BY_MEANING = BY(PORT_GID) | BY(PKEY) | BY_MTU | BY_RATE | BY_LIFE,

	SIGNATURE_IPV4 = 0x401b,
	SIGNATURE_IPV6 = 0x601b,
	SIGNATURE_ASSIGNED = 0xa01b,
	MGID_RESERVED_FLAGS = 0xe0,
	MGID_TRANSIENT = 0x10,
	MGID_SCOPE = 0x0f,
	PROXY_JOIN = 0x80,
	INVALID = IB_SA_STATUS(REQ_INVALID),
};

/* Refuses a request, naming its group. */
static int refuse(struct sa_request *request, int status, const char *reason)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);
	char mgid[INET6_ADDRSTRLEN];

	return sa_refuse(request, status, "group %s: %s",
			 inet_ntop(AF_INET6, query->mgid, mgid, sizeof(mgid)), reason);
}

static uint8_t wish(const struct sa_request *request, uint64_t components, uint8_t selected)
{
	return sa_gives(request, components) ? selected : SA_BEST;
}

static int check_codes(struct sa_request *request)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);

	if (!sa_wish_is_valid(SA_MTU, wish(request, BY_MTU, query->mtu)) ||
	    !sa_wish_is_valid(SA_RATE, wish(request, BY_RATE, query->rate)))
		return refuse(request, INVALID, "no such MTU or rate");
	return 0;
}

static bool has_wanted_size(struct sa_request *request, const struct umad_sa_mcmember_record *group)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);

	return sa_wish_admits(SA_MTU, wish(request, BY_MTU, query->mtu), sa_code(group->mtu)) &&
	       sa_wish_admits(SA_RATE, wish(request, BY_RATE, query->rate), sa_code(group->rate));
}

static bool has_wanted_pkey(struct sa_request *request, const struct umad_sa_mcmember_record *group)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);

	return !sa_gives(request, BY(PKEY)) ||
	       ib_pkey_match(be16toh(query->pkey), be16toh(group->pkey));
}

/* Whether the keys and the packet header's fields are those that a join expects. */
static bool has_wanted_header(struct sa_request *request,
			      const struct umad_sa_mcmember_record *group)
{
	sa_ignore(request,
		  ~(uint64_t)(BY(QKEY) | BY(TCLASS) | BY(SL) | BY(FLOW_LABEL) | BY(HOP_LIMIT)));
	return sa_matches(request, group) && has_wanted_pkey(request, group);
}

static uint16_t signature(const uint8_t mgid[IB_GID_SIZE])
{
	return (uint16_t)(ib_gid_prefix(mgid) >> 32);
}

/* An IP group takes after the broadcast group of its partition and scope (RFC 4391). */
static int check_ip_group(struct sa_request *request, const uint8_t mgid[IB_GID_SIZE])
{
	uint64_t scope_and_pkey = ib_gid_prefix(mgid) & 0x000f0000ffff0000;
	const struct sa_group *broadcast;
	uint8_t broadcast_mgid[IB_GID_SIZE];

	ib_gid_make(broadcast_mgid, 0xff10401b00000000 | scope_and_pkey, UINT32_MAX);
	if (!memcmp(mgid, broadcast_mgid, IB_GID_SIZE))
		return 0;
	broadcast = sa_group_find(request->sa, broadcast_mgid);
	if (!broadcast)
		return refuse(request, INVALID,
			      "its partition has no broadcast group; give that the ipoib flag");
	if (!has_wanted_header(request, &broadcast->record))
		return refuse(request, INVALID, "it differs from its partition's broadcast group");
	return 0;
}

static int check_mgid(struct sa_request *request, const uint8_t mgid[IB_GID_SIZE])
{
	if (!ib_gid_is_multicast(mgid))
		return refuse(request, INVALID, "this is no multicast GID");
	if (!request->snapshot->policy->config.ipoib_mcgroup_creation_validation)
		return 0;
	if (signature(mgid) == SIGNATURE_IPV4 || signature(mgid) == SIGNATURE_IPV6)
		return check_ip_group(request, mgid);
	if (mgid[1] & MGID_RESERVED_FLAGS)
		return refuse(request, INVALID, "it has reserved flags");
	if (signature(mgid) == SIGNATURE_ASSIGNED &&
	    (mgid[1] & MGID_SCOPE) == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL)
		return refuse(request, INVALID, "only the SA assigns such GIDs");
	return 0;
}

/* Counts on from the time, so that a later group is not mistaken for an earlier one. */
static void assign_mgid(struct sa_request *request, uint8_t scope, uint8_t mgid[IB_GID_SIZE])
{
	uint64_t prefix = request->snapshot->policy->config.subnet_prefix;
	uint64_t head = 0xff00U | MGID_TRANSIENT | scope;
	uint32_t serial = (uint32_t)(request->sa->time.wall_ms + request->sa->stats.requests);

	do {
		ib_gid_make(mgid, head << 48 | (uint64_t)SIGNATURE_ASSIGNED << 32 | prefix >> 32,
			    prefix << 32 | serial++);
	} while (sa_group_find(request->sa, mgid));
}

/* What a port can take. Port 0 of a switch has no link, and may show neither. */
static uint8_t port_mtu(const struct sm_snapshot *snapshot, uint32_t port)
{
	const struct ib_port_info *info = &sm_snapshot_port(snapshot, port)->info;
	uint8_t mtu = snapshot->topo->ports[port].number ? ib_get(info, IB_PI_NEIGHBOR_MTU)
							 : ib_get(info, IB_PI_MTU_CAP);

	return mtu ? mtu : SA_MTU_MAX;
}

static uint8_t port_rate(const struct sm_snapshot *snapshot, uint32_t port)
{
	uint8_t rate = sa_rate_code(sa_port_mbps(snapshot, port));

	return snapshot->policy->config.use_original_extended_sa_rates_only ? sa_rate_original(rate)
									    : rate;
}

static int choose_lifetime(struct sa_request *request)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);
	uint8_t asked = wish(request, BY_LIFE, query->pkt_life);
	int life = sa_wish_grant(SA_LIFE, asked, request->snapshot->policy->config.subnet_timeout);

	/* A packet may always be promised a longer life than it has. */
	for (int longer = 0; life < 0 && longer <= UMAD_SA_RATE_MTU_PKT_LIFE_MASK; longer++) {
		if (sa_wish_admits(SA_LIFE, asked, longer))
			life = longer;
	}
	return life;
}

/* Describes the group that a join would create. */
static int design_group(struct sa_request *request, uint32_t port,
			struct umad_sa_mcmember_record *group)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);
	const struct sm_snapshot *snapshot = request->snapshot;
	int mtu =
		sa_wish_grant(SA_MTU, wish(request, BY_MTU, query->mtu), port_mtu(snapshot, port));
	int rate = sa_wish_grant(SA_RATE, wish(request, BY_RATE, query->rate),
				 port_rate(snapshot, port));
	int life = choose_lifetime(request);
	uint8_t scope = sa_gives(request, BY(SCOPE)) ? query->scope_state >> 4
						     : UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;

	if (!(query->scope_state & SA_JOIN_FULL))
		return refuse(request, INVALID,
			      "it does not exist, and only a full member may create it");
	if (!sa_gives(request, TO_CREATE))
		return refuse(request, IB_SA_STATUS(INSUF_COMPS),
			      "it does not exist, and the join says too little to create it");
	if (mtu < 0 || rate < 0 || life < 0)
		return refuse(request, INVALID, "the port cannot have that MTU, rate or lifetime");
	*group = (struct umad_sa_mcmember_record){ .qkey = query->qkey,
						   .mlid = query->mlid,
						   .mtu = sa_exactly(mtu),
						   .tclass = query->tclass,
						   .pkey = query->pkey,
						   .rate = sa_exactly(rate),
						   .pkt_life = sa_exactly(life),
						   .sl_flow_hop = query->sl_flow_hop };
	memcpy(group->mgid, query->mgid, IB_GID_SIZE);
	if (ib_gid_is_zero(query->mgid))
		assign_mgid(request, scope, group->mgid);
	group->scope_state = umad_sa_mcm_set_scope_state(group->mgid[1] & MGID_SCOPE, 0);
	return ib_gid_is_zero(query->mgid) ? 0 : check_mgid(request, query->mgid);
}

static int create_group(struct sa_request *request, struct umad_sa_mcmember_record *record,
			struct sa_group **group)
{
	size_t share = MIN(request->snapshot->multicast_capacity / 2, SA_PORT_GROUPS_MAX);

	if (request->client->groups >= share || request->sa->stats.groups >= SA_GROUPS_MAX)
		return refuse(request, IB_SA_STATUS(NO_RESOURCES), "the port has created too many");
	record->mlid = htobe16(sa_groups_choose_mlid(request->sa, record));
	if (!record->mlid)
		return refuse(request, IB_SA_STATUS(NO_RESOURCES),
			      "the switches hold no more multicast LIDs");
	*group = sa_group_create(request->sa, record, request->client);
	return *group ? 0 : IB_SA_STATUS(NO_RESOURCES);
}

static int check_fit(struct sa_request *request, uint32_t port,
		     const struct umad_sa_mcmember_record *group)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	uint32_t mbps = sa_port_mbps(snapshot, port);

	if (!sm_pkeys_find(sa_port_pkeys(snapshot, port), be16toh(group->pkey)) ||
	    !sa_is_member(request, be16toh(group->pkey)))
		return refuse(request, INVALID, "the port is not in its partition");
	if (!has_wanted_size(request, group))
		return refuse(request, INVALID, "its MTU or rate is not what the join asks for");
	if (port_mtu(snapshot, port) < sa_code(group->mtu) ||
	    (mbps && mbps < sa_rate_mbps(sa_code(group->rate))))
		return refuse(request, INVALID, "its MTU or rate is more than the port's");
	return 0;
}

static bool is_proxy(const struct sa_member *member)
{
	return member->requester != member->port;
}

/* A port's own membership is its own to change; one made by proxy is the partition's. */
static bool may_change(const struct sa_request *request, const struct sa_member *member)
{
	return is_proxy(member) ? sa_is_member(request, be16toh(member->group->record.pkey))
				: member->port == request->client;
}

static int check_change(struct sa_request *request)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);
	uint64_t prefix = ib_gid_prefix(query->portgid);

	if (request->snapshot->policy->config.disable_multicast)
		return refuse(request, IB_SA_STATUS(REQ_DENIED), "disable_multicast is set");
	if (!sa_gives(request, TO_JOIN))
		return refuse(request, IB_SA_STATUS(INSUF_COMPS),
			      "it lacks a GID or the join state");
	if (prefix != request->snapshot->policy->config.subnet_prefix &&
	    prefix != IB_SUBNET_PREFIX_DEFAULT)
		return refuse(request, IB_SA_STATUS(INVALID_GID), "the port is in another subnet");
	if (!(query->scope_state & SA_JOIN_STATES))
		return refuse(request, INVALID, "the join state is empty");
	return check_codes(request);
}

static struct umad_sa_mcmember_record describe(const struct sa_member *member,
					       const uint8_t port_gid[IB_GID_SIZE])
{
	struct umad_sa_mcmember_record record = member->group->record;

	memcpy(record.portgid, port_gid, IB_GID_SIZE);
	record.scope_state |= member->join_state;
	record.proxy_join = is_proxy(member) ? PROXY_JOIN : 0;
	return record;
}

static int check_member(struct sa_request *request, const struct sa_group *group, uint64_t guid)
{
	const struct sa_member *member = group ? sa_group_member(group, guid) : NULL;

	if (member)
		return may_change(request, member)
			       ? 0
			       : refuse(request, INVALID, "the membership is another port's");
	if (request->client->members >= SA_PORT_MEMBERS_MAX ||
	    request->sa->stats.members >= SA_MEMBERS_MAX)
		return refuse(request, IB_SA_STATUS(NO_RESOURCES), "too many joins");
	return 0;
}

static int join(struct sa_request *request)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);
	uint32_t port = sa_find_gid(request->snapshot, query->portgid);
	struct sa_group *group = sa_group_find(request->sa, query->mgid);
	struct umad_sa_mcmember_record record = { 0 };
	uint64_t guid = ib_gid_guid(query->portgid);
	struct sa_member *member;
	int status = check_change(request);

	if (status)
		return status;
	if (port == TOPO_NONE || !sa_may_see(request, port))
		return refuse(request, INVALID, "no such port");
	if (!group)
		status = design_group(request, port, &record);
	else if (request->snapshot->policy->config.mcgroup_join_validation &&
		 !has_wanted_header(request, &group->record))
		status = refuse(request, INVALID,
				"its keys, SL or header fields differ from the join's");
	if (!status)
		status = check_fit(request, port, group ? &group->record : &record);
	if (!status)
		status = check_member(request, group, guid);
	if (!status && !group)
		status = create_group(request, &record, &group);
	if (status)
		return status;
	member = sa_group_join(request->sa, group, guid, request->client,
			       query->scope_state & SA_JOIN_STATES);
	if (!member)
		return IB_SA_STATUS(NO_RESOURCES);
	record = describe(member, query->portgid);
	sa_add(request, &record);
	return 0;
}

static int leave(struct sa_request *request)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);
	const struct sa_group *group = sa_group_find(request->sa, query->mgid);
	struct sa_member *member =
		group ? sa_group_member(group, ib_gid_guid(query->portgid)) : NULL;
	uint8_t states = query->scope_state & SA_JOIN_STATES;
	struct umad_sa_mcmember_record record;
	int status = check_change(request);

	if (status)
		return status;
	/* Hosts leave their groups in just this way before they join again under a new master. */
	if (!member)
		return INVALID;
	if (states & ~member->join_state)
		return refuse(request, INVALID, "the port leaves a state that it has not joined");
	if (!may_change(request, member))
		return refuse(request, INVALID, "the membership is another port's");
	record = describe(member, query->portgid);
	record.scope_state &= ~states;
	sa_add(request, &record);
	sa_group_leave(request->sa, member, states);
	return 0;
}

static void offer_member(struct sa_request *request, const struct sa_member *member)
{
	struct umad_sa_mcmember_record record;
	uint8_t gid[IB_GID_SIZE];

	ib_gid_make(gid, request->snapshot->policy->config.subnet_prefix, member->port->guid);
	record = describe(member, gid);
	if (sa_matches(request, &record))
		sa_add(request, request->trusted ? &record : &member->group->record);
}

/* Only a trusted requester learns who the members are. The others get one record for a group. */
static void offer_group(struct sa_request *request, const struct sa_group *group)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);
	struct umad_sa_mcmember_record record = group->record;

	if (!sa_is_member(request, be16toh(record.pkey)) || !has_wanted_pkey(request, &record) ||
	    !has_wanted_size(request, &record) ||
	    !sa_wish_admits(SA_LIFE, wish(request, BY_LIFE, query->pkt_life),
			    sa_code(record.pkt_life)))
		return;
	if (sa_gives(request, BY(PORT_GID))) {
		const struct sa_member *member =
			sa_group_member(group, ib_gid_guid(query->portgid));

		if (member)
			offer_member(request, member);
	} else if (request->trusted) {
		list_for_each (struct sa_member, member, &group->members, group_link)
			offer_member(request, member);
	} else {
		record.scope_state |= UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER;
		if (sa_matches(request, &record))
			sa_add(request, &group->record);
	}
}

static int find_groups(struct sa_request *request)
{
	const struct umad_sa_mcmember_record *query = sa_query(request);
	const struct sa_group *group = sa_group_find(request->sa, query->mgid);
	int status = check_codes(request);

	sa_ignore(request, BY_MEANING);
	if (!sa_gives(request, BY(MGID)))
		request->end_unit = sa_groups_top(request->sa);
	else if (group && !status)
		offer_group(request, group);
	return status;
}

static void list_groups(struct sa_request *request, size_t index)
{
	for (struct sa_group *group = sa_groups_at(request->sa, index); group; group = group->next)
		offer_group(request, group);
}

const struct sa_record_type sa_member_records = {
	.name = "MCMemberRecord",
	.attribute = UMAD_SA_ATTR_MCMEMBER_REC,
	.size = sizeof(struct umad_sa_mcmember_record),
	.widths = (const uint16_t[]){ 128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4, 1,
				      0 },
	.find = find_groups,
	.list = list_groups,
	.set = join,
	.remove = leave,
};
