/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Partitions, from the policy; multicast groups and services, from the SA. */
#include "console/api/api.h"

#include "sm/sa/service.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
	MEMBERS_LISTED_MAX = 100000, /* in one answer */
	SELECTOR_VALUE = 0x3f,
};

static json_t *partition_json(const struct view *view, const struct sm_partition *partition,
			      size_t *listed)
{
	json_t *members = json_array();
	int count = 0;

	for (uint32_t port = 0; port < view->topo->port_count; port++) {
		enum sm_membership membership = view->topo->ports[port].lid
							? view_membership(view, partition, port)
							: SM_MEMBER_NONE;
		json_t *member;

		count += membership != SM_MEMBER_NONE;
		if (!membership || ++*listed > MEMBERS_LISTED_MAX)
			continue;
		member = api_place_of_guid(view, view->topo->ports[port].guid);
		json_object_set_new(member, "membership", json_string(membership_name(membership)));
		json_array_append_new(members, member);
	}
	return json_pack("{so so si si so}", "name", json_escaped(partition->name), "pkey",
			 api_pkey(partition->pkey), "sl", partition->sl, "member_count", count,
			 "members", members);
}

void api_get_partitions(struct http_call *call)
{
	const struct view *view = console_view(call);
	const struct sm_partitions *partitions;
	struct api_page page;
	size_t listed = 0;

	if (!view || !api_page_start(&page, call))
		return;
	partitions = &view->snapshot->policy->partitions;
	for (size_t i = 0; i < partitions->count; i++) {
		if (api_page_wants(&page))
			json_array_append_new(page.items,
					      partition_json(view, &partitions->items[i], &listed));
	}
	api_page_reply(&page, call, "partitions");
}

static json_t *group_json(const struct smdb_group *group)
{
	const struct umad_sa_mcmember_record *record = &group->record;

	return json_pack("{so si so so si sf si si s[]}", "mgid", api_gid(record->mgid), "mlid",
			 be16toh(record->mlid), "pkey", api_pkey(be16toh(record->pkey)), "qkey",
			 json_sprintf("0x%08x", be32toh(record->qkey)), "mtu",
			 ib_mtu_bytes(record->mtu & 7), "gbps",
			 ib_rate_to_mbps(record->rate & SELECTOR_VALUE) / 1e3, "sl",
			 be32toh(record->sl_flow_hop) >> 28, "member_count", 0, "members");
}

/* `by_mgid` has the groups that the answer lists. */
static void add_members(const struct view *view, const struct smdb_batch *members, json_t *by_mgid)
{
	size_t listed = 0;

	for (size_t i = 0; i < members->count; i++) {
		const struct smdb_member *own = &members->changes[i].member;
		json_t *group = json_object_getn(by_mgid, (const char *)own->mgid, IB_GID_SIZE);
		json_t *count = json_object_get(group, "member_count"), *member;

		json_integer_set(count, json_integer_value(count) + 1);
		if (!group || ++listed > MEMBERS_LISTED_MAX)
			continue;
		member = api_place_of_guid(view, own->port_guid);
		json_object_set_new(member, "join_state", json_integer(own->join_state));
		json_array_append_new(json_object_get(group, "members"), member);
	}
}

static bool list_records(struct http_call *call, enum smdb_kind kind, struct smdb_batch *batch)
{
	if (!sa_server_list(((struct console *)call->context)->sa, kind, batch))
		return true;
	http_reply_json(call, 503, NULL);
	return false;
}

void api_get_groups(struct http_call *call)
{
	const struct view *view = console_view(call);
	struct smdb_batch groups = { 0 }, members = { 0 };
	struct api_page page;

	if (view && list_records(call, SMDB_GROUP, &groups) &&
	    list_records(call, SMDB_MEMBER, &members) && api_page_start(&page, call)) {
		json_t *by_mgid = json_object();

		for (size_t i = 0; i < groups.count; i++) {
			const struct smdb_group *own = &groups.changes[i].group;
			json_t *group = api_page_wants(&page) ? group_json(own) : NULL;

			json_object_setn_nocheck(by_mgid, (const char *)own->record.mgid,
						 IB_GID_SIZE, group);
			json_array_append_new(page.items, group);
		}
		add_members(view, &members, by_mgid);
		json_decref(by_mgid);
		api_page_reply(&page, call, "groups");
	}
	free(groups.changes);
	free(members.changes);
}

static json_t *service_json(const struct view *view, const struct ib_service_record *record)
{
	uint32_t lease_s = be32toh(record->lease_s);
	__be64 guid;

	memcpy(&guid, record->gid + sizeof(guid), sizeof(guid));
	return json_pack("{so so so so so so}", "id", json_guid(be64toh(record->id)), "name",
			 api_field_text(record->name, sizeof(record->name)), "gid",
			 api_gid(record->gid), "pkey", api_pkey(be16toh(record->pkey)), "lease_s",
			 lease_s == IB_SERVICE_LEASE_FOREVER ? json_null() : json_integer(lease_s),
			 "provider", api_place_of_guid(view, be64toh(guid)));
}

void api_get_services(struct http_call *call)
{
	const struct view *view = console_view(call);
	struct smdb_batch services = { 0 };
	struct api_page page;

	if (view && list_records(call, SMDB_SERVICE, &services) && api_page_start(&page, call)) {
		for (size_t i = 0; i < services.count; i++) {
			if (api_page_wants(&page))
				json_array_append_new(
					page.items,
					service_json(view, &services.changes[i].service.record));
		}
		api_page_reply(&page, call, "services");
	}
	free(services.changes);
}
