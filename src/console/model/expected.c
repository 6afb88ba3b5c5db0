/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Differences from the expected topology, by GUID. An expected cable whose ports are both free is
 * one of the view's links, and is reported with those.
 */
#include "console/model/problems.h"

#include <inttypes.h>
#include <stdio.h>

static struct view_label expected_name(const struct view *view, uint32_t node)
{
	char name[IB_DESCRIPTION_SIZE + 1];
	struct view_label label;

	text_escape(label.text, sizeof(label.text), topo_node_name(view->expected, node, name));
	return label;
}

static void check_missing_node(struct problems *problems, const struct view *view, uint32_t node)
{
	const struct topo *expected = view->expected;
	struct problem problem = { PROBLEM_MISSING_NODE, SEVERITY_CRITICAL, TOPO_NONE, TOPO_NONE,
				   NULL };

	topo_for_each_port (port, expected, node) {
		if (problem.port == TOPO_NONE)
			problem.port =
				view_match_port(expected, expected->ports[port].peer, view->topo);
	}
	if (problem.port != TOPO_NONE)
		problem.node = view_node_of(view, problem.port);
	problems_add(problems, problem,
		     "%s (0x%016" PRIx64 ") is expected%s%s, and has not been seen",
		     expected_name(view, node).text, expected->nodes[node].guid,
		     problem.port == TOPO_NONE ? "" : " at ",
		     problem.port == TOPO_NONE ? "" : view_port_label(view, problem.port).text);
}

static bool is_expected(const struct view *view, uint32_t node)
{
	return topo_find_node(view->expected, view->topo->nodes[node].guid) != TOPO_NONE;
}

static uint32_t planned_peer(const struct view *view, uint32_t port)
{
	uint32_t planned = view_match_port(view->topo, port, view->expected);

	return planned == TOPO_NONE ? TOPO_NONE : view->expected->ports[planned].peer;
}

static void check_link(struct problems *problems, const struct view *view,
		       const struct view_link *link)
{
	uint32_t port = link->ends[planned_peer(view, link->ends[0]) == TOPO_NONE];
	uint32_t peer = link_other_end(link, port), planned = planned_peer(view, port);
	struct problem problem = { PROBLEM_MISWIRED, SEVERITY_WARNING, view_node_of(view, port),
				   port, NULL };

	if (planned != TOPO_NONE) {
		problems_add(problems, problem, "%s is cabled to %s, and should be to %s:%u",
			     view_port_label(view, port).text, view_port_label(view, peer).text,
			     expected_name(view, view->expected->ports[planned].node).text,
			     view->expected->ports[planned].number);
	} else if (is_expected(view, problem.node) && is_expected(view, view_node_of(view, peer))) {
		problem.kind = PROBLEM_UNEXPECTED_LINK;
		problems_add(problems, problem, "the link from %s to %s is not expected",
			     view_port_label(view, port).text, view_port_label(view, peer).text);
	}
}

void problems_compare_expected(struct problems *problems, const struct view *view)
{
	for (uint32_t node = 0; node < view->expected->node_count; node++) {
		uint32_t seen = topo_find_node(view->topo, view->expected->nodes[node].guid);

		if (seen == TOPO_NONE || view->nodes[seen].forgotten)
			check_missing_node(problems, view, node);
	}
	for (uint32_t node = 0; node < view->topo->node_count; node++) {
		if (view_is_present(view, node) && !is_expected(view, node))
			problems_add(problems,
				     (struct problem){ PROBLEM_UNEXPECTED_NODE, SEVERITY_WARNING,
						       node, TOPO_NONE, NULL },
				     "%s (0x%016" PRIx64 ") is not expected",
				     view->nodes[node].name, view->topo->nodes[node].guid);
	}
	for (uint32_t i = 0; i < view->link_count; i++) {
		if (view->links[i].lanes && !view->links[i].expected)
			check_link(problems, view, &view->links[i]);
	}
}
