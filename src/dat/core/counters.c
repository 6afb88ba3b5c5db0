/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A counter's value is its total less a baseline, so a reset never races with the data path. */
#include "dat/core/counters.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define IA_NAME(name)  "DCNT_IA_" #name,
#define EP_NAME(name)  "DCNT_EP_" #name,
#define EVD_NAME(name) "DCNT_EVD_" #name,

enum {
	FIRST_PORT_COUNTER = DCNT_IA_LNK_ERR_RCV
};

static const char *const ia_names[] = { DAT_IA_COUNTER_LIST(IA_NAME) };
static const char *const ep_names[] = { DAT_EP_COUNTER_LIST(EP_NAME) };
static const char *const evd_names[] = { DAT_EVD_COUNTER_LIST(EVD_NAME) };

/* Under the port's folder in sysfs, in the order of the counters. */
static const char *const port_files[DCNT_IA_ALL_COUNTERS - FIRST_PORT_COUNTER] = {
	"counters/port_rcv_errors",
	"counters/port_rcv_remote_physical_errors",
	"counters/port_rcv_constraint_errors",
	"counters/port_xmit_discards",
	"counters/port_xmit_constraint_errors",
	"counters/local_link_integrity_errors",
	"counters/excessive_buffer_overrun_errors",
	"counters/port_rcv_switch_relay_errors",
	"counters/port_xmit_wait",
	"hw_counters/rq_num_rae",
	"hw_counters/rq_num_oos",
	"hw_counters/rq_num_rire",
	"hw_counters/rq_num_udsdprd",
	"hw_counters/sq_num_rae",
	"hw_counters/sq_num_oos",
	"hw_counters/sq_num_rire",
	"hw_counters/sq_num_rree",
	"hw_counters/sq_num_tree",
};

/* An object's counters at one moment. */
struct sample {
	int count;
	const char *const *names;
	DAT_UINT64 *baselines, totals[DCNT_IA_ALL_COUNTERS];
};

static int group_of(int counter)
{
	if (counter >= DCNT_IA_DIAG_ERR_RQ_RAE)
		return DCNT_IA_DIAG;
	return counter >= FIRST_PORT_COUNTER ? DCNT_IA_LNK : DCNT_IA_CM;
}

/* 0 if the adapter has no such counter. */
static DAT_UINT64 read_port_counter(const struct dapl_ia *ia, int counter)
{
	char path[PATH_MAX], text[32];
	DAT_UINT64 value = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/%u/%s", ia->port.device,
		 ia->port.number, port_files[counter - FIRST_PORT_COUNTER]);
	file = fopen(path, "re");
	if (file && fgets(text, sizeof(text), file))
		value = strtoull(text, NULL, 10);
	if (file)
		fclose(file);
	return value;
}

static void sample_ia(struct dapl_ia *ia, struct sample *sample)
{
	for (int counter = FIRST_PORT_COUNTER; counter < DCNT_IA_ALL_COUNTERS; counter++)
		if (ia->port_counters_run[group_of(counter)])
			ia->counters[counter] = read_port_counter(ia, counter);
	*sample = (struct sample){ DCNT_IA_ALL_COUNTERS, ia_names, ia->baselines, { 0 } };
	memcpy(sample->totals, ia->counters, sizeof(ia->counters));
}

static void add_posts(DAT_UINT64 *totals, struct dapl_queue *queue)
{
	static const int counters[DAT_IB_DTO_COLLECTIVES] = {
		[DAT_DTO_SEND] = DCNT_EP_POST_SEND,
		[DAT_DTO_RDMA_WRITE] = DCNT_EP_POST_WRITE,
		[DAT_DTO_RDMA_READ] = DCNT_EP_POST_READ,
		[DAT_DTO_RECEIVE] = DCNT_EP_POST_RECV,
		[DAT_IB_DTO_RDMA_WRITE_IMMED] = DCNT_EP_POST_WRITE_IMM,
		[DAT_IB_DTO_SEND_UD] = DCNT_EP_POST_SEND_UD,
		[DAT_IB_DTO_RECV_UD] = DCNT_EP_POST_RECV,
	};
	DAPL_HOLD(&queue->lock);

	for (size_t operation = 0; operation < ARRAY_SIZE(counters); operation++)
		if (counters[operation]) {
			totals[counters[operation]] += queue->posts[operation];
			totals[counters[operation] + 1] += queue->posted_bytes[operation];
		}
	totals[DCNT_EP_POST_CMP_SWAP] += queue->posts[DAT_IB_DTO_CMP_SWAP];
	totals[DCNT_EP_POST_FETCH_ADD] += queue->posts[DAT_IB_DTO_FETCH_ADD];
}

static void add_arrivals(DAT_UINT64 *totals, const struct dapl_queue *queue)
{
	static const int operations[] = { DAT_DTO_RECEIVE, DAT_IB_DTO_RECV_UD,
					  DAT_IB_DTO_RECV_MSG_IMMED, DAT_IB_DTO_RECV_IMMED };
	DAPL_HOLD(&queue->evd->lock);

	for (size_t index = 0; index < ARRAY_SIZE(operations); index++) {
		totals[DCNT_EP_RECV + 2 * index] = queue->arrivals[operations[index]];
		totals[DCNT_EP_RECV + 2 * index + 1] = queue->arrived_bytes[operations[index]];
	}
}

static void sample_ep(struct dapl_ep *ep, struct sample *sample)
{
	*sample = (struct sample){
		DCNT_EP_ALL_COUNTERS,
		ep_names,
		ep->baselines,
		{ [DCNT_EP_CONNECT] = ep->connects, [DCNT_EP_DISCONNECT] = ep->disconnects }
	};
	add_posts(sample->totals, &ep->requests);
	add_posts(sample->totals, &ep->receives);
	if (ep->qp)
		add_arrivals(sample->totals, &ep->receives);
}

static void sample_evd(struct dapl_evd *evd, struct sample *sample)
{
	DAT_UINT64 *totals = sample->totals;
	DAPL_HOLD(&evd->lock);

	*sample = (struct sample){ DCNT_EVD_ALL_COUNTERS, evd_names, evd->baselines, { 0 } };
	memcpy(totals, evd->counters, sizeof(evd->counters));
	/* Dequeuing keeps one count for each outcome, and the sums are made here. */
	totals[DCNT_EVD_DEQUEUE_FOUND] += totals[DCNT_EVD_DEQUEUE_POLL_FOUND];
	totals[DCNT_EVD_DEQUEUE] =
		totals[DCNT_EVD_DEQUEUE_FOUND] + totals[DCNT_EVD_DEQUEUE_NOT_FOUND];
	if (evd->cq)
		totals[DCNT_EVD_DEQUEUE_POLL] =
			totals[DCNT_EVD_DEQUEUE_POLL_FOUND] + totals[DCNT_EVD_DEQUEUE_NOT_FOUND];
}

/* Prints if there is no `values`. A single counter keeps its place in `values`. */
static DAT_RETURN report(DAT_HANDLE handle, int counter, DAT_UINT64 *values, bool reset)
{
	int type = dapl_handle_type(handle);
	struct dapl_object *object;
	struct sample sample;
	bool all;

	if (type != DAT_HANDLE_TYPE_IA && type != DAT_HANDLE_TYPE_EP && type != DAT_HANDLE_TYPE_EVD)
		return BAD_ANY_HANDLE;
	object = dapl_handle_object(handle);
	DAPL_HOLD(&object->ia->lock);
	if (type == DAT_HANDLE_TYPE_IA)
		sample_ia(object->ia, &sample);
	else if (type == DAT_HANDLE_TYPE_EP)
		sample_ep((struct dapl_ep *)object, &sample);
	else
		sample_evd((struct dapl_evd *)object, &sample);
	if (counter < 0 || counter > sample.count)
		return BAD_ARGUMENT(2);
	all = counter == sample.count;
	for (int index = all ? 0 : counter; index < counter + !all; index++) {
		DAT_UINT64 value = sample.totals[index] - sample.baselines[index];

		if (values)
			values[index] = value;
		else if (value || !all)
			printf("%s = %" PRIu64 "\n", sample.names[index], value);
		if (reset)
			sample.baselines[index] = sample.totals[index];
	}
	return DAT_SUCCESS;
}

DAT_RETURN dapl_counters_query(DAT_HANDLE handle, int counter, DAT_UINT64 *values, bool reset)
{
	return values ? report(handle, counter, values, reset) : BAD_ARGUMENT(3);
}

DAT_RETURN dapl_counters_print(DAT_HANDLE handle, int counter, bool reset)
{
	return report(handle, counter, NULL, reset);
}

/* Starting counts from zero. Stopping keeps a port's values; the connections' always count. */
static void run_group(struct dapl_ia *ia, int group, bool run)
{
	struct sample sample;

	ia->port_counters_run[group] |= run;
	sample_ia(ia, &sample);
	ia->port_counters_run[group] = run;
	for (int counter = DCNT_IA_CM_LISTEN; run && counter < DCNT_IA_ALL_COUNTERS; counter++)
		if (group_of(counter) == group)
			ia->baselines[counter] = sample.totals[counter];
}

DAT_RETURN dapl_counters_run(DAT_IA_HANDLE handle, int group, bool run)
{
	struct dapl_ia *ia = dapl_ia_find(handle);

	if (!ia)
		return BAD_HANDLE(IA);
	if (group < DCNT_IA_CM || group > DCNT_IA_DIAG)
		return BAD_ARGUMENT(2);
	DAPL_HOLD(&ia->lock);
	run_group(ia, group, run);
	return DAT_SUCCESS;
}

void dapl_counters_opened(struct dapl_ia *ia)
{
	if (dapl_log_types & (DAPL_LOG_LINK_ERRORS | DAPL_LOG_LINK_WARNINGS))
		run_group(ia, DCNT_IA_LNK, true);
	if (dapl_log_types & DAPL_LOG_DIAGNOSTICS)
		run_group(ia, DCNT_IA_DIAG, true);
}

static enum dapl_log_type log_type_of(int counter)
{
	if (counter >= DCNT_IA_DIAG_ERR_RQ_RAE)
		return DAPL_LOG_DIAGNOSTICS;
	if (counter >= FIRST_PORT_COUNTER)
		return counter >= DCNT_IA_LNK_WARN_RCV_SW_RELAY ? DAPL_LOG_LINK_WARNINGS
								: DAPL_LOG_LINK_ERRORS;
	if (counter >= DCNT_IA_CM_LISTEN)
		return counter >= DCNT_IA_CM_ERR ? DAPL_LOG_CM_ERRORS : DAPL_LOG_CM_STATISTICS;
	return DAPL_LOG_ADAPTER_STATISTICS;
}

void dapl_counters_closing(struct dapl_ia *ia)
{
	struct sample sample;

	sample_ia(ia, &sample);
	for (int counter = 0; counter < sample.count; counter++)
		if (sample.totals[counter] != sample.baselines[counter])
			dapl_log(DAPL_LOG_COUNTERS | log_type_of(counter), "%s: %s = %" PRIu64,
				 ia->entry->info.ia_name, ia_names[counter],
				 sample.totals[counter] - sample.baselines[counter]);
}
