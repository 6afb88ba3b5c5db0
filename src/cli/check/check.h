/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kinds of file that `weft check` knows. commands.c lists them. */
#pragma once

#include "base/text.h"

#include <jansson.h>

struct check_kind {
	const char *name; /* for --kind, and in the report */
	/* Whether a file looks like this kind, by text->name or by text->cursor, which stays put.
	 */
	bool (*recognizes)(const struct text *text);
	/*
	 * Reads the file, logs warnings, and adds what it found to the object `facts`, which the
	 * command prints as it is for --json and otherwise as "key: value" lines.
	 */
	int (*check)(struct text *text, json_t *facts, struct error *error);
};

extern const struct check_kind check_topology, check_lnet_config, check_dat_conf,
	check_proxy_config;
extern const struct check_kind check_sm_config, check_sm_partitions, check_sm_qos,
	check_sm_guid2lid, check_sm_node_names;

/* The same for a generator, which has no text. */
int check_generator(const char *source, json_t *facts, struct error *error);
