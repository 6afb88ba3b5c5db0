/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The manager's few figures are written for each scrape, and the ports' many once for each round.
 */
#include "console/metrics.h"

#include "console/state.h"
#include "sm/db/smdb.h"
#include "sm/sa/service.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void declare(FILE *out, const char *name, const char *help)
{
	const char *ending = strrchr(name, '_');

	fprintf(out, "# HELP weft_%s %s\n# TYPE weft_%s %s\n", name, help, name,
		ending && !strcmp(ending, "_total") ? "counter" : "gauge");
}

static void write_figure(FILE *out, const char *name, double value, const char *help)
{
	declare(out, name, help);
	fprintf(out, "weft_%s %.15g\n", name, value);
}

static void write_manager(const struct console *console, FILE *out)
{
	const struct sm_stats *stats = &console->stats;

	write_figure(out, "sm_master", stats->state == IB_SM_MASTER,
		     "1 if this manager is master.");
	write_figure(out, "sm_subnet_up", stats->subnet_up,
		     "1 if the last sweep left nothing undone.");
	write_figure(out, "sm_sweeps_total", (double)stats->sweeps, "Sweeps of any kind.");
	write_figure(out, "sm_full_sweeps_total", (double)stats->full_sweeps,
		     "Sweeps that read every port.");
	write_figure(out, "sm_sweep_seconds_total", stats->total_sweep_seconds,
		     "Time spent sweeping.");
	write_figure(out, "sm_last_sweep_seconds", stats->sweep_seconds,
		     "How long the last sweep took.");
	write_figure(out, "sm_repairs_total", (double)stats->repairs, "Repairs of the routes.");
	write_figure(out, "sm_repair_seconds_total", stats->total_repair_seconds,
		     "Time spent repairing.");
	write_figure(out, "sm_last_repair_seconds", stats->repair_seconds,
		     "The last repair, from its trap to its last table block.");
	write_figure(out, "sm_smps_sent_total", (double)stats->smps_sent, "SMPs sent.");
	write_figure(out, "sm_smps_repeated_total", (double)stats->smps_repeated,
		     "SMPs sent again.");
	write_figure(out, "sm_smps_failed_total", (double)stats->smps_failed, "SMPs given up on.");
	write_figure(out, "sm_traps_total", (double)stats->traps, "Traps received.");
	write_figure(out, "sm_database_failing", smdb_is_failing(console->db),
		     "1 if the last write to the database failed.");
}

static void write_administrator(const struct console *console, FILE *out)
{
	struct sa_stats stats;

	sa_server_get_stats(console->sa, &stats);
	write_figure(out, "sa_requests_total", (double)stats.requests, "SA requests.");
	write_figure(out, "sa_path_requests_total", (double)stats.path_requests,
		     "SA requests for paths.");
	write_figure(out, "sa_refused_total", (double)stats.refused,
		     "SA requests answered with an error.");
	write_figure(out, "sa_malformed_total", (double)stats.malformed,
		     "SA requests dropped as malformed.");
	write_figure(out, "sa_overflows_total", (double)stats.overflows,
		     "SA requests dropped from a full queue.");
	write_figure(out, "sa_waiting_requests", (double)stats.waiting,
		     "SA requests in the queue.");
	write_figure(out, "sa_multicast_groups", (double)stats.groups, "Multicast groups.");
	write_figure(out, "sa_multicast_members", (double)stats.members, "Their memberships.");
	write_figure(out, "sa_services", (double)stats.services, "Registered services.");
	write_figure(out, "sa_subscriptions", (double)stats.subscriptions,
		     "Subscriptions to notices.");
}

static void write_subnet(const struct console *console, FILE *out)
{
	const struct sm_counter_round *round = console->history.spans[HISTORY_FINE].last;
	const struct view *view = console->view;

	write_figure(out, "switches", view->switch_count, "Switches that the manager reaches.");
	write_figure(out, "adapters", view->adapter_count, "Adapters that the manager reaches.");
	declare(out, "links", "Links, by state.");
	for (size_t i = 0; i < LINK_STATE_COUNT; i++)
		fprintf(out, "weft_links{state=\"%s\"} %u\n", link_state_name(i),
			view->links_by_state[i]);
	declare(out, "problems", "Entries of the problem list, by kind.");
	for (size_t i = 0; i < PROBLEM_KIND_COUNT; i++)
		fprintf(out, "weft_problems{kind=\"%s\"} %u\n", problem_kind_name(i),
			console->problems.by_kind[i]);
	if (!round)
		return;
	write_figure(out, "poll_rounds_total", (double)round->serial,
		     "Rounds of reading the ports.");
	write_figure(out, "poll_last_round_seconds", round->seconds,
		     "How long the last round took.");
	write_figure(out, "poll_unanswered_queries", round->unanswered,
		     "Queries that failed in the last round.");
}

/* A port that has, or should have, a cable. */
struct row {
	char *labels;
	const struct view_link *link;
	const struct sm_port_counters *counters; /* may be NULL */
	uint32_t port;
};

/* A name has no control characters left, so these two are all that a label must escape. */
static const char *quote(const char *name, char out[2 * sizeof(struct view_label)])
{
	char *end = out;

	for (; *name; name++) {
		if (*name == '"' || *name == '\\')
			*end++ = '\\';
		*end++ = *name;
	}
	*end = '\0';
	return out;
}

static size_t list_rows(const struct console *console, struct row *rows)
{
	const struct view *view = console->view;
	char name[2 * sizeof(struct view_label)];
	size_t count = 0;

	for (uint32_t port = 0; port < view->topo->port_count; port++) {
		const struct topo_port *own = &view->topo->ports[port];
		struct row row = { NULL, view_link_at(view, port),
				   history_totals(&console->history, port), port };

		if (row.link &&
		    asprintf(&row.labels, "node=\"%s\",guid=\"0x%016" PRIx64 "\",port=\"%u\"",
			     quote(view->nodes[own->node].name, name),
			     view->topo->nodes[own->node].guid, own->number) >= 0)
			rows[count++] = row;
	}
	return count;
}

static void write_value(FILE *out, const char *name, const struct row *row, uint64_t value)
{
	fprintf(out, "weft_%s{%s} %" PRIu64 "\n", name, row->labels, value);
}

static void write_states(const struct view *view, const struct row *rows, size_t count, FILE *out)
{
	char name[2 * sizeof(struct view_label)];

	declare(out, "port_info", "Always 1. Names the other end of the port's cable.");
	for (const struct row *row = rows; row < rows + count; row++) {
		const struct topo_port *peer =
			&view->topo->ports[link_other_end(row->link, row->port)];

		fprintf(out, "weft_port_info{%s,peer=\"%s\",peer_port=\"%u\"} 1\n", row->labels,
			quote(view->nodes[peer->node].name, name), peer->number);
	}
	declare(out, "port_state", "1 down, 2 init, 3 armed, 4 active.");
	for (const struct row *row = rows; row < rows + count; row++)
		write_value(out, "port_state", row, view_port_state(view, row->port));
	declare(out, "port_rate_bytes_per_second",
		"The link's nominal rate, or 0 while it is down.");
	for (const struct row *row = rows; row < rows + count; row++)
		write_value(out, "port_rate_bytes_per_second", row,
			    ib_link_mbps(row->link->lanes, row->link->speed) * UINT64_C(125000));
	declare(out, "port_link_downs_total", "Losses of the link that the manager has seen.");
	for (const struct row *row = rows; row < rows + count; row++)
		write_value(out, "port_link_downs_total", row,
			    view_port(view, row->port)->link_downs);
}

static void write_traffic(const struct row *rows, size_t count, FILE *out)
{
	static const struct {
		const char *name;
		enum sm_counter counter;
		unsigned unit;
		const char *help;
	} families[] = {
		{ "port_transmit_bytes_total", SM_COUNTER_XMIT_WORDS, 4, "Bytes sent." },
		{ "port_receive_bytes_total", SM_COUNTER_RCV_WORDS, 4, "Bytes received." },
		{ "port_transmit_packets_total", SM_COUNTER_XMIT_PACKETS, 1, "Packets sent." },
		{ "port_receive_packets_total", SM_COUNTER_RCV_PACKETS, 1, "Packets received." },
		{ "port_transmit_wait_ticks_total", SM_COUNTER_XMIT_WAIT, 1,
		  "Ticks in which the port had data and could not send it." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		declare(out, families[i].name, families[i].help);
		for (const struct row *row = rows; row < rows + count; row++) {
			if (row->counters)
				write_value(out, families[i].name, row,
					    row->counters->totals[families[i].counter] *
						    families[i].unit);
		}
	}
}

static void write_errors(const struct row *rows, size_t count, FILE *out)
{
	declare(out, "port_cable_errors_total",
		"The sum of the counters that point at a bad cable.");
	for (const struct row *row = rows; row < rows + count; row++) {
		if (row->counters)
			write_value(out, "port_cable_errors_total", row,
				    history_cable_errors(row->counters));
	}
	declare(out, "port_errors_total", "Each error counter that is not 0.");
	for (const struct row *row = rows; row < rows + count; row++) {
		for (unsigned i = 0; row->counters && i < SM_COUNTER_XMIT_WORDS; i++) {
			if (row->counters->totals[i])
				fprintf(out,
					"weft_port_errors_total{%s,counter=\"%s\"} %" PRIu64 "\n",
					row->labels, sm_counter_name(i), row->counters->totals[i]);
		}
	}
}

static void write_ports(const struct console *console, FILE *out)
{
	struct row *rows = calloc(2 * (size_t)console->view->link_count + 1, sizeof(*rows));
	size_t count = rows ? list_rows(console, rows) : 0;

	if (!rows)
		return;
	write_states(console->view, rows, count, out);
	write_traffic(rows, count, out);
	write_errors(rows, count, out);
	while (count)
		free(rows[--count].labels);
	free(rows);
}

void metrics_get(struct http_call *call)
{
	static const char type[] = "text/plain; version=0.0.4; charset=utf-8";
	struct console *console = call->context;
	struct http_body *body = http_body_create();

	if (body) {
		write_manager(console, body->out);
		write_administrator(console, body->out);
	}
	if (body && console->view) {
		write_subnet(console, body->out);
		http_prepend(call, body);
		body = console_cached(console, CACHE_METRICS, write_ports);
	}
	http_reply(call, 200, type, body);
}
