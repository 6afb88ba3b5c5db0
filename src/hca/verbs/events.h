/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completion channels and asynchronous event files: a queue, with an eventfd that counts it. */
#pragma once

#include "hca/verbs/object.h"

struct event_file;

/* Returns the program's descriptor or a negative errno. `*file` gets no reference of its own. */
int event_file_open(bool completions, struct event_file **file);

/* The completion channel behind a descriptor, with a reference, or NULL. */
struct event_file *event_file_get(int fd);
void event_file_hold(struct event_file *file);
void event_file_put(struct event_file *file);

/*
 * Queues an event that names `element`. When the program reads it, `*read_count` goes up, unless
 * that is NULL: libibverbs waits for so many acknowledgements when it destroys the object.
 */
void event_file_raise(struct event_file *file, uint64_t element, uint32_t type,
		      uint32_t *read_count);

/* Takes back the unread events that were raised with `read_count`. */
void event_file_withdraw(struct event_file *file, const uint32_t *read_count);

/* Gives the child of a fork() an empty file of its own, under the same descriptor. Accepts NULL. */
void event_file_after_fork(struct event_file *file);
