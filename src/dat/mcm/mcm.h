/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The mcm connection manager. All of it runs with the adapter's lock. */
#pragma once

#include "dat/core/manager.h"
#include "dat/mcm/engine.h"

struct mcm {
	struct dapl_ia *ia;
	struct mcm_engine engine;
	struct map calls; /* by number */

	/* A host carries its own greetings. */
	struct mix_agent *agent;
	struct dapl_watch agent_watch;

	/* Any other kind has a proxy do it. */
	int socket;
	struct mix_welcome welcome;
	struct dapl_watch socket_watch, notice_watch;
};

/* kind.c. Chooses the kind, and opens what that needs of the adapter, an agent and the proxy. */
int mcm_choose_kind(struct mcm *mcm, const char *device, unsigned port, struct error *error);

/* tether.c: the link to the proxy. It may grant another kind than was asked for. */
int mcm_tether_open(struct mcm *mcm, enum mix_kind kind, const char *device, unsigned port,
		    struct error *error);
void mcm_tether_close(struct mcm *mcm);
int mcm_tether_listen(struct mcm *mcm, uint64_t *qualifier, bool any);
void mcm_tether_unlisten(struct mcm *mcm, uint64_t qualifier);

/* Maps a window for a call, which it first makes, to `remote`, if the number is 0. */
int mcm_tether_window(struct mcm *mcm, uint32_t *call, const union rdma_address *remote,
		      char **buffer, struct mix_window *window, struct error *error);

/* If it fails, the proxy is soon reported lost. */
void mcm_tether_say(struct mcm *mcm, uint32_t call, const struct mix_greeting *greeting);

/* handshake.c */
void mcm_heard(void *mcm, const struct mix_notice *notice);
void mcm_break_all(struct mcm *mcm);
int mcm_connect(struct dapl_link *link);
int mcm_accept(struct dapl_link *link);
void mcm_reject(struct dapl_link *link);
void mcm_release(struct dapl_link *link);
bool mcm_is_sending(struct dapl_link *link);
