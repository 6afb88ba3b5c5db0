/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Choosing a message's interface and next hop, among rails and among gateways. */
#include "lnet/core/node.h"

#include <errno.h>

enum {
	RAILS_LEARNED_MAX = 1 << 16 /* NIDs */
};

struct choice {
	struct peer *peer;
	lnet_nid_t target;
	int64_t cost[7]; /* compared from the first; the lowest wins */
};

struct search {
	struct lnet *node;
	const struct message *message;
	const struct peer *avoided;
	/* A node that is not multi-rail would take our interfaces for different nodes. */
	bool spreads;
	struct choice best;
};

static bool is_better(const struct choice *one, const struct choice *other)
{
	for (size_t i = 0; i < ARRAY_SIZE(one->cost); i++) {
		if (one->cost[i] != other->cost[i])
			return one->cost[i] < other->cost[i];
	}
	return false;
}

static void consider(struct search *search, struct peer *peer, lnet_nid_t target,
		     const struct config_route *route)
{
	const struct choice choice = {
		peer,
		target,
		{ route && peer->not_routing, -peer->health, route ? route->priority : 0,
		  route ? route->hops : 0,
		  search->spreads ? 0 : peer->interface - search->node->interfaces,
		  peer->queued + peer->in_flight, (int64_t)peer->turn },
	};

	if (!search->best.peer) {
		search->best = choice;
	} else if (is_better(&choice, &search->best)) {
		search->best.peer->shunned = search->best.peer->health < HEALTH_MAX;
		search->best = choice;
	} else {
		peer->shunned = peer->health < HEALTH_MAX;
	}
}

/* Tries each interface on the next hop's network. */
static void consider_hop(struct search *search, struct lnet_id hop, lnet_nid_t target,
			 const struct config_route *route)
{
	for (unsigned i = 0; i < search->node->interface_count; i++) {
		struct interface *interface = &search->node->interfaces[i];
		const struct message *message = search->message;
		struct peer *peer;

		if (nid_net(interface->nid) != nid_net(hop.nid) ||
		    (message->self && message->self != interface->nid))
			continue;
		peer = peer_get(interface, hop);
		/* Two routers that name each other must not pass a message to and fro. */
		if (peer && peer != search->avoided && peer != message->payer)
			consider(search, peer, target, route);
	}
}

static void consider_gateways(struct search *search, lnet_nid_t target)
{
	const struct lnet *node = search->node;

	for (const struct config_route *route = node->routes;
	     route < node->routes + node->route_count; route++) {
		/* A client may share its NID with the gateway, which is another process. */
		if (route->net == nid_net(target) &&
		    (pid_is_client(node->pid) || !node_interface(search->node, route->gateway)))
			consider_hop(search, (struct lnet_id){ route->gateway, LNET_PID_LUSTRE },
				     target, route);
	}
}

/* A client and a server on one host have the same NID, and only their pids tell them apart. */
static bool is_for_ourselves(struct lnet *node, const struct header *header)
{
	return header->target_nid == NID_LO ||
	       (header->target_pid == node->pid && node_interface(node, header->target_nid));
}

static int explain_no_route(const struct lnet *node, const struct message *message,
			    struct error *error)
{
	uint32_t net = nid_net(message->header.target_nid);

	for (size_t i = 0; i < node->route_count; i++) {
		if (node->routes[i].net == net)
			return error_set(
				error, -EHOSTUNREACH,
				"the gateway to %s, %s, is on none of the networks to send from",
				NET_TEXT(net), NID_TEXT(node->routes[i].gateway));
	}
	return error_set(error, -EHOSTUNREACH,
			 "%s has no interface on %s, and no route to it; add one of them",
			 message->self ? NID_TEXT(message->self) : "this node", NET_TEXT(net));
}

int path_send(struct lnet *node, struct message *message, const struct peer *avoided,
	      struct error *error)
{
	struct header *header = &message->header;
	const lnet_nid_t named = header->target_nid;
	const struct rails *rails =
		message->ours && !message->pinned && !pid_is_client(header->target_pid)
			? map_get_pointer(&node->rails, named)
			: NULL;
	const lnet_nid_t *targets = rails ? rails->peer.nids : &named;
	unsigned count = rails ? rails->peer.count : 1;
	struct search search = { node, message, avoided, .spreads = rails || !message->ours };

	if (is_for_ourselves(node, header)) {
		search.best.peer = peer_get(&node->lo, (struct lnet_id){ NID_LO, LNET_PID_LUSTRE });
		search.best.target = named;
		count = 0;
	}
	for (unsigned i = 0; i < count; i++)
		consider_hop(&search, (struct lnet_id){ targets[i], header->target_pid },
			     targets[i], NULL);
	for (unsigned i = search.best.peer ? count : 0; i < count; i++)
		consider_gateways(&search, targets[i]);
	if (!search.best.peer)
		return explain_no_route(node, message, error);
	header->target_nid = search.best.target;
	if (message->ours)
		header->source_nid = count ? search.best.peer->interface->nid : named;
	search.best.peer->turn = ++node->turns;
	peer_send(search.best.peer, message);
	return 0;
}

static void rails_free(struct lnet *node, struct rails *rails)
{
	for (unsigned i = 0; i < rails->peer.count; i++)
		map_remove(&node->rails, rails->peer.nids[i]);
	list_remove(&rails->link);
	free(rails);
}

int rails_add(struct lnet *node, const struct config_peer *peer, bool configured)
{
	struct rails *rails;

	/* What an administrator wrote stands above what a peer says. */
	for (unsigned i = 0; !configured && i < peer->count; i++) {
		rails = map_get_pointer(&node->rails, peer->nids[i]);
		if ((rails && rails->configured) || node->rails.count >= RAILS_LEARNED_MAX)
			return 0;
	}
	for (unsigned i = 0; i < peer->count; i++) {
		rails = map_get_pointer(&node->rails, peer->nids[i]);
		if (rails)
			rails_free(node, rails);
	}
	rails = malloc(sizeof(*rails));
	if (!rails)
		return -ENOMEM;
	rails->configured = configured;
	rails->peer = *peer;
	list_append(&node->all_rails, &rails->link);
	for (unsigned i = 0; i < peer->count; i++) {
		if (map_put_pointer(&node->rails, peer->nids[i], rails)) {
			rails_free(node, rails);
			return -ENOMEM;
		}
	}
	return 0;
}

bool rails_same_node(const struct lnet *node, lnet_nid_t one, lnet_nid_t other)
{
	const struct rails *rails;

	if (one == other)
		return true;
	rails = map_get_pointer(&node->rails, one);
	return rails && rails == map_get_pointer(&node->rails, other);
}

void rails_clear(struct lnet *node)
{
	list_for_each_safe (struct rails, rails, &node->all_rails, link)
		free(rails);
	map_clear(&node->rails);
}
