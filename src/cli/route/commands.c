/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft route */
#include "base/clock.h"
#include "base/log.h"
#include "cli/route/rehearsal.h"
#include "route/dump.h"
#include "topo/hosts.h"
#include "topo/load.h"
#include "topo/write.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

struct failure {
	const char *name;
	bool whole_node;
};

struct request {
	const char *topology;
	struct route_options options;
	int lmc; /* -1 keeps the topology's LIDs */
	struct failure *failures;
	size_t failure_count;
	const char *site_file, *tables_out, *topology_out;
	bool json;
};

static const struct option long_options[] = {
	{ "engine", required_argument, NULL, 'R' },
	{ "root-guid-file", required_argument, NULL, 'a' },
	{ "lfts-file", required_argument, NULL, 'U' },
	{ "lmc", required_argument, NULL, 'l' },
	{ "allow-credit-loops", no_argument, NULL, 'c' },
	{ "threads", required_argument, NULL, 't' },
	{ "fail", required_argument, NULL, 'f' },
	{ "fail-node", required_argument, NULL, 'n' },
	{ "tables", required_argument, NULL, 's' },
	{ "write-tables", required_argument, NULL, 'w' },
	{ "write-topology", required_argument, NULL, 'o' },
	{ "json", no_argument, NULL, 'j' },
	{ 0 },
};

static int parse_option(struct request *request, int option, char **argv)
{
	struct error error;
	uint64_t number;

	switch (option) {
	case 'R':
		if (route_options_set_engines(&request->options, optarg, &error))
			return cli_usage("%s", error.message);
		break;
	case 'a':
		request->options.root_guid_file = optarg;
		break;
	case 'U':
		request->options.lfts_file = optarg;
		break;
	case 'l':
		if (!text_to_number(optarg, 7, &number))
			return cli_usage("--lmc takes a number from 0 to 7");
		request->lmc = (int)number;
		break;
	case 'c':
		request->options.allow_credit_loops = true;
		break;
	case 't':
		if (!text_to_number(optarg, 1024, &number) || !number)
			return cli_usage("--threads takes a number from 1 to 1024");
		request->options.threads = (unsigned)number;
		break;
	case 'f':
	case 'n':
		request->failures[request->failure_count++] =
			(struct failure){ optarg, option == 'n' };
		break;
	case 's':
		request->site_file = optarg;
		break;
	case 'w':
		request->tables_out = optarg;
		break;
	case 'o':
		request->topology_out = optarg;
		break;
	case 'j':
		request->json = true;
		break;
	default:
		return cli_bad_option(option, argv);
	}
	return CLI_OK;
}

static int parse(struct request *request, int argc, char **argv)
{
	int option, status = CLI_OK;

	while (!status && (option = getopt_long(argc, argv, ":R:a:U:l:", long_options, NULL)) != -1)
		status = parse_option(request, option, argv);
	if (status)
		return status;
	if (argc - optind != 1)
		return cli_usage("name one topology: a file, or a generator such as fat-tree:8,2");
	request->topology = argv[optind];
	return CLI_OK;
}

static void remove_node(struct topo *topo, uint32_t node)
{
	topo->ports[topo->nodes[node].first_port].lid = 0;
	topo_for_each_port (port, topo, node)
		topo_disconnect(topo, port);
}

static int apply_failure(struct rehearsal *rehearsal, const struct topo_hosts *hosts,
			 const struct failure *failure, struct error *error)
{
	const struct topo *topo = rehearsal->topo;
	bool whole_host = false;
	uint32_t index;
	int rc = failure->whole_node
			 ? topo_resolve_node(topo, hosts, failure->name, &index, &whole_host, error)
			 : topo_resolve_port(topo, hosts, failure->name, &index, error);

	if (rc)
		return rc;
	if (whole_host) {
		const struct topo_host *host = &hosts->hosts[hosts->host_of_node[index]];

		for (uint32_t i = 0; i < host->adapter_count; i++)
			remove_node(rehearsal->damaged, host->adapters[i]);
	} else if (failure->whole_node) {
		remove_node(rehearsal->damaged, index);
	} else if (topo->ports[index].peer == TOPO_NONE) {
		return error_set(error, -ENOLINK, "%s has no cable", failure->name);
	} else {
		topo_disconnect(rehearsal->damaged, index);
	}
	return 0;
}

static int damage(struct rehearsal *rehearsal, const struct request *request, struct error *error)
{
	struct topo_hosts hosts;
	int rc = 0;

	rehearsal->damaged = topo_clone(rehearsal->topo);
	if (!rehearsal->damaged || topo_hosts_build(rehearsal->topo, &hosts))
		return -ENOMEM;
	for (size_t i = 0; !rc && i < request->failure_count; i++)
		rc = apply_failure(rehearsal, &hosts, &request->failures[i], error);
	topo_hosts_free(&hosts);
	return rc;
}

/* Whether a switch has a table that does not take its own LID to port 0. */
static bool is_stranger(const struct topo *topo, const struct route_tables *site, uint32_t node)
{
	const uint8_t *row = route_tables_row(site, node);

	if (!row || !row[topo->ports[topo->nodes[node].first_port].lid])
		return false;
	for (uint32_t lid = 1; lid <= site->lid_top; lid++)
		if (row[lid] != IB_PORT_NONE)
			return true;
	return false;
}

/* Says why sound tables may look broken. */
static void explain_site(const struct rehearsal *rehearsal, const struct route_tables *site)
{
	const struct topo *topo = rehearsal->topo;
	uint32_t strangers = 0;

	for (uint32_t node = 0; node < topo->node_count; node++)
		strangers += is_stranger(topo, site, node);
	if (strangers > site->row_count / 2)
		log_warning("%s: most switches do not have the LIDs that the topology gives them; "
			    "take both files at the same time, or run dump_fts without -n",
			    rehearsal->site_file);
	else if (rehearsal->site.verdict.broken_lid == site->lid_top &&
		 site->lid_top % ROUTE_BLOCK_LIDS == 0)
		log_warning(
			"%s: dump_fts leaves out the highest LID (%u) if it is a multiple of 64",
			rehearsal->site_file, site->lid_top);
}

static int judge_site(struct rehearsal *rehearsal, const struct route_tables *ours,
		      unsigned threads, struct error *error)
{
	const struct topo *topo = rehearsal->topo;
	struct route_tables site = { 0 };
	int rc = route_dump_read(rehearsal->site_file, topo, &site, error);

	if (!rc)
		rc = route_verify(topo, &site, threads, &rehearsal->site.verdict);
	if (!rc)
		rc = route_quality_measure(&rehearsal->site.quality, topo, &site);
	if (!rc) {
		explain_site(rehearsal, &site);
		for (size_t i = 0; i < (size_t)site.row_count * site.stride; i++)
			rehearsal->site_entries_differing += site.ports[i] != ours->ports[i];
	}
	route_tables_free(&site);
	return rc;
}

static int assess(struct assessment *assessment, const struct topo *topo,
		  const struct router *router)
{
	assessment->verdict = assessment->result.verdict;
	return route_quality_measure(&assessment->quality, topo, router_tables(router));
}

static int repair(struct rehearsal *rehearsal, struct router *router, struct error *error)
{
	uint64_t start_ns = clock_now_ns();
	struct map changed = { 0 };
	int rc = router_repair(router, rehearsal->damaged, &rehearsal->plan,
			       &rehearsal->repaired.result, error);

	rehearsal->repair_seconds = clock_seconds_since(start_ns);
	for (size_t i = 0; !rc && i < rehearsal->plan.write_count; i++)
		rc = map_put(&changed, rehearsal->plan.writes[i].node, 0);
	rehearsal->switches_changed = (uint32_t)changed.count;
	map_clear(&changed);
	return rc ? rc : assess(&rehearsal->repaired, rehearsal->damaged, router);
}

/* Writes the tables if there are any, and else the topology. */
static int write_file(const char *path, const struct topo *topo, const struct route_tables *tables,
		      struct error *error)
{
	FILE *out = fopen(path, "we");
	int rc;

	if (!out)
		return error_at(error, -errno, path, 0, "cannot write: %s", strerror(errno));
	rc = tables ? route_dump_write(out, topo, tables, ROUTE_DUMP_FTS) : topo_write(topo, out);
	if (fclose(out) && !rc)
		rc = -errno;
	return rc ? error_at(error, rc, path, 0, "cannot write: %s", strerror(-rc)) : 0;
}

static int rehearse(struct rehearsal *rehearsal, const struct request *request,
		    struct router *router, struct error *error)
{
	const struct topo *last;
	int rc = topo_load(request->topology, &rehearsal->topo, error);

	if (!rc)
		rc = rehearsal_assign_lids(rehearsal->topo, request->lmc, error);
	if (!rc && request->failure_count)
		rc = damage(rehearsal, request, error);
	if (!rc)
		rc = router_compute(router, rehearsal->topo, NULL, &rehearsal->ours.result, error);
	if (!rc && rehearsal->site_file)
		rc = judge_site(rehearsal, router_tables(router), request->options.threads, error);
	if (!rc)
		rc = route_outline_draw(&rehearsal->outline, rehearsal->topo);
	if (!rc)
		rc = assess(&rehearsal->ours, rehearsal->topo, router);
	if (!rc && rehearsal->damaged)
		rc = repair(rehearsal, router, error);

	last = rehearsal->damaged ? rehearsal->damaged : rehearsal->topo;
	if (!rc && request->tables_out)
		rc = write_file(request->tables_out, last, router_tables(router), error);
	if (!rc && request->topology_out)
		rc = write_file(request->topology_out, last, NULL, error);
	return rc;
}

static int report(const struct request *request)
{
	struct rehearsal rehearsal = { .site_file = request->site_file };
	struct router *router = router_create(&request->options);
	struct error error = { "out of memory" };
	int status = CLI_OK;

	if (!router || rehearse(&rehearsal, request, router, &error))
		status = cli_fail("%s", error.message);
	else if (request->json)
		status = cli_print_json(rehearsal_json(&rehearsal));
	else
		rehearsal_print(&rehearsal);
	route_plan_free(&rehearsal.plan);
	route_outline_free(&rehearsal.outline);
	topo_destroy(rehearsal.damaged);
	topo_destroy(rehearsal.topo);
	router_destroy(router);
	return status;
}

static int run(int argc, char **argv)
{
	struct request request = { .lmc = -1, .failures = calloc(argc, sizeof(struct failure)) };
	int status = request.failures ? parse(&request, argc, argv) : cli_fail("out of memory");

	if (!status)
		status = report(&request);
	free(request.failures);
	return status;
}

static const struct cli_command route_command = {
	.name = "route",
	.arguments = "[OPTIONS] TOPOLOGY",
	.summary = "Route a topology offline and report on the result",
	.details =
		"Shows the fabric's shape and cabling oddities, and the hop counts, busiest links\n"
		"and estimated bandwidth of the routes that `weft sm` would install.\n"
		"\n"
		"  --fail NODE:PORT           show what losing this cable would change "
		"(repeatable)\n"
		"  --fail-node NODE           the same for a whole switch or host\n"
		"  --tables FILE              judge a dump_fts or opensm-lfts.dump beside ours\n"
		"  -R, --engine LIST          auto (the default), minhop, updn, ftree or file\n"
		"  -a, --root-guid-file FILE  the top switches, for updn and ftree\n"
		"  -U, --lfts-file FILE       the tables, for file\n"
		"  --allow-credit-loops       keep a named engine's tables despite a credit loop\n"
		"  -l, --lmc N                assign LIDs afresh, 2^N to each adapter port\n"
		"  --threads N                the default is one for each processor\n"
		"  --write-tables FILE        save the final tables, as `dump_fts -n` prints them\n"
		"  --write-topology FILE      save the final cabling and LIDs, as ibnetdiscover "
		"does\n"
		"  --json\n",
	.run = run,
};

const struct cli_command *const cli_route_commands[] = { &route_command, NULL };
