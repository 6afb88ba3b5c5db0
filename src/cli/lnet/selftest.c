/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft lnet selftest */
#include "base/clock.h"
#include "cli/lnet/lnet.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#define MIB (1024.0 * 1024.0)

enum {
	CONCURRENCY_DEFAULT = 8,
	DURATION_DEFAULT_MS = 5000,
	INTERVAL_DEFAULT_MS = 1000,
	NAP_MAX_MS = 5000,
};

static const char *const check_names[] = {
	[SRPC_CHECK_NONE] = "none", [SRPC_CHECK_SIMPLE] = "simple", [SRPC_CHECK_FULL] = "full"
};

static const struct {
	const char *name;
	double fraction;
} quantiles[] = { { "p50", 0.5 }, { "p90", 0.9 }, { "p99", 0.99 }, { "p99.9", 0.999 } };

struct run {
	const struct lnet_flags *flags;
	struct selftest_plan plan;
	struct selftest *test;
	uint64_t start_ns, line_ns;
	struct selftest_tally line, total;
};

static int parse_check(const char *value, struct selftest_plan *plan)
{
	for (plan->check = SRPC_CHECK_NONE; plan->check <= SRPC_CHECK_FULL; plan->check++) {
		if (strcasecmp(value, check_names[plan->check]) == 0)
			return CLI_OK;
	}
	return cli_usage("check must be none, simple or full, not '%s'", value);
}

static int parse_brw_word(const char *word, struct selftest_plan *plan)
{
	uint64_t size = 0;
	int status;

	if (strcasecmp(word, "read") == 0 || strcasecmp(word, "write") == 0) {
		plan->direction = strcasecmp(word, "read") == 0 ? SRPC_READ : SRPC_WRITE;
		return CLI_OK;
	}
	if (strncasecmp(word, "check=", strlen("check=")) == 0)
		return parse_check(strchr(word, '=') + 1, plan);
	if (strncasecmp(word, "size=", strlen("size=")) != 0)
		return cli_usage("brw takes read or write, size= and check=, not '%s'", word);
	status = lnet_parse_count("size", strchr(word, '=') + 1, LNET_MTU, &size);
	plan->size = size;
	return status;
}

static int parse_plan(const struct lnet_flags *flags, struct selftest_plan *plan)
{
	int status = CLI_OK;

	*plan = (struct selftest_plan){ .service = SRPC_SERVICE_PING,
					.concurrency = flags->concurrency ? flags->concurrency
									  : CONCURRENCY_DEFAULT,
					.count = flags->count,
					.keep_going = flags->keep_going,
					.force = flags->force };
	if (flags->word_count < 2)
		return cli_usage("selftest takes a NID, and then ping or brw");
	if (lnet_nid_parse(flags->words[0], &plan->server))
		return cli_usage("%s", lnet_error());
	if (strcmp(flags->words[1], "ping") == 0)
		return flags->word_count == 2 ? CLI_OK
					      : cli_usage("ping takes no '%s'", flags->words[2]);
	if (strcmp(flags->words[1], "brw") != 0)
		return cli_usage("the tests are ping and brw, not '%s'", flags->words[1]);
	plan->service = SRPC_SERVICE_BRW;
	plan->size = LNET_MTU;
	plan->check = SRPC_CHECK_NONE;
	for (int i = 2; !status && i < flags->word_count; i++)
		status = parse_brw_word(flags->words[i], plan);
	return status || plan->direction ? status : cli_usage("brw needs read or write");
}

static double quantile_us(const struct selftest_tally *tally, double fraction)
{
	return (double)histogram_quantile(&tally->latency_ns, fraction) / NS_PER_US;
}

static void print_line(const char *label, const struct selftest_tally *tally, double seconds)
{
	printf("%8s %10.0f %10.1f", label, (double)tally->latency_ns.count / seconds,
	       (double)tally->bytes / MIB / seconds);
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		printf(" %9.1f", quantile_us(tally, quantiles[i].fraction));
	printf(" %7llu\n", (unsigned long long)tally->failed);
}

static void print_heading(void)
{
	printf("%8s %10s %10s", "seconds", "RPC/s", "MiB/s");
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		printf(" %6s us", quantiles[i].name);
	printf(" %7s\n", "failed");
}

static void add_tally(struct selftest_tally *into, const struct selftest_tally *from)
{
	into->failed += from->failed;
	into->corrupt += from->corrupt;
	into->bytes += from->bytes;
	histogram_merge(&into->latency_ns, &from->latency_ns);
}

static void gather(struct run *run)
{
	struct selftest_tally tally;

	selftest_take_tally(run->test, &tally);
	add_tally(&run->line, &tally);
	add_tally(&run->total, &tally);
}

static void end_line(struct run *run)
{
	char label[32];

	snprintf(label, sizeof(label), "%.1f", clock_seconds_since(run->start_ns));
	if (!run->flags->json && !run->flags->quiet)
		print_line(label, &run->line, clock_seconds_since(run->line_ns));
	memset(&run->line, 0, sizeof(run->line));
	run->line_ns = clock_now_ns();
}

/* Returns when no RPC is left. */
static void watch(struct run *run, int signal_fd)
{
	const struct lnet_flags *flags = run->flags;
	struct pollfd fds[] = { { selftest_fd(run->test), POLLIN, 0 }, { signal_fd, POLLIN, 0 } };
	uint64_t interval_ms = flags->interval_ms ? flags->interval_ms : INTERVAL_DEFAULT_MS;
	uint64_t now_ms = run->start_ns / NS_PER_MS, line_ms = now_ms + interval_ms,
		 end_ms = UINT64_MAX;

	if (flags->duration_ms || !flags->count)
		end_ms = now_ms + (flags->duration_ms ? flags->duration_ms : DURATION_DEFAULT_MS);
	while (!fds[0].revents) {
		poll(fds, ARRAY_SIZE(fds), (int)MIN(MIN(line_ms, end_ms) - now_ms, NAP_MAX_MS));
		now_ms = clock_now_ms();
		gather(run);
		if (now_ms >= end_ms || fds[1].revents) {
			selftest_stop(run->test);
			end_ms = UINT64_MAX;
			fds[1].fd = -1;
		}
		if (now_ms >= line_ms) {
			end_line(run);
			line_ms += ((now_ms - line_ms) / interval_ms + 1) * interval_ms;
		}
	}
}

static json_t *report_json(const struct run *run, double seconds, const char *failure)
{
	const struct selftest_plan *plan = &run->plan;
	const struct selftest_tally *total = &run->total;
	json_t *latency = json_pack("{sf}", "min", (double)total->latency_ns.min / NS_PER_US),
	       *report;
	bool is_brw = plan->service == SRPC_SERVICE_BRW;

	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		json_object_set_new(latency, quantiles[i].name,
				    json_real(quantile_us(total, quantiles[i].fraction)));
	json_object_set_new(latency, "max", json_real((double)total->latency_ns.max / NS_PER_US));
	report = json_pack(
		"{ss sb ss ss* ss* si si sf sI sI sI sI sf sf so}", "nid", NID_TEXT(plan->server),
		"ok", !failure, "test", is_brw ? "brw" : "ping", "direction",
		!is_brw			       ? NULL
		: plan->direction == SRPC_READ ? "read"
					       : "write",
		"check", check_names[plan->check], "size", plan->size, "concurrency",
		plan->concurrency, "seconds", seconds, "rpcs", (json_int_t)total->latency_ns.count,
		"failed", (json_int_t)total->failed, "corrupt", (json_int_t)total->corrupt, "bytes",
		(json_int_t)total->bytes, "rpcs_per_s", (double)total->latency_ns.count / seconds,
		"mib_per_s", (double)total->bytes / MIB / seconds, "latency_us", latency);
	if (failure)
		json_object_set_new(report, "error", cli_json_text(failure));
	return report;
}

static int measure(struct run *run, struct lnet *lnet)
{
	const struct lnet_flags *flags = run->flags;
	struct error error;
	double seconds;
	int signal_fd, rc;

	if (selftest_start(&run->test, lnet, &run->plan, &error)) {
		if (flags->json)
			cli_print_json(json_pack("{ss sb ss so}", "nid", NID_TEXT(run->plan.server),
						 "ok", false, "step", "session", "error",
						 cli_json_text(error.message)));
		return cli_fail("%s", error.message);
	}
	run->start_ns = run->line_ns = selftest_started_ns(run->test);
	signal_fd = lnet_catch_signals();
	if (!flags->json)
		print_heading();
	watch(run, signal_fd);
	seconds = clock_seconds_since(run->start_ns);
	close(signal_fd);
	rc = selftest_finish(run->test, &error);
	if (flags->json) {
		cli_print_json(report_json(run, seconds, rc ? error.message : NULL));
	} else {
		print_line("total", &run->total, seconds);
		printf("%llu RPCs in %.2f s, %llu failed, %llu with wrong data.\n",
		       (unsigned long long)(run->total.latency_ns.count + run->total.failed),
		       seconds, (unsigned long long)run->total.failed,
		       (unsigned long long)run->total.corrupt);
	}
	return rc ? cli_fail("an RPC failed: %s", error.message) : CLI_OK;
}

int lnet_selftest_run(struct lnet_flags *flags)
{
	struct run run = { .flags = flags };
	int status = parse_plan(flags, &run.plan);
	struct lnet_peer_info info;
	struct error error;
	struct lnet *lnet;

	if (status)
		return status;
	if (lnet_open_towards(flags, run.plan.server, &lnet, &error))
		return lnet_report_failure(flags, run.plan.server, "start", error.message);
	run.plan.timeout_ms = flags->timeout_ms;
	if (lnet_discover(lnet, run.plan.server, flags->timeout_ms, &info))
		status = lnet_report_failure(flags, run.plan.server,
					     lnet_step_name(info.failed_step), lnet_error());
	else
		status = measure(&run, lnet);
	lnet_close(lnet);
	return status;
}
