/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A member's relay. It serves the control socket of its state folder, passing most requests to the
 * head, and keeps here what only shared memory can give: the state, sysfs, channels and segments.
 */
#pragma once

#include "fabric/fabric.h"
#include "fabric/message.h"
#include "fabric/relay/relay.h"
#include "fabric/verbs/station.h"

#include <jansson.h>

enum member_phase {
	MEMBER_CUT_OFF,
	MEMBER_PROVING,
	MEMBER_LOADING,	 /* the state */
	MEMBER_SETTLING, /* until a manager has activated the hosts that it had before */
	MEMBER_JOINED,
};

struct member {
	struct relay *relay;
	struct neighbour head;
	enum member_phase phase;
	struct handshake handshake;
	const char *given_address;
	struct error trouble; /* why it is cut off */
	bool explained;	      /* `trouble` says more than the link's failure will */
	uint64_t settled_by_ms;
	struct fabric fabric;	   /* with no devices and no services */
	struct fabric_view *views; /* by first adapter: the one that sysfs shows, or zeros */
	struct map locals, channels, stations;
	uint32_t last_local;
	struct listener *listener, *dial_listener;
	struct event *flow_timer;
};

/* A connection to the control socket. */
struct local {
	struct member *member;
	uint32_t id;
	int fd;
	struct event *readable;
	struct fabric_client client;
	bool introduced;	/* to the head */
	json_t *command;	/* the one in flight */
	struct station station; /* its segment is NULL until it uses verbs */
	struct segment_flow *flows_sent;
	size_t flow_capacity;
	uint32_t port_events; /* on its adapters so far */
};

/* These are in local.c. */

int locals_listen(struct member *member, struct error *error);

/* Takes the frames that concern programs, and passes on the rest. */
int locals_receive(struct member *member, const struct frame *frame, const void *payload);

/* Their fabric has stopped. */
void locals_close(struct member *member);

/* Passes on the requests that programs have already sent. */
void locals_drain(struct member *member);

/* These are in local_command.c. Both add the answer's descriptor to `reply`. */

/* Returns true if the command is not for the head, and `reply` is its answer. */
bool local_command_run(struct local *local, const struct message *request, struct message *reply);

/* `reply` comes with the head's answer as its body. */
int local_command_finish(struct local *local, struct message *reply);

/* These are in local_verbs.c. The first two add a segment's descriptor to `reply`. */

int local_attach(struct local *local, struct message *reply);
int local_open_peer(struct local *local, uint32_t process, struct message *reply);
void local_detach(struct local *local);
int local_open_ring(struct stand_in *from, uint32_t process, uint32_t *slot);

/* Takes FRAME_PACKET and FRAME_GONE. */
int remotes_receive(struct member *member, const struct frame *frame, const void *payload);
void remotes_close(struct member *member);

/* Wakes the programs whose ports have had an event. */
void locals_check_ports(struct member *member);

/* Tells the head of the programs' traffic since the last call. Returns whether any use verbs. */
bool locals_send_flows(struct member *member);
