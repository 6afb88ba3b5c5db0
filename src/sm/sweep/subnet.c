/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sweep/subnet.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "sm/sweep/multicast.h"
#include "sm/sweep/smp.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
	TEXT_SIZE = 768
};

struct interned {
	struct interned *next; /* with the same hash */
	size_t size;
	char bytes[];
};

int subnet_init(struct subnet *subnet, const struct subnet_hooks *hooks, struct sm_policy *policy,
		struct mad_port *port)
{
	*subnet = (struct subnet){
		.hooks = *hooks,
		.policy = sm_policy_hold(policy),
		.config = &policy->config,
		.topo = topo_create(),
		.multicast = multicast_create(),
		.local_port = TOPO_NONE,
		.manager_count = 1,
	};
	subnet->link = smp_link_create(port, subnet->config);
	if (!subnet->topo || !subnet->multicast || !subnet->link || lid_pool_init(&subnet->lids))
		return -ENOMEM;
	return array_reserve(subnet->managers, subnet->manager_capacity, 1);
}

void subnet_free(struct subnet *subnet)
{
	for (size_t node = 0; node < subnet->node_capacity; node++) {
		sm_row_release(subnet->nodes[node].unicast);
		sm_row_release(subnet->nodes[node].multicast);
	}
	map_for_each (entry, &subnet->interned) {
		for (struct interned *item = (void *)entry->value, *next; item; item = next) {
			next = item->next;
			free(item);
		}
	}
	map_for_each (entry, &subnet->flaps)
		free((void *)entry->value);
	map_clear(&subnet->flaps);
	map_clear(&subnet->interned);
	multicast_destroy(subnet->multicast);
	route_plan_free(&subnet->plan);
	router_destroy(subnet->router);
	lid_pool_free(&subnet->lids);
	smp_link_destroy(subnet->link);
	free(subnet->managers);
	free(subnet->dirty);
	free(subnet->port_work);
	free(subnet->ports);
	free(subnet->node_work);
	free(subnet->nodes);
	topo_destroy(subnet->topo);
	sm_policy_release(subnet->policy);
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

/* A file may have changed behind its name, so an engine that reads one always runs again. */
static bool routes_stand(const struct sm_config *old, const struct sm_config *new)
{
	return same_text(old->routing_engine, new->routing_engine) &&
	       old->allow_credit_loops == new->allow_credit_loops && !old->routing.root_guid_file &&
	       !new->routing.root_guid_file && !new->routing.lfts_file;
}

void subnet_set_policy(struct subnet *subnet, struct sm_policy *policy)
{
	if (!routes_stand(subnet->config, &policy->config))
		subnet->reroute = true;
	sm_policy_release(subnet->policy);
	subnet->policy = sm_policy_hold(policy);
	subnet->config = &policy->config;
	smp_link_configure(subnet->link, subnet->config);
	for (uint32_t port = 0; port < subnet->topo->port_count; port++)
		subnet->port_work[port].flags |= PORT_DIRTY;
	subnet->changed = true;
}

bool subnet_check(struct subnet *subnet, int rc)
{
	if (rc < 0 && !subnet->fault)
		subnet->fault = rc;
	return !subnet->fault;
}

static int reserve(struct subnet *subnet, size_t nodes, size_t ports)
{
	if (array_reserve(subnet->nodes, subnet->node_capacity, nodes) ||
	    array_reserve(subnet->node_work, subnet->node_work_capacity, nodes) ||
	    array_reserve(subnet->ports, subnet->port_capacity, ports) ||
	    array_reserve(subnet->port_work, subnet->port_work_capacity, ports))
		return -ENOMEM;
	return 0;
}

uint32_t subnet_add_node(struct subnet *subnet, const struct ib_node_info *info)
{
	struct topo *topo = subnet->topo;
	uint32_t first = topo->port_count;
	int node;

	if (topo->node_count == SUBNET_NODES_MAX) {
		subnet_report(subnet, SM_EVENT_PROBLEM, TOPO_NONE,
			      "ignoring a new node: %d have been seen; restart the manager to "
			      "forget those that left",
			      SUBNET_NODES_MAX);
		return TOPO_NONE;
	}
	if (!subnet_check(subnet,
			  reserve(subnet, topo->node_count + 1, first + info->port_count + 1)))
		return TOPO_NONE;
	node = topo_add_node(topo, info->node_type, be64toh(info->node_guid), info->port_count);
	if (!subnet_check(subnet, node))
		return TOPO_NONE;
	subnet->node_work[node].via = TOPO_NONE;
	for (uint32_t port = first; port < topo->port_count; port++) {
		subnet->ports[port].peer = subnet->ports[port].last_peer = TOPO_NONE;
		subnet->port_work[port].announced_peer = TOPO_NONE;
	}
	return (uint32_t)node;
}

static void attach(struct subnet *subnet, uint32_t port, uint32_t peer)
{
	subnet->ports[port].peer = subnet->ports[port].last_peer = peer;
	subnet->port_work[port].flags |= PORT_DIRTY | PORT_NEW_LINK;
}

void subnet_connect(struct subnet *subnet, uint32_t a, uint32_t b)
{
	attach(subnet, a, b);
	attach(subnet, b, a);
	subnet->changed = subnet->paths_stale = true;
}

static void detach(struct subnet *subnet, uint32_t port)
{
	subnet->ports[port].peer = TOPO_NONE;
	subnet->port_work[port].flags &= ~(uint32_t)PORT_CONFIRMED;
}

void subnet_disconnect(struct subnet *subnet, uint32_t port)
{
	if (subnet->ports[port].peer == TOPO_NONE)
		return;
	detach(subnet, subnet->ports[port].peer);
	detach(subnet, port);
	subnet->changed = subnet->paths_stale = true;
}

void subnet_forget_tables(struct subnet *subnet, uint32_t node)
{
	uint32_t first = subnet_port0(subnet, node);

	subnet->node_work[node].unicast_blocks = 0;
	subnet->node_work[node].multicast_blocks = 0;
	for (uint32_t port = first; port <= first + subnet->topo->nodes[node].port_count; port++) {
		subnet->ports[port].vl = NULL;
		subnet->port_work[port].flags &= ~(uint32_t)PORT_PKEYS_KNOWN;
		subnet->port_work[port].flags |= PORT_DIRTY;
	}
	subnet->changed = true;
}

void subnet_count(const struct subnet *subnet, unsigned *switches, unsigned *adapter_ports)
{
	*switches = *adapter_ports = 0;
	for (uint32_t port = 0; port < subnet->topo->port_count; port++) {
		if (subnet->topo->ports[port].lid)
			++*(subnet_on_switch(subnet, port) ? switches : adapter_ports);
	}
}

void subnet_store_port_info(struct subnet *subnet, uint32_t port, const struct ib_port_info *info)
{
	struct sm_port *stored = &subnet->ports[port];
	__be64 key = stored->info.m_key;

	stored->info = *info;
	stored->flags |= SM_PORT_KNOWN;
	/* A protected port hides its key from a Get that lacks it. */
	if (!info->m_key && ib_get(info, IB_PI_M_KEY_PROTECT))
		stored->info.m_key = key;
	/* This tells of the request, and not of the port. */
	ib_set(&stored->info, IB_PI_REREGISTER, 0);
}

const void *subnet_intern(struct subnet *subnet, const void *bytes, size_t size)
{
	struct interned *first, *item;
	uint64_t hash = size;

	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at, MIN(sizeof(word), size - at));
		hash = random_mix(hash + word);
	}
	first = map_get_pointer(&subnet->interned, hash);
	for (item = first; item; item = item->next) {
		if (item->size == size && !memcmp(item->bytes, bytes, size))
			return item->bytes;
	}
	item = malloc(sizeof(*item) + size);
	if (!item || map_put_pointer(&subnet->interned, hash, item)) {
		subnet_check(subnet, -ENOMEM);
		free(item);
		return NULL;
	}
	item->next = first;
	item->size = size;
	return memcpy(item->bytes, bytes, size);
}

static bool is_warning(enum sm_event_kind kind)
{
	return kind == SM_EVENT_FLAPPING || kind == SM_EVENT_DUPLICATE_GUID ||
	       kind == SM_EVENT_TRAP || kind == SM_EVENT_PROBLEM;
}

void subnet_report(struct subnet *subnet, enum sm_event_kind kind, uint32_t port,
		   const char *format, ...)
{
	char text[TEXT_SIZE];
	struct sm_event event = { .kind = kind, .text = text, .state = subnet->managers[0].state };
	va_list args;

	if (kind == SM_EVENT_PROBLEM && port != TOPO_NONE &&
	    !log_limit_allows(&subnet->problem_limit, clock_now_ms())) {
		subnet->problems_unlogged++;
		return;
	}
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	log_write(is_warning(kind) ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s", text);
	if (port != TOPO_NONE) {
		event.node_guid = subnet->topo->nodes[subnet_node_of(subnet, port)].guid;
		event.port_guid = subnet->topo->ports[subnet_end_port(subnet, port)].guid;
		event.port_number = subnet->topo->ports[port].number;
	}
	subnet->hooks.event(subnet->hooks.context, &event);
}

void subnet_report_unlogged(struct subnet *subnet)
{
	if (subnet->problems_unlogged)
		subnet_report(subnet, SM_EVENT_PROBLEM, TOPO_NONE,
			      "%u more problems with ports came too fast to be logged",
			      subnet->problems_unlogged);
	subnet->problems_unlogged = 0;
}

void subnet_would(struct subnet *subnet, enum subnet_change change, uint32_t port,
		  const char *format, ...)
{
	char text[TEXT_SIZE];
	va_list args;

	if (!subnet_is_dry(subnet))
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	subnet->hooks.change(subnet->hooks.context, change, port, text);
}
