/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sweep/steps.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdlib.h>

/* An end port without a LID, and its place, which gives the hosts of a switch adjacent LIDs. */
struct newcomer {
	uint64_t switch_guid;
	uint32_t switch_port;
	uint32_t port;
};

struct assignment {
	struct newcomer *newcomers;
	size_t count, capacity;
};

static uint8_t wanted_lmc(const struct subnet *subnet, uint32_t port)
{
	const struct topo_node *node = &subnet->topo->nodes[subnet_node_of(subnet, port)];

	if (node->type == IB_NODE_SWITCH && !(node->enhanced_port0 && subnet->config->lmc_esp0))
		return 0;
	return (uint8_t)subnet->config->lmc;
}

/* The highest LID that every switch can forward. */
static uint16_t lid_limit(const struct subnet *subnet)
{
	uint16_t limit = IB_LID_UNICAST_MAX;

	for (uint32_t node = 0; node < subnet->topo->node_count; node++) {
		uint16_t capacity = be16toh(subnet->nodes[node].switch_info.linear_cap);

		if (subnet->nodes[node].present && capacity)
			limit = MIN(limit, capacity - 1);
	}
	return limit;
}

static int compare_places(const void *left, const void *right)
{
	const struct newcomer *a = left, *b = right;

	if (a->switch_guid != b->switch_guid)
		return a->switch_guid < b->switch_guid ? -1 : 1;
	return (int)a->switch_port - (int)b->switch_port;
}

static void add_newcomer(struct subnet *subnet, struct assignment *assignment, uint32_t port)
{
	struct newcomer newcomer = { .port = port };

	if (port != subnet->local_port) {
		uint32_t place = subnet_on_switch(subnet, port) ? port : subnet->ports[port].peer;

		newcomer.switch_guid = subnet->topo->nodes[subnet_node_of(subnet, place)].guid;
		newcomer.switch_port = subnet_port_number(subnet, place);
	}
	if (subnet_check(subnet, array_reserve(assignment->newcomers, assignment->capacity,
					       assignment->count + 1)))
		assignment->newcomers[assignment->count++] = newcomer;
}

/* Ports keep what this manager has given them. The rest are newcomers. */
static void keep_own(struct subnet *subnet, struct assignment *assignment)
{
	for (uint32_t index = 0; index < subnet->topo->port_count; index++) {
		struct topo_port *port = &subnet->topo->ports[index];

		if (!port->guid)
			continue;
		if (subnet_knows(subnet, index) && !subnet->taking_over &&
		    port->lmc == wanted_lmc(subnet, index) &&
		    lid_pool_claim(&subnet->lids, port->lid, port->lmc))
			continue;
		port->lid = 0;
		if (subnet_knows(subnet, index))
			add_newcomer(subnet, assignment, index);
	}
}

/* Two ports with one GUID would be one address. The later of them gets no LID. */
static void drop_duplicates(struct subnet *subnet, struct assignment *assignment)
{
	const struct topo *topo = subnet->topo;
	struct map by_guid = { 0 };
	size_t kept = 0;

	for (uint32_t port = 0; port < topo->port_count; port++) {
		if (topo->ports[port].lid)
			subnet_check(subnet, map_put(&by_guid, topo->ports[port].guid, port));
	}
	for (size_t i = 0; i < assignment->count; i++) {
		uint32_t port = assignment->newcomers[i].port;
		uint32_t *flags = &subnet->port_work[port].flags;
		uintptr_t first;

		if (!map_get(&by_guid, topo->ports[port].guid, &first)) {
			subnet_check(subnet, map_put(&by_guid, topo->ports[port].guid, port));
			assignment->newcomers[kept++] = assignment->newcomers[i];
		} else if (!(*flags & PORT_NO_LID)) {
			*flags |= PORT_NO_LID;
			subnet_report(subnet, SM_EVENT_DUPLICATE_GUID, port,
				      "duplicate GUID 0x%016" PRIx64
				      ": %s has the port GUID of %s, "
				      "and is left out until one of them gets another",
				      topo->ports[port].guid, subnet_name(subnet, port).text,
				      subnet_name(subnet, (uint32_t)first).text);
		}
	}
	assignment->count = kept;
	map_clear(&by_guid);
}

/* The grounds on which a newcomer gets a LID, strongest first. */
enum claim {
	CLAIM_FILE,	/* the operator wants remembered LIDs above all */
	CLAIM_AGREED,	/* it has the LID, is using it, and is remembered with it */
	CLAIM_IN_USE,	/* it has the LID and is using it */
	CLAIM_HELD,	/* it has the LID, which is nobody else's */
	CLAIM_RECALLED, /* it had the LID */
	CLAIM_COUNT,
};

static uint16_t claimed_lid(const struct subnet *subnet, uint32_t port, enum claim claim)
{
	uint64_t guid = subnet->topo->ports[port].guid;
	uint16_t held = be16toh(subnet->ports[port].info.lid);
	uint16_t recalled = lid_pool_recall(&subnet->lids, guid);
	/* A switch's base port 0 has no state of its own; its tables show that it is at work. */
	bool in_use =
		subnet_on_switch(subnet, port)
			? subnet->nodes[subnet_node_of(subnet, port)].switch_info.linear_top != 0
			: subnet_port_state(subnet, port) == IB_PORT_ACTIVE;

	switch (claim) {
	case CLAIM_FILE:
		return subnet->config->honor_guid2lid_file ? recalled : 0;
	case CLAIM_AGREED:
		return in_use && held == recalled ? held : 0;
	case CLAIM_IN_USE:
		return in_use ? held : 0;
	case CLAIM_HELD:
		return lid_pool_is_reserved(&subnet->lids, guid, held) ? 0 : held;
	default:
		return recalled;
	}
}

static void honour_claims(struct subnet *subnet, const struct assignment *assignment)
{
	for (enum claim claim = 0; claim < CLAIM_COUNT; claim++) {
		for (size_t i = 0; i < assignment->count; i++) {
			uint32_t port = assignment->newcomers[i].port;
			uint16_t lid = claimed_lid(subnet, port, claim);

			if (!subnet->topo->ports[port].lid &&
			    lid_pool_claim(&subnet->lids, lid, wanted_lmc(subnet, port)))
				subnet->topo->ports[port].lid = lid;
		}
	}
}

static void settle(struct subnet *subnet, uint32_t index)
{
	struct topo_port *port = &subnet->topo->ports[index];
	uint32_t *flags = &subnet->port_work[index].flags;
	uint16_t held = be16toh(subnet->ports[index].info.lid);

	port->lmc = wanted_lmc(subnet, index);
	if (!port->lid)
		port->lid = lid_pool_allocate(&subnet->lids, port->lmc);
	if (!port->lid) {
		if (!(*flags & PORT_NO_LID))
			subnet_report(subnet, SM_EVENT_PROBLEM, index,
				      "no LID is left for %s: the switches forward %u, and each "
				      "port takes %u (see the option lmc)",
				      subnet_name(subnet, index).text, subnet->lids.limit,
				      1U << port->lmc);
		*flags |= PORT_NO_LID;
		return;
	}
	*flags = (*flags & ~(uint32_t)PORT_NO_LID) | PORT_DIRTY;
	subnet_check(subnet, lid_pool_remember(&subnet->lids, port->guid, port->lid, port->lmc));
	if (port->lid != held)
		subnet_would(subnet, CHANGE_LID, index, "LID %u becomes %u", held, port->lid);
}

void lids_assign(struct subnet *subnet)
{
	uint16_t own_lid = subnet->topo->ports[subnet->local_port].lid;
	struct assignment assignment = { 0 };

	lid_pool_begin(&subnet->lids, lid_limit(subnet));
	keep_own(subnet, &assignment);
	if (!assignment.count)
		return;
	qsort(assignment.newcomers, assignment.count, sizeof(struct newcomer), compare_places);
	drop_duplicates(subnet, &assignment);
	if (subnet->taking_over && subnet->config->reassign_lids && !subnet->router)
		lid_pool_forget_all(&subnet->lids);
	else
		honour_claims(subnet, &assignment);
	for (size_t i = 0; i < assignment.count; i++)
		settle(subnet, assignment.newcomers[i].port);
	free(assignment.newcomers);

	/* Every end port holds the manager's LID. */
	if (own_lid != subnet->topo->ports[subnet->local_port].lid) {
		for (uint32_t port = 0; port < subnet->topo->port_count; port++)
			subnet->port_work[port].flags |= PORT_DIRTY;
	}
}
