/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The CIM classes that are served, as tables over a view. */
#pragma once

#include "console/model/view.h"

enum {
	CIM_VALUE_SIZE = 512
};

struct cim_class;

struct cim_instance {
	const struct cim_class *class;
	uint32_t index; /* of a node, a port or a link */
};

struct cim_property {
	const char *name;
	const char *type; /* such as "uint16" */
	bool key, array;  /* an array has one element */
	/* Returns the value, perhaps in `room`; or NULL for CIM's null. */
	const char *(*get)(const struct view *view, uint32_t index, char room[CIM_VALUE_SIZE]);
	const char *constant; /* without get() */
};

/* One of the two references of an association, which are its keys. */
struct cim_role {
	const char *name;
	const struct cim_class *class;
	uint32_t (*get)(const struct view *view, uint32_t index);
};

struct cim_class {
	const char *name;
	const char *ancestors[10];	       /* the parent first, up to a NULL */
	const struct cim_property *properties; /* up to one with no name */
	struct cim_role roles[2];	       /* unnamed unless it is an association */
	/* Instances have the indexes below count() for which exists() holds. */
	uint32_t (*count)(const struct view *view);
	bool (*exists)(const struct view *view, uint32_t index);
};

/* Up to a NULL. */
extern const struct cim_class *const cim_classes[];

/* Whether it is that class or descends from it. An empty name stands for any. */
bool cim_class_is(const struct cim_class *class, const char *name);

const char *cim_value(const struct view *view, struct cim_instance instance,
		      const struct cim_property *property, char room[CIM_VALUE_SIZE]);

static inline struct cim_instance cim_follow(const struct view *view,
					     struct cim_instance association, size_t role)
{
	const struct cim_role *own = &association.class->roles[role];

	return (struct cim_instance){ own->class, own->get(view, association.index) };
}
