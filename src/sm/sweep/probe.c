/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sweep/discovery.h"

#include "sm/sweep/smp.h"

#include <inttypes.h>
#include <string.h>

enum {
	/* A switch that has failed this often in one discovery is left out of it. */
	FAILURES_MAX = 3
};

/* Whether two PortInfos differ in more than counters and the way that the question came. */
static bool settings_differ(struct ib_port_info a, const struct ib_port_info *b)
{
	a.local_port = b->local_port;
	a.m_key_violations = b->m_key_violations;
	a.p_key_violations = b->p_key_violations;
	a.q_key_violations = b->q_key_violations;
	return memcmp(&a, b, sizeof(a)) != 0;
}

void probe_keep_port_info(struct subnet *subnet, uint32_t port, const struct ib_port_info *info)
{
	struct ib_port_info before = subnet->ports[port].info;
	uint32_t *flags = &subnet->port_work[port].flags;
	bool known = subnet_knows(subnet, port);

	subnet_store_port_info(subnet, port, info);
	*flags |= PORT_READ;
	if (known && !settings_differ(before, &subnet->ports[port].info))
		return;
	*flags |= PORT_DIRTY;
	subnet->changed = true;
	/* An adapter whose link has been down may have restarted. */
	if (!subnet_on_switch(subnet, port) &&
	    (!known || subnet_port_state(subnet, port) != IB_PORT_ACTIVE)) {
		*flags &= ~(uint32_t)PORT_PKEYS_KNOWN;
		subnet->ports[port].vl = NULL;
	}
}

static void on_description(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			   const void *data)
{
	char *stored = subnet->topo->nodes[subnet_node_of(subnet, port)].description;

	if (!data) {
		work_of(subnet, port)->describe = true;
		subnet->port_work[subnet_end_port(subnet, port)].flags |= PORT_TRAPPED;
		subnet->incomplete = true;
	} else if (memcmp(stored, data, IB_DESCRIPTION_SIZE) != 0) {
		memcpy(stored, data, IB_DESCRIPTION_SIZE);
		subnet->changed = true;
	}
}

void probe_description(struct subnet *subnet, uint32_t port)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SM_ATTR_NODE_DESC,
		.done = on_description,
	};

	work_of(subnet, port)->describe = false;
	smp_submit(subnet, &op, port, 0);
}

/* The other end of a link that is up does not answer. A known neighbour gets a second chance. */
static void found_silence(struct subnet *subnet, uint32_t port)
{
	struct sm_port *stored = &subnet->ports[port];
	uint32_t *flags = &subnet->port_work[port].flags;

	if (stored->peer != TOPO_NONE && !(*flags & PORT_RETRIED)) {
		*flags |= PORT_RETRIED;
		discovery_visit(subnet, port);
		return;
	}
	discovery_lose_link(subnet, port);
	if (stored->flags & SM_PORT_SILENT)
		return;
	/* It may only have been bad luck, so the next look comes soon. */
	subnet->changed = subnet->incomplete = true;
	subnet_report(subnet, SM_EVENT_PROBLEM, port,
		      "the link at %s is up, but the other end does not answer; it is left "
		      "out until it does (check its firmware, and its M_Key)",
		      subnet_name(subnet, port).text);
	stored->flags |= SM_PORT_SILENT;
}

static void on_end_port_info(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			     const void *data)
{
	uint32_t peer = subnet->ports[port].peer;

	if (peer == TOPO_NONE)
		return;
	if (!data) {
		found_silence(subnet, peer);
		return;
	}
	subnet->ports[peer].flags &= ~(uint32_t)SM_PORT_SILENT;
	probe_keep_port_info(subnet, port, data);
	probe_description(subnet, port);
}

static void probe_end_port(struct subnet *subnet, uint32_t port)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SM_ATTR_PORT_INFO,
		.done = on_end_port_info,
	};

	smp_submit(subnet, &op, port, subnet_port_number(subnet, port));
}

static void found_duplicate(struct subnet *subnet, uint32_t port, uint32_t original)
{
	struct sm_port *stored = &subnet->ports[port];
	uint32_t place = subnet->ports[original].peer;

	if (place == TOPO_NONE && subnet_on_switch(subnet, original))
		place = work_of(subnet, original)->via;
	discovery_lose_link(subnet, port);
	if (stored->flags & SM_PORT_DUPLICATE)
		return;
	stored->flags |= SM_PORT_DUPLICATE;
	subnet->changed = true;
	subnet_report(subnet, SM_EVENT_DUPLICATE_GUID, port,
		      "duplicate GUID 0x%016" PRIx64 ": the node behind %s has the GUID of the one "
		      "%s%s, and is left out until one of them gets another",
		      subnet->topo->nodes[subnet_node_of(subnet, original)].guid,
		      subnet_name(subnet, port).text,
		      place == TOPO_NONE ? "that the manager runs on" : "behind ",
		      place == TOPO_NONE ? "" : subnet_name(subnet, place).text);
}

/* Once may be a cable that moved between two looks. Twice running is not. */
void probe_contradicted(struct subnet *subnet, uint32_t port, uint32_t claimed)
{
	uint32_t *flags = &subnet->port_work[port].flags;

	if (*flags & PORT_CONTRADICTS) {
		found_duplicate(subnet, port, claimed);
		return;
	}
	*flags |= PORT_CONTRADICTS;
	subnet->incomplete = true;
}

static bool is_plausible(const struct ib_node_info *info, bool local)
{
	bool by_port0 = local && info->node_type == IB_NODE_SWITCH;

	return info->node_type >= IB_NODE_ADAPTER && info->node_type <= IB_NODE_ROUTER &&
	       info->node_guid && info->port_guid && info->port_count &&
	       info->port_count <= IB_PORTS_MAX && info->local_port <= info->port_count &&
	       (info->local_port || by_port0);
}

static bool same_shape(const struct topo_node *node, const struct ib_node_info *info)
{
	return node->type == info->node_type && node->port_count == info->port_count;
}

/* The node's index. One that comes back with other ports, as a split switch does, gets a new one.
 */
static uint32_t find_or_add(struct subnet *subnet, const struct ib_node_info *info)
{
	uint64_t guid = be64toh(info->node_guid);
	uint32_t node = topo_find_node(subnet->topo, guid);

	if (node != TOPO_NONE &&
	    (subnet->nodes[node].present || same_shape(&subnet->topo->nodes[node], info)))
		return node;
	map_remove(&subnet->topo->node_by_guid, guid);
	return subnet_add_node(subnet, info);
}

/* A port with another GUID is a newcomer, which may keep the LID that it holds. */
static void keep_port_guid(struct subnet *subnet, uint32_t port, uint64_t guid)
{
	struct topo_port *end = &subnet->topo->ports[subnet_end_port(subnet, port)];

	if (end->guid == guid)
		return;
	end->guid = guid;
	end->lid = 0;
	subnet->changed = true;
}

static void keep_node_info(struct subnet *subnet, uint32_t port, const struct ib_node_info *info)
{
	uint32_t index = subnet_node_of(subnet, port);
	struct topo_node *node = &subnet->topo->nodes[index];
	struct node_work *work = &subnet->node_work[index];
	struct sm_node *stored = &subnet->nodes[index];
	struct ib_node_info before = stored->info;

	node->system_guid = be64toh(info->system_guid);
	node->device_id = be16toh(info->device_id);
	node->vendor_id =
		(uint32_t)info->vendor_id[0] << 16 | info->vendor_id[1] << 8 | info->vendor_id[2];
	keep_port_guid(subnet, port, be64toh(info->port_guid));
	stored->info = *info;
	if (stored->present) {
		/* New firmware may change the rest, with no absence that a sweep has seen. */
		stored->info.port_guid = before.port_guid;
		stored->info.local_port = before.local_port;
		subnet->changed |= memcmp(&before, &stored->info, sizeof(before)) != 0;
		if (before.partition_cap != info->partition_cap)
			subnet_forget_tables(subnet, index);
		return;
	}
	stored->present = true;
	subnet_forget_tables(subnet, index);
	work->fresh = work->wanted = true;
	work->checked_round = 0;
	topo_for_each_port (each, subnet->topo, index)
		subnet->port_work[each].flags &= ~(uint32_t)PORT_DISCOVERY_FLAGS;
}

static void on_local_node_info(struct subnet *subnet, UNUSED uint32_t port,
			       UNUSED uint32_t modifier, const void *data)
{
	const struct ib_node_info *info = data;
	uint32_t node = info && is_plausible(info, true) ? find_or_add(subnet, info) : TOPO_NONE;
	uint32_t local;

	if (node == TOPO_NONE || !same_shape(&subnet->topo->nodes[node], info))
		return;
	local = subnet_end_port(subnet, topo_port_index(subnet->topo, node, info->local_port));
	/* All directed routes start from the local port, so only a new start can move it. */
	if (subnet->discovery->scope != DISCOVER_AS_GUEST && local != subnet->local_port) {
		subnet->nodes[subnet_node_of(subnet, subnet->local_port)].present = false;
		return;
	}
	subnet->local_port = local;
	subnet->node_work[node].depth = 0;
	keep_node_info(subnet, local, info);
	subnet->paths_stale = true;
	if (!topo_is_switch(subnet->topo, node))
		probe_description(subnet, subnet->local_port);
}

void probe_local(struct subnet *subnet)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SM_ATTR_NODE_INFO,
		.done = on_local_node_info,
	};

	smp_submit(subnet, &op, TOPO_NONE, 0);
}

/*
 * Whether a new cable from `port` to `far` fits what is known. If not, the other side of the story
 * is heard first, so that a newcomer with a duplicate GUID cannot displace a working node.
 */
static bool may_connect(struct subnet *subnet, uint32_t port, uint32_t far)
{
	uint32_t rival = subnet->ports[far].peer;
	uint32_t far_flags = subnet->port_work[far].flags;
	uint32_t *flags = &subnet->port_work[port].flags;
	bool can_ask = far == subnet->local_port ||
		       (subnet_on_switch(subnet, far) && work_of(subnet, far)->reachable);
	bool far_is_up = (far_flags & PORT_READ) && subnet_port_state(subnet, far) != IB_PORT_DOWN;

	if (rival == TOPO_NONE && (!can_ask || far_is_up))
		return true;
	if (rival != TOPO_NONE && (far_flags & PORT_CONFIRMED)) {
		found_duplicate(subnet, port, far);
		return false;
	}
	if (!(*flags & PORT_INSISTED)) {
		*flags |= PORT_DEFERRED;
		discovery_visit(subnet, can_ask ? far : rival);
		return false;
	}
	/* The rival is on a switch that is gone. */
	if (!can_ask) {
		subnet_disconnect(subnet, far);
		return true;
	}
	probe_contradicted(subnet, port, far);
	return false;
}

/* `port` has been seen, by its own route, to lead somewhere else than the model has it. */
static void drop_old_cable(struct subnet *subnet, uint32_t port)
{
	uint32_t old = subnet->ports[port].peer;
	bool confirmed = subnet->port_work[port].flags & PORT_CONFIRMED;

	discovery_lose_link(subnet, port);
	if (old != TOPO_NONE && confirmed)
		probe_contradicted(subnet, old, port);
}

static void confirm(struct subnet *subnet, uint32_t port, uint32_t far)
{
	subnet->port_work[port].flags |= PORT_CONFIRMED;
	subnet->port_work[far].flags |= PORT_CONFIRMED;
	/* Only a look from this end clears the other end of suspicion. */
	subnet->port_work[far].flags &= ~(uint32_t)PORT_CONTRADICTS;
	subnet->ports[far].flags &= ~(uint32_t)(SM_PORT_SILENT | SM_PORT_DUPLICATE);

	if (!subnet_on_switch(subnet, far) && far != subnet->local_port) {
		subnet->port_work[port].flags &= ~(uint32_t)PORT_CONTRADICTS;
		subnet->ports[port].flags &= ~(uint32_t)SM_PORT_DUPLICATE;
		probe_end_port(subnet, far);
		return;
	}
	if (work_of(subnet, far)->failures < FAILURES_MAX - 1)
		subnet->ports[port].flags &= ~(uint32_t)SM_PORT_SILENT;
	if (!work_of(subnet, far)->reachable)
		subnet->ports[port].flags &= ~(uint32_t)SM_PORT_DUPLICATE;
	if (!work_of(subnet, far)->fresh && !(subnet->port_work[far].flags & PORT_READ))
		discovery_visit(subnet, far);
}

static void on_node_info(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			 const void *data)
{
	const struct ib_node_info *info = data;
	uint32_t node = info && is_plausible(info, false) ? find_or_add(subnet, info) : TOPO_NONE;
	uint32_t far;

	if (node == TOPO_NONE || subnet->node_work[node].failures >= FAILURES_MAX) {
		found_silence(subnet, port);
		return;
	}
	if (!same_shape(&subnet->topo->nodes[node], info)) {
		found_duplicate(subnet, port, subnet_port0(subnet, node));
		return;
	}
	far = topo_port_index(subnet->topo, node, info->local_port);
	if (subnet->ports[port].peer != far) {
		drop_old_cable(subnet, port);
		/* A loopback plug leads nowhere. */
		if (far == port || !may_connect(subnet, port, far))
			return;
		subnet_connect(subnet, port, far);
	}
	keep_node_info(subnet, far, info);
	confirm(subnet, port, far);
}

void probe_through(struct subnet *subnet, uint32_t port)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SM_ATTR_NODE_INFO,
		.beyond = true,
		.done = on_node_info,
	};

	subnet->port_work[port].flags |= PORT_PROBED;
	smp_submit(subnet, &op, port, 0);
}
