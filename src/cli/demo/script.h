/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The demo's steps, on a fabric that is up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DEMO_TOPOLOGY "fat-tree:16,3"

/* `weft demo` starts its other processes as itself, with one of these in DEMO_ENV_PART. */
#define DEMO_ENV_PART	   "WEFT_DEMO_PART"
#define DEMO_PART_SCRIPT   "script"
#define DEMO_PART_SENDER   "sender"
#define DEMO_PART_RECEIVER "receiver"

/* `started_ns` is when the fabric was asked for. Returns the exit status. */
int demo_run_script(uint64_t started_ns, bool json);
