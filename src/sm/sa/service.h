/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The subnet administrator as one of the manager's services: its thread and its MAD port. */
#pragma once

#include "sm/manager.h"
#include "sm/sa/sa.h"

struct sa_server;

/* It must start after smdb_service. Its state, for sm_get_service(), is the struct sa_server. */
extern const struct sm_service sa_service;

/* Any thread may call these. */

void sa_server_get_stats(struct sa_server *server, struct sa_stats *stats);

/*
 * Appends a copy of every group, member, service or subscription to `batch`, whose `changes` the
 * caller frees. Services come without their keys. Returns 0 or -ENOMEM.
 */
int sa_server_list(struct sa_server *server, enum smdb_kind kind, struct smdb_batch *batch);
