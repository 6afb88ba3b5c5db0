/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The ucm provider: connections are agreed in datagrams, on one queue pair for each adapter. */
#pragma once

#include "dat/ucm/ats.h"
#include "rdma/mailbox.h"

struct ucm {
	struct dapl_ia *ia;
	struct rdma_mailbox *mailbox;
	struct dapl_watch watch;
	struct ats *ats;
	struct map listeners; /* service points by port */

	struct map conns;    /* by our id */
	struct map requests; /* passive ones, by the requester's identity */
	uint32_t last_id;
	unsigned closing;

	/* Messages that await an answer go out a burst at a time, lest they overrun the peer. */
	struct list unsent, just_sent;
	unsigned just_sent_count;
	struct dapl_timer pace;
};

/* handshake.c */
void ucm_handshakes_init(struct ucm *ucm);
void ucm_handshakes_clear(struct ucm *ucm);
rdma_mailbox_receiver ucm_receive;

int ucm_connect(struct dapl_link *link);
int ucm_accept(struct dapl_link *link);
void ucm_reject(struct dapl_link *link);
void ucm_release(struct dapl_link *link);
