/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/verify.h"

#include "base/text.h"
#include "route/survey.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int route_verify(const struct topo *topo, const struct route_tables *tables, unsigned threads,
		 struct route_verdict *verdict)
{
	struct route_tables grown = { 0 };
	struct route_survey survey = { 0 };
	struct route_graph graph;
	uint8_t **rows = NULL;
	int rc = route_graph_build(&graph, topo);

	if (!rc && (tables->node_count < topo->node_count || tables->stride < graph.lid_count)) {
		if (route_tables_copy(&grown, tables) || route_tables_fit(&grown, topo, 0))
			rc = -ENOMEM;
		tables = &grown;
	}
	if (!rc) {
		rows = route_graph_rows(&graph, tables);
		rc = rows ? route_survey_all(&survey, &(struct route_subject){ topo, &graph, rows,
									       threads, NULL })
			  : -ENOMEM;
	}
	*verdict = survey.verdict;
	route_survey_free(&survey);
	free(rows);
	route_tables_free(&grown);
	route_graph_free(&graph);
	return rc;
}

const char *route_verdict_format(const struct route_verdict *verdict, const struct topo *topo,
				 char *out, size_t size)
{
	out[0] = '\0';
	if (route_verdict_ok(verdict))
		text_append(out, size,
			    "every connected pair is routed, with no loop of either kind");
	if (!route_verdict_delivers(verdict))
		text_append(out, size,
			    "%" PRIu64 " routes are lost and %" PRIu64 " loop, such as from switch "
			    "0x%016" PRIx64 " to LID %u%s",
			    verdict->unreachable, verdict->forwarding_loops,
			    topo->nodes[verdict->broken_node].guid, verdict->broken_lid,
			    verdict->credit_loop ? "; " : "");
	if (!verdict->credit_loop)
		return out;

	text_append(out, size, "a credit loop runs through %u ports:", verdict->cycle_length);
	for (uint32_t i = 0; i < MIN(verdict->cycle_length, ROUTE_CYCLE_SHOWN); i++) {
		const struct topo_port *port = &topo->ports[verdict->cycle[i]];

		text_append(out, size, " 0x%016" PRIx64 ":%u", topo->nodes[port->node].guid,
			    port->number);
	}
	if (verdict->cycle_length > ROUTE_CYCLE_SHOWN)
		text_append(out, size, " ...");
	return out;
}
