/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft lnet serve */
#include "base/clock.h"
#include "cli/lnet/lnet.h"
#include "lnet/selftest/server.h"

#include <limits.h>
#include <poll.h>
#include <unistd.h>

#define MIB (1024.0 * 1024.0)

struct totals {
	uint64_t at_ns;
	struct selftest_served served;
	struct lnet_counters counters;
};

static struct totals take_totals(struct lnet *lnet, struct selftest_server *server)
{
	struct totals totals = { clock_now_ns(), selftest_server_totals(server), { 0 } };

	lnet_get_counters(lnet, &totals.counters, sizeof(totals.counters));
	return totals;
}

static void print_rates(const struct totals *before, const struct totals *now)
{
	double seconds = (double)(now->at_ns - before->at_ns) / NS_PER_S;

	if (now->served.rpcs == before->served.rpcs &&
	    now->counters.forwarded == before->counters.forwarded)
		return;
	printf("%9.0f RPC/s, %8.1f MiB/s read, %8.1f MiB/s written, %8.1f MiB/s forwarded\n",
	       (double)(now->served.rpcs - before->served.rpcs) / seconds,
	       (double)(now->served.bytes_sent - before->served.bytes_sent) / MIB / seconds,
	       (double)(now->served.bytes_fetched - before->served.bytes_fetched) / MIB / seconds,
	       (double)(now->counters.forwarded_bytes - before->counters.forwarded_bytes) / MIB /
		       seconds);
}

static int print_totals(const struct lnet_flags *flags, const struct totals *totals)
{
	const struct selftest_served *served = &totals->served;
	const struct lnet_counters *counters = &totals->counters;
	const struct {
		const char *name;
		uint64_t value;
	} fields[] = {
		{ "rpcs", served->rpcs },
		{ "failed", served->failed },
		{ "corrupt", served->corrupt },
		{ "bytes_read", served->bytes_sent },
		{ "bytes_written", served->bytes_fetched },
		{ "sent", counters->sent },
		{ "received", counters->received },
		{ "forwarded", counters->forwarded },
		{ "dropped", counters->dropped },
		{ "errors", counters->errors },
		{ "timeouts", counters->timeouts },
		{ "connections", counters->connections },
		{ "protocol_errors", counters->protocol_errors },
		{ "peer_restarts", counters->peer_restarts },
		{ "stale", counters->stale },
		{ "noops", counters->noops },
	};
	json_t *report;

	if (!flags->json) {
		printf("Served %llu RPCs (%llu failed) and forwarded %llu messages.\n",
		       (unsigned long long)served->rpcs, (unsigned long long)served->failed,
		       (unsigned long long)counters->forwarded);
		return CLI_OK;
	}
	report = json_object();
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		json_object_set_new(report, fields[i].name,
				    json_integer((json_int_t)fields[i].value));
	return cli_print_json(report);
}

static int serve(const struct lnet_flags *flags, struct lnet *lnet, struct selftest_server *server,
		 int signal_fd)
{
	struct pollfd stop = { .fd = signal_fd, .events = POLLIN };
	int interval_ms = flags->interval_ms ? (int)MIN(flags->interval_ms, INT_MAX) : 1000;
	struct totals before = take_totals(lnet, server), now;
	FILE *out = flags->json ? stderr : stdout;
	struct lnet_id id;

	fputs("Serving", out);
	for (unsigned i = 0; !lnet_get_id(lnet, i, &id); i++)
		fprintf(out, "%s %s", i ? "," : "", NID_TEXT(id.nid));
	fputs(flags->config->modules[MODULE_LNET].forwarding > 0 ? ", and forwarding.\n" : ".\n",
	      out);
	while (poll(&stop, 1, flags->json || flags->quiet ? -1 : interval_ms) <= 0) {
		now = take_totals(lnet, server);
		if (!flags->json && !flags->quiet)
			print_rates(&before, &now);
		before = now;
	}
	now = take_totals(lnet, server);
	return print_totals(flags, &now);
}

int lnet_serve_run(struct lnet_flags *flags)
{
	struct tunables *tunables = &flags->config->modules[MODULE_LNET];
	struct selftest_server *server = NULL;
	struct lnet *lnet = NULL;
	struct error error;
	int signal_fd, status;

	if (flags->word_count)
		return cli_usage("serve takes its NIDs as --nid NID, not '%s'", flags->words[0]);
	if (!flags->config->interface_count && !flags->config->has_ip2nets)
		return cli_usage("serve needs --nid NID, or a --config file that names a network");
	if (tunables->warnings == CONFIG_UNSET)
		tunables->warnings = true;
	signal_fd = lnet_catch_signals();
	if (signal_fd < 0)
		return cli_fail("cannot catch signals: %m");
	if (lnet_open(flags->config, 0, &lnet))
		status = cli_fail("%s", lnet_error());
	else if (selftest_server_start(&server, lnet, &error))
		status = cli_fail("%s", error.message);
	else
		status = serve(flags, lnet, server, signal_fd);
	lnet_close(lnet);
	selftest_server_free(server);
	close(signal_fd);
	return status;
}
