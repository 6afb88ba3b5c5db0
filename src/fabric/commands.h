/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the `weft` command asks of the daemon. A request is a JSON object with "command"; the
 * answer, which comes in a file of its own, has "error" if the command failed, and "usage" too if
 * its words were wrong on any fabric.
 */
#pragma once

#include "fabric/fabric.h"

#include <jansson.h>

int commands_handle(struct fabric_request *request);

/* The answer of a command that has failed. */
json_t *commands_refusal(const struct error *error, bool usage);

/* Consumes `answer`. Returns the descriptor of its file, or a negative errno. */
int commands_answer_file(json_t *answer);
