/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/route.h"

#include "base/map.h"
#include "hca/control.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct map routes;

/* Takes the traffic of routes beyond the segment's table, which no counter then shows. */
static struct segment_flow spare_flow;

static struct segment_flow *publish_flow(const struct route *route)
{
	uint32_t count = engine.segment->flow_count;
	struct segment_flow *flow = &engine.segment->flows[count];

	if (count == SEGMENT_FLOWS)
		return &spare_flow;
	flow->port = route->source;
	flow->dlid = route->dlid;
	flow->pkey = route->pkey;
	engine.segment->flow_count = count + 1;
	return flow;
}

static void find_members(struct route *route)
{
	static struct verbs_member members[FABRIC_MESSAGE_MAX / sizeof(struct verbs_member)];
	struct verbs_group group = { .port = route->source,
				     .mlid = route->dlid,
				     .pkey = route->pkey };
	struct hca_call call = {
		.service = FABRIC_VERBS,
		.op = VERBS_FIND_MEMBERS,
		.request = &group,
		.request_size = sizeof(group),
		.reply = members,
		.reply_size = sizeof(members),
	};

	free(route->members);
	route->members = hca_call(&call) || !call.reply_size ? NULL : malloc(call.reply_size);
	route->member_count = route->members ? (uint32_t)(call.reply_size / sizeof(*members)) : 0;
	if (route->members)
		memcpy(route->members, members, call.reply_size);
	route->mtu = FABRIC_MTU;
}

static void follow(struct route *route)
{
	struct fabric_walk walk;

	fabric_walk(engine.fabric, route->source, route->dlid, route->pkey, false, &walk);
	route->verdict = (uint8_t)walk.verdict;
	route->end = walk.port;
	route->delay_us = walk.delay_us;
	route->lossy = walk.lossy;
	route->mtu = walk.mtu;
}

struct route *route_get(uint32_t port, uint16_t dlid, uint16_t pkey)
{
	uint64_t key = (uint64_t)port << 32 | (uint32_t)dlid << 16 | pkey;
	struct route *route = map_get_pointer(&routes, key);
	uint32_t epoch = engine.fabric->epoch;

	if (likely(route && route->epoch == epoch))
		return route;
	if (!route) {
		route = calloc(1, sizeof(*route));
		if (!route || map_put_pointer(&routes, key, route)) {
			free(route);
			return NULL;
		}
		*route = (struct route){ .source = port, .dlid = dlid, .pkey = pkey };
		route->flow = publish_flow(route);
	}
	route->epoch = epoch;
	if (ib_lid_is_multicast(dlid))
		find_members(route);
	else
		follow(route);
	return route;
}

static bool port_has_gid(const struct fabric_port *port, const union ibv_gid *gid)
{
	uint64_t prefix = be64toh(gid->global.subnet_prefix),
		 guid = be64toh(gid->global.interface_id);

	if (!guid || (prefix != port->gid_prefix && prefix != IB_SUBNET_PREFIX_DEFAULT))
		return false;
	for (unsigned index = 0; index < FABRIC_GUIDS; index++) {
		if (port->guids[index] == guid)
			return true;
	}
	return false;
}

static bool route_is_plain(const struct route *route)
{
	return route->verdict == FABRIC_ARRIVES && !route->lossy && !route->delay_us &&
	       !engine.fabric->capturing;
}

bool path_resolve(struct path *path, uint32_t port, uint16_t pkey, const struct address *address,
		  uint32_t qpn, uint8_t mtu)
{
	struct route *route = route_get(port, address->dlid, pkey);
	const struct fabric_port *source = port_at(port);

	*path = (struct path){ .route = route };
	if (!route)
		return false;
	path->epoch = route->epoch;
	path->slid = source->lid | port_path_bits(source, address->path_bits);
	path->peer = peer_get(fabric_find_qp(engine.fabric, qpn, &path->peer_index));
	path->arrives = route->verdict == FABRIC_ARRIVES && !ib_lid_is_multicast(address->dlid) &&
			(!address->global || port_has_gid(port_at(route->end), &address->dgid));
	path->fast = path->arrives && path->peer && route_is_plain(route) && route->mtu >= mtu;
	if (path->fast && !list_empty(&path->peer->held)) {
		/* Stay behind the packets that a fault still holds, and look again next time. */
		path->fast = false;
		path->epoch--;
	}
	return true;
}

void path_resolve_back(struct path *path)
{
	const struct segment_qp *far;
	struct route *back;

	if (!path->fast || !path->peer->cross_memory)
		return;
	far = &path->peer->segment->qps[path->peer_index];
	/* The far end may not have chosen its key yet; the direct path checks this guess. */
	back = route_get(path->route->end, path->slid,
			 port_at(path->route->end)->pkeys[far->pkey_index % FABRIC_PKEYS]);
	if (back && route_is_plain(back) && back->end == path->route->source &&
	    back->mtu >= path->route->mtu && ib_pkey_match(back->pkey, path->route->pkey))
		path->back = back;
}

const char *route_explain(const struct route *route, char *out, size_t size)
{
	static const char *const causes[] = {
		[FABRIC_ARRIVES] = "the route ends, with another GID, at",
		[FABRIC_PORT_NOT_ACTIVE] = "the link is not active at",
		[FABRIC_NO_ROUTE] = "there is no forwarding entry at",
		[FABRIC_WRONG_PORT] = "the route ends, with another LID, at",
		[FABRIC_LOOP] = "the route loops through",
		[FABRIC_PKEY_FILTERED] = "the P_Key is filtered out at",
	};
	const struct fabric_port *port = port_at(route->end);

	snprintf(out, size, "%s 0x%016" PRIx64 ":%u", causes[route->verdict],
		 fabric_nodes(engine.fabric)[port->node].guid, port->number);
	return out;
}

void routes_forget(void)
{
	map_for_each (entry, &routes) {
		struct route *route = (struct route *)entry->value;

		free(route->members);
		free(route);
	}
	map_clear(&routes);
}
