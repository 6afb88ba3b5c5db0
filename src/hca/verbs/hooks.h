/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The data path's entry points. The stock provider sets objects up through commands, but posts
 * and polls through function pointers in libibverbs' public structures. We put our own functions
 * there, so the provider's rings stay unused, and a poll can run the engine.
 */
#pragma once

#include "hca/verbs/cq.h"
#include "hca/verbs/qp.h"

void hooks_take_context(struct ibv_context *context);

/*
 * The real file behind a uverbs descriptor, which holds an UNUSED_QUEUE for the provider to map.
 * Replacing mmap() would not do: UCX reroutes that call to the kernel. Returns a descriptor or a
 * negative errno. Needs no lock.
 */
int hooks_open_unused_queue(bool close_on_exec);

/*
 * In extended_cq.c. The provider fills in these pointers only after the queue's own command, so
 * call it when a queue pair first uses the queue: until then the provider rightly finds it empty.
 */
void extended_cq_take(const struct cq *cq);

/* In extended_qp.c. Does nothing unless the program asked for the ibv_wr_*() calls. */
int extended_qp_take(struct qp *qp);
void extended_qp_release(struct qp *qp);
