/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/policy/qos_rules.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool sm_ranges_contain(const struct sm_ranges *ranges, uint64_t value)
{
	for (size_t i = 0; i < ranges->count; i++) {
		if (value >= ranges->items[i].first && value <= ranges->items[i].last)
			return true;
	}
	return false;
}

static bool group_has(const struct sm_qos_group *group, const struct sm_qos_port *port)
{
	char name[IB_DESCRIPTION_SIZE + sizeof("/P255")];

	if ((group->types >> port->node_type & 1) ||
	    (port->self && (group->types & QOS_TYPE_SELF)) ||
	    sm_ranges_contain(&group->guids, port->guid))
		return true;
	for (size_t i = 0; group->pkeys.count && i < port->pkey_count; i++) {
		if (sm_ranges_contain(&group->pkeys, port->pkeys[i] & ~IB_PKEY_FULL))
			return true;
	}
	if (group->port_name_count)
		snprintf(name, sizeof(name), "%s/P%u", port->description, port->number);
	for (size_t i = 0; i < group->port_name_count; i++) {
		if (!strcmp(group->port_names[i], name))
			return true;
	}
	return false;
}

static bool groups_admit(const struct sm_qos_policy *policy, const struct sm_ranges *groups,
			 const struct sm_qos_port *port)
{
	for (size_t i = 0; i < groups->count; i++) {
		if (group_has(&policy->groups[groups->items[i].first], port))
			return true;
	}
	return !groups->count;
}

static bool ranges_admit(const struct sm_ranges *ranges, bool given, uint64_t value)
{
	return !ranges->count || (given && sm_ranges_contain(ranges, value));
}

const struct sm_qos_level *sm_qos_policy_match(const struct sm_qos_policy *policy,
					       const struct sm_qos_query *query)
{
	for (size_t i = 0; i < policy->rule_count; i++) {
		const struct sm_qos_rule *rule = &policy->rules[i];

		if (ranges_admit(&rule->service_ids, query->has_service_id, query->service_id) &&
		    ranges_admit(&rule->classes, query->has_qos_class, query->qos_class) &&
		    ranges_admit(&rule->pkeys, query->has_pkey, query->pkey & ~IB_PKEY_FULL) &&
		    groups_admit(policy, &rule->sources, &query->source) &&
		    groups_admit(policy, &rule->destinations, &query->destination) &&
		    (groups_admit(policy, &rule->either, &query->source) ||
		     groups_admit(policy, &rule->either, &query->destination)))
			return &policy->levels[rule->level];
	}
	return policy->fallback;
}

void sm_qos_policy_free(struct sm_qos_policy *policy)
{
	for (size_t i = 0; i < policy->group_count; i++) {
		struct sm_qos_group *group = &policy->groups[i];

		for (size_t n = 0; n < group->port_name_count; n++)
			free(group->port_names[n]);
		free(group->port_names);
		free(group->guids.items);
		free(group->pkeys.items);
	}
	for (size_t i = 0; i < policy->level_count; i++)
		free(policy->levels[i].pkeys.items);
	for (size_t i = 0; i < policy->rule_count; i++) {
		struct sm_qos_rule *rule = &policy->rules[i];

		free(rule->sources.items);
		free(rule->destinations.items);
		free(rule->either.items);
		free(rule->service_ids.items);
		free(rule->classes.items);
		free(rule->pkeys.items);
	}
	free(policy->groups);
	free(policy->levels);
	free(policy->rules);
	*policy = (struct sm_qos_policy){ 0 };
}
