/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* InformInfo, which subscribes and unsubscribes, and InformInfoRecord, which lists the results. */
#include "sm/sa/ports.h"
#include "sm/sa/reports.h"

enum {
	QPN_SHIFT = 8,
	RESPONSE_TIME = 0x1f,
	ANY_LID = 0xffff,
	INVALID = IB_SA_STATUS(REQ_INVALID),
};

/* A subscription as it is kept: Reports go to the queue pair that asked. */
static struct ib_inform_info normalized(struct sa_request *request)
{
	struct ib_inform_info info = *(struct ib_inform_info *)sa_query(request);

	info.subscribe = 1;
	info.reserved0 = 0;
	info.reserved1 = 0;
	info.qpn_response_time = htobe32(be32toh(request->from.qpn) << QPN_SHIFT |
					 (be32toh(info.qpn_response_time) & RESPONSE_TIME));
	return info;
}

static struct sa_subscription *find_same(const struct sa_client *client,
					 const struct ib_inform_info *info)
{
	list_for_each (struct sa_subscription, subscription, &client->subscriptions, client_link) {
		struct ib_inform_info other = subscription->saved.info;

		other.qpn_response_time ^= (other.qpn_response_time ^ info->qpn_response_time) &
					   htobe32(RESPONSE_TIME);
		if (!memcmp(&other, info, sizeof(other)))
			return subscription;
	}
	return NULL;
}

static bool may_watch(const struct sa_request *request, const struct ib_inform_info *info)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	unsigned first = be16toh(info->first_lid), last = MAX(first, be16toh(info->last_lid));
	uint32_t port;

	if (!ib_gid_is_zero(info->gid)) {
		port = sa_find_gid(snapshot, info->gid);
		return port != TOPO_NONE && sa_may_see(request, port);
	}
	for (unsigned lid = first; lid <= MIN(last, snapshot->lid_top); lid++) {
		port = sm_snapshot_find_lid(snapshot, lid);
		if (port != TOPO_NONE && !sa_may_see(request, port))
			return false;
	}
	return first == ANY_LID || first <= IB_LID_UNICAST_MAX;
}

static int subscribe(struct sa_request *request, const struct ib_inform_info *info)
{
	const struct sm_pkeys *local =
		sa_port_pkeys(request->snapshot, request->snapshot->local_port);
	struct smdb_subscription saved = { .port_guid = request->client->guid,
					   .info = *info,
					   .pkey = IB_PKEY_DEFAULT,
					   .sl = request->from.sl & IB_PATH_SL,
					   .trusted = request->trusted };

	if (local && request->from.pkey_index < local->count)
		saved.pkey = local->keys[request->from.pkey_index];
	list_for_each (struct sa_subscription, other, &request->client->subscriptions, client_link)
		saved.number += other->saved.number == saved.number;
	if (saved.number >= SA_PORT_SUBSCRIPTIONS_MAX ||
	    request->sa->stats.subscriptions >= SA_SUBSCRIPTIONS_MAX)
		return sa_refuse(request, IB_SA_STATUS(NO_RESOURCES), "too many subscriptions");
	return sa_subscribe(request->sa, request->client, &saved) ? IB_SA_STATUS(NO_RESOURCES) : 0;
}

static int change_subscription(struct sa_request *request, uint8_t wanted)
{
	struct ib_inform_info info = normalized(request);
	struct sa_subscription *same = find_same(request->client, &info);

	if (wanted > 1)
		return sa_refuse(request, INVALID, "Subscribe is neither 0 nor 1");
	if (!wanted && !same)
		return sa_refuse(request, INVALID, "it has no such subscription");
	if (!wanted) {
		sa_unsubscribe(request->sa, same);
		return 0;
	}
	if (info.generic && sa_trap_shows_keys(be16toh(info.trap)) && !request->trusted)
		return sa_refuse(request, INVALID, "traps 256 to 259 need sa_key");
	if (!may_watch(request, &info))
		return sa_refuse(request, INVALID, "it names a port that it cannot see");
	return same ? 0 : subscribe(request, &info);
}

static int set_inform_info(struct sa_request *request)
{
	struct ib_inform_info *query = sa_query(request);
	int status = change_subscription(request, query->subscribe);

	if (status)
		query->subscribe = 0;
	else
		sa_add(request, query);
	return status;
}

const struct sa_record_type sa_inform_info = {
	.name = "InformInfo",
	.attribute = UMAD_ATTR_INFORM_INFO,
	.size = ROUND_UP(sizeof(struct ib_inform_info), sizeof(uint64_t)),
	.set = set_inform_info,
};

static void list_subscriptions(struct sa_request *request, size_t index)
{
	const struct topo_port *port = &request->snapshot->topo->ports[index];
	const struct sa_client *client = map_get_pointer(&request->sa->clients, port->guid);

	if (!port->lid || !client || !sa_may_see(request, index))
		return;
	list_for_each (struct sa_subscription, subscription, &client->subscriptions, client_link) {
		struct ib_inform_record record = { .number = htobe16(subscription->saved.number),
						   .info = subscription->saved.info };

		sa_port_gid(request->snapshot, index, record.subscriber);
		if (!request->trusted)
			record.info.qpn_response_time &= htobe32(RESPONSE_TIME);
		sa_offer(request, &record);
	}
}

static int find_subscriptions(struct sa_request *request)
{
	request->end_unit = request->snapshot->topo->port_count;
	return 0;
}

const struct sa_record_type sa_inform_records = {
	.name = "InformInfoRecord",
	.attribute = UMAD_SA_ATTR_INFORM_INFO_REC,
	.size = sizeof(struct ib_inform_record),
	.widths = (const uint16_t[]){ 128, 16, 48, 128, 16, 16, 16, 8, 8, 16, 16, 24, 3, 5, 8, 24,
				      0 },
	.find = find_subscriptions,
	.list = list_subscriptions,
};
