/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/policy/config.h"

#include "base/log.h"
#include "base/random.h"
#include "base/suggest.h"
#include "sm/policy/options.h"
#include "sm/policy/value.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define UNSET "(null)"

enum {
	DATA_VLS = 15,
	DEFAULT_WEIGHT = 4,
	LIST_SIZE = 1024,
};

/* By SM_ENFORCE_* bits. */
static const char *const enforce_names[] = { "off", "in", "out", "both" };

static bool is_unset(const char *value)
{
	return !*value || !strcmp(value, UNSET);
}

static bool parse_flag(const char *value, bool *flag)
{
	static const char *const words[] = { "FALSE", "TRUE", "0", "1", "no", "yes", "off", "on" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(value, words[i])) {
			*flag = i % 2;
			return true;
		}
	}
	return false;
}

static bool parse_enforce(const char *value, unsigned *enforce)
{
	for (*enforce = 0; *enforce < ARRAY_SIZE(enforce_names); ++*enforce) {
		if (!strcasecmp(value, enforce_names[*enforce]))
			return true;
	}
	return false;
}

static bool parse_weights(char *list, struct sm_vl_weights *weights)
{
	*weights = (struct sm_vl_weights){ 0 };
	for (char *pair; (pair = value_next_item(&list, ","));) {
		uint64_t vl, weight;

		if (!*pair && !list)
			break;
		if (weights->count == SM_VL_ARB_MAX ||
		    !value_number(value_next_item(&pair, ":"), DATA_VLS - 1, &vl) ||
		    !value_number(value_next_item(&pair, ""), UINT8_MAX, &weight))
			return false;
		weights->entries[weights->count++] =
			(struct sm_vl_weight){ (uint8_t)vl, (uint8_t)weight };
	}
	return true;
}

static bool parse_vl_map(char *list, struct sm_vl_map *map)
{
	*map = (struct sm_vl_map){ 0 };
	for (char *item; (item = value_next_item(&list, ","));) {
		uint64_t vl;

		if (!*item && !list)
			break;
		if (map->count == SM_SL_COUNT || !value_number(item, DATA_VLS, &vl))
			return false;
		map->vls[map->count++] = (uint8_t)vl;
	}
	return true;
}

static bool parse_value(const struct option_spec *spec, const char *value, void *field)
{
	char list[LIST_SIZE];
	uint64_t number;

	if ((size_t)snprintf(list, sizeof(list), "%s", is_unset(value) ? "" : value) >=
	    sizeof(list))
		return false;
	switch (spec->kind) {
	case OPTION_FLAG:
		return parse_flag(value, field);
	case OPTION_KEY:
		return value_number(value, UINT64_MAX, field);
	case OPTION_ENFORCE:
		return parse_enforce(value, field);
	case OPTION_WEIGHTS:
		return parse_weights(list, field);
	case OPTION_VL_MAP:
		return parse_vl_map(list, field);
	default:
		break;
	}
	if (spec->kind == OPTION_LIMIT && !strcmp(value, "-1"))
		number = UINT32_MAX;
	else if (!value_number(value, spec->max, &number) || number < spec->min)
		return false;
	*(unsigned *)field = (unsigned)number;
	return true;
}

static int refuse_value(const struct option_spec *spec, const char *value, struct error *error)
{
	static const char *const expected[] = {
		[OPTION_FLAG] = "TRUE or FALSE",
		[OPTION_KEY] = "a number of at most 64 bits, such as 0x0002c90300001234",
		[OPTION_ENFORCE] = "both, in, out or off",
		[OPTION_LIMIT] = "a number from 0 to 255, or -1",
		[OPTION_WEIGHTS] = "up to 64 pairs VL:WEIGHT, with lanes to 14 and weights to 255",
		[OPTION_VL_MAP] = "up to 16 lanes from 0 to 15, with commas between",
	};

	if (spec->kind == OPTION_NUMBER)
		return error_set(error, -EINVAL, "%s takes a number from %u to %u, not '%.100s'",
				 spec->name, spec->min, spec->max, value);
	return error_set(error, -EINVAL, "%s takes %s, not '%.100s'", spec->name,
			 expected[spec->kind], value);
}

static bool holds_text(const struct option_spec *spec)
{
	return spec->kind == OPTION_TEXT || spec->kind == OPTION_ENGINES;
}

static int set_honoured(struct sm_config *config, const struct option_spec *spec, const char *value,
			struct error *error)
{
	void *field = (char *)config + spec->offset;
	char **text = field;

	if (!holds_text(spec))
		return parse_value(spec, value, field) ? 0 : refuse_value(spec, value, error);
	free(*text);
	*text = is_unset(value) ? NULL : strdup(value);
	if (!*text && !is_unset(value))
		return error_set(error, -ENOMEM, "out of memory");
	if (spec->kind != OPTION_ENGINES)
		return 0;
	config->routing.engine_count = 0;
	return *text ? route_options_set_engines(&config->routing, value, error) : 0;
}

int sm_config_init(struct sm_config *config)
{
	*config = (struct sm_config){ 0 };
	for (const struct option_spec *spec = sm_options_honoured; spec->name; spec++) {
		int rc = set_honoured(config, spec, spec->preset, NULL);

		if (rc)
			return rc;
	}
	return 0;
}

void sm_config_free(struct sm_config *config)
{
	for (const struct option_spec *spec = sm_options_honoured; spec->name; spec++) {
		if (holds_text(spec))
			free(*(char **)((char *)config + spec->offset));
	}
	map_clear(&config->unhonoured);
}

static const struct option_spec *find_honoured(const char *name)
{
	const struct option_spec *spec = sm_options_honoured;

	while (spec->name && strcmp(spec->name, name) != 0)
		spec++;
	return spec->name ? spec : NULL;
}

static const struct foreign_option *find_foreign(const char *name)
{
	for (const struct foreign_option *option = sm_options_foreign; option->name; option++) {
		size_t length = strcspn(option->name, "*");

		if (!strncmp(option->name, name, length) && (option->name[length] || !name[length]))
			return option;
	}
	return NULL;
}

bool sm_config_knows(const char *name)
{
	return find_honoured(name) || find_foreign(name);
}

/* A preset of "0" stands for every way to write "nothing". */
static bool is_preset(const char *preset, const char *value)
{
	const char *slash = strrchr(value, '/');
	uint64_t a, b;

	if (is_unset(value) || !strcasecmp(slash ? slash + 1 : value, preset))
		return true;
	if (!strcmp(preset, "0"))
		return !strcasecmp(value, "FALSE") || !value[strspn(value, "0x: \t")];
	return value_number(preset, UINT64_MAX, &a) && value_number(value, UINT64_MAX, &b) &&
	       a == b;
}

static int set_foreign(struct sm_config *config, const struct foreign_option *option,
		       const char *name, const char *value)
{
	uint64_t hash = 0;
	uintptr_t seen;

	for (const char *c = name; *c; c++)
		hash = random_mix(hash + (unsigned char)*c);
	if (!option->preset || is_preset(option->preset, value) ||
	    map_get(&config->unhonoured, hash, &seen))
		return 0;
	log_warning("the option %s is not honoured, so its value '%.100s' has no effect", name,
		    value);
	return map_put(&config->unhonoured, hash, 1);
}

int sm_config_set(struct sm_config *config, const char *name, const char *value,
		  struct error *error)
{
	const struct option_spec *spec = find_honoured(name);
	const struct foreign_option *foreign = find_foreign(name);
	struct suggest nearest = { .typed = name };
	char names[192];

	if (spec)
		return set_honoured(config, spec, value, error);
	if (foreign)
		return set_foreign(config, foreign, name, value)
			       ? error_set(error, -ENOMEM, "out of memory")
			       : 0;
	for (spec = sm_options_honoured; spec->name; spec++)
		suggest_offer(&nearest, spec->name);
	for (foreign = sm_options_foreign; foreign->name; foreign++)
		if (!strchr(foreign->name, '*'))
			suggest_offer(&nearest, foreign->name);
	return error_set(error, -EINVAL, "unknown option '%.100s'; did you mean %s?", name,
			 suggest_format(&nearest, names, sizeof(names)));
}

static char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || (*value != '"' && *value != '\'') || value[length - 1] != *value)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

int sm_config_parse(struct sm_config *config, struct text *text, struct error *error)
{
	for (char *line; (line = value_next_line(text));) {
		const char *name = value_next_item(&line, " \t");
		struct error cause;
		int rc = sm_config_set(config, name, line ? unquote(text_trim(line)) : "", &cause);

		if (rc)
			return error_at(error, rc, text->name, text->line, "%s", cause.message);
	}
	return 0;
}

/* Lane 0 goes first, and the others share the rest equally. */
static struct sm_qos_config default_qos(void)
{
	struct sm_qos_config qos = {
		.max_vls = DATA_VLS,
		.vlarb_high.count = DATA_VLS,
		.vlarb_low.count = DATA_VLS,
		.sl2vl = { SM_SL_COUNT, { [SM_SL_COUNT - 1] = 7 } },
	};

	for (uint8_t vl = 0; vl < (uint8_t)DATA_VLS; vl++) {
		qos.vlarb_high.entries[vl] = (struct sm_vl_weight){ vl, vl ? 0 : DEFAULT_WEIGHT };
		qos.vlarb_low.entries[vl] = (struct sm_vl_weight){ vl, vl ? DEFAULT_WEIGHT : 0 };
		qos.sl2vl.vls[vl] = vl;
	}
	return qos;
}

static void inherit(struct sm_qos_config *qos, const struct sm_qos_config *from)
{
	if (!qos->max_vls)
		qos->max_vls = from->max_vls;
	if (qos->high_limit < 0)
		qos->high_limit = from->high_limit;
	if (!qos->vlarb_high.count)
		qos->vlarb_high = from->vlarb_high;
	if (!qos->vlarb_low.count)
		qos->vlarb_low = from->vlarb_low;
	if (!qos->sl2vl.count)
		qos->sl2vl = from->sl2vl;
}

bool sm_config_names_engine(const struct sm_config *config, enum route_engine engine)
{
	for (unsigned i = 0; i < config->routing.engine_count; i++) {
		if (config->routing.engines[i] == engine)
			return true;
	}
	return false;
}

/* A port that has seen a wrong M_Key drops its protection unless a sweep comes within the lease. */
static void keep_leases(struct sm_config *config)
{
	unsigned longest_s = MAX(config->m_key_lease_period / 2, 1);

	if (!config->m_key || !config->m_key_lease_period ||
	    (config->sweep_interval && config->sweep_interval <= longest_s))
		return;
	config->sweep_interval = longest_s;
	log_warning("sweep_interval becomes %u, so that no M_Key lease runs out", longest_s);
}

void sm_config_finish(struct sm_config *config)
{
	struct sm_qos_config preset = default_qos();

	for (int scope = 0; scope < SM_QOS_SCOPE_COUNT; scope++)
		inherit(&config->qos_for[scope], scope ? &config->qos_for[SM_QOS_ANY] : &preset);
	if (config->no_partition_enforcement)
		config->part_enforce = 0;
	keep_leases(config);
	if (sm_config_names_engine(config, ROUTE_ENGINE_UPDN) ||
	    sm_config_names_engine(config, ROUTE_ENGINE_FTREE))
		config->routing.root_guid_file = config->root_guid_file;
	if (sm_config_names_engine(config, ROUTE_ENGINE_FILE))
		config->routing.lfts_file = config->lfts_file;
	config->routing.allow_credit_loops = config->allow_credit_loops;
	config->routing.threads = config->routing_threads;
}

static void write_value(const struct option_spec *spec, const void *field, FILE *out)
{
	const struct sm_vl_weights *weights = field;
	const struct sm_vl_map *map = field;
	const char *const *text = field;

	switch (spec->kind) {
	case OPTION_FLAG:
		fputs(*(const bool *)field ? "TRUE" : "FALSE", out);
		break;
	case OPTION_NUMBER:
	case OPTION_LIMIT:
		fprintf(out, strchr(spec->preset, 'x') ? "0x%02x" : "%d", *(const int *)field);
		break;
	case OPTION_KEY:
		fprintf(out, "0x%016" PRIx64, *(const uint64_t *)field);
		break;
	case OPTION_TEXT:
	case OPTION_ENGINES:
		fprintf(out, *text && strchr(*text, '#') ? "\"%s\"" : "%s", *text ? *text : UNSET);
		break;
	case OPTION_ENFORCE:
		fputs(enforce_names[*(const unsigned *)field], out);
		break;
	case OPTION_WEIGHTS:
		for (unsigned i = 0; i < weights->count; i++)
			fprintf(out, "%s%u:%u", i ? "," : "", weights->entries[i].vl,
				weights->entries[i].weight);
		fputs(weights->count ? "" : UNSET, out);
		break;
	case OPTION_VL_MAP:
		for (unsigned i = 0; i < map->count; i++)
			fprintf(out, "%s%u", i ? "," : "", map->vls[i]);
		fputs(map->count ? "" : UNSET, out);
		break;
	}
}

void sm_config_write(const struct sm_config *config, FILE *out)
{
	for (const struct option_spec *spec = sm_options_honoured; spec->name; spec++) {
		fprintf(out, "# %s\n%s ", spec->help, spec->name);
		write_value(spec, (const char *)config + spec->offset, out);
		fputs("\n\n", out);
	}
}
