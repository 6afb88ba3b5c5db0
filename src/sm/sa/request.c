/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sa/request.h"

#include "ib/mad.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	TURN_WORK = 256,
	SMALL_TABLE_BYTES = 4096, /* allowed whatever else is being built */
};

static const struct sa_record_type *const types[] = {
	&sa_path_records,    &sa_member_records,
	&sa_service_records, &sa_class_port_info,
	&sa_node_records,    &sa_port_info_records,
	&sa_link_records,    &sa_switch_info_records,
	&sa_sm_info_records, &sa_guid_info_records,
	&sa_pkey_records,    &sa_sl2vl_records,
	&sa_lft_records,     &sa_vl_arbitration_records,
	&sa_mft_records,     &sa_multipath_records,
	&sa_inform_info,     &sa_inform_records,
};

static struct sa_request *allocate(struct sa *sa, size_t mad_size)
{
	if (mad_size == IB_MAD_SIZE && sa->spare_count)
		return sa->spares[--sa->spare_count];
	return malloc(offsetof(struct sa_request, query) + mad_size);
}

/* The answer's memory, if it has any of its own. */
static void *long_reply(struct sa_request *request)
{
	return request->reply == &request->short_reply ? NULL : request->reply;
}

struct sa_request *sa_request_create(struct sa *sa, const struct mad_received *received)
{
	size_t size = MAX(received->size, IB_MAD_SIZE);
	struct sa_request *request = allocate(sa, size);

	if (!request)
		return NULL;
	memset(request, 0, offsetof(struct sa_request, mask));
	memcpy((char *)request + offsetof(struct sa_request, query), received->mad, size);
	request->reply = memset(&request->short_reply, 0, sizeof(request->short_reply));
	list_init(&request->link);
	request->sa = sa;
	request->from = received->from;
	request->from.qkey = htobe32(UMAD_QKEY);
	request->size = size;
	request->capacity = IB_MAD_SIZE;
	request->components = be64toh(request->query.comp_mask);
	for (size_t i = 0; i < ARRAY_SIZE(types) && !request->type; i++) {
		if (types[i]->attribute == be16toh(request->query.mad_hdr.attr_id))
			request->type = types[i];
	}
	return request;
}

void sa_request_destroy(struct sa_request *request)
{
	struct sa *sa = request->sa;

	sa->table_bytes -= request->capacity - IB_MAD_SIZE;
	list_remove(&request->link);
	sm_snapshot_release(request->snapshot);
	free(long_reply(request));
	if (request->size == IB_MAD_SIZE && sa->spare_count < ARRAY_SIZE(sa->spares))
		sa->spares[sa->spare_count++] = request;
	else
		free(request);
}

int sa_refuse(struct sa_request *request, int status, const char *format, ...)
{
	char reason[256];
	va_list arguments;

	if (!log_limit_allows(&request->sa->complaints, request->sa->time.now_ms))
		return status;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	log_warning("the SA refused %s from port 0x%016" PRIx64 " (LID %u): %s",
		    request->type->name, request->client->guid, be16toh(request->from.lid), reason);
	return status;
}

static void make_mask(struct sa_request *request)
{
	uint64_t components = request->components & ~request->ignored;
	size_t bit = 0;

	memset(request->mask, 0, sizeof(request->mask));
	request->has_mask = true;
	for (const uint16_t *width = request->type->widths; width && *width && components;
	     bit += *width++, components >>= 1) {
		if (!(components & 1))
			continue;
		if (*width % 8 == 0) {
			memset(request->mask + bit / 8, 0xff, *width / 8);
			continue;
		}
		for (size_t at = bit; at < bit + *width; at++)
			request->mask[at / 8] |= 0x80 >> at % 8;
	}
}

void sa_ignore(struct sa_request *request, uint64_t components)
{
	request->ignored |= components;
	request->has_mask = false;
}

bool sa_matches(struct sa_request *request, const void *record)
{
	if (!request->has_mask)
		make_mask(request);
	request->work++;
	for (size_t at = 0; at < request->type->size; at += sizeof(uint64_t)) {
		uint64_t have, want, mask;

		memcpy(&have, (const char *)record + at, sizeof(have));
		memcpy(&want, request->query.data + at, sizeof(want));
		memcpy(&mask, request->mask + at, sizeof(mask));
		if ((have ^ want) & mask)
			return false;
	}
	return true;
}

static size_t reply_size(const struct sa_request *request, size_t count)
{
	return IB_SA_HEADER_SIZE + count * request->type->size;
}

static int grow_reply(struct sa_request *request)
{
	size_t more = request->capacity;
	void *reply;

	if (request->capacity >= SA_TABLE_BYTES_MAX)
		return sa_refuse(request, IB_SA_STATUS(NO_RESOURCES),
				 "the table would exceed %d MiB; ask for part of it",
				 SA_TABLE_BYTES_MAX >> 20);
	if (more >= SMALL_TABLE_BYTES && request->sa->table_bytes + more > SA_TABLES_BYTES_MAX)
		return sa_refuse(request, IB_SA_STATUS(NO_RESOURCES),
				 "too many large tables are being built; ask again");
	reply = realloc(long_reply(request), request->capacity + more);
	if (!reply)
		return sa_refuse(request, IB_SA_STATUS(NO_RESOURCES), "out of memory");
	if (request->capacity == IB_MAD_SIZE)
		memcpy(reply, &request->short_reply, IB_MAD_SIZE);
	request->reply = reply;
	request->capacity += more;
	request->sa->table_bytes += more;
	return 0;
}

void sa_add(struct sa_request *request, const void *record)
{
	if (sa_is_done(request))
		return;
	if (request->count && request->query.mad_hdr.method == UMAD_METHOD_GET)
		request->status = IB_SA_STATUS(TOO_MANY_RECORDS);
	else if (reply_size(request, request->count + 1) > request->capacity)
		request->status = grow_reply(request);
	if (!request->status)
		memcpy((char *)request->reply + reply_size(request, request->count++), record,
		       request->type->size);
}

static int begin(struct sa_request *request)
{
	const struct sa_record_type *type = request->type;
	uint8_t method = request->query.mad_hdr.method;

	request->port = sm_snapshot_find_guid(request->snapshot, request->client->guid);
	if (!type)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	if (request->port == TOPO_NONE)
		return IB_SA_STATUS(REQ_DENIED);
	if ((method == UMAD_SA_METHOD_GET_MULTI) != (type == &sa_multipath_records) ||
	    method == UMAD_SA_METHOD_GET_TRACE_TABLE)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	if (method == UMAD_METHOD_SET)
		return type->set ? type->set(request) : UMAD_STATUS_ATTR_NOT_SUPPORTED;
	if (method == UMAD_SA_METHOD_DELETE)
		return type->remove ? type->remove(request) : UMAD_STATUS_ATTR_NOT_SUPPORTED;
	return type->find ? type->find(request) : UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

bool sa_request_step(struct sa_request *request)
{
	request->turn_ends = request->work + TURN_WORK;
	if (!request->snapshot) {
		request->snapshot = sm_snapshot_hold(request->sa->snapshot);
		request->status |= begin(request);
	}
	while (request->next_unit < request->end_unit && !sa_is_done(request)) {
		if (sa_turn_is_over(request))
			return false;
		request->type->list(request, request->next_unit);
		request->next_unit += !request->resume_at;
		if (++request->work > SA_REQUEST_WORK_MAX)
			request->status = sa_refuse(request, IB_SA_STATUS(NO_RESOURCES),
						    "the search is too wide; give more components");
	}
	sm_snapshot_release(request->snapshot);
	request->snapshot = NULL;
	return true;
}

/* The kernel holds a table until the client has taken it, and never says when that was. */
static int pay_for_table(struct sa_request *request, size_t size)
{
	uint64_t earned = request->sa->time.now_ms * SA_PORT_TABLE_BYTES_PER_MS;
	uint64_t spent = MAX(request->client->table_bytes_spent, earned) + size;

	if (spent - earned > SA_PORT_TABLE_BYTES_BURST)
		return sa_refuse(request, IB_SA_STATUS(NO_RESOURCES),
				 "it asks for large tables too often");
	request->client->table_bytes_spent = spent;
	return 0;
}

void sa_request_answer(struct sa_request *request)
{
	struct umad_sa_packet *reply = request->reply;
	uint8_t method = request->query.mad_hdr.method;
	bool table = method == UMAD_SA_METHOD_GET_TABLE || method == UMAD_SA_METHOD_GET_MULTI;
	size_t size = IB_MAD_SIZE;

	if (!request->status && table)
		request->status = pay_for_table(request, reply_size(request, request->count));
	else if (!request->status && !request->count)
		request->status = IB_SA_STATUS(NO_RECORDS);

	reply->mad_hdr = request->query.mad_hdr;
	reply->mad_hdr.method =
		method == UMAD_METHOD_SET ? UMAD_METHOD_GET_RESP : method | UMAD_METHOD_RESP_MASK;
	reply->mad_hdr.status = htobe16(request->status);
	reply->comp_mask = request->query.comp_mask;
	if (request->type == &sa_multipath_records)
		reply->mad_hdr.attr_id = htobe16(UMAD_SA_ATTR_PATH_REC);
	if (request->status) {
		request->sa->stats.refused += request->status != IB_SA_STATUS(NO_RECORDS);
		memcpy(reply->data, request->query.data, sizeof(reply->data));
	} else if (request->count) {
		reply->attr_offset = htobe16(request->type->size / sizeof(uint64_t));
	}
	if (!request->status && table) {
		reply->rmpp_hdr =
			(struct umad_rmpp_hdr){ .rmpp_version = UMAD_RMPP_VERSION,
						.rmpp_type = IB_RMPP_DATA,
						.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE };
		size = reply_size(request, request->count);
	}
	request->sa->io.send(request->sa->io.context, &request->from, reply, size);
}
