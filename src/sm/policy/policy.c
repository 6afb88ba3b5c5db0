/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/policy/policy.h"

#include "sm/policy/guid_files.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONFIG_FILE "/etc/opensm/opensm.conf"

/*
 * OpenSM writes its own default paths into opensm.conf whether or not the files exist. Any other
 * path was typed by somebody, and to miss that file in silence would open the subnet to all.
 */
static bool is_absent(const char *path, const char *usual_ending)
{
	size_t length = path ? strlen(path) : 0, ending = strlen(usual_ending);

	return !path || (length >= ending && !strcmp(path + length - ending, usual_ending) &&
			 access(path, F_OK) && errno == ENOENT);
}

static int read_file(const char *path, int (*parse)(void *, struct text *, struct error *),
		     void *into, struct error *error)
{
	struct text text;
	int rc = text_open(&text, path, error);

	if (rc)
		return rc;
	rc = parse(into, &text, error);
	text_close(&text);
	return rc;
}

static int parse_config(void *config, struct text *text, struct error *error)
{
	return sm_config_parse(config, text, error);
}

static int parse_partitions(void *partitions, struct text *text, struct error *error)
{
	return sm_partitions_parse(partitions, text, error);
}

static int parse_qos(void *into, struct text *text, struct error *error)
{
	struct sm_policy *policy = into;

	return sm_qos_policy_parse(&policy->qos, text, &policy->partitions, error);
}

static int parse_names(void *names, struct text *text, struct error *error)
{
	return sm_node_names_parse(names, text, error);
}

int sm_policy_read_config(const struct sm_policy_source *source, struct sm_config *config,
			  struct error *error)
{
	int rc = 0;

	if (sm_config_init(config))
		return error_set(error, -ENOMEM, "out of memory");
	if (source->config_text)
		rc = sm_config_parse(config, source->config_text, error);
	else if (source->config_file || !is_absent(CONFIG_FILE, ""))
		rc = read_file(source->config_file ? source->config_file : CONFIG_FILE,
			       parse_config, config, error);
	for (size_t i = 0; !rc && i < source->override_count; i++)
		rc = sm_config_set(config, source->overrides[i].name, source->overrides[i].value,
				   error);
	return rc;
}

/* Without QoS no table maps the other service levels to a lane. */
static void drop_service_levels(struct sm_partitions *partitions)
{
	for (size_t i = 0; i < partitions->count; i++) {
		partitions->items[i].sl = 0;
		for (size_t g = 0; g < partitions->items[i].group_count; g++)
			partitions->items[i].groups[g].sl = 0;
	}
}

static int load_partitions(struct sm_policy *policy, const char *extra, struct error *error)
{
	const char *path = policy->config.partition_config_file;
	struct text text;
	int rc;

	policy->has_partition_file = !is_absent(path, "/opensm/partitions.conf");
	rc = policy->has_partition_file
		     ? read_file(path, parse_partitions, &policy->partitions, error)
		     : sm_partitions_parse(&policy->partitions, NULL, error);
	if (!rc && extra) {
		rc = text_from_bytes(&text, "the extra partitions", extra, strlen(extra), error);
		if (rc)
			return rc;
		rc = sm_partitions_parse(&policy->partitions, &text, error);
		text_close(&text);
	}
	if (!rc)
		rc = sm_partitions_isolate(&policy->partitions, error);
	if (!policy->config.qos)
		drop_service_levels(&policy->partitions);
	return rc;
}

static int check_readable(const char *option, const char *path, struct error *error)
{
	if (!path || !access(path, R_OK))
		return 0;
	return error_set(error, -errno, "cannot read the %s %s: %s", option, path, strerror(errno));
}

/* An engine reads its file only once the subnet is known, and gives way if it cannot. */
static int check_engine_files(const struct sm_config *config, struct error *error)
{
	int rc = check_readable("root_guid_file", config->routing.root_guid_file, error);

	if (!rc && sm_config_names_engine(config, ROUTE_ENGINE_FILE) && !config->lfts_file)
		return error_set(error, -EINVAL, "the engine file needs the option lfts_file (-U)");
	return rc ? rc : check_readable("lfts_file", config->routing.lfts_file, error);
}

static int load(const struct sm_policy_source *source, struct sm_policy *policy,
		struct error *error)
{
	const struct sm_config *config = &policy->config;
	int rc = sm_policy_read_config(source, &policy->config, error);

	if (rc)
		return rc;
	sm_config_finish(&policy->config);
	rc = check_engine_files(config, error);
	if (!rc)
		rc = load_partitions(policy, source->extra_partitions, error);
	if (!rc && config->qos && !is_absent(config->qos_policy_file, "/opensm/qos-policy.conf"))
		rc = read_file(config->qos_policy_file, parse_qos, policy, error);
	if (!rc && config->node_name_map_name)
		rc = read_file(config->node_name_map_name, parse_names, &policy->node_names, error);
	return rc;
}

int sm_policy_load(const struct sm_policy_source *source, struct sm_policy **out,
		   struct error *error)
{
	struct sm_policy *policy = calloc(1, sizeof(*policy));
	int rc;

	if (!policy)
		return error_set(error, -ENOMEM, "out of memory");
	policy->references = 1;
	rc = load(source, policy, error);
	if (rc)
		sm_policy_release(policy);
	else
		*out = policy;
	return rc;
}

struct sm_policy *sm_policy_hold(struct sm_policy *policy)
{
	policy->references++;
	return policy;
}

void sm_policy_release(struct sm_policy *policy)
{
	if (!policy || atomic_fetch_sub(&policy->references, 1) != 1)
		return;
	sm_node_names_free(&policy->node_names);
	sm_qos_policy_free(&policy->qos);
	sm_partitions_free(&policy->partitions);
	sm_config_free(&policy->config);
	free(policy);
}
