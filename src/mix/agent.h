/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Carries one client's greetings. It runs in the client if that is a host, and else in the proxy.
 * Each connection has a call: an rdma_cm connection with no payload on it, which the kernel ends
 * if this process dies. One thread at a time.
 */
#pragma once

#include "mix/channel.h"
#include "rdma/netdev.h"

/* What a peer has said. A call that fails ends with a last word that the agent makes up. */
struct mix_notice {
	uint32_t call;
	union rdma_address remote;
	struct mix_route route;
	struct mix_greeting greeting;
};

struct mix_agent;

struct mix_agent_config {
	/* Called from mix_agent_work() alone. It may use the agent, but not close it. */
	void (*heard)(void *context, const struct mix_notice *notice);
	void *context;
	uint32_t calls_max, listeners_max;
	uint32_t resolve_ms;
};

/* -EADDRNOTAVAIL if the port has no IPv4 address. The port must outlive it. */
int mix_agent_open(struct mix_agent **out, const struct rdma_port *port,
		   const struct mix_agent_config *config, struct error *error);

/* Peers see the calls that remain as broken. */
void mix_agent_close(struct mix_agent *agent);

union rdma_address mix_agent_address(const struct mix_agent *agent);

/* Readable when mix_agent_work() has something to do. */
int mix_agent_fd(const struct mix_agent *agent);
void mix_agent_work(struct mix_agent *agent);

/* Whether a last word is still on its way. */
bool mix_agent_is_busy(const struct mix_agent *agent);

/* With `any`, it picks the qualifier. -EADDRINUSE or -EDQUOT. */
int mix_agent_listen(struct mix_agent *agent, uint64_t *qualifier, bool any);
void mix_agent_unlisten(struct mix_agent *agent, uint64_t qualifier);
void mix_agent_unlisten_all(struct mix_agent *agent);
size_t mix_agent_listeners(const struct mix_agent *agent);

/* Makes a call for a request to `remote`. Its number is never 0. -EDQUOT. */
int mix_agent_prepare(struct mix_agent *agent, const union rdma_address *remote, uint32_t *call);

/*
 * Every call, made or heard of, is the owner's until the owner says a last word on it, even after
 * the peer's. A failure to speak comes later, as a notice. -EPROTO for a word out of turn.
 */
int mix_agent_say(struct mix_agent *agent, uint32_t call, const struct mix_greeting *greeting);
