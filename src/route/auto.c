/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/auto.h"

#include "route/modulo.h"
#include "route/order.h"

#include <errno.h>
#include <stdlib.h>

int route_auto(const struct route_graph *graph, uint8_t *const *rows, unsigned threads)
{
	uint32_t *order = calloc(graph->switch_count + 1, sizeof(*order));
	struct route_shape shape = { 0 };
	int rc = order ? route_shape_find(&shape, graph, NULL, 0) : -ENOMEM;

	if (!rc)
		rc = route_order_tree(order, graph, &shape);
	if (!rc)
		rc = route_modulo(graph, &shape, order, rows, threads);
	route_shape_free(&shape);
	free(order);
	return rc;
}
