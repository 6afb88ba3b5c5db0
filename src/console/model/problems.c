/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/model/problems.h"

#include "base/array.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *severity_name(enum severity severity)
{
	static const char *const names[SEVERITY_COUNT] = { "critical", "warning", "notice" };

	return names[severity];
}

const char *problem_kind_name(enum problem_kind kind)
{
	static const char *const names[PROBLEM_KIND_COUNT] = {
		[PROBLEM_MANAGER] = "manager",
		[PROBLEM_NODE_DOWN] = "node-down",
		[PROBLEM_LINK_DOWN] = "link-down",
		[PROBLEM_DUPLICATE_GUID] = "duplicate-guid",
		[PROBLEM_SILENT] = "silent",
		[PROBLEM_REFUSED] = "refused",
		[PROBLEM_FLAPPING] = "flapping",
		[PROBLEM_ERRORS] = "errors",
		[PROBLEM_NARROW] = "narrow",
		[PROBLEM_SLOW] = "slow",
		[PROBLEM_MISWIRED] = "miswired",
		[PROBLEM_MISSING_NODE] = "missing-node",
		[PROBLEM_MISSING_LINK] = "missing-link",
		[PROBLEM_UNEXPECTED_NODE] = "unexpected-node",
		[PROBLEM_UNEXPECTED_LINK] = "unexpected-link",
		[PROBLEM_DRAINED] = "drained",
		[PROBLEM_DISABLED] = "disabled",
	};

	return names[kind];
}

void problems_free(struct problems *problems)
{
	for (size_t i = 0; i < problems->count; i++)
		free(problems->items[i].text);
	free(problems->items);
	*problems = (struct problems){ 0 };
}

void problems_add(struct problems *problems, struct problem problem, const char *format, ...)
{
	va_list arguments;

	problems->by_severity[problem.severity]++;
	problems->by_kind[problem.kind]++;
	if (array_reserve(problems->items, problems->capacity, problems->count + 1))
		return;
	va_start(arguments, format);
	if (vasprintf(&problem.text, format, arguments) >= 0)
		problems->items[problems->count++] = problem;
	va_end(arguments);
}

static void add_on_link(struct problems *problems, const struct view *view, uint32_t port,
			enum problem_kind kind, enum severity severity, const char *what)
{
	problems_add(
		problems, (struct problem){ kind, severity, view_node_of(view, port), port, NULL },
		"the link from %s to %s %s", view_port_label(view, port).text,
		view_port_label(view, link_other_end(view_link_at(view, port), port)).text, what);
}

/* The cables of a switch that has gone are that switch's problem. */
static void check_down_link(struct problems *problems, const struct view *view,
			    const struct view_link *link)
{
	uint32_t upper = view_node_of(view, link->ends[0]),
		 lower = view_node_of(view, link->ends[1]);

	if (!view_is_present(view, upper) ||
	    (!view_is_present(view, lower) && topo_is_switch(view->topo, lower)))
		return;
	if (view_is_present(view, lower))
		add_on_link(problems, view, link->ends[0], PROBLEM_LINK_DOWN, SEVERITY_WARNING,
			    "is down");
	else
		add_on_link(problems, view, link->ends[0], PROBLEM_LINK_DOWN, SEVERITY_CRITICAL,
			    "is down, so the adapter is unreachable");
}

static void check_link(struct problems *problems, const struct view *view,
		       const struct view_link *link)
{
	/* The end that the operator has taken out of service is the one to put back. */
	bool at_lower = link->state == LINK_DISABLED
				? view_port_is_off(view, link->ends[1])
				: view_port(view, link->ends[1])->flags & SM_PORT_DRAINED;
	uint32_t port = link->ends[at_lower];
	char what[128];

	if (link->state == LINK_DOWN)
		check_down_link(problems, view, link);
	if (link->state == LINK_MISSING)
		add_on_link(problems, view, port, PROBLEM_MISSING_LINK, SEVERITY_WARNING,
			    "is expected, and has not come up");
	if (link->state == LINK_DRAINED)
		add_on_link(problems, view, port, PROBLEM_DRAINED, SEVERITY_NOTICE, "is drained");
	if (link->state == LINK_DISABLED)
		add_on_link(problems, view, port, PROBLEM_DISABLED, SEVERITY_NOTICE, "is disabled");
	if (link->state == LINK_FLAPPING) {
		snprintf(what, sizeof(what), "is flapping: it has gone down %u times",
			 view_port(view, port)->link_downs);
		add_on_link(problems, view, port, PROBLEM_FLAPPING, SEVERITY_WARNING, what);
	}
	if (link_is_narrow(link)) {
		snprintf(what, sizeof(what), "runs at %ux, not %ux", link->lanes, link->due_lanes);
		add_on_link(problems, view, port, PROBLEM_NARROW, SEVERITY_WARNING, what);
	}
	if (link_is_slow(link)) {
		snprintf(what, sizeof(what), "runs at %s, not %s", ib_speed_name(link->speed),
			 ib_speed_name(link->due_speed));
		add_on_link(problems, view, port, PROBLEM_SLOW, SEVERITY_WARNING, what);
	}
}

static void check_errors(struct problems *problems, const struct view *view, uint32_t port,
			 const struct history_rise *rise)
{
	char what[256];

	snprintf(what, sizeof(what), "has rising errors: %" PRIu64 " new (", rise->count);
	for (unsigned i = 0; i < SM_COUNTER_COUNT; i++) {
		if (rise->counters >> i & 1)
			text_append(what, sizeof(what), "%s%s", sm_counter_name(i),
				    rise->counters >> i > 1 ? ", " : ")");
	}
	add_on_link(problems, view, port, PROBLEM_ERRORS, SEVERITY_WARNING, what);
}

static bool leads_to_absent_switch(const struct view *view, uint32_t port)
{
	uint32_t other = view_neighbour(view, port);

	return other != TOPO_NONE && topo_is_switch(view->topo, other) &&
	       !view_is_present(view, other) && !view->nodes[other].forgotten;
}

static void check_port(struct problems *problems, const struct view *view, uint32_t port)
{
	static const struct {
		uint32_t flag;
		enum problem_kind kind;
		const char *what;
	} faults[] = {
		{ SM_PORT_DUPLICATE, PROBLEM_DUPLICATE_GUID,
		  "leads to a node whose GUID is in use elsewhere" },
		{ SM_PORT_SILENT, PROBLEM_SILENT, "has a link, but the other end does not answer" },
		{ SM_PORT_REFUSED, PROBLEM_REFUSED, "does not take its settings" },
	};
	uint32_t node = view_node_of(view, port), flags = view_port(view, port)->flags;

	if (leads_to_absent_switch(view, port))
		flags &= ~(uint32_t)SM_PORT_SILENT;
	/* Found so, after a restart or by another's hand, and with no cable known to name. */
	if (view_is_present(view, node) && !view_link_at(view, port) &&
	    view_port_is_off(view, port))
		problems_add(
			problems,
			(struct problem){ PROBLEM_DISABLED, SEVERITY_NOTICE, node, port, NULL },
			"%s is disabled", view_port_label(view, port).text);
	for (size_t i = 0; view_is_present(view, node) && i < ARRAY_SIZE(faults); i++) {
		if (flags & faults[i].flag)
			problems_add(problems,
				     (struct problem){ faults[i].kind, SEVERITY_CRITICAL, node,
						       port, NULL },
				     "%s %s", view_port_label(view, port).text, faults[i].what);
	}
}

static void check_absent_switch(struct problems *problems, const struct view *view, uint32_t node)
{
	char lost[64] = "";
	unsigned count = 0;

	topo_for_each_port (port, view->topo, node) {
		uint32_t other = view_neighbour(view, port);

		count += other != TOPO_NONE && !topo_is_switch(view->topo, other) &&
			 !view->nodes[other].inner && !view_is_present(view, other);
	}
	if (count)
		snprintf(lost, sizeof(lost), ", and so %s %u adapter%s behind it",
			 count == 1 ? "is" : "are", count, count == 1 ? "" : "s");
	problems_add(
		problems,
		(struct problem){ PROBLEM_NODE_DOWN, SEVERITY_CRITICAL, node, TOPO_NONE, NULL },
		"the switch %s is unreachable%s", view->nodes[node].name, lost);
}

static int compare(const void *left, const void *right)
{
	const struct problem *a = left, *b = right;

	if (a->severity != b->severity)
		return (int)a->severity - (int)b->severity;
	return a->kind != b->kind ? (int)a->kind - (int)b->kind : strverscmp(a->text, b->text);
}

void problems_find(struct problems *problems, const struct view *view,
		   const struct history *history, unsigned troubles)
{
	struct problem own = { PROBLEM_MANAGER, SEVERITY_WARNING, TOPO_NONE, TOPO_NONE, NULL };

	problems_free(problems);
	if (troubles & TROUBLE_UNFINISHED)
		problems_add(problems, own, "the last sweep left work undone; the events say what");
	if (troubles & TROUBLE_DATABASE)
		problems_add(problems, own, "the database cannot be written; the log says why");
	for (uint32_t i = 0; i < view->link_count; i++)
		check_link(problems, view, &view->links[i]);
	for (uint32_t port = 0; port < view->topo->port_count; port++) {
		const struct history_rise *rise = history_rising(history, port);

		check_port(problems, view, port);
		if (rise && view_link_at(view, port))
			check_errors(problems, view, port, rise);
	}
	for (uint32_t node = 0; node < view->topo->node_count; node++) {
		if (topo_is_switch(view->topo, node) && !view_is_present(view, node) &&
		    !view->nodes[node].forgotten)
			check_absent_switch(problems, view, node);
	}
	if (view->expected)
		problems_compare_expected(problems, view);
	if (problems->count)
		qsort(problems->items, problems->count, sizeof(*problems->items), compare);
}
