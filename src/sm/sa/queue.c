/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sa/queue.h"

#include "sm/sa/reports.h"
#include "sm/sa/request.h"

enum {
	TURNS_PER_RUN = 32,
	MULTIPATH_SIZE_MAX = IB_SA_HEADER_SIZE + sizeof(struct ib_multipath_record) +
			     2 * UINT8_MAX * IB_GID_SIZE,
};

static size_t weight(size_t size)
{
	return DIV_ROUND_UP(size, IB_MAD_SIZE);
}

static void finish(struct sa_request *request)
{
	request->client->waiting -= weight(request->size);
	request->sa->stats.waiting -= weight(request->size);
	sa_request_destroy(request);
}

static void drop(struct sa *sa, const struct mad_received *received, uint64_t *counter,
		 const char *reason)
{
	++*counter;
	if (log_limit_allows(&sa->complaints, sa->time.now_ms))
		log_warning("the SA dropped a request from LID %u: %s", be16toh(received->from.lid),
			    reason);
}

/* What is wrong with a MAD, or NULL. */
static const char *find_fault(const struct mad_received *received)
{
	const struct umad_hdr *header = received->mad;

	if (received->size < IB_SA_HEADER_SIZE)
		return "it is shorter than its header";
	if (header->base_version != UMAD_BASE_VERSION ||
	    header->mgmt_class != UMAD_CLASS_SUBN_ADM ||
	    header->class_version != UMAD_SA_CLASS_VERSION)
		return "its class or version is wrong";
	switch (header->method) {
	case UMAD_METHOD_GET:
	case UMAD_METHOD_SET:
	case UMAD_METHOD_REPORT_RESP:
	case UMAD_SA_METHOD_GET_TABLE:
	case UMAD_SA_METHOD_GET_TRACE_TABLE:
	case UMAD_SA_METHOD_DELETE:
		return received->size > IB_MAD_SIZE ? "it is longer than one MAD" : NULL;
	case UMAD_SA_METHOD_GET_MULTI:
		return received->size > MULTIPATH_SIZE_MAX ? "it is too long" : NULL;
	default:
		return "its method is unknown";
	}
}

static bool has_room(const struct sa *sa, const struct sa_client *client, size_t size)
{
	size_t waiting = client->waiting + weight(size);

	return waiting <= SA_PORT_WAITING_ASSURED ||
	       (waiting <= SA_PORT_WAITING_MAX &&
		sa->stats.waiting + weight(size) <= SA_WAITING_MAX);
}

static void admit(struct sa *sa, const struct mad_received *received, uint32_t port, bool trusted)
{
	struct sa_client *client = sa_client(sa, sa->snapshot->topo->ports[port].guid);
	struct sa_request *request = NULL;

	if (client && has_room(sa, client, received->size))
		request = sa_request_create(sa, received);
	if (!request) {
		drop(sa, received, &sa->stats.overflows, "too many are waiting");
		return;
	}
	request->client = client;
	request->trusted = trusted;
	client->waiting += weight(request->size);
	sa->stats.waiting += weight(request->size);
	sa->stats.requests++;
	sa->stats.path_requests += request->type == &sa_path_records;
	list_append(&client->requests, &request->link);
	list_append_once(&sa->turns, &client->turn);
}

void sa_receive(struct sa *sa, const struct mad_received *received)
{
	const struct umad_sa_packet *packet;
	const char *fault;
	uint64_t key;
	uint32_t port;

	if (!received) {
		sa->stats.malformed++;
		return;
	}
	/* Reports keep their own time. */
	if (received->undelivered || !sa->master || !sa->snapshot)
		return;
	fault = find_fault(received);
	if (fault) {
		drop(sa, received, &sa->stats.malformed, fault);
		return;
	}
	packet = received->mad;
	key = ib_gid_half(packet->sm_key);
	port = sm_snapshot_find_lid(sa->snapshot, be16toh(received->from.lid));
	if (port == TOPO_NONE)
		drop(sa, received, &sa->stats.malformed, "no port has that LID");
	else if (packet->mad_hdr.method == UMAD_METHOD_REPORT_RESP)
		sa_reports_confirm(sa, sa->snapshot->topo->ports[port].guid,
				   (uint32_t)be64toh(packet->mad_hdr.tid));
	else if (key && key != sa->policy->config.sa_key)
		drop(sa, received, &sa->stats.wrong_keys, "its key is not sa_key");
	else
		admit(sa, received, port, key != 0);
}

/* Even a request that changed nothing is held: it may repeat one that is still being stored. */
static void conclude(struct sa *sa, struct sa_request *request)
{
	uint8_t method = request->query.mad_hdr.method;

	if (!request->status && (method == UMAD_METHOD_SET || method == UMAD_SA_METHOD_DELETE)) {
		list_remove(&request->link);
		list_append(&sa->held, &request->link);
		return;
	}
	sa_request_answer(request);
	finish(request);
}

void sa_queue_serve(struct sa *sa)
{
	for (int turn = 0; turn < TURNS_PER_RUN && !list_empty(&sa->turns); turn++) {
		struct sa_client *client = list_first(&sa->turns, struct sa_client, turn);
		struct sa_request *request = list_first(&client->requests, struct sa_request, link);

		if (sa_request_step(request))
			conclude(sa, request);
		list_remove(&client->turn);
		if (!list_empty(&client->requests))
			list_append(&sa->turns, &client->turn);
	}
}

static void stamp_new_requests(struct sa *sa)
{
	for (struct list *link = sa->held.prev; link != &sa->held; link = link->prev) {
		struct sa_request *request = container_of(link, struct sa_request, link);

		if (request->tree_deadline_ms)
			break;
		request->store_ticket = sa->store_ticket;
		request->tree_ticket = request->type == &sa_member_records ? sa->tree_ticket : 0;
		request->tree_deadline_ms = sa->time.now_ms + SA_TREE_WAIT_MS;
	}
}

uint64_t sa_queue_acknowledge(struct sa *sa)
{
	stamp_new_requests(sa);
	list_for_each_safe (struct sa_request, request, &sa->held, link) {
		if (request->store_ticket > sa->stored_ticket)
			break;
		if (request->tree_ticket > sa->programmed_ticket &&
		    request->tree_deadline_ms > sa->time.now_ms)
			return request->tree_deadline_ms;
		sa_request_answer(request);
		finish(request);
	}
	return 0;
}

void sa_queue_clear(struct sa *sa)
{
	list_for_each_safe (struct sa_client, client, &sa->turns, turn) {
		list_splice(&sa->held, &client->requests);
		list_remove(&client->turn);
	}
	list_for_each_safe (struct sa_request, request, &sa->held, link)
		finish(request);
}
