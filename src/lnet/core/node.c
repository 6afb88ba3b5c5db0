/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Opening and closing a node. */
#include "lnet/core/node.h"

#include "base/clock.h"
#include "base/random.h"
#include "rdma/hub.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
	RESERVE_SHARE = 4,	  /* one descriptor in so many is for peers that have none */
	PID_NOT_A_PORT = 1 << 30, /* Lustre names some clients by their port */
};

static const struct driver *const drivers[MODULE_COUNT] = {
	[MODULE_LNET] = &lo_driver,
	[MODULE_TCP] = &tcp_driver,
	[MODULE_O2IB] = &o2ib_driver,
	[MODULE_MX] = &mxlnd_driver,
};

struct interface *node_interface(struct lnet *node, lnet_nid_t nid)
{
	for (unsigned i = 0; i < node->interface_count; i++) {
		if (node->interfaces[i].nid == nid)
			return &node->interfaces[i];
	}
	return nid == NID_LO ? &node->lo : NULL;
}

static void choose_identity(struct lnet *node, unsigned flags)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	node->incarnation = ((uint64_t)now.tv_sec * NS_PER_S + now.tv_nsec) / NS_PER_US;
	node->pid = LNET_PID_LUSTRE;
	if (!(flags & LNET_OPEN_CLIENT))
		return;
	node->pid = LNET_PID_CLIENT | PID_NOT_A_PORT |
		    random_mix(clock_now_ns() ^ (uint64_t)getpid() << 40) % (PID_NOT_A_PORT - 1);
	node->incarnation = (uint64_t)node->pid << 32 | (uint32_t)node->incarnation;
}

static struct lnet *node_new(const struct lnet_config *config, unsigned flags)
{
	struct lnet *node = calloc(1, sizeof(*node));

	if (!node)
		return NULL;
	struct list *lists[] = { &node->stations,      &node->peers,	     &node->conns,
				 &node->stirred_peers, &node->stirred_conns, &node->failed_conns,
				 &node->dead_conns,    &node->all_rails,     &node->timed_mds,
				 &node->messages,      &node->deliveries,    &node->parked };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		list_init(lists[i]);
	for (unsigned i = 0; i < LNET_PORTALS; i++)
		list_init(&node->portals[i].parked);
	pthread_mutex_init(&node->lock, NULL);
	pthread_cond_init(&node->work, NULL);
	node->epoll_fd = node->alarm.fd = -1;
	node->now_ms = clock_now_ms();
	node->md_pool.size = sizeof(struct md);
	node->message_pool.size = sizeof(struct message);
	tunables_unset(&node->tunables);
	tunables_complete(&node->tunables, MODULE_LNET, &config->modules[MODULE_LNET]);
	choose_identity(node, flags);
	router_open(node);
	return node;
}

static void interface_init(struct interface *interface, struct lnet *node, lnet_nid_t nid,
			   const struct tunables *tunables)
{
	const struct driver *driver = drivers[module_of_net(nid_net(nid))];
	/* tcp has only `credits`, mx only `ntx`, and an option that is unset is huge. */
	unsigned descriptors = MIN((unsigned)tunables->credits, (unsigned)tunables->descriptors);

	*interface = (struct interface){ .node = node,
					 .nid = nid,
					 .tunables = *tunables,
					 .driver = driver,
					 .transfers = { .size = driver->transfer_size },
					 .free_descriptors = descriptors,
					 .reserve = descriptors / RESERVE_SHARE };
	list_init(&interface->starved);
}

struct station station_of(struct interface *interface)
{
	return (struct station){ .node = interface->node,
				 .driver = interface->driver,
				 .interface = interface };
}

int explain_port(int rc, const char *kind, int port, const char *option, struct error *error)
{
	if (rc == -EADDRINUSE)
		return error_set(
			error, rc,
			"%s port %d is in use; stop the LNet that has it, or choose another "
			"with --port or %s",
			kind, port, option);
	if (rc == -EACCES)
		return error_set(
			error, rc,
			"%s port %d needs privilege; run as root, give this program "
			"cap_net_bind_service with setcap, or choose a port above 1023 on both "
			"sides with --port or %s",
			kind, port, option);
	return rc;
}

static struct station *station_to_share(struct lnet *node, const struct interface *interface)
{
	list_for_each (struct station, station, &node->stations, link) {
		const struct interface *other = station->interface;

		if (other->driver == interface->driver &&
		    nid_address(other->nid) == nid_address(interface->nid) &&
		    other->tunables.port == interface->tunables.port &&
		    other->tunables.endpoint == interface->tunables.endpoint &&
		    other->tunables.eager_size == interface->tunables.eager_size)
			return station;
	}
	return NULL;
}

static int open_interface(struct lnet *node, const struct config_interface *config,
			  struct error *error)
{
	struct interface *interface = &node->interfaces[node->interface_count];
	lnet_nid_t nid = nid_make(config->net, config->address);
	struct error cause;
	int rc;

	if (node_interface(node, nid))
		return 0;
	interface_init(interface, node, nid, &config->tunables);
	interface->station = station_to_share(node, interface);
	if (!interface->station) {
		rc = interface->driver->open(interface, &interface->station, &cause);
		if (rc)
			return error_set(error, rc, "cannot start %s: %s", NID_TEXT(nid),
					 cause.message);
		list_append(&node->stations, &interface->station->link);
	}
	node->polling = MAX(node->polling, config->tunables.polling);
	node->interface_count++;
	return 0;
}

static int open_interfaces(struct lnet *node, const struct lnet_config *config, struct error *error)
{
	struct tunables lo;
	int rc = 0;

	tunables_unset(&lo);
	lo.peer_credits = lo.credits = lo.timeout_s = lo.connect_timeout_s = INT16_MAX;
	interface_init(&node->lo, node, NID_LO, &lo);
	if (!config->interface_count)
		return error_set(
			error, -EINVAL,
			"no network is configured for this host; give a NID or `networks`");
	for (unsigned i = 0; i < config->interface_count; i++) {
		struct config_interface resolved;
		int status;

		/* One interface that is absent does not take the others with it. */
		rc = config_resolve(config, i, &resolved, error);
		if (rc && config->interface_count > 1 && node->tunables.warnings)
			log_warning("%s", error->message);
		status = rc ? 0 : open_interface(node, &resolved, error);
		if (status)
			return status;
	}
	return node->interface_count ? 0 : rc;
}

static int copy_routes_and_peers(struct lnet *node, const struct lnet_config *config,
				 struct error *error)
{
	node->routes = calloc(config->route_count + 1, sizeof(*node->routes));
	if (!node->routes)
		return error_set(error, -ENOMEM, "out of memory");
	for (; node->route_count < config->route_count; node->route_count++)
		node->routes[node->route_count] = config->routes[node->route_count];
	for (size_t i = 0; i < config->peer_count; i++) {
		if (rails_add(node, &config->peers[i], true))
			return error_set(error, -ENOMEM, "out of memory");
	}
	return 0;
}

static unsigned threads_wanted(const struct lnet *node)
{
	int threads = 1;

	for (unsigned i = 0; i < node->interface_count; i++)
		threads = MAX(threads, node->interfaces[i].tunables.threads);
	return threads;
}

int lnet_open(const struct lnet_config *config, unsigned flags, struct lnet **lnet)
{
	struct error *error = lnet_thread_error();
	struct lnet *node;
	int rc;

	if (flags & ~LNET_OPEN_CLIENT)
		return error_set(error, -EINVAL, "unknown flags %#x", flags);
	node = node_new(config, flags);
	if (!node)
		return error_set(error, -ENOMEM, "out of memory");
	rc = loop_open(node, error);
	if (!rc)
		rc = open_interfaces(node, config, error);
	if (!rc)
		rc = copy_routes_and_peers(node, config, error);
	if (!rc)
		rc = discovery_open(node, error);
	if (!rc)
		rc = loop_start(node, threads_wanted(node), error);
	if (rc)
		lnet_close(node);
	else
		*lnet = node;
	return rc;
}

static void end_everything(struct lnet *node)
{
	node->closing = true;
	list_for_each (struct conn, conn, &node->conns, in_node)
		conn_fail(conn, -ESHUTDOWN, "the node is closing");
	node_settle(node);
	while (!list_empty(&node->messages))
		message_abort(node, list_first(&node->messages, struct message, in_node),
			      -ESHUTDOWN);
	map_for_each (entry, &node->mds)
		md_end(node, (struct md *)entry->value, -ESHUTDOWN);
}

static void interface_clear(struct interface *interface)
{
	map_clear(&interface->peers);
	pool_clear(&interface->transfers);
}

void lnet_close(struct lnet *lnet)
{
	if (!lnet)
		return;
	node_enter(lnet);
	end_everything(lnet);
	node_leave(lnet);
	loop_join(lnet);

	node_reap(lnet);
	list_for_each_safe (struct peer, peer, &lnet->peers, in_node)
		peer_free(peer);
	list_for_each_safe (struct station, station, &lnet->stations, link)
		station->driver->close(station);
	for (unsigned i = 0; i < lnet->interface_count; i++)
		interface_clear(&lnet->interfaces[i]);
	interface_clear(&lnet->lo);
	for (unsigned i = 0; i < LNET_PORTALS; i++)
		free(lnet->portals[i].table);
	router_close(lnet);
	rails_clear(lnet);
	loop_close(lnet);
	map_clear(&lnet->mds);
	map_clear(&lnet->requests);
	pool_clear(&lnet->md_pool);
	pool_clear(&lnet->message_pool);
	pthread_cond_destroy(&lnet->work);
	pthread_mutex_destroy(&lnet->lock);
	free(lnet->routes);
	free(lnet);
}

int lnet_get_id(struct lnet *lnet, unsigned index, struct lnet_id *id)
{
	if (index >= lnet->interface_count)
		return error_set(lnet_thread_error(), -ENOENT, "there is no interface %u", index);
	*id = (struct lnet_id){ lnet->interfaces[index].nid, lnet->pid };
	return 0;
}

/* Stops short of `end`, which may be NULL. */
static void remove_region(struct lnet *node, void *start, const struct station *end)
{
	list_for_each (struct station, station, &node->stations, link) {
		if (station == end)
			break;
		if (station->hub)
			rdma_region_remove(rdma_hub_domain(station->hub), start);
	}
}

int node_add_region(struct lnet *node, void *start, size_t length, struct error *error)
{
	list_for_each (struct station, station, &node->stations, link) {
		int rc = station->hub ? rdma_region_add(rdma_hub_domain(station->hub), start,
							length, error)
				      : 0;

		if (rc) {
			remove_region(node, start, station);
			return rc;
		}
	}
	return 0;
}

int lnet_region_add(struct lnet *lnet, void *start, size_t length)
{
	int rc;

	if (!start || !length)
		return error_set(lnet_thread_error(), -EINVAL, "the region is empty");
	node_enter(lnet);
	rc = node_add_region(lnet, start, length, lnet_thread_error());
	node_leave(lnet);
	return rc;
}

void lnet_region_remove(struct lnet *lnet, void *start)
{
	node_enter(lnet);
	remove_region(lnet, start, NULL);
	node_leave(lnet);
}

void lnet_get_counters(struct lnet *lnet, struct lnet_counters *counters, size_t size)
{
	memset(counters, 0, size);
	node_enter(lnet);
	memcpy(counters, &lnet->counters, MIN(size, sizeof(*counters)));
	node_leave(lnet);
}

const char *lnet_step_name(enum lnet_step step)
{
	static const char *const names[] = {
		[LNET_STEP_NONE] = "none",	     [LNET_STEP_ROUTE] = "route",
		[LNET_STEP_RESOLVE] = "resolve",     [LNET_STEP_CONNECT] = "connect",
		[LNET_STEP_HANDSHAKE] = "handshake", [LNET_STEP_TRANSFER] = "transfer",
		[LNET_STEP_RESPONSE] = "response",
	};

	return (unsigned)step < ARRAY_SIZE(names) ? names[step] : "unknown";
}
