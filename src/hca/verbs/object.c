/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/object.h"

#include "hca/verbs/pool.h"

#include <stdlib.h>
#include <string.h>

struct object **objects;

static struct pool handles = { .limit = OBJECTS_MAX };

void *object_create(struct context *context, enum object_type type, size_t size)
{
	struct object *object;

	if (!objects)
		objects = calloc(OBJECTS_MAX, sizeof(struct object *));
	size = ROUND_UP(size, CACHE_LINE);
	object = objects ? aligned_alloc(CACHE_LINE, size) : NULL;
	if (!object)
		return NULL;
	memset(object, 0, size);
	object->handle = pool_take(&handles);
	if (!object->handle) {
		free(object);
		return NULL;
	}
	object->context = context;
	object->generation = engine.generation;
	object->type = (uint8_t)type;
	objects[object->handle] = object;
	return object;
}

void object_free(struct object *object)
{
	objects[object->handle] = NULL;
	pool_give_back(&handles, object->handle);
	free(object);
}

uint32_t objects_end(void)
{
	return handles.highest + 1;
}
