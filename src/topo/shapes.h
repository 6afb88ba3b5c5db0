/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The wiring of each generator. Private to this folder. */
#pragma once

#include "base/error.h"
#include "topo/graph.h"

enum {
	SHAPE_DIMENSIONS_MAX = 8,
	SHAPE_NUMBERS_MAX = 4,
};

struct shape {
	const char *source; /* for messages */
	struct error *error;
	struct topo *topo;
	uint32_t sizes[SHAPE_DIMENSIONS_MAX]; /* the "4x4x4" of a torus */
	uint32_t dimensions;
	uint32_t numbers[SHAPE_NUMBERS_MAX];
	uint8_t lanes, speed;
};

/* Each checks its numbers and then fills shape->topo. */
int shape_pair(struct shape *shape);
int shape_fat_tree(struct shape *shape);
int shape_torus(struct shape *shape);
int shape_dragonfly(struct shape *shape);
int shape_random(struct shape *shape);
