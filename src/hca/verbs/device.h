/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An open uverbs device, its limits and its asynchronous events. */
#pragma once

#include "hca/file.h"
#include "hca/verbs/events.h"

enum {
	DEVICE_WORK_REQUESTS_MAX = 32768,
	DEVICE_SGES_MAX = 30,
	DEVICE_INLINE_MAX = 1024,
	DEVICE_COMPLETIONS_MAX = (1 << 22) - 1,
	DEVICE_READS_MAX = 16, /* reads and atomics in flight on a queue pair */
	DEVICE_MESSAGE_MAX = 1 << 30,
	DEVICE_ATTACHMENTS_MAX = 8192,
	DEVICE_VECTORS = 4,
};

struct context {
	struct hca_file file;
	struct list link;
	const struct fabric_node *node;
	struct event_file *async; /* NULL until the program has asked for the context */
	bool failed;		  /* the program has been told that the fabric stopped */
	uint8_t events_seen[][FABRIC_EVENT_COUNT]; /* for each port, from number 1 */
};

/* The device weft<number>, or NULL with errno set. */
struct context *context_create(unsigned number, const struct hca_file_ops *ops);

/* Destroys its objects too. */
void context_destroy(struct context *context);

static inline bool context_has_port(const struct context *context, unsigned number)
{
	return number >= 1 && number <= context->node->port_count;
}

/* Raises an asynchronous event about an object. */
void object_raise(struct object *object, enum ibv_event_type type);

/* Takes back the object's unread events. */
void object_withdraw_events(struct object *object);

/* Raises the events of every port that has changed. */
void contexts_check_ports(void);
void contexts_after_fork(void);
