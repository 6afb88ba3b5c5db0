/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A connection's two channels. Only this file knows which are ours and which are the proxy's. */
#include "dat/mcm/engine.h"
#include "mix/socket.h"

#include <endian.h>
#include <sys/mman.h>

enum {
	BATCH = 32,
	INLINE_BYTES = MIX_FRAME_HEADER + 128,
};

static bool sends_by_proxy(const struct mcm_qp *qp)
{
	return mix_sends_by_proxy(qp->engine->kind);
}

static bool receives_by_proxy(const struct mcm_qp *qp)
{
	return mix_receives_by_proxy(qp->engine->kind);
}

static int command(struct mcm_qp *qp, struct mix_command command)
{
	struct mcm_engine *engine = qp->engine;

	command.call = qp->call;
	if (!mix_ring_put(&engine->rings.commands, &command, sizeof(command)))
		return -ENOBUFS;
	mix_ring_publish(&engine->rings.commands);
	mix_bell_ring(engine->bell, &engine->rings.board->proxy_asleep);
	return 0;
}

static uint64_t work_id(const struct mcm_qp *qp, enum mix_work work)
{
	return (uint64_t)work << 32 | qp->call;
}

int mcm_path_restock(struct mcm_qp *qp, uint32_t slot)
{
	struct ibv_sge piece = { (uintptr_t)mcm_slot(&qp->in, slot),
				 MIX_FRAME_HEADER + qp->in.segment_bytes, 0 };
	struct ibv_recv_wr *bad, request = { work_id(qp, MIX_RECEIVE), NULL, &piece, 1 };

	if (receives_by_proxy(qp))
		return command(qp, (struct mix_command){ .work = MIX_RECEIVE, .slot = slot });
	piece.lkey = qp->own_mr->lkey;
	return -ibv_post_recv(qp->channels.receive, &request, &bad);
}

static void take_slot(struct mcm_qp *qp, struct mcm_load load, int rc)
{
	qp->loads[qp->slots_taken++ % qp->out.count] = load;
	if (rc)
		mcm_requests_blame(qp, qp->oldest, IBV_WC_LOC_QP_OP_ERR);
}

static int post(struct mcm_qp *qp, struct ibv_send_wr *request)
{
	struct ibv_send_wr *bad;

	request->wr_id = work_id(qp, MIX_SEND);
	return ibv_post_send(qp->channels.send, request, &bad);
}

static int send_own(struct mcm_qp *qp, uint32_t length, const struct mcm_span *span)
{
	struct ibv_sge pieces[1 + MCM_SEGMENTS_MAX];
	struct ibv_send_wr request = { .sg_list = pieces, .num_sge = 1, .opcode = IBV_WR_SEND };

	pieces[0] = (struct ibv_sge){ (uintptr_t)mcm_slot(&qp->out, qp->slots_taken),
				      MIX_FRAME_HEADER + (span ? 0 : length), qp->own_mr->lkey };
	for (uint32_t index = 0; span && index < span->count; index++)
		pieces[request.num_sge++] = span->pieces[index];
	if (!span && pieces[0].length <= qp->channels.inline_bytes)
		request.send_flags = IBV_SEND_INLINE;
	return post(qp, &request);
}

void mcm_path_send(struct mcm_qp *qp, uint32_t length, const struct mcm_span *span,
		   struct mcm_load load)
{
	struct mix_command order = { .work = MIX_SEND,
				     .slot = qp->slots_taken % qp->out.count,
				     .length = MIX_FRAME_HEADER + length };

	take_slot(qp, load, sends_by_proxy(qp) ? command(qp, order) : send_own(qp, length, span));
}

void mcm_path_access(struct mcm_qp *qp, const struct mcm_request *request, uint32_t offset,
		     uint32_t length, const struct mcm_span *span, struct mcm_load load)
{
	uint64_t address = request->address + offset;
	int rc;

	if (span)
		rc = post(qp, &(struct ibv_send_wr){ .sg_list = (struct ibv_sge *)span->pieces,
						     .num_sge = (int)span->count,
						     .opcode = request->op == MCM_READ
								       ? IBV_WR_RDMA_READ
								       : IBV_WR_RDMA_WRITE,
						     .wr.rdma = { address, request->key } });
	else
		rc = command(qp, (struct mix_command){ .work = MIX_WRITE,
						       .slot = qp->slots_taken % qp->out.count,
						       .length = length,
						       .key = request->key,
						       .address = address });
	take_slot(qp, load, rc);
}

static void dispatch(struct mcm_engine *engine, const struct mix_completion *completion)
{
	struct mcm_qp *qp = map_get_pointer(&engine->qps, completion->call);

	if (!qp || qp->state == MCM_DEAD)
		return;
	if (completion->work == MIX_RECEIVE)
		mcm_qp_arrived(qp, completion->status, completion->length);
	else
		mcm_qp_sent(qp, completion->status);
	list_append_once(&engine->restless, &qp->restless);
}

bool mcm_paths_collect(struct mcm_engine *engine)
{
	struct ibv_wc own[BATCH];
	struct mix_completion completion;
	int count = engine->cq ? ibv_poll_cq(engine->cq, BATCH, own) : 0, taken = 0;

	for (int index = 0; index < count; index++)
		dispatch(engine, &(struct mix_completion){
					 (uint32_t)own[index].wr_id, own[index].wr_id >> 32,
					 own[index].status, own[index].byte_len, 0 });
	while (engine->rings.board && taken < BATCH &&
	       mix_ring_take(&engine->rings.completions, &completion, sizeof(completion)) > 0) {
		dispatch(engine, &completion);
		taken++;
	}
	return count > 0 || taken;
}

static struct mcm_slots send_slots(char *buffer, const struct mix_window *window)
{
	return (struct mcm_slots){ buffer, window->send_slots, window->segment_bytes };
}

static struct mcm_slots receive_slots(char *buffer, const struct mix_window *window)
{
	return (struct mcm_slots){ buffer + mix_slot_offset(window, window->send_slots),
				   window->receive_slots, window->segment_bytes };
}

static int open_own(struct mcm_qp *qp, struct error *error)
{
	struct mcm_engine *engine = qp->engine;
	const struct mix_window *window = &engine->window;
	struct ibv_pd *pd = container_of(qp->base.pd, struct mcm_pd, base)->real;
	struct ibv_qp_cap cap = { window->send_slots, window->receive_slots,
				  qp->cap.max_send_sge + 1, 1, INLINE_BYTES };
	size_t bytes = mix_window_bytes(window);
	void *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int rc;

	if (memory == MAP_FAILED)
		return error_set(error, -ENOMEM, "out of memory");
	qp->own_buffer = memory;
	qp->own_mr = ibv_reg_mr(pd, memory, bytes, IBV_ACCESS_LOCAL_WRITE);
	if (!qp->own_mr)
		return rdma_pinning_failed(error, "register %zu bytes for a connection", bytes);
	qp->in = receive_slots(memory, window);
	if (!sends_by_proxy(qp))
		qp->out = send_slots(memory, window);
	/* Twice, since connections that have gone may have left completions. */
	rc = mix_cq_reserve(engine->cq,
			    2 * engine->qps.count * (cap.max_send_wr + cap.max_recv_wr));
	if (!rc)
		rc = mix_channels_create(&qp->channels, &engine->port, pd, engine->cq, &cap);
	for (uint32_t slot = 0; !rc && slot < qp->in.count; slot++)
		rc = mcm_path_restock(qp, slot);
	return rc ? error_set(error, rc, "cannot make a queue pair: %s", strerror(-rc)) : 0;
}

int mcm_path_open(struct mcm_qp *qp, uint32_t call, char *buffer, const struct mix_window *window,
		  struct error *error)
{
	qp->call = call;
	qp->proxy_buffer = buffer;
	if (buffer) {
		qp->proxy_window = *window;
		qp->out = send_slots(buffer, window);
		qp->in = receive_slots(buffer, window);
	}
	if (map_put_pointer(&qp->engine->qps, call, qp))
		return error_set(error, -ENOMEM, "out of memory");
	if (!receives_by_proxy(qp))
		return open_own(qp, error);
	return qp->in.count ? 0 : error_set(error, -EPROTO, "the proxy gave no receive slots");
}

void mcm_path_describe(struct mcm_qp *qp, struct mix_offer *offer)
{
	qp->told_receives = qp->receives_posted;
	*offer = (struct mix_offer){ .kind = qp->engine->kind,
				     .slots = htobe16(qp->in.count),
				     .segment_bytes = htobe32(qp->in.segment_bytes),
				     .receives = htobe32(qp->told_receives) };
	mix_channels_describe(&qp->channels, offer);
}

int mcm_path_join(struct mcm_qp *qp, const struct mix_route *route, const struct mix_offer *peer)
{
	if (qp->state != MCM_IDLE)
		return -EIO;
	qp->peer_is_direct = !mix_receives_by_proxy(peer->kind);
	qp->peer_slots = be16toh(peer->slots);
	qp->peer_receives = be32toh(peer->receives);
	qp->frame_bytes = MIN(qp->out.segment_bytes, be32toh(peer->segment_bytes));
	qp->state = MCM_JOINED;
	return mix_channels_connect(&qp->channels, &qp->engine->port, route, peer);
}

void mcm_path_cut(struct mcm_qp *qp)
{
	mix_channels_destroy(&qp->channels);
}

void mcm_path_close(struct mcm_qp *qp)
{
	mcm_path_cut(qp);
	if (qp->own_mr)
		ibv_dereg_mr(qp->own_mr);
	if (qp->own_buffer)
		munmap(qp->own_buffer, mix_window_bytes(&qp->engine->window));
	if (qp->proxy_buffer)
		munmap(qp->proxy_buffer, mix_window_bytes(&qp->proxy_window));
	map_remove(&qp->engine->qps, qp->call);
	list_remove(&qp->restless);
	qp->own_mr = NULL;
	qp->own_buffer = qp->proxy_buffer = NULL;
	qp->call = 0;
	qp->ep = NULL;
	if (qp->state != MCM_DEAD)
		qp->state = MCM_IDLE;
}
