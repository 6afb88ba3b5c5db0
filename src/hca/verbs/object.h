/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a program names by handle. Handles are unique in the process. */
#pragma once

#include "hca/verbs/engine.h"

#include <infiniband/verbs.h>

enum {
	OBJECTS_MAX = 1 << 20
};

/* In the order in which a closing context destroys them. */
enum object_type {
	OBJECT_WINDOW,
	OBJECT_QP,
	OBJECT_ADDRESS,
	OBJECT_SRQ,
	OBJECT_CQ,
	OBJECT_REGION,
	OBJECT_DOMAIN,
	OBJECT_TYPE_COUNT,
};

struct context;

/* The first member of every object. */
struct object {
	struct context *context;
	uint64_t user_handle; /* libibverbs' own structure, which events name */
	uint32_t handle;
	uint32_t generation;
	uint32_t users; /* objects that must be destroyed before it */
	uint32_t events_read;
	uint8_t type;
};

/* Indexed by handle. The table never moves, so the owner of a handle may read it unlocked. */
extern struct object **objects;

/* Returns a zeroed object of `size` bytes with a handle, or NULL. */
void *object_create(struct context *context, enum object_type type, size_t size);
void object_free(struct object *object);

/* One more than the highest handle ever given out. */
uint32_t objects_end(void);

/* NULL unless the handle names an object of that type in that context. */
static inline void *object_find(const struct context *context, uint32_t handle,
				enum object_type type)
{
	struct object *object = objects && handle < OBJECTS_MAX ? objects[handle] : NULL;

	return object && object->type == type && object->context == context ? object : NULL;
}

static inline uint32_t round_up_to_power_of_2(uint32_t value)
{
	return value ? power_of_two_from(value) : 0;
}

/* Whether it came through fork(), in which case its keys and numbers are not ours to touch. */
static inline bool object_inherited(const struct object *object)
{
	return object->generation != engine.generation;
}
