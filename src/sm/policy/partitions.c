/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A rule is "NAME=PKEY, FLAGS : MEMBERS ;" and may span lines. Among the members, "mgid=" starts a
 * multicast group, whose flags follow on the same line.
 */
#include "sm/policy/partitions.h"

#include "base/array.h"
#include "base/log.h"
#include "base/suggest.h"
#include "sm/policy/value.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	IPOIB_QKEY = 0x0b1b,
	SCOPE_LINK_LOCAL = 2,
	MTU_2048 = 4,
	RATE_10G = 3,
	FLOW_LABEL_MAX = 0xfffff,
};

/* A group's flags, before they are spread over its scopes. */
struct group_draft {
	struct sm_group_spec spec;
	uint16_t scopes;
};

struct parser {
	struct sm_partitions *partitions;
	struct text *text;
	struct error *error;

	/* The rule in hand */
	struct sm_partition *partition; /* NULL between rules */
	unsigned first_line;
	enum sm_membership usual;
	struct group_draft broadcast;
};

#define refuse(parser, ...)                                                                        \
	error_at((parser)->error, -EINVAL, (parser)->text->name, (parser)->text->line, __VA_ARGS__)

static int no_memory(struct parser *parser)
{
	return error_set(parser->error, -ENOMEM, "out of memory");
}

const struct sm_partition *sm_partitions_find(const struct sm_partitions *partitions, uint16_t pkey)
{
	uintptr_t index;

	return map_get(&partitions->by_pkey, pkey & SM_PKEY_DEFAULT, &index)
		       ? &partitions->items[index]
		       : NULL;
}

enum sm_membership sm_partition_membership(const struct sm_partition *partition, uint64_t guid,
					   enum ib_node_type type, bool self)
{
	uintptr_t entry = 0;

	/* Otherwise limited members could not reach the SA. */
	if (self && partition->pkey == SM_PKEY_DEFAULT)
		return SM_MEMBER_FULL;
	map_get(&partition->by_guid, guid, &entry);
	entry = MAX(entry, partition->by_type[type]);
	if (self)
		entry = MAX(entry, partition->self);
	return entry & SM_MEMBER_BOTH;
}

void sm_partitions_free(struct sm_partitions *partitions)
{
	for (size_t i = 0; i < partitions->count; i++) {
		map_clear(&partitions->items[i].by_guid);
		free(partitions->items[i].groups);
	}
	map_clear(&partitions->by_pkey);
	map_clear(&partitions->isolated);
	free(partitions->items);
	*partitions = (struct sm_partitions){ 0 };
}

/* OpenSM takes any beginning of a keyword, and files rely on it. */
static bool abbreviates(const char *word, const char *keyword)
{
	return word && *word && !strncasecmp(word, keyword, strlen(word));
}

static int parse_membership(struct parser *parser, const char *word, enum sm_membership *out)
{
	static const char *const names[] = { NULL, "limited", "full", "both" };

	for (*out = SM_MEMBER_LIMITED; *out <= SM_MEMBER_BOTH; ++*out) {
		if (abbreviates(word, names[*out]))
			return 0;
	}
	return refuse(parser, "a membership is full, limited or both, not '%.60s'",
		      word ? word : "");
}

static int parse_bounded(struct parser *parser, const char *name, const char *word, uint64_t max,
			 uint64_t *number)
{
	if (value_number(word, max, number))
		return 0;
	return refuse(parser, "%s takes a number from 0 to %llu, not '%.60s'", name,
		      (unsigned long long)max, word ? word : "");
}

static int refuse_flag(struct parser *parser, const char *name)
{
	static const char *const flags[] = { "ipoib", "indx0", "defmember", "mtu",    "rate",
					     "sl",    "scope", "Q_Key",	    "TClass", "FlowLabel" };
	struct suggest nearest = { .typed = name };
	char names[128];

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		suggest_offer(&nearest, flags[i]);
	return refuse(parser, "unknown flag '%.60s'; did you mean %s?", name,
		      suggest_format(&nearest, names, sizeof(names)));
}

static int parse_group_flag(struct parser *parser, const char *name, const char *word,
			    struct group_draft *group)
{
	struct sm_group_spec *spec = &group->spec;
	uint64_t number = 0;
	int rc = 0;

	if (abbreviates(name, "mtu")) {
		if (!value_mtu(word, &spec->mtu))
			rc = refuse(parser, "mtu takes " VALUE_MTU_HELP);
	} else if (abbreviates(name, "rate")) {
		if (!value_rate(word, &spec->rate))
			rc = refuse(parser, "rate takes " VALUE_RATE_HELP);
	} else if (abbreviates(name, "scope")) {
		rc = parse_bounded(parser, "scope", word, 15, &number);
		group->scopes |= number ? 1U << number % 16 : 0;
	} else if (abbreviates(name, "sl")) {
		rc = parse_bounded(parser, "sl", word, 15, &number);
		spec->sl = (uint8_t)number;
	} else if (abbreviates(name, "Q_Key") || !strcasecmp(name, "qkey")) {
		rc = parse_bounded(parser, "Q_Key", word, UINT32_MAX, &number);
		spec->qkey = (uint32_t)number;
	} else if (abbreviates(name, "TClass")) {
		rc = parse_bounded(parser, "TClass", word, UINT8_MAX, &number);
		spec->traffic_class = (uint8_t)number;
	} else if (abbreviates(name, "FlowLabel")) {
		rc = parse_bounded(parser, "FlowLabel", word, FLOW_LABEL_MAX, &number);
		spec->flow_label = (uint32_t)number;
	} else {
		rc = refuse_flag(parser, name);
	}
	return rc;
}

/* The first rule that names a group decides its flags. */
static int keep_group(struct parser *parser, const struct sm_group_spec *spec)
{
	struct sm_partition *partition = parser->partition;

	for (size_t i = 0; i < partition->group_count; i++) {
		if (!memcmp(partition->groups[i].mgid, spec->mgid, sizeof(spec->mgid)))
			return 0;
	}
	if (partition->group_count == SM_PARTITION_GROUPS_MAX)
		return refuse(parser, "a partition may declare at most %d multicast groups",
			      SM_PARTITION_GROUPS_MAX);
	if (array_reserve(partition->groups, partition->group_capacity, partition->group_count + 1))
		return no_memory(parser);
	partition->groups[partition->group_count++] = *spec;
	return 0;
}

static int add_group(struct parser *parser, const struct group_draft *group)
{
	uint16_t pkey = parser->partition->pkey | IB_PKEY_FULL;
	unsigned scopes = group->scopes ? group->scopes : 1U << SCOPE_LINK_LOCAL;
	struct sm_group_spec spec = group->spec;
	int rc = 0;

	if (sm_mgid_is_ip(spec.mgid)) {
		spec.mgid[4] = (uint8_t)(pkey >> 8);
		spec.mgid[5] = (uint8_t)pkey;
		spec.qkey = spec.qkey ? spec.qkey : IPOIB_QKEY;
	}
	for (spec.scope = 1; spec.scope < 16 && !rc; spec.scope++) {
		spec.mgid[1] = (spec.mgid[1] & 0xf0) | spec.scope;
		if (scopes >> spec.scope & 1)
			rc = keep_group(parser, &spec);
	}
	return rc;
}

/* Takes the rest of the line, up to a semicolon, as the group's flags. */
static int parse_group(struct parser *parser, const char *address, char *flags)
{
	const struct sm_group_spec *broadcast = &parser->broadcast.spec;
	struct group_draft group = { .spec = { .mtu = MTU_2048, .rate = RATE_10G } };
	uint8_t *mgid = group.spec.mgid;
	unsigned pkey;
	int rc = 0;

	if (!address || inet_pton(AF_INET6, address, mgid) != 1 || mgid[0] != 0xff)
		return refuse(parser,
			      "mgid takes a multicast GID such as ff12:401b::1, not '%.60s'",
			      address ? address : "");
	if (sm_mgid_is_ip(mgid)) {
		group.spec.mtu = broadcast->mtu;
		group.spec.rate = broadcast->rate;
	}
	for (char *flag; !rc && (flag = value_next_item(&flags, ","));) {
		const char *name = value_next_item(&flag, "=");

		if (*name || flag)
			rc = parse_group_flag(parser, name, value_next_item(&flag, ""), &group);
	}
	if (rc || !sm_mgid_is_ip(mgid))
		return rc ? rc : add_group(parser, &group);
	pkey = (mgid[4] << 8 | mgid[5]) & SM_PKEY_DEFAULT;
	if (pkey && pkey != SM_PKEY_DEFAULT && pkey != parser->partition->pkey)
		return refuse(parser, "the IP group %s holds the P_Key 0x%04x of another partition",
			      address, pkey);
	if (group.spec.mtu != broadcast->mtu || group.spec.rate != broadcast->rate)
		return refuse(parser, "the IP group %s must have the mtu and rate of its partition",
			      address);
	return add_group(parser, &group);
}

static int add_member(struct parser *parser, const char *who, enum sm_membership membership)
{
	static const char *const kinds[] = { "ALL", "ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS" };
	struct sm_partition *partition = parser->partition;
	uint32_t entry = sm_partitions_entry(parser->partitions, membership);
	bool matched = false;
	uint64_t guid;

	for (int type = IB_NODE_ADAPTER; type <= IB_NODE_ROUTER; type++) {
		if (!strcasecmp(who, kinds[0]) || !strcasecmp(who, kinds[type])) {
			partition->by_type[type] = entry;
			matched = true;
		}
	}
	if (!strcasecmp(who, "SELF"))
		partition->self = entry;
	else if (!strcasecmp(who, "ALL_VCAS"))
		log_warning("%s:%u: ALL_VCAS matches nothing, since there are no virtual ports",
			    parser->text->name, parser->text->line);
	else if (value_number(who, UINT64_MAX, &guid) && guid)
		return map_put(&partition->by_guid, guid, entry) ? no_memory(parser) : 0;
	else if (!matched)
		return refuse(parser,
			      "'%.60s' is not a port GUID (0x...), ALL, ALL_CAS, ALL_SWITCHES, "
			      "ALL_ROUTERS or SELF; if a new rule starts here, the one of line %u "
			      "lacks its ';'",
			      who, parser->first_line);
	return 0;
}

static int add_isolated(struct parser *parser, const char *who)
{
	uint64_t guid;

	if (parser->partition->pkey != SM_PKEY_DEFAULT || !value_number(who, UINT64_MAX, &guid) ||
	    !guid)
		return refuse(
			parser,
			"only a port GUID can be isolated, and only in the default partition");
	return map_put(&parser->partitions->isolated, guid, true) ? no_memory(parser) : 0;
}

static int parse_members(struct parser *parser, char *list)
{
	int rc = 0;

	for (char *item; !rc && (item = value_next_item(&list, ","));) {
		const char *who = value_next_item(&item, "=");
		const char *word = value_next_item(&item, "");
		enum sm_membership membership = parser->usual;

		if (!strcasecmp(who, "mgid"))
			return parse_group(parser, word, list);
		if (!*who && !word)
			continue;
		if (word && !strcasecmp(word, "isolated")) {
			rc = add_isolated(parser, who);
			continue;
		}
		/* A name that is no member is the better clue, so it is judged first. */
		rc = add_member(parser, who, membership);
		if (!rc && word)
			rc = parse_membership(parser, word, &membership);
		if (!rc && membership != parser->usual)
			rc = add_member(parser, who, membership);
	}
	return rc;
}

/* A rule without a P_Key continues the partition of its name, or gets the lowest free key. */
static uint16_t choose_pkey(const struct sm_partitions *partitions, const char *name)
{
	uint16_t pkey = 1;

	for (size_t i = 0; *name && i < partitions->count; i++) {
		if (!strcmp(partitions->items[i].name, name))
			return partitions->items[i].pkey;
	}
	while (pkey < SM_PKEY_DEFAULT && sm_partitions_find(partitions, pkey))
		pkey++;
	return pkey < SM_PKEY_DEFAULT ? pkey : 0;
}

static int open_partition(struct parser *parser, const char *name, const char *key)
{
	struct sm_partitions *partitions = parser->partitions;
	uint64_t pkey = key ? 0 : choose_pkey(partitions, name);
	uintptr_t index = partitions->count;

	if (key && (!value_number(key, UINT16_MAX, &pkey) || !(pkey & SM_PKEY_DEFAULT)))
		return refuse(parser, "a P_Key is a number from 0x0001 to 0x7fff, not '%.60s'",
			      key);
	if (!pkey)
		return refuse(parser, "no P_Key is left for this partition");
	pkey &= SM_PKEY_DEFAULT;
	if (!map_get(&partitions->by_pkey, pkey, &index)) {
		if (array_reserve(partitions->items, partitions->capacity, index + 1) ||
		    map_put(&partitions->by_pkey, pkey, index))
			return no_memory(parser);
		partitions->count++;
		partitions->items[index].pkey = (uint16_t)pkey;
		partitions->items[index].implied = !key;
		snprintf(partitions->items[index].name, SM_PARTITION_NAME_SIZE, "%s", name);
	}
	parser->partition = &partitions->items[index];
	/* Merging the two would let the members of one talk to those of the other. */
	if (key && parser->partition->implied && strcmp(parser->partition->name, name) != 0)
		return refuse(parser,
			      "P_Key %s was chosen for the partition '%s', which names none; give "
			      "that one a P_Key",
			      key, parser->partition->name);
	return 0;
}

static int parse_definition(struct parser *parser, char *list)
{
	static const struct sm_group_spec broadcast = {
		.mgid = { 0xff, 0x12, 0x40, 0x1b, [12] = 0xff, 0xff, 0xff, 0xff },
		.mtu = MTU_2048,
		.rate = RATE_10G,
		.broadcast = true,
	};
	char *item = value_next_item(&list, ",");
	const char *name = value_next_item(&item, "="), *key = value_next_item(&item, "");
	bool only_key = !key && isdigit((unsigned char)*name), ipoib = false;
	int rc = open_partition(parser, only_key ? "" : name, only_key ? name : key);

	parser->first_line = parser->text->line;
	parser->usual = SM_MEMBER_LIMITED;
	parser->broadcast = (struct group_draft){ .spec = broadcast };
	while (!rc && (item = value_next_item(&list, ","))) {
		const char *flag = value_next_item(&item, "="), *word = value_next_item(&item, "");

		if (!strcasecmp(flag, "indx0"))
			parser->partition->index0 = true;
		else if (abbreviates(flag, "ipoib"))
			ipoib = true;
		else if (abbreviates(flag, "defmember"))
			rc = parse_membership(parser, word, &parser->usual);
		else if (*flag || word)
			rc = parse_group_flag(parser, flag, word, &parser->broadcast);
	}
	if (!rc && parser->broadcast.spec.sl)
		parser->partition->sl = parser->broadcast.spec.sl;
	return rc || !ipoib ? rc : add_group(parser, &parser->broadcast);
}

static int parse_line(struct parser *parser, char *line)
{
	int rc = 0;

	for (char *part; !rc && (part = value_next_item(&line, ";"));) {
		if (!parser->partition && *part) {
			char *definition = value_next_item(&part, ":");

			if (!part)
				return refuse(
					parser,
					"expected 'NAME=PKEY, FLAGS : MEMBERS ;', but '%.60s' "
					"has no ':'",
					definition);
			rc = parse_definition(parser, definition);
		}
		if (!rc && parser->partition)
			rc = parse_members(parser, part);
		if (line)
			parser->partition = NULL;
	}
	return rc;
}

int sm_partitions_parse(struct sm_partitions *partitions, struct text *text, struct error *error)
{
	struct text none = { .name = "the default partition" };
	struct parser parser = { partitions, text ? text : &none, error, .partition = NULL };
	char open[] = "Default=0x7fff, ipoib : ALL=full;", closed[] = "Default=0x7fff : ALL;";
	char *line = text ? value_next_line(text) : NULL;
	int rc = partitions->count ? 0 : parse_line(&parser, line ? closed : open);

	for (; !rc && line; line = value_next_line(text))
		rc = parse_line(&parser, line);
	if (!rc && parser.partition)
		return error_at(error, -EINVAL, parser.text->name, parser.first_line,
				"this rule has no closing ';'; is the file cut short?");
	return rc;
}
