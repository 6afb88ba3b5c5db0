/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft sm --dry-run */
#include "sm/dry_run.h"

#include "cli/cli.h"
#include "cli/sm/sm.h"

#include <inttypes.h>

enum {
	SHOWN_OF_A_KIND = 20
};

struct report {
	json_t *counts;	 /* by kind */
	json_t *changes; /* NULL for plain text */
};

static void on_change(void *context, const struct sm_change *change)
{
	struct report *report = context;
	json_int_t count = json_integer_value(json_object_get(report->counts, change->kind)) + 1;
	char guid[sizeof("0x") + 16], place[1024];

	json_object_set_new(report->counts, change->kind, json_integer(count));
	snprintf(guid, sizeof(guid), "0x%016" PRIx64, change->node_guid);
	if (report->changes)
		json_array_append_new(report->changes,
				      json_pack("{ss ss si so so}", "kind", change->kind,
						"node_guid", guid, "port", change->port_number,
						"place", cli_json_text(change->place), "change",
						cli_json_text(change->text)));
	else if (count <= SHOWN_OF_A_KIND)
		printf("%-7s %s: %s\n", change->kind,
		       text_escape(place, sizeof(place), change->place), change->text);
}

static void print_summary(const struct sm_dry_run *run, json_t *counts)
{
	const char *kind;
	json_t *count;

	printf("%sThe subnet has %u switches, %u adapter ports, %u links and %u running %s.\n",
	       json_object_size(counts) ? "\n" : "", run->switches, run->adapter_ports, run->links,
	       run->other_managers, run->other_managers == 1 ? "manager" : "managers");
	if (run->keeps_routes)
		puts("Its routes would be kept.");
	else
		printf("Its routes would change, by the engine %s.\n", run->engine);
	json_object_foreach (counts, kind, count)
		printf("%-7s %lld would change%s\n", kind, json_integer_value(count),
		       json_integer_value(count) > SHOWN_OF_A_KIND ? " (--json lists them all)"
								   : "");
	if (!json_object_size(counts))
		puts("Nothing would change but the master's address.");
	printf("This run sent %" PRIu64 " SMPs, of which %" PRIu64 " were Sets.\n", run->smps_sent,
	       run->sets_sent);
}

int sm_cli_dry_run(const struct sm_flags *flags, struct sm_policy *policy)
{
	struct report report = { json_object(), flags->json ? json_array() : NULL };
	struct sm_dry_run run = { .change = on_change, .context = &report };
	struct error error;
	int status = CLI_OK;

	if (sm_dry_run(policy, &run, &error))
		status = cli_fail("%s", error.message);
	else if (!flags->json)
		print_summary(&run, report.counts);
	else
		status = cli_print_json(
			json_pack("{si si si si ss sb sI sI sO sO}", "switches", run.switches,
				  "adapter_ports", run.adapter_ports, "links", run.links,
				  "managers", run.other_managers, "engine", run.engine,
				  "keeps_routes", run.keeps_routes, "smps_sent",
				  (json_int_t)run.smps_sent, "sets_sent", (json_int_t)run.sets_sent,
				  "counts", report.counts, "changes", report.changes));
	json_decref(report.changes);
	json_decref(report.counts);
	return status;
}
