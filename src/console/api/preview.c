/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/api/preview.h"

#include "console/api/api.h"

enum {
	PORTS_LISTED_MAX = 32
};

/* Starts as zeros. */
struct port_set {
	json_t *listed;
	int count;
};

static void add_port(struct port_set *set, const struct view *view, uint32_t port)
{
	if (!set->count)
		set->listed = json_array();
	if (set->count++ < PORTS_LISTED_MAX)
		json_array_append_new(set->listed,
				      api_place_of_guid(view, view->topo->ports[port].guid));
}

static json_t *set_json(const struct port_set *set, const struct sm_partition *partition)
{
	return json_pack("{so so si so}", "partition", json_escaped(partition->name), "pkey",
			 api_pkey(partition->pkey), "port_count", set->count, "ports", set->listed);
}

/* Either partition may be NULL. */
static void compare(json_t *changes, const struct view *view, const struct sm_partition *before,
		    const struct sm_partition *after)
{
	struct port_set sets[SM_MEMBER_BOTH + 1][SM_MEMBER_BOTH + 1] = { 0 };

	for (uint32_t port = 0; port < view->topo->port_count; port++) {
		bool present = view->topo->ports[port].lid;
		unsigned was = before && present ? view_membership(view, before, port) : 0;
		unsigned will = after && present ? view_membership(view, after, port) : 0;

		if (was != will)
			add_port(&sets[was][will], view, port);
	}
	for (unsigned was = 0; was <= SM_MEMBER_BOTH; was++) {
		for (unsigned will = 0; will <= SM_MEMBER_BOTH; will++) {
			json_t *change;

			if (!sets[was][will].count)
				continue;
			change = set_json(&sets[was][will], after ?: before);
			json_object_set_new(change, "before", json_string(membership_name(was)));
			json_object_set_new(change, "after", json_string(membership_name(will)));
			json_array_append_new(changes, change);
		}
	}
}

json_t *preview_changes(const struct view *view, const struct sm_partitions *after)
{
	const struct sm_partitions *before = &view->snapshot->policy->partitions;
	json_t *changes = json_array();

	for (size_t i = 0; i < after->count; i++)
		compare(changes, view, sm_partitions_find(before, after->items[i].pkey),
			&after->items[i]);
	for (size_t i = 0; i < before->count; i++) {
		if (!sm_partitions_find(after, before->items[i].pkey))
			compare(changes, view, &before->items[i], NULL);
	}
	return changes;
}

static void check_target(json_t *exposures, const struct view *view,
			 const struct sm_partition *partition, const struct cfm_plan *plan,
			 uint32_t target)
{
	const struct topo_port *ports = view->topo->ports;
	struct port_set set = { 0 };
	json_t *exposure;

	if (!view_membership(view, partition, target))
		return;
	for (uint32_t port = 0; port < view->topo->port_count; port++) {
		if (ports[port].lid && ports[port].number && port != target &&
		    view_may_talk(view, partition, port, target) &&
		    !cfm_plan_has(plan, ports[target].guid, ports[port].guid))
			add_port(&set, view, port);
	}
	if (!set.count)
		return;
	exposure = set_json(&set, partition);
	json_object_set_new(exposure, "target", api_place_of_guid(view, ports[target].guid));
	json_array_append_new(exposures, exposure);
}

json_t *preview_exposures(const struct view *view, const struct sm_partitions *partitions,
			  const struct cfm_plan *plan)
{
	json_t *exposures = json_array();

	for (size_t i = 0; i < plan->count; i++) {
		uint32_t target = sm_snapshot_find_guid(view->snapshot, plan->items[i].target_guid);

		if (target == TOPO_NONE ||
		    (i && plan->items[i - 1].target_guid == plan->items[i].target_guid))
			continue;
		for (size_t k = 0; k < partitions->count; k++)
			check_target(exposures, view, &partitions->items[k], plan, target);
	}
	return exposures;
}
