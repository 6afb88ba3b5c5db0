/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The console's part of `weft status`. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/*
 * Adds `console`, which is null if there is none, and what that says of the subnet. Returns whether
 * there is one, or WEFT_CONSOLE says that there should be.
 */
bool health_add(json_t *status);

/* With `sizes`, also the lines that a software fabric would have given. */
void health_print(const json_t *status, bool sizes);
