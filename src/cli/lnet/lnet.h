/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the actions of `weft lnet` share. */
#pragma once

#include "cli/cli.h"
#include "lnet/config/config.h"
#include "lnet/selftest/client.h"

/* The command line. */
struct lnet_flags {
	struct lnet_config *config;
	bool json, quiet, listen, force, keep_going;
	unsigned timeout_ms, interval_ms, duration_ms; /* 0 where not given */
	unsigned concurrency;
	uint64_t count;
	char **words; /* after the action's name */
	int word_count;
};

int lnet_serve_run(struct lnet_flags *flags);
int lnet_ping_run(struct lnet_flags *flags);
int lnet_selftest_run(struct lnet_flags *flags);

/* Opens a node that can reach `target`. */
int lnet_open_towards(struct lnet_flags *flags, lnet_nid_t target, struct lnet **lnet,
		      struct error *error);

/* Reports a failure to reach a node, in JSON too if asked. Returns the exit status. */
int lnet_report_failure(const struct lnet_flags *flags, lnet_nid_t target, const char *step,
			const char *cause);

/* Blocks SIGINT and SIGTERM, and returns a descriptor that is readable when one has come. */
int lnet_catch_signals(void);

/* The value of a flag, or of one of a test's words. These report a bad one themselves. */
int lnet_parse_count(const char *name, const char *text, uint64_t max, uint64_t *value);
int lnet_parse_seconds(const char *name, const char *text, unsigned *milliseconds);
