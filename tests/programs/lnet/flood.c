/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A node that serves PUTs and GETs and floods a peer with its own, through the shared library.
 * Each payload is another slice of a random table, so misplaced or stale data shows.
 *
 * usage: flood node|client NID[,NID] [MODULE.OPTION=VALUE]...
 * Commands on stdin: "discover NID", "flood NID LANES COUNT" (0 is endless), "stop", "report".
 * Each answers with a line of JSON, a flood when it ends.
 */
#include "base/random.h"
#include "base/util.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/lnet.h>

enum {
	PORTAL = 10,
	SIZE_BITS = 17,
	SIZE_MAX_BYTES = 1 << SIZE_BITS,
	TABLE_SIZE = 4 * SIZE_MAX_BYTES,
	SINKS = 256,
	LANES_MAX = 64,
};

struct lane {
	uint64_t seed;
	size_t offset, length;
	unsigned completions;
	char buffer[SIZE_MAX_BYTES];
};

static struct lnet *lnet;
static lnet_nid_t peer;
static char table[TABLE_SIZE], sinks[SINKS][SIZE_MAX_BYTES];
static struct lane lanes[LANES_MAX];
static _Atomic long left, running, succeeded, failed, wrong, served;

static void check(int rc)
{
	if (rc) {
		fprintf(stderr, "flood: %s\n", lnet_error());
		exit(1);
	}
}

static void report(void)
{
	struct lnet_counters counters;

	lnet_get_counters(lnet, &counters, sizeof(counters));
	printf("{\"ok\": %ld, \"failed\": %ld, \"wrong\": %ld, \"served\": %ld, \"connections\": "
	       "%lu, "
	       "\"resent\": %lu, \"noops\": %lu, \"protocol_errors\": %lu, \"peer_restarts\": "
	       "%lu}\n",
	       succeeded, failed, wrong, served, counters.connections, counters.resent,
	       counters.noops, counters.protocol_errors, counters.peer_restarts);
	fflush(stdout);
}

static void put_arrived(const struct lnet_event *event);

static int post(void *start, size_t length, unsigned options)
{
	const struct lnet_match match = { PORTAL, { LNET_NID_ANY, LNET_PID_ANY }, .first = true };
	bool once = options & LNET_MD_AUTO_UNLINK;
	const struct lnet_md md = { start,
				    length,
				    .options = options,
				    .threshold = once ? 1 : LNET_MD_THRESHOLD_INFINITE,
				    .handler = once ? put_arrived : NULL,
				    .context = start };

	return lnet_md_attach(lnet, &match, &md, NULL);
}

static void put_arrived(const struct lnet_event *event)
{
	if (event->type == LNET_EVENT_PUT && !event->status) {
		served++;
		wrong += event->length != event->requested ||
			 memcmp(event->context, table + event->header_data, event->length) != 0;
	}
	post(event->context, SIZE_MAX_BYTES, LNET_MD_OP_PUT | LNET_MD_AUTO_UNLINK);
}

static void advance(struct lane *lane);

static void lane_event(const struct lnet_event *event)
{
	struct lane *lane = event->context;

	if (event->completes && event->status) {
		if (!failed++)
			fprintf(stderr, "first failure: %s\n", event->cause);
	} else if (event->completes) {
		succeeded++;
		wrong += event->length != lane->length ||
			 (event->type == LNET_EVENT_REPLY &&
			  memcmp(lane->buffer, table + lane->offset, lane->length) != 0);
	}
	lane->completions += event->completes;
	if (event->unlinked) {
		wrong += lane->completions != 1;
		advance(lane);
	}
}

static void advance(struct lane *lane)
{
	bool is_put = random_below(&lane->seed, 2);
	struct lnet_md md = { .threshold = 1,
			      .options = LNET_MD_AUTO_UNLINK,
			      .handler = lane_event,
			      .context = lane };
	struct lnet_request request = { .target.nid = peer, .portal = PORTAL, .ack = true };
	lnet_handle_t handle;

	if (left-- <= 0) {
		if (!--running)
			report();
		return;
	}
	lane->completions = 0;
	md.length = lane->length =
		random_below(&lane->seed, 1 << (1 + random_below(&lane->seed, SIZE_BITS)));
	request.header_data = request.offset = lane->offset =
		random_below(&lane->seed, TABLE_SIZE - SIZE_MAX_BYTES);
	md.start = is_put ? table + lane->offset : lane->buffer;
	check(lnet_md_bind(lnet, &md, &handle));
	check(is_put ? lnet_put(lnet, handle, &request) : lnet_get(lnet, handle, &request));
}

static void open_node(int argc, char **argv)
{
	struct lnet_config *config = lnet_config_new();
	uint64_t seed = 1;
	lnet_nid_t nid;

	for (char *text; (text = strsep(&argv[2], ","));)
		check(lnet_nid_parse(text, &nid) || lnet_config_add_nid(config, nid));
	for (int i = 3; i < argc; i++) {
		char *module = strsep(&argv[i], "."), *name = strsep(&argv[i], "=");

		check(lnet_config_set(config, module, name, argv[i]));
	}
	check(lnet_open(config, strcmp(argv[1], "client") == 0 ? LNET_OPEN_CLIENT : 0, &lnet));
	lnet_config_free(config);
	for (size_t i = 0; i < sizeof(table); i++)
		table[i] = (char)random_next(&seed);
	check(lnet_region_add(lnet, table, sizeof(table)));
	check(lnet_portal_set_lazy(lnet, PORTAL, true));
	check(post(table, sizeof(table), LNET_MD_OP_GET | LNET_MD_MANAGE_REMOTE));
	for (int i = 0; i < SINKS; i++)
		check(post(sinks[i], SIZE_MAX_BYTES, LNET_MD_OP_PUT | LNET_MD_AUTO_UNLINK));
}

static void flood(unsigned long lane_count, long count)
{
	struct lnet_id self;

	lnet_get_id(lnet, 0, &self);
	left = count ? count : INT64_MAX;
	running = (long)lane_count;
	for (unsigned i = 0; i < lane_count; i++) {
		lanes[i].seed += self.nid + self.pid + i;
		advance(&lanes[i]);
	}
}

int main(int argc, char **argv)
{
	struct lnet_peer_info info;
	char line[256];

	open_node(argc, argv);
	report();
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line, *command = strsep(&rest, " \n");

		if (strcmp(command, "flood") == 0) {
			unsigned long lane_count;

			check(lnet_nid_parse(strsep(&rest, " "), &peer));
			lane_count = strtoul(rest, &rest, 0);
			flood(MIN(lane_count, LANES_MAX), strtol(rest, NULL, 0));
		} else if (strcmp(command, "stop") == 0) {
			left = 0;
		} else {
			if (strcmp(command, "discover") == 0)
				check(lnet_nid_parse(strsep(&rest, "\n"), &peer) ||
				      lnet_discover(lnet, peer, 0, &info));
			report();
		}
	}
	lnet_close(lnet);
	return 0;
}
