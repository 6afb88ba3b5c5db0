/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The seam between the core and a connection manager. A provider library is the core and one
 * definition of `dapl_manager`. Every call across the seam, in both directions, is made with the
 * adapter's lock held, and returns 0 or a negative errno. A manager waits for things through the
 * adapter's loop. To move data other than by libibverbs, see device.h.
 */
#pragma once

#include "dat/core/ep.h"

enum {
	DAPL_PRIVATE_DATA_MAX = 256
};

struct dapl_private_data {
	size_t size;
	_Alignas(uint64_t) uint8_t bytes[DAPL_PRIVATE_DATA_MAX];
};

/* A service point of any kind. */
struct dapl_sp {
	struct dapl_object object;
	DAT_CONN_QUAL qualifier;
	void *state; /* the manager's */

	struct dapl_evd *evd;
	bool makes_eps;
	struct dapl_ep *reserved;      /* of an RSP, until its request comes */
	DAT_EP_HANDLE reserved_handle; /* likewise, for ever */
	DAT_COMM comm;		       /* of a CSP */
	union rdma_address address;    /* likewise */
};

/* A connection, or an attempt at one. The core owns it. */
struct dapl_link {
	struct dapl_ia *ia;
	struct dapl_ep *ep; /* NULL while it is a request that awaits the consumer */
	void *state;	    /* the manager's; NULL once the manager has let go */
	bool active, datagram, established;
	bool hung_up; /* the consumer ended it, rather than a fault or the peer */
	DAT_QOS qos;
	union rdma_address remote;
	DAT_PORT_QUAL remote_port, local_port;
	struct dapl_private_data sent, received;

	struct list sibling; /* among the endpoint's */
	struct dapl_timer deadline, retry;
	uint64_t started_ms, retry_ms;
};

struct dapl_manager {
	const char *name;
	uint32_t inline_bytes;			       /* unless DAPL_MAX_INLINE is set */
	size_t request_data, accept_data, reject_data; /* the most private data */
	bool datagrams;

	/*
	 * Fills in the adapter's port and address, and may change its device and state. `device`
	 * and `port` are from dat.conf. If it is `query_only`, there is no loop and nothing to
	 * start.
	 */
	int (*open)(struct dapl_ia *ia, const char *device, unsigned port, struct error *error);
	/* Optional. Closing waits while this is true, for a second at most. */
	bool (*is_busy)(struct dapl_ia *ia);
	/* Optional. Follows any open, even one that failed. The loop's thread has ended. */
	void (*close)(struct dapl_ia *ia);
	/* Optional. The port's address or its subnet manager has changed. */
	void (*port_changed)(struct dapl_ia *ia);

	/* Optional. A protection zone whose `state` the manager set is about to go. */
	void (*release_pz)(struct dapl_pz *pz);

	/* With `any`, picks the qualifier. -EADDRINUSE, or -EINVAL if it is not a possible one. */
	int (*listen)(struct dapl_sp *sp, bool any);
	void (*unlisten)(struct dapl_sp *sp);

	/*
	 * Each starts what a later dapl_link_established() or dapl_link_ended() finishes, and calls
	 * neither itself. connect() sets `state` unless it fails, with -EAFNOSUPPORT or -EINVAL for
	 * a bad address, and is called again after dapl_link_refused().
	 */
	int (*connect)(struct dapl_link *link);
	int (*accept)(struct dapl_link *link);

	/* Optional. A graceful disconnection waits while work that has completed is on its way. */
	bool (*is_sending)(struct dapl_link *link);

	/*
	 * Both let go of the link, and tell the peer. reject() is the consumer's refusal, with the
	 * data in `sent`; release() comes in any state, while the queue pair still works.
	 */
	void (*reject)(struct dapl_link *link);
	void (*release)(struct dapl_link *link);
};

extern const struct dapl_manager dapl_manager;

/* For open(): opens a port of a verbs adapter, by the settings. */
int dapl_ia_open_port(struct dapl_ia *ia, const char *device, unsigned port, struct error *error);

/* A peer's request. */
struct dapl_request {
	void *state;
	union rdma_address remote;
	DAT_PORT_QUAL remote_port;
	bool datagram;
	const void *data;
	size_t size;
};

/* NULL if the service point takes no more, in which case the manager refuses the peer. */
struct dapl_link *dapl_link_arrived(struct dapl_sp *sp, const struct dapl_request *request);

/* Keeps the private data of the peer's answer, for the event that follows. */
void dapl_link_receive(struct dapl_link *link, const void *data, size_t size);

void dapl_link_established(struct dapl_link *link);

/*
 * These three call release(), unless the manager has already set `state` to NULL. The first is for
 * datagram links, which end with an address; the second takes a DAT_CONNECTION_EVENT; the third
 * says that nobody listens.
 */
void dapl_link_resolved(struct dapl_link *link, const struct rdma_path *path, uint32_t qpn);
void dapl_link_ended(struct dapl_link *link, DAT_EVENT_NUMBER why);
void dapl_link_refused(struct dapl_link *link);
