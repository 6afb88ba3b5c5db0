/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A relay joins this machine to a fabric that spans several (see docs/machines.md). The head's
 * runs beside the daemon, and a member's plays the daemon for the programs on its machine. All
 * runs on one thread.
 */
#pragma once

#include "base/map.h"
#include "fabric/folder.h"
#include "fabric/listener.h"
#include "fabric/relay/handshake.h"
#include "fabric/relay/link.h"
#include "fabric/watch.h"

struct relay;
struct stand_in;

/* A file's closing must be seen before the request that its program sent afterwards. */
enum relay_priority {
	RELAY_PRIORITY_FILES,
	RELAY_PRIORITY_DEFAULT,
	RELAY_PRIORITY_COUNT = 3 /* libevent's default is the middle one */
};

/* The machine at the other end of a trusted link, and what passes to and from it. */
struct neighbour {
	struct relay *relay;
	struct link *link;
	struct map stand_ins; /* by process: those that are reached through it */
	struct map streams, dials;
	uint32_t last_id; /* the head's are even, and a member's odd */
};

/* What the head and a member do differently. */
struct relay_role {
	/* Frees what has failed, and does what no event announces. Returns true if there was work.
	 */
	bool (*turn)(struct relay *relay);
	/* Returns false if work has slipped in. May be NULL. */
	bool (*can_sleep)(struct relay *relay);
	void (*tick)(struct relay *relay);
	/* Called before anything is sent that may depend on the fabric's state. May be NULL. */
	void (*sync)(struct relay *relay);
	/* Gives `from` a ring in the process's segment. Returns a descriptor of that, or -errno. */
	int (*open_ring)(struct stand_in *from, uint32_t process, uint32_t *slot);
	/* A process that has exchanged packets with the neighbour's has ended. May be NULL. */
	void (*gone)(struct neighbour *neighbour, uint32_t process);
	/* The way to another machine, or NULL. */
	struct neighbour *(*toward)(struct relay *relay, uint32_t machine);
};

struct relay {
	const struct relay_role *role;
	struct event_base *events;
	struct network *network;
	struct folder folder;
	struct secret secret;
	const struct fabric_state *state; /* NULL while a member is cut off */
	uint32_t machine;		  /* this one */

	struct list stand_ins, awake_stand_ins;
	int doorbell_fd; /* an eventfd, which the stand-ins' threads write */
	int ready_fd;	 /* to the process that waits for the start; -1 afterwards */
	bool stopping;
};

struct relay_options {
	const char *address, *provider;
};

/* The logs that the head shares, by their names in the state folder. */
extern const char *const relay_logs[2];

/* Both return once the relay is to end, with 0 or a negative errno. */
int head_run(struct relay *relay, const struct relay_options *options, struct error *error);
int member_run(struct relay *relay, const struct relay_options *options, struct error *error);

/* Lets the waiting process return, and logs to the fabric's log from now on. */
int relay_announce_ready(struct relay *relay, struct error *error);

/* Runs until `stopping`. */
int relay_loop(struct relay *relay, struct error *error);

/* Frees the event and closes the descriptor. Accepts NULL and -1. */
void relay_unwatch(struct event *event, int fd);

static inline void relay_sync(struct relay *relay)
{
	if (relay->role->sync)
		relay->role->sync(relay);
}

static inline uint32_t neighbour_new_id(struct neighbour *neighbour)
{
	return neighbour->last_id += 2;
}

/* Queues a frame that has no payload. */
static inline void neighbour_tell(struct neighbour *neighbour, enum frame_type type, uint32_t id,
				  uint32_t argument)
{
	link_reserve(neighbour->link, (struct frame){ type, id, argument, 0 });
}

/* Takes the frames of streams and dials. -EPROTO for any other. */
int neighbour_receive(struct neighbour *neighbour, const struct frame *frame, const void *payload);

/* Ends its streams, its dials and its link. Its stand-ins are their owners' to end first. */
void neighbour_close(struct neighbour *neighbour);
