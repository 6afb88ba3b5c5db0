/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/relay/relay.h"

#include "base/clock.h"
#include "base/daemon.h"
#include "fabric/relay/dial.h"
#include "fabric/relay/stand_in.h"
#include "fabric/relay/stream.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>

/* Staying awake this long saves the next packet of an exchange two wake-ups. */
#define SPIN_NS (30 * NS_PER_US)

const char *const relay_logs[2] = { FOLDER_LOG, FOLDER_MANAGER_LOG };

void relay_unwatch(struct event *event, int fd)
{
	if (event)
		event_free(event);
	if (fd >= 0)
		close(fd);
}

int relay_announce_ready(struct relay *relay, struct error *error)
{
	int rc = folder_log_to_file(&relay->folder, error);

	if (rc)
		return rc;
	/* The user's folder must stay free to unmount. */
	if (chdir("/"))
		return error_set(error, -errno, "cannot go into the background: %m");
	daemon_report_ready(relay->ready_fd);
	relay->ready_fd = -1;
	return 0;
}

int neighbour_receive(struct neighbour *neighbour, const struct frame *frame, const void *payload)
{
	if (frame->type == FRAME_DIAL || frame->type == FRAME_DIALED)
		return dial_receive(neighbour, frame, payload);
	return stream_receive(neighbour, frame, payload);
}

void neighbour_close(struct neighbour *neighbour)
{
	dials_close(neighbour);
	streams_close(neighbour);
	map_clear(&neighbour->stand_ins);
	link_close(neighbour->link);
	neighbour->link = NULL;
}

static void on_doorbell(evutil_socket_t fd, short what UNUSED, void *context)
{
	eventfd_t count;

	eventfd_read(fd, &count);
	stand_ins_notice(context);
}

static void on_tick(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct relay *relay = context;

	network_tick(relay->network, clock_now_ms());
	relay->role->tick(relay);
}

static void on_stop_signal(evutil_socket_t number UNUSED, short what UNUSED, void *context)
{
	((struct relay *)context)->stopping = true;
}

static bool turn(struct relay *relay)
{
	bool worked = network_poll(relay->network);

	worked |= stand_ins_pump(relay);
	worked |= relay->role->turn(relay);
	network_flush(relay->network);
	return worked;
}

static bool can_sleep(struct relay *relay)
{
	return stand_ins_sleep(relay) &&
	       (!relay->role->can_sleep || relay->role->can_sleep(relay)) &&
	       network_can_sleep(relay->network);
}

static void run(struct relay *relay)
{
	uint64_t awake_until_ns = 0;

	while (!relay->stopping) {
		bool worked = turn(relay), sleeps = false;

		if (worked)
			awake_until_ns = clock_now_ns() + SPIN_NS;
		else if (clock_now_ns() < awake_until_ns)
			sched_yield();
		else
			sleeps = can_sleep(relay);
		if (!relay->stopping)
			event_base_loop(relay->events,
					EVLOOP_ONCE | (sleeps ? 0 : EVLOOP_NONBLOCK));
	}
}

int relay_loop(struct relay *relay, struct error *error)
{
	struct event_base *base = relay->events;
	struct event *events[] = {
		event_new(base, -1, EV_PERSIST, on_tick, relay),
		event_new(base, relay->doorbell_fd, EV_READ | EV_PERSIST, on_doorbell, relay),
		evsignal_new(base, SIGTERM, on_stop_signal, relay),
		evsignal_new(base, SIGINT, on_stop_signal, relay),
		evsignal_new(base, SIGHUP, on_stop_signal, relay),
	};
	int rc = 0;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (!events[i] || event_add(events[i], i ? NULL : &(struct timeval){ .tv_sec = 1 }))
			rc = error_set(error, -ENOMEM, "out of memory");
	}
	if (!rc)
		run(relay);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		relay_unwatch(events[i], -1);
	return rc;
}
