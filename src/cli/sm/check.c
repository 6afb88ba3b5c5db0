/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What `weft check` says of the manager's files. */
#include "cli/check/check.h"

#include "cli/cli.h"
#include "sm/policy/guid_files.h"
#include "sm/policy/policy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	LINE_SIZE = 128
};

/* The start of the first line that is not a comment, or "" if there is none. */
static const char *first_line(const struct text *text, char line[LINE_SIZE])
{
	const char *at = text->cursor;

	while (*(at += strspn(at, " \t\r\n")) == '#')
		at += strcspn(at, "\r\n");
	snprintf(line, LINE_SIZE, "%.*s", (int)MIN(strcspn(at, "\r\n#"), LINE_SIZE - 1), at);
	return line;
}

static bool is_named(const struct text *text, const char *part)
{
	const char *slash = strrchr(text->name, '/');

	return strcasestr(slash ? slash : text->name, part);
}

static void set_count(json_t *facts, const char *key, size_t count)
{
	json_object_set_new(facts, key, json_integer((json_int_t)count));
}

static bool is_config(const struct text *text)
{
	char line[LINE_SIZE];

	first_line(text, line);
	line[strcspn(line, " \t")] = '\0';
	return sm_config_knows(line) || is_named(text, ".conf");
}

static int check_config(struct text *text, json_t *facts, struct error *error)
{
	struct sm_policy_source source = { .config_text = text };
	struct sm_policy *policy;
	int rc = sm_policy_load(&source, &policy, error);

	if (rc)
		return rc;
	set_count(facts, "options_not_honoured", policy->config.unhonoured.count);
	json_object_set_new(facts, "routing_engine",
			    json_string(route_engine_name(policy->config.routing.engines[0])));
	set_count(facts, "partitions", policy->partitions.count);
	json_object_set_new(facts, "qos", json_boolean(policy->config.qos));
	set_count(facts, "qos_rules", policy->qos.rule_count);
	sm_policy_release(policy);
	return 0;
}

static bool is_partitions(const struct text *text)
{
	char line[LINE_SIZE];
	size_t head = strcspn(first_line(text, line), ":");

	if (is_named(text, "partition"))
		return true;
	return line[head] && !strpbrk(line, "\"[@$") && strchr(text->cursor, ';') &&
	       (strcspn(line, "=,") < head || strchr(line, ';'));
}

static int check_partitions(struct text *text, json_t *facts, struct error *error)
{
	struct sm_partitions partitions = { 0 };
	int rc = sm_partitions_parse(&partitions, text, error)
			 ?: sm_partitions_isolate(&partitions, error);
	json_t *names = json_object();
	size_t groups = 0, guids = 0;

	for (size_t i = 0; i < partitions.count; i++) {
		char pkey[sizeof("0xffff")];

		snprintf(pkey, sizeof(pkey), "0x%04x", partitions.items[i].pkey);
		json_object_set_new(names, pkey, cli_json_text(partitions.items[i].name));
		groups += partitions.items[i].group_count;
		guids += partitions.items[i].by_guid.count;
	}
	if (!rc) {
		json_object_set(facts, "partitions", names);
		set_count(facts, "members_by_guid", guids);
		set_count(facts, "multicast_groups", groups);
	}
	json_decref(names);
	sm_partitions_free(&partitions);
	return rc;
}

static bool is_qos(const struct text *text)
{
	char line[LINE_SIZE];

	first_line(text, line);
	return !strncmp(line, "qos-", strlen("qos-")) ||
	       !strncmp(line, "port-groups", strlen("port-groups")) || is_named(text, "qos-policy");
}

static int check_qos(struct text *text, json_t *facts, struct error *error)
{
	struct sm_qos_policy policy = { 0 };
	int rc = sm_qos_policy_parse(&policy, text, NULL, error);

	if (!rc) {
		set_count(facts, "levels", policy.level_count);
		set_count(facts, "rules", policy.rule_count);
		set_count(facts, "default_sl", policy.fallback ? policy.fallback->sl : 0);
	}
	sm_qos_policy_free(&policy);
	return rc;
}

/* What follows a GUID at the start of the file, or NULL if it starts otherwise. */
static const char *after_guid(const struct text *text, char line[LINE_SIZE])
{
	const char *at = first_line(text, line);

	if (strncasecmp(at, "0x", 2) != 0)
		return NULL;
	at += 2 + strspn(at + 2, "0123456789abcdefABCDEF");
	return at + strspn(at, " \t");
}

static bool is_guid2lid(const struct text *text)
{
	char line[LINE_SIZE];
	const char *rest = after_guid(text, line);

	return is_named(text, "guid2lid") || (rest && !strncasecmp(rest, "0x", 2));
}

static int count_port(void *count, UNUSED uint64_t guid, UNUSED uint16_t lid, UNUSED uint8_t lmc)
{
	++*(size_t *)count;
	return 0;
}

static int check_guid2lid(struct text *text, json_t *facts, struct error *error)
{
	size_t count = 0;
	int rc = sm_guid2lid_parse(text, count_port, &count, error);

	if (!rc)
		set_count(facts, "ports", count);
	return rc;
}

static bool is_node_names(const struct text *text)
{
	char line[LINE_SIZE];
	const char *rest = after_guid(text, line);

	return is_named(text, "node-name-map") || (rest && *rest == '"');
}

static int check_node_names(struct text *text, json_t *facts, struct error *error)
{
	struct map names = { 0 };
	int rc = sm_node_names_parse(&names, text, error);

	if (!rc)
		set_count(facts, "names", names.count);
	sm_node_names_free(&names);
	return rc;
}

const struct check_kind check_sm_config = { "opensm.conf", is_config, check_config };
const struct check_kind check_sm_partitions = { "partitions.conf", is_partitions,
						check_partitions };
const struct check_kind check_sm_qos = { "qos-policy.conf", is_qos, check_qos };
const struct check_kind check_sm_guid2lid = { "guid2lid", is_guid2lid, check_guid2lid };
const struct check_kind check_sm_node_names = { "node-name-map", is_node_names, check_node_names };
