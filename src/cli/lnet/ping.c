/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft lnet ping */
#include "base/clock.h"
#include "cli/lnet/lnet.h"

#include <limits.h>
#include <poll.h>

static const struct {
	uint32_t bit;
	const char *name;
} features[] = {
	{ LNET_FEATURE_NOT_ROUTING, "router" }, /* by its absence */
	{ LNET_FEATURE_MULTI_RAIL, "multi-rail" },
	{ LNET_FEATURE_DISCOVERY, "discovery" },
	{ LNET_FEATURE_LARGE_ADDRESSES, "large-addresses" },
};

static bool has_feature(const struct lnet_peer_info *info, size_t index)
{
	return (info->features ^ LNET_FEATURE_NOT_ROUTING) & features[index].bit;
}

static void print_node(const struct lnet_peer_info *info)
{
	for (uint32_t i = 0; i < info->count; i++)
		printf("  %u-%s %s\n", info->pid, NID_TEXT(info->nids[i].nid),
		       info->nids[i].up ? "up" : "down");
	for (size_t i = 0, shown = 0; i < ARRAY_SIZE(features); i++) {
		if (has_feature(info, i))
			printf("%s%s", shown++ ? ", " : "  features: ", features[i].name);
		if (shown && i + 1 == ARRAY_SIZE(features))
			putchar('\n');
	}
}

static json_t *node_json(lnet_nid_t target, const struct lnet_peer_info *info, json_t *times)
{
	json_t *nids = json_array(), *names = json_array();

	for (uint32_t i = 0; i < info->count; i++)
		json_array_append_new(nids, json_pack("{ss sb}", "nid", NID_TEXT(info->nids[i].nid),
						      "up", info->nids[i].up));
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		if (has_feature(info, i))
			json_array_append_new(names, json_string(features[i].name));
	}
	return json_pack("{ss sb sI so so sO}", "nid", NID_TEXT(target), "ok", true, "pid",
			 (json_int_t)info->pid, "nids", nids, "features", names, "times_ms", times);
}

static int ping(const struct lnet_flags *flags, struct lnet *lnet, lnet_nid_t target, json_t *times)
{
	struct lnet_peer_info info = { 0 };

	for (uint64_t i = 0; i < MAX(flags->count, 1); i++) {
		uint64_t start_ns;
		double milliseconds;

		if (i)
			poll(NULL, 0,
			     flags->interval_ms ? (int)MIN(flags->interval_ms, INT_MAX) : 1000);
		start_ns = clock_now_ns();
		if (lnet_ping(lnet, target, flags->timeout_ms, &info))
			return lnet_report_failure(flags, target, lnet_step_name(info.failed_step),
						   lnet_error());
		milliseconds = clock_seconds_since(start_ns) * 1000;
		if (flags->json)
			json_array_append_new(times, json_real(milliseconds));
		if (flags->json || flags->quiet)
			continue;
		printf("%s answered in %.3f ms%s\n", NID_TEXT(target), milliseconds,
		       i ? "" : ", connecting included");
		if (!i)
			print_node(&info);
	}
	return flags->json ? cli_print_json(node_json(target, &info, times)) : CLI_OK;
}

int lnet_ping_run(struct lnet_flags *flags)
{
	struct error error;
	lnet_nid_t target;
	struct lnet *lnet;
	json_t *times;
	int status;

	if (flags->word_count != 1)
		return cli_usage("ping takes one NID");
	if (lnet_nid_parse(flags->words[0], &target))
		return cli_usage("%s", lnet_error());
	if (lnet_open_towards(flags, target, &lnet, &error))
		return lnet_report_failure(flags, target, "start", error.message);
	times = json_array();
	status = ping(flags, lnet, target, times);
	json_decref(times);
	lnet_close(lnet);
	return status;
}
