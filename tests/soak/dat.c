/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* wire.h on DAT. */
#include "wire.h"

#include <dat2/udat.h>

enum {
	QUEUE_LENGTH = 16
};

static DAT_IA_HANDLE adapter;
static DAT_PZ_HANDLE zone;
static DAT_EVD_HANDLE alarms, requests;
static struct wire_memory memory;
static bool dead;

static struct connection {
	DAT_EVD_HANDLE receives, sends, changes;
	DAT_EP_HANDLE endpoint;
	DAT_LMR_HANDLE region;
	DAT_LMR_CONTEXT local_key;
} now;

static bool await(DAT_EVD_HANDLE queue, DAT_EVENT_NUMBER number, DAT_EVENT *event)
{
	DAT_COUNT more;

	return !dat_evd_wait(queue, PATIENCE_MS * 1000, 1, event, &more) &&
	       event->event_number == number;
}

static bool make_queue(DAT_EVD_FLAGS flags, DAT_EVD_HANDLE *queue)
{
	return !dat_evd_create(adapter, QUEUE_LENGTH, DAT_HANDLE_NULL, flags, queue);
}

bool wire_open(const char *name, bool listening)
{
	DAT_PSP_HANDLE listener;

	dead = false;
	alarms = adapter = DAT_HANDLE_NULL;
	return !dat_ia_open((char *)name, QUEUE_LENGTH, &alarms, &adapter) &&
	       !dat_pz_create(adapter, &zone) &&
	       (!listening ||
		(make_queue(DAT_EVD_CR_FLAG, &requests) &&
		 !dat_psp_create(adapter, SOAK_PORT, requests, DAT_PSP_CONSUMER_FLAG, &listener)));
}

void wire_close(void)
{
	if (adapter)
		dat_ia_close(adapter, DAT_CLOSE_ABRUPT_FLAG);
}

bool wire_is_dead(void)
{
	DAT_EVENT event;

	while (!dat_evd_dequeue(alarms, &event))
		dead |= event.event_number == DAT_ASYNC_ERROR_IA_CATASTROPHIC;
	return dead;
}

static DAT_LMR_TRIPLET piece_of(void *start, size_t size)
{
	return (DAT_LMR_TRIPLET){ .virtual_address = (uintptr_t)start,
				  .segment_length = size,
				  .lmr_context = now.local_key };
}

static bool post_receive(void)
{
	DAT_LMR_TRIPLET piece = piece_of(memory.inbox, memory.inbox_size);

	return !dat_ep_post_recv(now.endpoint, 1, &piece, (DAT_DTO_COOKIE){ 0 },
				 DAT_COMPLETION_DEFAULT_FLAG);
}

static bool make_endpoint(uint64_t *key)
{
	DAT_RMR_CONTEXT remote_key;
	DAT_VADDR start;
	DAT_VLEN size;

	if (!make_queue(DAT_EVD_DTO_FLAG, &now.receives) ||
	    !make_queue(DAT_EVD_DTO_FLAG, &now.sends) ||
	    !make_queue(DAT_EVD_CONNECTION_FLAG, &now.changes) ||
	    dat_ep_create(adapter, zone, now.receives, now.sends, now.changes, NULL,
			  &now.endpoint) ||
	    dat_lmr_create(adapter, DAT_MEM_TYPE_VIRTUAL,
			   (DAT_REGION_DESCRIPTION){ .for_va = memory.start }, memory.size, zone,
			   DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &now.region, &now.local_key,
			   &remote_key, &size, &start))
		return false;
	*key = remote_key;
	return post_receive();
}

static bool accept_one(void)
{
	DAT_EVENT event;

	return await(requests, DAT_CONNECTION_REQUEST_EVENT, &event) &&
	       !dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, now.endpoint, 0,
			      NULL);
}

bool wire_join(const struct sockaddr_in *server, const struct wire_memory *given, uint64_t *key)
{
	DAT_EVENT event;

	memory = *given;
	if (!make_endpoint(key))
		return false;
	if (server ? dat_ep_connect(now.endpoint, (DAT_IA_ADDRESS_PTR)server, SOAK_PORT,
				    PATIENCE_MS * 1000, 0, NULL, DAT_QOS_BEST_EFFORT,
				    DAT_CONNECT_DEFAULT_FLAG)
		   : !accept_one())
		return false;
	return await(now.changes, DAT_CONNECTION_EVENT_ESTABLISHED, &event);
}

void wire_hang_up(void)
{
	const DAT_EVD_HANDLE queues[] = { now.receives, now.sends, now.changes };

	if (now.endpoint) {
		dat_ep_disconnect(now.endpoint, DAT_CLOSE_ABRUPT_FLAG);
		dat_ep_free(now.endpoint);
	}
	if (now.region)
		dat_lmr_free(now.region);
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
		if (queues[i])
			dat_evd_free(queues[i]);
	}
	now = (struct connection){ 0 };
}

static bool complete(DAT_EVD_HANDLE queue, size_t *size)
{
	DAT_EVENT event;

	if (!await(queue, DAT_DTO_COMPLETION_EVENT, &event))
		return false;
	*size = event.event_data.dto_completion_event_data.transfered_length;
	return event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS;
}

bool wire_transfer(enum wire_operation operation, void *local, size_t size,
		   struct wire_place remote)
{
	const DAT_COMPLETION_FLAGS flags = DAT_COMPLETION_DEFAULT_FLAG;
	const DAT_DTO_COOKIE cookie = { 0 };
	DAT_LMR_TRIPLET near = piece_of(local, size);
	DAT_RMR_TRIPLET far = { .virtual_address = remote.address,
				.segment_length = size,
				.rmr_context = remote.key };
	DAT_RETURN rc;

	if (operation == WIRE_SEND)
		rc = dat_ep_post_send(now.endpoint, 1, &near, cookie, flags);
	else if (operation == WIRE_READ)
		rc = dat_ep_post_rdma_read(now.endpoint, 1, &near, cookie, &far, flags);
	else
		rc = dat_ep_post_rdma_write(now.endpoint, 1, &near, cookie, &far, flags);
	return !rc && complete(now.sends, &size);
}

bool wire_receive(size_t *size)
{
	return complete(now.receives, size) && post_receive();
}
