/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The file is read once for each kind of section, in the order of `sections`. So a rule may name a
 * group or a level that comes later, and full rules win over those of qos-ulps.
 */
#include "sm/policy/qos_rules.h"

#include "base/array.h"
#include "base/log.h"
#include "sm/policy/partitions.h"
#include "sm/policy/value.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	ITEMS_MAX = 4096, /* groups, levels or rules: every path query looks through the rules */
	QOS_CLASS_MAX = 0xfff,
	PACKET_LIFE_MAX = 63,
	SL_NOT_SET = 0xff,
	SDP_SERVICES = 0x10000,
	TCP_SERVICES = 0x1060000,
	RDS_PORT = 0x48ca,
	ISER_PORT = 0x0cbc,
};

#define LEVEL_NOT_SET SIZE_MAX

struct parser {
	struct sm_qos_policy *policy;
	const struct sm_partitions *partitions;
	struct text text;
	struct error *error;
	size_t ulp_default;
};

#define refuse(parser, ...)                                                                        \
	error_at((parser)->error, -EINVAL, (parser)->text.name, (parser)->text.line, __VA_ARGS__)

#define last(parser, kind) (&(parser)->policy->kind##s[(parser)->policy->kind##_count - 1])

/* Appends a zeroed group, level or rule. */
#define grow(parser, kind)                                                                         \
	grow_array(parser, &(parser)->policy->kind##s, &(parser)->policy->kind##_count,            \
		   &(parser)->policy->kind##_capacity, sizeof(*(parser)->policy->kind##s))

static int no_memory(struct parser *parser)
{
	return error_set(parser->error, -ENOMEM, "out of memory");
}

static int grow_array(struct parser *parser, void *items, size_t *count, size_t *capacity,
		      size_t size)
{
	if (*count == ITEMS_MAX)
		return refuse(parser,
			      "a policy may have at most %d each of groups, levels and rules",
			      ITEMS_MAX);
	if (array_reserve_raw(items, capacity, *count + 1, size))
		return no_memory(parser);
	++*count;
	return 0;
}

static int add_range(struct parser *parser, struct sm_ranges *ranges, uint64_t first, uint64_t end)
{
	if (array_reserve(ranges->items, ranges->capacity, ranges->count + 1))
		return no_memory(parser);
	ranges->items[ranges->count++] = (struct sm_range){ MIN(first, end), MAX(first, end) };
	return 0;
}

/* Reads "1, 5-9". Each number is cut to `mask`, and then added to `base`. */
static int parse_ranges_from(struct parser *parser, char *list, uint64_t max, uint64_t mask,
			     uint64_t base, struct sm_ranges *ranges)
{
	int rc = 0;

	for (char *item; !rc && (item = value_next_item(&list, ","));) {
		const char *from = value_next_item(&item, "-");
		const char *to = item ? text_trim(item) : from;
		uint64_t first, end;

		if (!value_number(from, max, &first) || !value_number(to, max, &end))
			return refuse(parser,
				      "expected numbers or ranges up to 0x%llx, not '%.60s'",
				      (unsigned long long)max, from);
		rc = add_range(parser, ranges, base + (first & mask), base + (end & mask));
	}
	return rc;
}

static int parse_ranges(struct parser *parser, char *list, uint64_t max, struct sm_ranges *ranges)
{
	return parse_ranges_from(parser, list, max, UINT64_MAX, 0, ranges);
}

static int parse_pkeys(struct parser *parser, char *list, struct sm_ranges *ranges)
{
	return parse_ranges_from(parser, list, UINT16_MAX, SM_PKEY_DEFAULT, 0, ranges);
}

static int parse_name(struct parser *parser, const char *value, char *name)
{
	if (!*value || snprintf(name, QOS_NAME_SIZE, "%s", value) >= QOS_NAME_SIZE)
		return refuse(parser, "a name has 1 to %d characters", QOS_NAME_SIZE - 1);
	return 0;
}

static int parse_sl(struct parser *parser, const char *value, uint8_t *sl)
{
	uint64_t number;

	if (!value_number(value, 15, &number))
		return refuse(parser, "a service level is from 0 to 15, not '%.60s'", value);
	*sl = (uint8_t)number;
	return 0;
}

static size_t find_group(const struct sm_qos_policy *policy, const char *name)
{
	size_t i = 0;

	while (i < policy->group_count && strcmp(policy->groups[i].name, name) != 0)
		i++;
	return i;
}

static size_t find_level(const struct sm_qos_policy *policy, const char *name)
{
	size_t i = 0;

	while (i < policy->level_count && strcasecmp(policy->levels[i].name, name) != 0)
		i++;
	return i;
}

static int add_port_name(struct parser *parser, struct sm_qos_group *group, const char *name)
{
	if (!strstr(name, "/P"))
		return refuse(parser, "a port name is DESCRIPTION/Pn, not '%.80s'", name);
	if (array_reserve(group->port_names, group->port_name_capacity, group->port_name_count + 1))
		return no_memory(parser);
	group->port_names[group->port_name_count] = strdup(name);
	return group->port_names[group->port_name_count++] ? 0 : no_memory(parser);
}

static int add_partition(struct parser *parser, struct sm_qos_group *group, const char *name)
{
	for (size_t i = 0; parser->partitions && i < parser->partitions->count; i++) {
		const struct sm_partition *partition = &parser->partitions->items[i];

		if (!strcmp(partition->name, name))
			return add_range(parser, &group->pkeys, partition->pkey, partition->pkey);
	}
	return parser->partitions ? refuse(parser, "no partition is named '%.60s'", name) : 0;
}

static int add_node_type(struct parser *parser, struct sm_qos_group *group, const char *name)
{
	static const char *const types[] = { "SELF", "CA", "SWITCH", "ROUTER", "ALL" };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (!strcasecmp(name, types[i])) {
			group->types |= i <= IB_NODE_ROUTER ? 1U << i : ~0U;
			return 0;
		}
	}
	return refuse(parser, "a node type is CA, SWITCH, ROUTER, SELF or ALL, not '%.60s'", name);
}

static int group_begin(struct parser *parser)
{
	return grow(parser, group);
}

static int group_field(struct parser *parser, const char *key, char *value)
{
	struct sm_qos_group *group = last(parser, group);
	int (*add)(struct parser *, struct sm_qos_group *, const char *);
	int rc = 0;

	if (!strcasecmp(key, "name"))
		return parse_name(parser, value, group->name);
	if (!strcasecmp(key, "port-guid"))
		return parse_ranges(parser, value, UINT64_MAX, &group->guids);
	if (!strcasecmp(key, "pkey"))
		return parse_pkeys(parser, value, &group->pkeys);
	if (!strcasecmp(key, "port-name"))
		add = add_port_name;
	else if (!strcasecmp(key, "partition"))
		add = add_partition;
	else if (!strcasecmp(key, "node-type"))
		add = add_node_type;
	else
		return refuse(
			parser,
			"a port-group has name, use, port-guid, port-name, partition, pkey and "
			"node-type, but no '%.60s'",
			key);
	for (const char *item; !rc && (item = value_next_item(&value, ","));)
		rc = add(parser, group, item);
	return rc;
}

static int group_end(struct parser *parser)
{
	const char *name = last(parser, group)->name;

	if (!*name || find_group(parser->policy, name) != parser->policy->group_count - 1)
		return refuse(parser, "this port-group needs a name of its own");
	return 0;
}

static int level_begin(struct parser *parser)
{
	int rc = grow(parser, level);

	if (!rc)
		*last(parser, level) = (struct sm_qos_level){ .sl = SL_NOT_SET, .packet_life = -1 };
	return rc;
}

static int level_field(struct parser *parser, const char *key, char *value)
{
	struct sm_qos_level *level = last(parser, level);
	uint64_t life;

	if (!strcasecmp(key, "name"))
		return parse_name(parser, value, level->name);
	if (!strcasecmp(key, "sl"))
		return parse_sl(parser, value, &level->sl);
	if (!strcasecmp(key, "pkey"))
		return parse_pkeys(parser, value, &level->pkeys);
	if (!strcasecmp(key, "mtu-limit"))
		return value_mtu(value, &level->mtu_limit)
			       ? 0
			       : refuse(parser, "mtu-limit takes " VALUE_MTU_HELP);
	if (!strcasecmp(key, "rate-limit"))
		return value_rate(value, &level->rate_limit)
			       ? 0
			       : refuse(parser, "rate-limit takes " VALUE_RATE_HELP);
	if (!strcasecmp(key, "path-bits")) {
		log_warning("%s:%u: path-bits is not honoured", parser->text.name,
			    parser->text.line);
		return 0;
	}
	if (strcasecmp(key, "packet-life") != 0)
		return refuse(parser,
			      "a qos-level has name, use, sl, mtu-limit, rate-limit, pkey and "
			      "packet-life, but no '%.60s'",
			      key);
	if (!value_number(value, PACKET_LIFE_MAX, &life))
		return refuse(parser, "packet-life takes a number from 0 to %d", PACKET_LIFE_MAX);
	level->packet_life = (int)life;
	return 0;
}

static int level_end(struct parser *parser)
{
	const struct sm_qos_level *level = last(parser, level);

	if (!*level->name ||
	    find_level(parser->policy, level->name) != parser->policy->level_count - 1)
		return refuse(parser, "this qos-level needs a name of its own");
	return level->sl == SL_NOT_SET ? refuse(parser, "this qos-level has no sl") : 0;
}

static int rule_begin(struct parser *parser)
{
	int rc = grow(parser, rule);

	if (!rc)
		last(parser, rule)->level = LEVEL_NOT_SET;
	return rc;
}

static int parse_group_names(struct parser *parser, char *list, struct sm_ranges *groups)
{
	int rc = 0;

	for (const char *name; !rc && (name = value_next_item(&list, ","));) {
		size_t group = find_group(parser->policy, name);

		if (group == parser->policy->group_count)
			return refuse(parser, "no port-group is named '%.60s'", name);
		rc = add_range(parser, groups, group, group);
	}
	return rc;
}

static int rule_field(struct parser *parser, const char *key, char *value)
{
	struct sm_qos_rule *rule = last(parser, rule);

	if (!strcasecmp(key, "source"))
		return parse_group_names(parser, value, &rule->sources);
	if (!strcasecmp(key, "destination"))
		return parse_group_names(parser, value, &rule->destinations);
	if (!strcasecmp(key, "service-id"))
		return parse_ranges(parser, value, UINT64_MAX, &rule->service_ids);
	if (!strcasecmp(key, "qos-class"))
		return parse_ranges(parser, value, QOS_CLASS_MAX, &rule->classes);
	if (!strcasecmp(key, "pkey"))
		return parse_pkeys(parser, value, &rule->pkeys);
	if (strcasecmp(key, "qos-level-name") != 0)
		return refuse(
			parser,
			"a qos-match-rule has use, source, destination, service-id, qos-class, "
			"pkey and qos-level-name, but no '%.60s'",
			key);
	rule->level = find_level(parser->policy, value);
	if (rule->level == parser->policy->level_count)
		return refuse(parser, "no qos-level is named '%.60s'", value);
	return 0;
}

static int rule_end(struct parser *parser)
{
	if (last(parser, rule)->level == LEVEL_NOT_SET)
		return refuse(parser, "this qos-match-rule has no qos-level-name");
	return 0;
}

static int ulp_ports(struct parser *parser, char *list, struct sm_ranges *groups)
{
	size_t group = parser->policy->group_count;
	int rc = grow(parser, group);

	if (!rc)
		rc = parse_ranges(parser, list, UINT64_MAX, &last(parser, group)->guids);
	return rc ? rc : add_range(parser, groups, group, group);
}

/* "CRITERION LIST", or NULL for the protocol's usual traffic. */
static int ulp_criterion(struct parser *parser, const char *ulp, char *list)
{
	struct sm_qos_rule *rule = last(parser, rule);
	bool sdp = !strcasecmp(ulp, "sdp"), rds = !strcasecmp(ulp, "rds");
	bool any = !strcasecmp(ulp, "any"), ipoib = !strcasecmp(ulp, "ipoib");
	bool tcp = sdp || rds || !strcasecmp(ulp, "iser");
	uint64_t base = sdp ? SDP_SERVICES : TCP_SERVICES, port = rds ? RDS_PORT : ISER_PORT;
	const char *key = list ? value_next_item(&list, " \t") : "";

	if (tcp && !*key)
		return add_range(parser, &rule->service_ids, sdp ? base : base + port,
				 base + (sdp ? UINT16_MAX : port));
	if (ipoib && !*key)
		return add_range(parser, &rule->pkeys, SM_PKEY_DEFAULT, SM_PKEY_DEFAULT);
	if (!list)
		key = "";
	if (tcp && !strcasecmp(key, "port-num"))
		return parse_ranges_from(parser, list, UINT16_MAX, UINT16_MAX, base,
					 &rule->service_ids);
	if ((ipoib || any) && !strcasecmp(key, "pkey"))
		return parse_pkeys(parser, list, &rule->pkeys);
	if (any && !strcasecmp(key, "service-id"))
		return parse_ranges(parser, list, UINT64_MAX, &rule->service_ids);
	if ((any || !strcasecmp(ulp, "srp")) && !strcasecmp(key, "target-port-guid"))
		return ulp_ports(parser, list, &rule->destinations);
	if (any && !strcasecmp(key, "source-port-guid"))
		return ulp_ports(parser, list, &rule->sources);
	if (any && !strcasecmp(key, "source-target-port-guid"))
		return ulp_ports(parser, list, &rule->either);
	return refuse(parser,
		      "expected default; sdp, rds or iser [, port-num N]; ipoib [, pkey N]; srp, "
		      "target-port-guid N; or any, with service-id, pkey or a port GUID");
}

static int ulp_line(struct parser *parser, char *line)
{
	char *match = value_next_item(&line, ":");
	const char *ulp = value_next_item(&match, ",");
	size_t level = parser->policy->level_count;
	int rc = line ? level_begin(parser) : refuse(parser, "expected 'PROTOCOL : SL'");

	if (!rc)
		rc = parse_sl(parser, text_trim(line), &last(parser, level)->sl);
	if (rc)
		return rc;
	if (!strcasecmp(ulp, "default") && !match) {
		parser->ulp_default = level;
		return 0;
	}
	rc = rule_begin(parser);
	if (rc)
		return rc;
	last(parser, rule)->level = level;
	return ulp_criterion(parser, ulp, match ? text_trim(match) : NULL);
}

static int setup_line(struct parser *parser, UNUSED char *line)
{
	log_debug("%s:%u: qos-setup is skipped, as in OpenSM", parser->text.name,
		  parser->text.line);
	return 0;
}

/* A section holds either items of "key: value" lines, or lines of its own kind. */
static const struct section {
	const char *name, *item;
	int (*begin)(struct parser *parser);
	int (*field)(struct parser *parser, const char *key, char *value);
	int (*end)(struct parser *parser);
	int (*line)(struct parser *parser, char *line);
} sections[] = {
	{ "port-groups", "port-group", group_begin, group_field, group_end, NULL },
	{ "qos-levels", "qos-level", level_begin, level_field, level_end, NULL },
	{ "qos-match-rules", "qos-match-rule", rule_begin, rule_field, rule_end, NULL },
	{ "qos-ulps", .line = ulp_line },
	{ "qos-setup", .line = setup_line },
};

static bool closes(const char *line, const char *name)
{
	return !strncasecmp(line, "end-", 4) && !strcasecmp(line + 4, name);
}

static int parse_item(struct parser *parser, const struct section *section)
{
	int rc = section->begin(parser);

	for (char *line; !rc && (line = value_next_line(&parser->text));) {
		const char *key;

		if (closes(line, section->item))
			return section->end(parser);
		key = value_next_item(&line, ":");
		if (!line)
			return refuse(parser, "expected 'KEY: VALUE' or end-%s, not '%.60s'",
				      section->item, key);
		if (strcasecmp(key, "use") != 0)
			rc = section->field(parser, key, text_trim(line));
	}
	return rc;
}

static int parse_section(struct parser *parser, const struct section *section, bool skip)
{
	unsigned first_line = parser->text.line;
	int rc = 0;

	for (char *line; !rc && (line = value_next_line(&parser->text));) {
		if (closes(line, section->name))
			return 0;
		if (skip)
			continue;
		if (section->line)
			rc = section->line(parser, line);
		else if (!strcasecmp(line, section->item))
			rc = parse_item(parser, section);
		else
			rc = refuse(parser, "expected %s or end-%s, not '%.60s'", section->item,
				    section->name, line);
	}
	return rc ? rc
		  : error_at(parser->error, -EINVAL, parser->text.name, first_line,
			     "this section has no end-%s", section->name);
}

static int parse_pass(struct parser *parser, const struct section *wanted)
{
	int rc = 0;

	for (const char *line; !rc && (line = value_next_line(&parser->text));) {
		const struct section *section = sections;

		while (strcasecmp(line, section->name) != 0) {
			if (++section == sections + ARRAY_SIZE(sections))
				return refuse(parser,
					      "expected port-groups, qos-setup, qos-levels, "
					      "qos-match-rules or qos-ulps, not '%.60s'",
					      line);
		}
		rc = parse_section(parser, section, section != wanted);
	}
	return rc;
}

int sm_qos_policy_parse(struct sm_qos_policy *policy, struct text *text,
			const struct sm_partitions *partitions, struct error *error)
{
	struct parser parser = { policy, partitions, .error = error, .ulp_default = LEVEL_NOT_SET };
	size_t fallback;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		int rc = text_from_bytes(&parser.text, text->name, text->cursor,
					 strlen(text->cursor), error);

		if (rc)
			return rc;
		rc = parse_pass(&parser, &sections[i]);
		text_close(&parser.text);
		if (rc)
			return rc;
	}
	fallback = find_level(policy, "default");
	if (fallback == policy->level_count)
		fallback = parser.ulp_default;
	policy->fallback = fallback < policy->level_count ? &policy->levels[fallback] : NULL;
	return 0;
}
