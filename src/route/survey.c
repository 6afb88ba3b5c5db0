/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/survey.h"

#include "route/workers.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct task {
	struct route_survey *survey;
	const struct route_subject *subject;
	pthread_mutex_t lock; /* for the survey's loads and verdict */
};

struct surveyor {
	struct task *task;
	const struct route_graph *graph;
	struct route_trace trace;
	uint8_t *columns;
	uint32_t *flow; /* by switch: the adapters whose routes pass it */
	uint64_t *load;
};

/* Nearly every turn is known already, so the threads rarely write to the set that they share. */
static void note_turn(struct route_turns *turns, uint32_t channel, uint8_t port)
{
	uint64_t *word = route_turns_word(turns, channel, port);
	uint64_t bit = UINT64_C(1) << (port % 64);

	if (unlikely(!(__atomic_load_n(word, __ATOMIC_RELAXED) & bit)))
		__atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
}

static void note_routes(struct surveyor *self, const uint8_t *column, struct route_home home)
{
	const struct route_switch *switches = self->graph->switches;
	struct route_survey *survey = self->task->survey;
	const struct route_trace *trace = &self->trace;
	uint64_t *load = home.port ? self->load : NULL;
	uint32_t *flow = self->flow;

	for (uint32_t i = trace->count; i-- > 1;) {
		uint32_t at = trace->order[i], next = trace->next[at];
		uint32_t channel = switches[at].channel + column[at];
		uint32_t carried = flow[at] + switches[at].adapter_count;

		flow[at] = 0;
		flow[next] += carried;
		if (load)
			load[channel] += carried;
		if (next != home.at)
			note_turn(home.port || carried ? &survey->turns : &survey->switch_turns,
				  channel, column[next]);
	}
	flow[home.at] = 0;
}

static void note_faults(struct surveyor *self, uint32_t lid, struct route_home home)
{
	const struct route_switch *switches = self->graph->switches;
	struct route_survey *survey = self->task->survey;
	struct route_verdict *verdict = &survey->verdict;
	uint32_t lost = 0, loops = 0, example = ROUTE_NONE;

	for (uint32_t at = 0; at < self->graph->switch_count; at++) {
		uint8_t fate = self->trace.fate[at];

		if (fate == ROUTE_FATE_ARRIVES || switches[at].island != switches[home.at].island)
			continue;
		lost += fate == ROUTE_FATE_LOST;
		loops += fate == ROUTE_FATE_LOOPS;
		example = MIN(example, at);
	}
	if (example == ROUTE_NONE)
		return;

	pthread_mutex_lock(&self->task->lock);
	route_lids_add(&survey->faulty, lid);
	verdict->unreachable += lost;
	verdict->forwarding_loops += loops;
	if (!verdict->broken_lid || lid < verdict->broken_lid) {
		verdict->broken_lid = (uint16_t)lid;
		verdict->broken_node = switches[example].node;
	}
	pthread_mutex_unlock(&self->task->lock);
}

static void survey_block(struct surveyor *self, uint32_t block)
{
	const struct route_graph *graph = self->graph;
	const struct route_lids *lids = self->task->subject->lids;
	uint64_t wanted = lids ? lids->blocks[block] : UINT64_MAX;
	uint32_t first = block * ROUTE_BLOCK_LIDS;

	for (unsigned offset = 0; offset < ROUTE_BLOCK_LIDS; offset++)
		if (graph->homes[first + offset].at == ROUTE_NONE)
			wanted &= ~(UINT64_C(1) << offset);
	if (!wanted)
		return;
	route_columns_read(self->columns, self->task->subject->rows, graph->switch_count, first,
			   wanted);
	for (; wanted; wanted &= wanted - 1) {
		uint32_t offset = (uint32_t)__builtin_ctzll(wanted);
		const uint8_t *column = self->columns + (size_t)offset * graph->switch_count;
		struct route_home home = graph->homes[first + offset];

		route_trace_column(&self->trace, graph, column, home);
		note_routes(self, column, home);
		if (self->trace.count < graph->switch_count)
			note_faults(self, first + offset, home);
	}
}

static int survey_blocks(void *context, struct route_jobs *jobs)
{
	struct task *task = context;
	const struct route_graph *graph = task->subject->graph;
	struct surveyor self = {
		.task = task,
		.graph = graph,
		.columns = calloc(graph->switch_count + 1, ROUTE_BLOCK_LIDS),
		.flow = calloc(graph->switch_count + 1, sizeof(*self.flow)),
		.load = calloc(graph->channel_count + 1, sizeof(*self.load)),
	};
	int rc = route_trace_init(&self.trace, graph);
	unsigned block;

	if (!self.columns || !self.flow || !self.load)
		rc = -ENOMEM;
	while (!rc && route_jobs_take(jobs, &block))
		survey_block(&self, block);
	if (self.load) {
		pthread_mutex_lock(&task->lock);
		for (uint32_t channel = 0; channel < graph->channel_count; channel++)
			task->survey->load[channel] += self.load[channel];
		pthread_mutex_unlock(&task->lock);
	}
	route_trace_free(&self.trace);
	free(self.load);
	free(self.flow);
	free(self.columns);
	return rc;
}

int route_survey_credits(struct route_verdict *verdict, const struct route_turns *turns,
			 const struct route_subject *subject)
{
	struct route_turn_search search;

	if (route_turn_search_init(&search, subject->graph))
		return -ENOMEM;
	verdict->cycle_length = route_turns_find_cycle(turns, subject->graph, &search);
	verdict->credit_loop = verdict->cycle_length != 0;
	for (uint32_t i = 0; i < MIN(verdict->cycle_length, ROUTE_CYCLE_SHOWN); i++)
		verdict->cycle[i] =
			route_channel_port(subject->graph, subject->topo, search.stack[i]);
	route_turn_search_free(&search);
	return 0;
}

int route_survey_routes(struct route_survey *survey, const struct route_subject *subject)
{
	struct task task = { survey, subject, PTHREAD_MUTEX_INITIALIZER };

	route_survey_free(survey);
	*survey = (struct route_survey){ .verdict.broken_node = TOPO_NONE };
	survey->load = calloc(subject->graph->channel_count + 1, sizeof(*survey->load));
	if (!survey->load || route_turns_reset(&survey->turns, subject->graph) ||
	    route_turns_reset(&survey->switch_turns, subject->graph))
		return -ENOMEM;
	return route_workers_run(subject->threads, subject->graph->lid_count / ROUTE_BLOCK_LIDS,
				 survey_blocks, &task);
}

int route_survey_all(struct route_survey *survey, const struct route_subject *subject)
{
	int rc = route_survey_routes(survey, subject);
	return rc ? rc : route_survey_credits(&survey->verdict, &survey->turns, subject);
}

void route_survey_free(struct route_survey *survey)
{
	route_turns_free(&survey->turns);
	route_turns_free(&survey->switch_turns);
	free(survey->load);
	survey->load = NULL;
}
