/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Each case runs twice at once, on two hosts, with SIDE=active and SIDE=passive, and with the path
 * of a socket to meet at in SOCKET. Both print "passed", and a line "log: TEXT" for what `weft log`
 * must then say.
 */
#pragma once

#include "../hca/cases.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	MIB = 1 << 20,
	BUFFER_SIZE = 4 * MIB,
	QKEY = 0x1234,
	GRH_SIZE = 40,
	ALL_RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
		     IBV_ACCESS_REMOTE_ATOMIC,
};

/* What a side tells the other of itself. */
struct card {
	union ibv_gid gid;
	uint64_t address;
	uint32_t key, qpn, psn;
	pid_t pid;
	uint16_t lid;
};

/* Zero gives a usual value. */
struct options {
	enum ibv_qp_type type;
	enum ibv_mtu mtu;
	unsigned depth, cq_size, denied_rights, timeout;
	bool no_not_ready_retries, shared_receives, extended;
};

struct side {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_cq_ex *extended_cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	uint8_t *buffer;
	struct options options;
};

extern bool active;
extern struct side me;
extern struct card own, peer;

/* Opens the device and creates a queue pair in RESET. */
void set_up(struct options options);

/* Takes the queue pair from RESET to `state`, towards the peer. */
void bring_to(enum ibv_qp_state state);

/* All of that on both sides. Returns once both can send. */
void join(struct options options);
void swap_cards(void);

/* Offers another region to the peer, in place of the buffer. Both sides call it. */
struct ibv_mr *offer(void *address, size_t size, unsigned rights);

/* Returns once the other side has come as far. */
void meet(void);
uint64_t swap(uint64_t value);

void expect_log(const char *text);

/* Runs `weft` with those words. */
void weft(const char *arguments);

/* These work on the buffer, at the same offset on both sides, and use the offset as their id. */
struct ibv_sge slice(size_t offset, uint32_t size);
struct ibv_send_wr request(enum ibv_wr_opcode opcode, struct ibv_sge *sge);
int try_post(struct ibv_send_wr *wr);
void post(enum ibv_wr_opcode opcode, size_t offset, uint32_t size);
void post_receive(size_t offset, uint32_t size);

/* Waits for the next completion, which must have that status. */
struct ibv_wc complete(enum ibv_wc_status status);
bool has_completion(void);
void expect_event(enum ibv_event_type type);
enum ibv_qp_state state(void);
void set_state(enum ibv_qp_state to);

void fill(uint8_t *bytes, size_t size, uint64_t seed);
bool holds(const uint8_t *bytes, size_t size, uint64_t seed);
bool is_zero(const uint8_t *bytes, size_t size);

/* Waits, with no call to verbs, until the byte changes from zero. */
void await_byte(const uint8_t *byte);
