/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "topo/generate.h"

#include "base/suggest.h"
#include "topo/scan.h"
#include "topo/shapes.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const struct generator {
	const char *name;
	const char *synopsis;
	bool has_sizes;
	unsigned number_count;
	int (*build)(struct shape *shape);
} generators[] = {
	{ "fat-tree", "fat-tree:RADIX,LEVELS", false, 2, shape_fat_tree },
	{ "torus", "torus:4x4x4,HOSTS_PER_SWITCH", true, 1, shape_torus },
	{ "dragonfly", "dragonfly:A,P,H", false, 3, shape_dragonfly },
	{ "random", "random:SWITCHES,DEGREE,HOSTS_PER_SWITCH,SEED", false, 4, shape_random },
	{ "pair", "pair", false, 0, shape_pair },
};

static const struct generator *find_generator(const char *source)
{
	size_t length = strcspn(source, ":,");

	for (size_t i = 0; i < ARRAY_SIZE(generators); i++) {
		if (strlen(generators[i].name) == length &&
		    strncmp(generators[i].name, source, length) == 0)
			return &generators[i];
	}
	return NULL;
}

bool topo_is_generator(const char *source)
{
	return find_generator(source);
}

const char *topo_nearest_generator(const char *source)
{
	char name[32];
	struct suggest nearest = { .typed = name };

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(source, ":,"), source);
	for (size_t i = 0; i < ARRAY_SIZE(generators); i++)
		suggest_offer(&nearest, generators[i].name);
	return find_generator(nearest.names[0])->synopsis;
}

static bool scan_separator(char **cursor)
{
	return scan_literal(cursor, ",") || scan_literal(cursor, ":");
}

static bool scan_numbers(char **cursor, const struct generator *generator, struct shape *shape)
{
	if (generator->has_sizes) {
		if (!scan_separator(cursor))
			return false;
		do {
			if (shape->dimensions == SHAPE_DIMENSIONS_MAX ||
			    !scan_decimal(cursor, &shape->sizes[shape->dimensions++]))
				return false;
		} while (scan_literal(cursor, "x"));
	}
	for (unsigned i = 0; i < generator->number_count; i++) {
		if (!scan_separator(cursor) || !scan_decimal(cursor, &shape->numbers[i]))
			return false;
	}
	return true;
}

static bool scan_lanes(char **cursor, uint8_t *lanes)
{
	uint32_t count;

	if (!scan_decimal(cursor, &count) || !ib_width_from_lanes(count))
		return false;
	scan_word(cursor, "x");
	*lanes = (uint8_t)count;
	return true;
}

static int parse(const struct generator *generator, struct shape *shape)
{
	char *at = (char *)shape->source + strlen(generator->name); /* only read */
	bool good = scan_numbers(&at, generator, shape);

	while (good && scan_separator(&at)) {
		if (scan_literal(&at, "width=")) {
			if (!scan_lanes(&at, &shape->lanes))
				return error_at(shape->error, -EINVAL, shape->source, 0,
						"the width is one of 1x, 2x, 4x, 8x and 12x");
		} else if (scan_literal(&at, "speed=")) {
			if (!scan_speed(&at, &shape->speed))
				return error_at(shape->error, -EINVAL, shape->source, 0,
						"the speed is one of SDR, DDR, QDR, FDR10, FDR, "
						"EDR, HDR, NDR and XDR");
		} else {
			good = false;
		}
	}
	if (!good && shape->dimensions == SHAPE_DIMENSIONS_MAX && at[-1] == 'x')
		return error_at(shape->error, -EINVAL, shape->source, 0,
				"a torus has at most %d dimensions", SHAPE_DIMENSIONS_MAX);
	if (!good || !scan_at_end(at))
		return error_at(shape->error, -EINVAL, shape->source, 0,
				"expected %s[,width=4x][,speed=EDR]", generator->synopsis);
	return 0;
}

int topo_generate(const char *source, struct topo **topo, struct error *error)
{
	const struct generator *generator = find_generator(source);
	struct shape shape = { .source = source, .error = error, .lanes = 4, .speed = IB_EDR };
	int rc;

	*topo = NULL;
	if (!generator)
		return error_at(error, -EINVAL, source, 0, "no such generator; the nearest is %s",
				topo_nearest_generator(source));
	rc = parse(generator, &shape);
	if (rc)
		return rc;
	shape.topo = topo_create();
	rc = shape.topo ? generator->build(&shape) : -ENOMEM;
	if (rc == -ENOMEM)
		error_set(error, rc, "out of memory");
	if (rc)
		topo_destroy(shape.topo);
	else
		*topo = shape.topo;
	return rc;
}
