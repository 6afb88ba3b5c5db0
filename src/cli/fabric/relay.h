/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Starts the relay, for `weft up --listen` and `weft join`. */
#pragma once

#include <stdbool.h>

#define RELAY_HELP                                                                                 \
	"  --secret-file FILE  a secret that every machine of the fabric holds\n"                  \
	"  --provider NAME     libfabric's transport between them (default: tcp)\n"

struct relay_plan {
	const char *address, *secret_file, *provider; /* the last may be NULL */
};

/* Checks that the options go together. Returns the exit status so far. */
int relay_check_usage(const struct relay_plan *plan);

/* Returns once the relay is ready. Reports a failure itself. Returns the exit status. */
int relay_start(const struct relay_plan *plan, bool is_head);
