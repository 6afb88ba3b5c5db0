/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* mpxyd.conf. */
#pragma once

#include "base/text.h"

#include <limits.h>
#include <sys/types.h>

#define PROXY_DEFAULT_CONFIG "/etc/mpxyd.conf"

enum {
	PROXY_ALLOWED_MAX = 64
};

struct proxy_ids {
	uint32_t ids[PROXY_ALLOWED_MAX];
	unsigned count;
	bool all;
};

struct proxy_config {
	char socket[PATH_MAX], log_file[PATH_MAX], lock_file[PATH_MAX];
	struct proxy_ids users, groups;
	uint32_t log_level, counters, backlog;
	uint32_t affinity, first_cpu, always_poll, spin_us;
	uint32_t message_mb, pool_mb, segment_bytes, send_slots, receive_slots, inline_bytes;
	uint32_t resolve_ms, eager, proxy_in;
	uint32_t allow_mss; /* to nobody, to root and the proxy's user, or to all */
	uint32_t clients_max, connections_max, listeners_max;
};

void proxy_config_init(struct proxy_config *config);

/* Told of each line that has no effect, or not the one that it asks for. */
typedef void proxy_config_remark(void *context, const char *message);

int proxy_config_parse(struct proxy_config *config, struct text *text, proxy_config_remark *remark,
		       void *context, struct error *error);

bool proxy_config_has_option(const char *name);

/* Root and `own_user` always may connect. */
bool proxy_config_admits(const struct proxy_config *config, uid_t own_user, uid_t user,
			 const gid_t *groups, size_t group_count);
