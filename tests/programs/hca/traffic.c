/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "traffic.h"

#include <errno.h>
#include <rdma/rdma_verbs.h>
#include <stdlib.h>
#include <string.h>

/* Links last until the program ends. */
static struct link links[16];
static _Atomic unsigned link_count;

static void post_receive(struct link *link)
{
	CHECK(!rdma_post_recv(link->id, NULL, link->memory + LARGE, LARGE, link->mr));
}

static struct link *equip(struct rdma_cm_id *id, struct region *own, struct rdma_conn_param *param)
{
	struct ibv_qp_init_attr init = { .cap = { 4, 4, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	struct link *link = &links[link_count++];

	CHECK(!rdma_create_qp(id, NULL, &init));
	link->id = id;
	link->memory = calloc(3, LARGE);
	link->mr = ibv_reg_mr(id->pd, link->memory, (size_t)3 * LARGE,
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
				      IBV_ACCESS_REMOTE_READ);
	CHECK(link->mr);
	post_receive(link);
	*own = (struct region){ (uintptr_t)link->memory + (size_t)2 * LARGE, link->mr->rkey };
	*param = (struct rdma_conn_param){ .private_data = own,
					   .private_data_len = sizeof(*own),
					   .responder_resources = 1,
					   .initiator_depth = 1,
					   .retry_count = 7,
					   .rnr_retry_count = 7 };
	return link;
}

struct link *link_dial(uint16_t port)
{
	struct rdma_cm_id *id = route_to(new_id(RDMA_PS_TCP), own_address(port));
	struct rdma_conn_param param;
	struct region own;
	struct link *link = equip(id, &own, &param);

	CHECK(!rdma_connect(id, &param));
	memcpy(&link->peer, expect(id->channel, RDMA_CM_EVENT_ESTABLISHED)->param.conn.private_data,
	       sizeof(link->peer));
	return link;
}

struct link *link_accept(struct rdma_cm_id *listener)
{
	const struct rdma_cm_event *request =
		expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	struct rdma_conn_param param;
	struct region own;
	struct link *link = equip(request->id, &own, &param);

	memcpy(&link->peer, request->param.conn.private_data, sizeof(link->peer));
	CHECK(!rdma_migrate_id(link->id, rdma_create_event_channel()));
	CHECK(!rdma_accept(link->id, &param));
	expect(link->id->channel, RDMA_CM_EVENT_ESTABLISHED);
	return link;
}

static struct ibv_wc complete(struct link *link, bool send)
{
	struct ibv_wc completion;

	while ((send ? rdma_get_send_comp : rdma_get_recv_comp)(link->id, &completion) != 1)
		CHECK(errno == EINTR);
	return completion;
}

enum ibv_wc_status link_try(struct link *link, enum ibv_wr_opcode opcode, uint32_t size)
{
	struct ibv_sge buffer = { (uintptr_t)link->memory, size, link->mr->lkey };
	struct ibv_send_wr *refused, request = {
		.opcode = opcode,
		.sg_list = &buffer,
		.num_sge = !!size,
		.wr.rdma = { link->peer.address, link->peer.rkey },
	};

	CHECK(!ibv_post_send(link->id->qp, &request, &refused));
	return complete(link, true).status;
}

struct ibv_wc link_receive(struct link *link)
{
	struct ibv_wc completion = complete(link, false);

	if (!completion.status)
		post_receive(link);
	return completion;
}

static bool is_all(const uint8_t *bytes, size_t size, uint8_t value)
{
	return bytes[0] == value && !memcmp(bytes, bytes + 1, size - 1);
}

void link_exercise(struct link *link, int rounds)
{
	for (int round = 0; round < 2 * rounds; round++) {
		uint32_t size = round % 2 ? LARGE : 8;
		uint8_t value = (uint8_t)(round % UINT8_MAX + 1);
		struct ibv_wc echo;

		memset(link->memory, value, size);
		CHECK(!link_try(link, IBV_WR_RDMA_WRITE, size));
		memset(link->memory, 0, size);
		CHECK(!link_try(link, IBV_WR_RDMA_READ, size));
		CHECK(is_all(link->memory, size, value));
		CHECK(!link_try(link, IBV_WR_SEND, size));
		echo = link_receive(link);
		CHECK(!echo.status && echo.byte_len == size);
		CHECK(is_all(link->memory + LARGE, size, value));
	}
}

void link_serve(struct link *link)
{
	for (;;) {
		struct ibv_wc message = link_receive(link);

		CHECK(!message.status);
		if (!message.byte_len)
			break;
		CHECK(!memcmp(link->memory + LARGE, link->memory + (size_t)2 * LARGE,
			      message.byte_len));
		memcpy(link->memory, link->memory + LARGE, message.byte_len);
		CHECK(!link_try(link, IBV_WR_SEND, message.byte_len));
	}
	expect(link->id->channel, RDMA_CM_EVENT_DISCONNECTED);
}

void link_finish(struct link *link)
{
	CHECK(!link_try(link, IBV_WR_SEND, 0));
	CHECK(!rdma_disconnect(link->id));
}
