/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the console's handlers share. Only the console's thread touches it. */
#pragma once

#include "base/list.h"
#include "console/console.h"
#include "console/http/http.h"
#include "console/model/problems.h"

/* Large answers that are the same for everybody until the subnet or its counters change. */
enum console_cache {
	CACHE_MAP, /* the rest depend on the counters too */
	CACHE_TRAFFIC,
	CACHE_METRICS,
	CACHE_COUNT,
};

struct console {
	const struct console_options *options;
	struct sm *sm;
	struct smdb *db;
	struct sa_server *sa;
	struct sm_poller *poller;
	struct cfm *cfm;
	struct event_base *events;
	uint64_t started_ns;

	struct sm_stats stats;
	struct view *view;   /* NULL unless the manager is master and has swept */
	uint64_t generation; /* grows with each view */
	bool view_is_stale;
	struct topo *expected;
	struct map forgotten;
	struct history history;
	unsigned counter_interval_ms;
	struct problems problems;
	unsigned troubles;
	uint64_t revision; /* grows with any change to the above that a page would show */
	struct http_body *caches[CACHE_COUNT];

	struct list streams;
	unsigned stream_count;
	struct cable_job *cable_job;
};

/* Catches up with the manager and the counters. */
void console_refresh(struct console *console);
void console_free_state(struct console *console);

/* Tells the event streams of a change that the manager will not announce. */
void console_announce_change(struct console *console);

/* Reads the expected topology, if there is one. After a fault the old one stays. */
int console_load_expected(struct console *console, struct error *error);

/* The view; or NULL, having answered the call. */
const struct view *console_view(struct http_call *call);

/* A reference to the text that `write` gives for the present state, or NULL. It needs a view. */
struct http_body *console_cached(struct console *console, enum console_cache cache,
				 void (*write)(const struct console *console, FILE *out));

const char *console_state_name(enum ib_sm_state state);
const char *console_health(const struct console *console);

extern const struct http_route console_routes[];
