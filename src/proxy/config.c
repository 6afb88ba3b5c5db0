/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "proxy/config.h"

#include "base/suggest.h"
#include "mix/protocol.h"

#include <grp.h>
#include <pwd.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum option_type {
	NUMBER,
	POWER_OF_TWO, /* moved to the nearest that is in range */
	PATH,
	USERS,
	GROUPS,
	IDLE,
};

struct option {
	const char *name;
	enum option_type type;
	size_t offset;
	uint32_t fallback, least, most;
	const char *why_idle;
};

#define AT(member)	    .offset = offsetof(struct proxy_config, member)
#define NUMBER(member, ...) NUMBER, AT(member), __VA_ARGS__, NULL
#define POWER(member, ...)  POWER_OF_TWO, AT(member), __VA_ARGS__, NULL
#define IDLE(why)	    IDLE, .why_idle = (why)

static const struct option options[] = {
	{ "socket", PATH, AT(socket) },
	{ "allow_user", USERS, AT(users) },
	{ "allow_group", GROUPS, AT(groups) },
	{ "max_clients", NUMBER(clients_max, 256, 1, 65536) },
	{ "max_connections", NUMBER(connections_max, 256, 1, 4096) },
	{ "max_listeners", NUMBER(listeners_max, 64, 0, 4096) },
	{ "allow_mss", NUMBER(allow_mss, 1, 0, 2) },
	{ "spin_us", NUMBER(spin_us, 100, 0, 1000000) },

	{ "log_file", PATH, AT(log_file) },
	{ "log_level", NUMBER(log_level, 0, 0, UINT32_MAX) },
	{ "lock_file", PATH, AT(lock_file) },
	{ "scif_listen_qlen", NUMBER(backlog, 240, 1, 65535) },
	{ "mcm_affinity", NUMBER(affinity, 0, 0, 2) },
	{ "mcm_affinity_base_mic", NUMBER(first_cpu, 0, 0, CPU_SETSIZE - 1) },
	{ "mcm_op_poll", NUMBER(always_poll, 0, 0, 1) },
	{ "max_message_mb", NUMBER(message_mb, 1024, 1, 2048) },
	{ "buffer_pool_mb", NUMBER(pool_mb, 32, 1, 65536) },
	{ "buffer_segment_size", POWER(segment_bytes, 131072, MIX_SEGMENT_LEAST, MIX_SEGMENT_MAX) },
	{ "proxy_tx_depth", POWER(send_slots, 16, MIX_SLOTS_LEAST, MIX_SLOTS_MAX) },
	{ "proxy_rx_depth", POWER(receive_slots, 16, MIX_SLOTS_LEAST, MIX_SLOTS_MAX) },
	{ "mcm_ib_inline", NUMBER(inline_bytes, 128, 0, 4096) },
	{ "mcm_req_timeout_ms", NUMBER(resolve_ms, 4000, 1, 3600000) },
	{ "mcm_eager_completion", NUMBER(eager, 0, 0, 1) },
	{ "mcm_proxy_in", NUMBER(proxy_in, 1, 0, 1) },
	{ "mcm_counters", NUMBER(counters, 0, 0, 1) },

	{ "scif_port_id", IDLE("clients come by a Unix socket") },
	{ "mcm_affinity_base_hca", IDLE("the proxy has one thread") },
	{ "mcm_depth", IDLE("max_connections bounds the requests") },
	{ "mcm_rw_signal_rate", IDLE("every segment has a completion") },
	{ "mcm_rr_signal_rate", IDLE("segments are sent, not fetched") },
	{ "mcm_rr_max_pending", IDLE("segments are sent, not fetched") },
	{ "buffer_pool_shared", IDLE("each client has a pool of its own") },
	{ "buffer_alignment", IDLE("segments are aligned to 64 bytes") },
	{ "buffer_inline_threshold", IDLE("all payload goes through shared buffers") },
	{ "mcm_rep_timeout_ms", IDLE("rdma_cm times the handshake") },
	{ "mcm_retry_count", IDLE("rdma_cm times the handshake") },
	{ "mcm_perf_profile", IDLE("see `weft proxy status`") },
	{ "mcm_wr_max", IDLE("clients take turns by bytes") },
	{ "mcm_wc_max", IDLE("clients take turns by bytes") },
	{ "mcm_mic0_mss", IDLE("MIC cards are not supported") },
	{ "mcm_mic1_mss", IDLE("MIC cards are not supported") },
};

/* One line, as it is read. */
struct line {
	const struct text *text;
	const struct option *option;
	char *value;
	void *member;
	struct error *error;
	struct error remark;
};

#define COMPLAIN(to, line, ...)                                                                    \
	error_at(to, -EINVAL, (line)->text->name, (line)->text->line, __VA_ARGS__)

void proxy_config_init(struct proxy_config *config)
{
	*config = (struct proxy_config){ .socket = MIX_DEFAULT_SOCKET };
	for (const struct option *option = options; option < options + ARRAY_SIZE(options);
	     option++)
		if (option->type == NUMBER || option->type == POWER_OF_TWO)
			*(uint32_t *)((char *)config + option->offset) = option->fallback;
}

static const struct option *find(const char *name)
{
	for (size_t index = 0; index < ARRAY_SIZE(options); index++)
		if (!strcasecmp(options[index].name, name))
			return &options[index];
	return NULL;
}

bool proxy_config_has_option(const char *name)
{
	return find(name);
}

static bool read_number(const char *word, uint32_t *out)
{
	char *end;
	unsigned long long value = strtoull(word, &end, strncasecmp(word, "0x", 2) ? 10 : 16);

	*out = value;
	return *word >= '0' && *word <= '9' && !*end && value <= UINT32_MAX;
}

static int set_number(struct line *line)
{
	const struct option *option = line->option;
	uint32_t asked, *value = line->member;

	if (!read_number(line->value, &asked) ||
	    (option->type == NUMBER && (asked < option->least || asked > option->most)))
		return COMPLAIN(line->error, line, "%s takes a number from %u to %u, not \"%s\"",
				option->name, option->least, option->most, line->value);
	*value = asked;
	if (option->type == NUMBER)
		return 0;
	*value = power_of_two_from(MAX(option->least, MIN(asked, option->most)));
	if (*value != asked)
		COMPLAIN(&line->remark, line,
			 "%s is taken as %u: it is a power of two from %u to %u", option->name,
			 *value, option->least, option->most);
	return 0;
}

static bool find_id(const char *name, bool is_user, uint32_t *id)
{
	const struct passwd *user;
	const struct group *group;

	if (read_number(name, id))
		return true;
	if (is_user && (user = getpwnam(name)))
		*id = user->pw_uid;
	else if (!is_user && (group = getgrnam(name)))
		*id = group->gr_gid;
	else
		return false;
	return true;
}

static int add_ids(struct line *line)
{
	bool is_user = line->option->type == USERS;
	struct proxy_ids *ids = line->member;
	char *name, *rest = line->value;

	while ((name = strtok_r(rest, " \t,", &rest))) {
		if (!strcmp(name, "*"))
			ids->all = true;
		else if (ids->count == PROXY_ALLOWED_MAX)
			return COMPLAIN(line->error, line, "%s takes %d names at most",
					line->option->name, PROXY_ALLOWED_MAX);
		else if (!find_id(name, is_user, &ids->ids[ids->count++]))
			return COMPLAIN(line->error, line, "there is no %s \"%s\"",
					is_user ? "user" : "group", name);
	}
	return 0;
}

static int set(struct line *line)
{
	const struct option *option = line->option;

	if (!*line->value)
		return COMPLAIN(line->error, line, "%s needs a value", option->name);
	switch (option->type) {
	case IDLE:
		COMPLAIN(&line->remark, line, "%s has no effect: %s", option->name,
			 option->why_idle);
		return 0;
	case PATH:
		if (snprintf(line->member, PATH_MAX, "%s", line->value) >= PATH_MAX)
			return COMPLAIN(line->error, line, "the path of %s is too long",
					option->name);
		return 0;
	case USERS:
	case GROUPS:
		return add_ids(line);
	default:
		return set_number(line);
	}
}

static void remark_unknown(struct line *line, const char *name)
{
	struct suggest nearest = { .typed = name };
	char names[128];

	for (size_t index = 0; index < ARRAY_SIZE(options); index++)
		suggest_offer(&nearest, options[index].name);
	COMPLAIN(&line->remark, line, "%.64s has no effect: it is no option; did you mean %s?",
		 name, suggest_format(&nearest, names, sizeof(names)));
}

static void cut_comment(char *words)
{
	for (char *mark = words; (mark = strchr(mark, '#')); mark++)
		if (mark == words || mark[-1] == ' ' || mark[-1] == '\t') {
			*mark = 0;
			return;
		}
}

int proxy_config_parse(struct proxy_config *config, struct text *text, proxy_config_remark *remark,
		       void *context, struct error *error)
{
	char *name;

	while ((name = text_next_line(text))) {
		struct line line = { .text = text, .error = error };

		cut_comment(name);
		name = text_trim(name);
		if (!*name)
			continue;
		line.value = name + strcspn(name, " \t");
		if (*line.value)
			*line.value++ = 0;
		line.value = text_trim(line.value);
		line.option = find(name);
		if (line.option) {
			line.member = (char *)config + line.option->offset;
			if (set(&line))
				return -EINVAL;
		} else {
			remark_unknown(&line, name);
		}
		if (*line.remark.message)
			remark(context, line.remark.message);
	}
	return 0;
}

static bool holds(const struct proxy_ids *ids, uint32_t id)
{
	for (unsigned index = 0; index < ids->count; index++)
		if (ids->ids[index] == id)
			return true;
	return ids->all;
}

bool proxy_config_admits(const struct proxy_config *config, uid_t own_user, uid_t user,
			 const gid_t *groups, size_t group_count)
{
	for (size_t index = 0; index < group_count; index++)
		if (holds(&config->groups, groups[index]))
			return true;
	return !user || user == own_user || holds(&config->users, user);
}
