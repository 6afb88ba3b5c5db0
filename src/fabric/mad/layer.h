/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What agent.c and rmpp.c share. */
#pragma once

#include "fabric/mad/agent.h"
#include "ib/mad.h"

#include <event2/event_struct.h>

struct mad_agent {
	struct fabric *fabric;
	struct mad_registration registration;
	struct mad_agent *next_server; /* on the same port */
	struct list sends, assemblies;
	unsigned send_count, assembly_count;
	uint32_t tid_high;
};

/* A send that waits for acknowledgements, for a response, or for both in turn. */
struct mad_pending {
	struct mad_agent *agent;
	struct mad_pending *next_with_tid;
	struct list agent_link, untimed_link;
	struct event timer;
	bool timed; /* `timer` has been assigned */
	struct mad_send send;
	uint32_t retries_left;
	/* Segments count from 1. All four are 0 without RMPP. */
	uint32_t segment_count, sent, acknowledged, window;
	struct wire_packet packet;
	uint8_t message[]; /* with RMPP */
};

/* Fills in everything but the MAD. */
void mad_address_packet(const struct mad_agent *agent, const struct mad_address *address,
			struct wire_packet *packet);

/* The send on that port with this MAD's TID and class that went to `lid`, or NULL. */
struct mad_pending *mad_find_pending(struct fabric *fabric, uint32_t port,
				     const struct umad_hdr *header, uint16_t lid, bool response);
void mad_restart_timer(struct mad_pending *pending);
void mad_finish(struct mad_pending *pending);

/* Gives the agent a whole message, unless it is a response that nothing awaits. */
void mad_deliver(struct mad_agent *agent, struct mad_message *message);

/* Sets the segment count. Returns 0 or -EINVAL. */
int rmpp_prepare(struct mad_pending *pending);

/* Sends what the window allows, from the first segment that has not been acknowledged. */
void rmpp_resend(struct mad_pending *pending);
void rmpp_receive(struct mad_agent *agent, const struct mad_message *segment);
void rmpp_drop_assemblies(struct mad_agent *agent);
