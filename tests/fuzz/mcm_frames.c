/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A peer's frames, among the consumer's posts, on a queue pair whose proxy is played here. No frame
 * may reach outside the region, and in the end all work has completed exactly once.
 */
#include "dat/mcm/engine.h"
#include "fuzz.h"

#include <endian.h>
#include <sys/mman.h>

enum {
	DEPTH = 4,
	REGION_BYTES = 10000,
};

enum action {
	ARRIVE,
	POST_REQUEST,
	POST_RECEIVE,
	FINISH_SLOT,
	ACTIONS
};

struct step {
	uint8_t action, opcode;
	uint16_t length;
	uint8_t frame[sizeof(struct mcm_frame)];
} PACKED;

const size_t fuzz_step_size = sizeof(struct step);

static const struct mix_window window = { MIX_SEGMENT_LEAST, MIX_SLOTS_LEAST, MIX_SLOTS_LEAST };
static struct mcm_engine engine;
static struct mcm_pd zone;
static struct ibv_mr *region;
static struct ibv_cq *cq;
static unsigned outstanding[2]; /* receives, requests */

void dapl_ep_alarm(struct dapl_ep *ep UNUSED, enum dapl_alarm alarm UNUSED)
{
}

static struct step arrival(enum mcm_op op, uint32_t request, uint32_t total, uint16_t length)
{
	struct mcm_frame frame = { op, .request = htobe32(request), .receives = htobe32(1),
				   .total = htobe32(total) };
	struct step step = { ARRIVE, .length = length };

	memcpy(step.frame, &frame, sizeof(frame));
	return step;
}

void fuzz_start(void)
{
	static const struct mix_welcome welcome = { .work_capacity = 1024, .notice_capacity = 1 };
	static _Alignas(64) char rings[1 << 16];
	const struct step seed[] = {
		{ .action = POST_RECEIVE, .length = 100 },
		arrival(MCM_SEND, 0, 50, 50),
		arrival(MCM_WRITE, 1, 9000, 4096),
		arrival(MCM_READ, 2, 9000, 0),
		arrival(MCM_FETCH_ADD, 3, 8, 0),
		{ .action = POST_REQUEST, IBV_WR_RDMA_READ, 100 },
		arrival(MCM_RESPONSE, 0, 100, 100),
		{ .action = FINISH_SLOT },
	};

	fuzz_seed(seed, sizeof(seed));
	engine.kind = MIX_MFO;
	list_init(&engine.restless);
	mix_rings_attach(&engine.rings, rings, &welcome);
	mcm_context_init(&engine);
	zone.base.context = &engine.context;
	cq = mcm_cq_create(&engine.context, 2 * DEPTH, NULL, NULL, 0);
	region = mcm_region_create(&zone.base, malloc(REGION_BYTES), REGION_BYTES, 0, ~0U);
	check(cq && region);
}

static void arrive(struct mcm_qp *qp, const struct step *step)
{
	struct mcm_frame frame;

	memcpy(&frame, step->frame, sizeof(frame));
	frame.key ^= htobe32(region->rkey);
	memcpy(mcm_slot(&qp->in, qp->freed), &frame, sizeof(frame));
	mcm_qp_arrived(qp, IBV_WC_SUCCESS, sizeof(frame) + step->length);
}

static void take(struct mcm_qp *qp, const struct step *step)
{
	enum action action = step->action % ACTIONS;
	struct ibv_sge segment = { step->frame[0], step->length, region->lkey };
	struct ibv_send_wr request = { 1, .sg_list = &segment, .num_sge = 1,
				       .opcode = step->opcode % 8,
				       .send_flags = IBV_SEND_SIGNALED | (step->opcode >> 7) };

	/* As the core makes it. */
	if (request.opcode > IBV_WR_RDMA_READ)
		segment.length = sizeof(uint64_t);
	if (action == POST_REQUEST && outstanding[1] < DEPTH)
		outstanding[1] += !mcm_post_send(&qp->base, &request, NULL);
	else if (action == POST_RECEIVE && outstanding[0] < DEPTH)
		outstanding[0] += !mcm_post_receive(
			&qp->base, &(struct ibv_recv_wr){ 0, NULL, &segment, 1 }, NULL);
	else if (action == ARRIVE && qp->state != MCM_DEAD)
		arrive(qp, step);
	else if (action == FINISH_SLOT && qp->state != MCM_DEAD)
		mcm_qp_sent(qp, step->opcode == UINT8_MAX ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS);
	mcm_qp_advance(qp);
}

static void collect(void)
{
	struct ibv_wc completion;

	engine.rings.board->commands.read = engine.rings.commands.position;
	while (mcm_cq_poll(cq, 1, &completion))
		check(outstanding[completion.wr_id]--);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct ibv_qp_init_attr attr = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { DEPTH, DEPTH, 1, 1, 0 } };
	struct mix_offer peer = { .kind = size && *data & 0x80 ? MIX_HST : MIX_MFO,
				  .slots = htobe16(window.receive_slots),
				  .segment_bytes = htobe32(window.segment_bytes) };
	struct mcm_qp *qp = mcm_qp_of(mcm_qp_create(&zone.base, &attr));
	struct error error;

	check(!mcm_path_open(qp, 1,
			     mmap(NULL, mix_window_bytes(&window), PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			     &window, &error));
	check(!mcm_path_join(qp, &(struct mix_route){ 0 }, &peer));
	for_each_step (struct step, step, data, size) {
		take(qp, step);
		collect();
	}
	mcm_qp_flush(&qp->base);
	collect();
	check(!outstanding[0] && !outstanding[1]);
	mcm_qp_destroy(&qp->base);
}
