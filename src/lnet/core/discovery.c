/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Ping, discovery, and the probes that watch gateways and ailing rails. All on portal 0. */
#include "lnet/core/node.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>

static const struct lnet_match ping_match = { .portal = PING_PORTAL,
					      .sender = { LNET_NID_ANY, LNET_PID_ANY },
					      .bits = PING_MATCH_BITS };

static bool is_multi_rail(const struct lnet *node)
{
	return node->tunables.discovery && !pid_is_client(node->pid);
}

/* A node speaks only for itself: `info` must list the NID at which it was reached. */
static void learn(struct lnet *node, lnet_nid_t reached, const struct lnet_peer_info *info)
{
	struct config_peer peer = { 0 };
	bool listed = false;

	for (uint32_t i = 0; i < info->count && peer.count < CONFIG_RAILS_MAX; i++) {
		lnet_nid_t nid = info->nids[i].nid;

		listed |= nid == reached;
		if ((info->nids[i].up || nid == reached) && net_type(nid_net(nid)) != NET_LO)
			peer.nids[peer.count++] = nid;
	}
	if (listed && node->tunables.discovery && (info->features & LNET_FEATURE_MULTI_RAIL))
		rails_add(node, &peer, false);
}

static int await_push(struct lnet *node, struct error *error);

static void pushed(const struct lnet_event *event)
{
	struct lnet *node = event->context;
	struct lnet_peer_info info;

	node_enter(node);
	if (event->type == LNET_EVENT_PUT && !event->status && !pid_is_client(event->peer.pid) &&
	    !ping_decode(&info, node->push_buffer, event->length, NULL))
		learn(node, event->peer.nid, &info);
	if (event->unlinked)
		await_push(node, NULL);
	node_leave(node);
}

/* One at a time; the portal is lazy, so others wait. */
static int await_push(struct lnet *node, struct error *error)
{
	const struct lnet_md md = { .start = node->push_buffer,
				    .length = sizeof(node->push_buffer),
				    .threshold = 1,
				    .options =
					    LNET_MD_OP_PUT | LNET_MD_TRUNCATE | LNET_MD_AUTO_UNLINK,
				    .handler = pushed,
				    .context = node };

	return md_create(node, &ping_match, &md, NULL, error);
}

int discovery_open(struct lnet *node, struct error *error)
{
	struct lnet_peer_info info = { .pid = node->pid,
				       .features = LNET_FEATURE_BASE | LNET_FEATURE_STATUS,
				       .count = node->interface_count };
	const struct lnet_md md = { .start = node->ping_buffer,
				    .length = PING_SIZE(info.count),
				    .threshold = LNET_MD_THRESHOLD_INFINITE,
				    .options = LNET_MD_OP_GET | LNET_MD_TRUNCATE |
					       LNET_MD_MANAGE_REMOTE };
	int rc;

	if (!node->tunables.forwarding)
		info.features |= LNET_FEATURE_NOT_ROUTING;
	if (is_multi_rail(node))
		info.features |= LNET_FEATURE_MULTI_RAIL | LNET_FEATURE_DISCOVERY;
	for (unsigned i = 0; i < info.count; i++) {
		info.nids[i].nid = node->interfaces[i].nid;
		info.nids[i].up = true;
	}
	ping_encode(node->ping_buffer, &info);
	node->portals[PING_PORTAL].lazy = true;
	rc = md_create(node, &ping_match, &md, NULL, error);
	return rc ? rc : await_push(node, error);
}

/* One operation on the ping portal. */
struct errand {
	struct lnet *node;
	struct lnet_request request;
	sem_t done;
	int status;
	enum lnet_step step;
	struct error cause;
	size_t length;
	char buffer[PING_SIZE_MAX];
};

/* After a failure the handler is not called. */
static int errand_start(struct errand *errand, enum header_type type, lnet_handler_t *handler)
{
	struct lnet *node = errand->node;
	const struct lnet_md md = { .start = errand->buffer,
				    .length = errand->length,
				    .threshold = 1,
				    .options = LNET_MD_AUTO_UNLINK,
				    .handler = handler,
				    .context = errand };
	lnet_handle_t handle;
	int rc = md_create(node, NULL, &md, &handle, &errand->cause);

	errand->step = LNET_STEP_ROUTE;
	if (rc)
		return rc;
	errand->request.portal = PING_PORTAL;
	errand->request.match_bits = PING_MATCH_BITS;
	errand->request.ack = true;
	rc = request_start(node, type, handle, &errand->request, &errand->cause);
	if (rc) {
		struct md *unused = map_get_pointer(&node->mds, handle);

		unused->handler = NULL;
		md_end(node, unused, 0);
	}
	return rc;
}

static void errand_event(const struct lnet_event *event)
{
	struct errand *errand = event->context;

	if (event->completes) {
		errand->status = error_set(&errand->cause, event->status, "%s", event->cause);
		errand->step = event->step;
		errand->length = event->length;
	}
	if (event->unlinked)
		sem_post(&errand->done);
}

static int errand_run(struct errand *errand, enum header_type type)
{
	int rc;

	sem_init(&errand->done, 0, 0);
	node_enter(errand->node);
	rc = errand_start(errand, type, errand_event);
	node_leave(errand->node);
	while (!rc && sem_wait(&errand->done))
		;
	sem_destroy(&errand->done);
	return rc ? rc : errand->status;
}

static int conclude(const struct errand *errand, int rc, struct lnet_peer_info *info)
{
	info->failed_step = rc ? errand->step : LNET_STEP_NONE;
	return rc ? error_set(lnet_thread_error(), rc, "%s", errand->cause.message) : 0;
}

int lnet_ping(struct lnet *lnet, lnet_nid_t nid, unsigned timeout_ms, struct lnet_peer_info *info)
{
	struct errand errand = { .node = lnet,
				 .request = { .target = { nid, LNET_PID_LUSTRE },
					      .timeout_ms = timeout_ms },
				 .length = sizeof(errand.buffer) };
	int rc;

	/* It is this NID that is asked, not whichever rail of its node works. */
	errand.request.self = LNET_NID_ANY;
	rc = errand_run(&errand, HEADER_GET);
	info->count = 0;
	if (!rc) {
		errand.step = LNET_STEP_RESPONSE;
		rc = ping_decode(info, errand.buffer, errand.length, &errand.cause);
	}
	return conclude(&errand, rc, info);
}

int lnet_discover(struct lnet *lnet, lnet_nid_t nid, unsigned timeout_ms,
		  struct lnet_peer_info *info)
{
	struct errand errand = { .node = lnet,
				 .request = { .target = { nid, LNET_PID_LUSTRE },
					      .timeout_ms = timeout_ms },
				 .length = PING_SIZE(lnet->interface_count) };
	int rc = lnet_ping(lnet, nid, timeout_ms, info);

	if (rc)
		return rc;
	if (is_multi_rail(lnet) && (info->features & LNET_FEATURE_MULTI_RAIL)) {
		memcpy(errand.buffer, lnet->ping_buffer, errand.length);
		rc = errand_run(&errand, HEADER_PUT);
	}
	node_enter(lnet);
	if (!rc)
		learn(lnet, nid, info);
	node_leave(lnet);
	return conclude(&errand, rc, info);
}

static void probe_event(const struct lnet_event *event)
{
	struct errand *errand = event->context;
	struct lnet *node = errand->node;
	struct lnet_peer_info info;
	struct peer *peer;

	node_enter(node);
	peer = peer_get(node_interface(node, errand->request.self), errand->request.target);
	if (peer && event->completes) {
		peer->probing = false;
		if (!event->status && !ping_decode(&info, errand->buffer, event->length, NULL)) {
			peer->health = HEALTH_MAX;
			peer->not_routing = info.features & LNET_FEATURE_NOT_ROUTING;
		} else {
			peer->health =
				MIN(peer->health, HEALTH_MAX - node->tunables.health_sensitivity);
		}
	}
	node_leave(node);
	if (event->unlinked)
		free(errand);
}

void discovery_probe(struct peer *peer)
{
	struct lnet *node = peer->interface->node;
	struct errand *errand = peer->probing ? NULL : calloc(1, sizeof(*errand));

	if (!errand)
		return;
	errand->node = node;
	errand->length = sizeof(errand->buffer);
	errand->request.target = peer->id;
	errand->request.self = peer->interface->nid;
	errand->request.timeout_ms = node->tunables.router_ping_timeout_s * 1000U;
	peer->probing = !errand_start(errand, HEADER_GET, probe_event);
	if (!peer->probing)
		free(errand);
}

void routers_check(struct lnet *node)
{
	if (!node->tunables.router_check_s || node->now_ms < node->router_check_at_ms)
		return;
	node->router_check_at_ms = node->now_ms + node->tunables.router_check_s * 1000ULL;
	for (size_t i = 0; i < node->route_count; i++) {
		const struct lnet_id gateway = { node->routes[i].gateway, LNET_PID_LUSTRE };

		for (unsigned j = 0; j < node->interface_count; j++) {
			struct interface *interface = &node->interfaces[j];
			bool near = nid_net(interface->nid) == nid_net(gateway.nid);
			struct peer *peer = near ? peer_get(interface, gateway) : NULL;

			if (peer)
				discovery_probe(peer);
		}
	}
}
