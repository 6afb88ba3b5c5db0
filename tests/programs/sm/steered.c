/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A manager that is steered through its interface for services, by lines on standard input:
 *
 *   mode NODE_GUID PORT 0|1|2      group MLID [PORT_GUID...]      partitions RULES
 *   counters NODE_GUID PORT        stats
 *
 * It prints each event, and each answer, as a line. Arguments are OPTION VALUE pairs.
 */
#include "base/thread.h"
#include "sm/monitor/counters.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static uint64_t next_number(char **line)
{
	return strtoull(*line, line, 0);
}

static void print_counters(struct sm *sm, uint64_t guid, unsigned number)
{
	struct sm_poller *poller = sm_get_service(sm, &sm_counter_service);
	struct sm_counter_round *round = sm_poller_latest(poller);
	struct sm_snapshot *snapshot = sm_get_snapshot(sm);
	uint32_t port =
		topo_port_index(snapshot->topo, topo_find_node(snapshot->topo, guid), number);

	sm_poller_listen(poller, 20, NULL, NULL);
	flockfile(stdout);
	printf("answer {");
	for (int i = 0; round && i < SM_COUNTER_COUNT; i++)
		printf("\"%s\": %" PRIu64 ", ", sm_counter_name(i), round->ports[port].totals[i]);
	printf("\"resets\": %u, \"saturated\": %u}\n", round ? round->ports[port].resets : 0,
	       round ? round->ports[port].saturated : 0);
	funlockfile(stdout);
	sm_snapshot_release(snapshot);
	sm_counter_round_release(round);
}

static void print_stats(struct sm *sm)
{
	struct sm_stats stats;

	sm_get_stats(sm, &stats);
	printf("answer {\"sets\": %" PRIu64 ", \"sweeps\": %" PRIu64 ", \"malformed\": %" PRIu64
	       ", \"up\": %d}\n",
	       stats.sets_sent, stats.sweeps, stats.malformed, stats.subnet_up);
}

static void set_group(struct sm *sm, char *line)
{
	uint16_t mlid = (uint16_t)next_number(&line);
	uint64_t guids[64];
	size_t count = 0;

	while (count < ARRAY_SIZE(guids) && (guids[count] = next_number(&line)))
		count++;
	printf("answer %" PRId64 "\n", sm_set_multicast(sm, mlid, guids, count));
}

static void obey(struct sm *sm, char *line)
{
	const char *verb = strsep(&line, " \n");
	struct error error;

	if (!strcmp(verb, "stats")) {
		print_stats(sm);
	} else if (!strcmp(verb, "group")) {
		set_group(sm, line);
	} else if (!strcmp(verb, "partitions")) {
		printf("answer \"%s\"\n", sm_reload(sm, line, &error) ? error.message : "");
	} else {
		uint64_t guid = next_number(&line);
		uint8_t number = (uint8_t)next_number(&line);

		if (!strcmp(verb, "counters"))
			print_counters(sm, guid, number);
		else
			printf("answer %d\n",
			       sm_set_port_mode(sm, guid, number, next_number(&line)));
	}
}

static void *read_commands(void *sm)
{
	char line[4096];

	while (fgets(line, sizeof(line), stdin))
		obey(sm, line);
	sm_request(sm, SM_REQUEST_STOP);
	return NULL;
}

static int start(struct sm *sm, void **state, UNUSED struct error *error)
{
	static pthread_t thread;

	*state = &thread;
	return thread_start(&thread, "commands", read_commands, sm);
}

static void print_event(UNUSED void *state, const struct sm_event *event)
{
	printf("event %s %" PRIu64 " 0x%016" PRIx64 "\n", sm_event_name(event->kind),
	       event->notice ? be16toh(event->notice->trap) : event->ticket, event->node_guid);
}

static void stop(void *thread)
{
	pthread_join(*(pthread_t *)thread, NULL);
}

int main(int argc, char **argv)
{
	static const struct sm_service steering = { start, print_event, stop };
	static const struct sm_service *const services[] = { &sm_counter_service, &steering, NULL };
	struct sm_override overrides[16];
	struct sm_options options = { { "/dev/null", .overrides = overrides },
				      .services = services };
	struct sm_policy *policy = NULL;
	struct sm *sm = NULL;
	struct error error;
	int rc;

	setlinebuf(stdout);
	for (int i = 1; i + 1 < argc && i < 2 * (int)ARRAY_SIZE(overrides); i += 2)
		overrides[options.source.override_count++] =
			(struct sm_override){ argv[i], argv[i + 1] };
	rc = sm_policy_load(&options.source, &policy, &error) ||
	     sm_create(&options, policy, &sm, &error) || sm_run(sm, &error);
	if (rc)
		fprintf(stderr, "%s\n", error.message);
	sm_destroy(sm);
	sm_policy_release(policy);
	return rc;
}
