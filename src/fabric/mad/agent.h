/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * MAD agents on an adapter's port, as a host's kernel offers them: matching of responses,
 * timeouts, retries and RMPP. Programs reach them through umad; services register their own.
 * Callbacks come from the loop, never from inside mad_send(), and may call anything here.
 */
#pragma once

#include "fabric/mad/wire.h"

enum {
	MAD_MESSAGE_MAX = 256 << 20
};

/* The other end of a MAD, in host byte order. A received one's address serves for the reply. */
struct mad_address {
	uint32_t qpn;
	uint32_t qkey; /* UMAD_QKEY for QP1 */
	uint16_t lid;
	uint16_t pkey_index;
	uint8_t sl;
	uint8_t path_bits;
	bool has_grh;
	uint8_t gid_index, hop_limit, traffic_class;
	uint32_t flow_label;
	uint8_t gid[16];
};

struct mad_message {
	const void *mad; /* valid during the callback */
	size_t size;	 /* 256, or the length of a whole RMPP message */
	struct mad_address address;
	void *cookie; /* a response: that of its request; otherwise NULL */
};

struct mad_send {
	const void *mad; /* copied; padded with zeros to 256 bytes */
	size_t size;
	struct mad_address address;
	uint32_t timeout_ms; /* for each try; 0 if no response is awaited */
	uint32_t retries;
	void *cookie;
};

struct mad_agent;

struct mad_registration {
	uint32_t port;
	uint8_t qpn;	    /* 0 or 1 */
	uint8_t mgmt_class; /* with class_version and methods, the requests to receive; 0 for none
			     */
	uint8_t class_version;
	uint64_t methods[2];  /* bit N for method N */
	uint32_t oui;	      /* for vendor classes 0x30 to 0x4f */
	uint8_t rmpp_version; /* 1 to have RMPP messages cut up and put together */
	bool user_rmpp;	      /* the owner runs RMPP itself, and sees every segment */
	bool distinct_tids;   /* a send may not repeat the TID of one that still waits */
	void *context;
	void (*receive)(void *context, const struct mad_message *message);
	/* A send with a timeout got no response. May be NULL. */
	void (*timed_out)(void *context, const struct mad_send *send);
};

/* Returns 0, -EINVAL, -EBUSY if another agent has one of the methods, or -ENOMEM. */
int mad_register(struct fabric *fabric, const struct mad_registration *registration,
		 struct mad_agent **agent);

/* Drops its sends without a callback. Accepts NULL. */
void mad_unregister(struct mad_agent *agent);

/* A response finds its agent by the high half of the TID, so a request's must be this. */
uint32_t mad_agent_tid_high(const struct mad_agent *agent);

/*
 * Sends the MAD as it is, TID included. Only a MAD with a response's method ends the wait, so a
 * protocol of Sends such as CM's calls mad_cancel() itself. Returns 0, -EINVAL or -ENOMEM.
 */
int mad_send(struct mad_agent *agent, const struct mad_send *send);

/* Drops the agent's sends with that cookie, without a callback. */
void mad_cancel(struct mad_agent *agent, void *cookie);

/*
 * Called when a request for QP1 reaches an adapter's port where no agent wants it, so that a
 * service need not register on every port in advance. If `missing` registers one, it gets the
 * request.
 */
void mad_on_missing_agent(struct fabric *fabric, uint8_t mgmt_class,
			  void (*missing)(struct fabric *fabric, uint32_t port));

/* For the wire: hands the host a MAD for QP0 or QP1 that has passed the port's key checks. */
void mad_receive(struct fabric *fabric, uint32_t port, struct wire_packet *packet,
		 uint16_t pkey_index);

/* For the wire: sees to timers for the sends that stay unanswered. */
void mad_start_timers(struct fabric *fabric);

int mad_layer_start(struct fabric *fabric);
void mad_layer_stop(struct fabric *fabric);
