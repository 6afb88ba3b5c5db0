/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Joins the head, and joins again whenever the link is lost. */
#include "fabric/relay/member.h"

#include "base/clock.h"
#include "base/text.h"
#include "fabric/channel.h"
#include "fabric/counters.h"
#include "fabric/publish.h"
#include "fabric/relay/dial.h"
#include "fabric/relay/mirror.h"
#include "fabric/sysfs.h"
#include "fabric/timer.h"
#include "ib/smp.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

enum {
	FLOW_INTERVAL_MS = 50,
	SETTLE_MS = 5000, /* there may be no manager */
};

static struct member member;
static struct error *first_error; /* the caller's, until the first join */

static void fail_with(const struct error *error)
{
	member.trouble = *error;
	member.explained = true;
	link_fail(member.head.link, "it was refused");
}

static int receive_handshake(const struct frame *frame, const void *payload)
{
	struct relay *relay = member.relay;
	struct handshake *handshake = &member.handshake;
	char reason[256], shown[sizeof(struct error)];
	struct error error;
	int rc;

	if (frame->type == FRAME_CHALLENGE) {
		rc = handshake_prove(handshake, &relay->secret, payload, frame->size,
				     relay->folder.path, &error);
		if (!rc)
			link_send(member.head.link,
				  (struct frame){ .type = FRAME_PROOF,
						  .size = sizeof(handshake->proof) },
				  &handshake->proof);
	} else if (frame->type == FRAME_WELCOME) {
		rc = handshake_confirm(handshake, &relay->secret, payload, frame->size, &error);
		if (!rc) {
			relay->machine = frame->id;
			member.phase = MEMBER_LOADING;
			link_trust(member.head.link);
		}
	} else if (frame->type == FRAME_REFUSAL) {
		snprintf(reason, sizeof(reason), "%.*s", (int)frame->size, (const char *)payload);
		rc = error_set(&error, -EACCES, "refused: %s",
			       text_escape(shown, sizeof(shown), reason));
	} else {
		rc = error_set(&error, -EPROTO, "it is not a Weft fabric");
	}
	if (rc)
		fail_with(&error);
	return 0;
}

static bool hosts_are_active(void)
{
	const struct fabric *fabric = &member.fabric;

	for (uint32_t i = 0; i < fabric->state->port_count; i++) {
		const struct fabric_port *port = &fabric->ports[i];
		uint32_t host = fabric->nodes[port->node].host;

		if (host != FABRIC_NONE && fabric->hosts[host].machine == member.relay->machine &&
		    port->state != IB_PORT_DOWN &&
		    (port->state != IB_PORT_ACTIVE ||
		     (port->peer != FABRIC_NONE &&
		      fabric->ports[port->peer].state != IB_PORT_ACTIVE)))
			return false;
	}
	return true;
}

static void settle(void)
{
	struct relay *relay = member.relay;

	if (member.phase != MEMBER_SETTLING ||
	    (!hosts_are_active() && clock_now_ms() < member.settled_by_ms))
		return;
	member.phase = MEMBER_JOINED;
	if (!first_error)
		log_info("this machine has joined the fabric at %s again",
			 network_address(relay->network));
	else if (relay_announce_ready(relay, first_error))
		relay->stopping = true;
	else
		first_error = NULL;
}

static int open_fabric(void)
{
	struct fabric *fabric = &member.fabric;
	int octet = (int)(fabric->hosts[0].address >> 16 & 0xff);

	fabric->address_claim_fd = publish_claim_addresses(octet);
	if (fabric->address_claim_fd < 0)
		log_info("this machine has other hosts in 127.%d.0.0/16, which share their TCP "
			 "ports with this fabric's",
			 octet);
	fabric->counters = calloc(fabric->state->port_count, sizeof(*fabric->counters));
	member.views = calloc(fabric->state->node_count, sizeof(*member.views));
	if (!fabric->counters || !member.views)
		return -ENOMEM;
	folder_clear_views(&member.relay->folder);
	member.relay->state = fabric->state;
	member.phase = MEMBER_SETTLING;
	member.settled_by_ms = clock_now_ms() + SETTLE_MS;
	return sysfs_start(fabric);
}

static int end_changes(void)
{
	int rc = member.phase == MEMBER_LOADING ? open_fabric() : 0;

	if (rc)
		return rc;
	sysfs_update_ports(&member.fabric);
	locals_check_ports(&member);
	settle();
	return 0;
}

static int append_log(const struct frame *frame, const void *text)
{
	int fd;

	if (frame->id >= ARRAY_SIZE(relay_logs))
		return -EPROTO;
	fd = openat(member.relay->folder.fd, relay_logs[frame->id],
		    O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (fd >= 0 && write(fd, text, frame->size) < 0)
		log_debug("cannot add to %s: %m", relay_logs[frame->id]);
	relay_unwatch(NULL, fd);
	return 0;
}

static int receive(void *context UNUSED, const struct frame *frame, const void *payload)
{
	bool loading = member.phase == MEMBER_LOADING;

	if (unlikely(member.phase == MEMBER_PROVING))
		return receive_handshake(frame, payload);
	switch (frame->type) {
	case FRAME_LAYOUT:
	case FRAME_STATE:
		return mirror_receive(&member.fabric, loading, frame, payload);
	case FRAME_EPOCH:
		return mirror_receive(&member.fabric, loading, frame, payload) ?: end_changes();
	case FRAME_LOG:
		return append_log(frame, payload);
	case FRAME_STOP:
		member.relay->stopping = true;
		return 0;
	default:
		return loading ? -EPROTO : locals_receive(&member, frame, payload);
	}
}

/* The head has forgotten our programs' queue pairs and connections, so their fabric stops. */
static void leave(void)
{
	struct fabric *fabric = &member.fabric;

	if (fabric->state) {
		fabric->state->stopped = true;
		fabric_advance_epoch(fabric);
	}
	locals_close(&member);
	neighbour_close(&member.head);
	sysfs_stop(fabric);
	publish_stop(fabric);
	free(fabric->counters);
	free(member.views);
	member.views = NULL;
	*fabric = (struct fabric){ .events = member.relay->events,
				   .folder_fd = member.relay->folder.fd,
				   .state_fd = -1,
				   .address_claim_fd = -1 };
	list_init(&fabric->busy_channels);
	list_init(&fabric->dirty_channels);
	member.relay->state = NULL;
	member.phase = MEMBER_CUT_OFF;
}

static void give_up_if_first(void)
{
	if (!first_error)
		return;
	error_set(first_error, 0, "cannot join %s: %s", member.given_address,
		  member.trouble.message);
	member.relay->stopping = true;
}

static void connect_to_head(void)
{
	member.head.link = link_connect(member.relay->network, &member.trouble);
	if (!member.head.link) {
		give_up_if_first();
		return;
	}
	link_own(member.head.link, receive, NULL);
	member.phase = MEMBER_PROVING;
	member.explained = false;
}

static bool turn(struct relay *relay)
{
	const char *failure = member.head.link ? link_failure(member.head.link) : NULL;
	bool worked;

	if (failure && !relay->stopping) {
		if (!member.explained)
			error_set(&member.trouble, 0, "%s%s", failure,
				  member.phase == MEMBER_PROVING
					  ? "; is 'weft up --listen' running there?"
					  : "");
		if (member.phase == MEMBER_JOINED)
			log_error("this machine is cut off from the fabric (%s), so its programs "
				  "lose their adapters",
				  failure);
		leave();
		give_up_if_first();
	}
	worked = channels_poll(&member.fabric);
	channels_publish(&member.fabric);
	return worked;
}

static bool can_sleep(struct relay *relay UNUSED)
{
	return channels_sleep(&member.fabric);
}

static void tick(struct relay *relay)
{
	/* Nothing could stop a relay whose folder is gone. */
	if (!folder_is_held(&relay->folder))
		relay->stopping = true;
	else if (member.phase == MEMBER_CUT_OFF)
		connect_to_head();
	settle();
}

static struct neighbour *toward(struct relay *relay UNUSED, uint32_t machine UNUSED)
{
	return member.phase >= MEMBER_SETTLING ? &member.head : NULL;
}

static const struct relay_role role = {
	.turn = turn,
	.can_sleep = can_sleep,
	.tick = tick,
	.open_ring = local_open_ring,
	.toward = toward,
};

static void on_flow_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context UNUSED)
{
	if (locals_send_flows(&member))
		timer_start_ms(member.flow_timer, FLOW_INTERVAL_MS);
}

static int start(struct relay *relay, const struct relay_options *options, struct error *error)
{
	int rc = network_open(relay->events, options->provider, options->address, NULL, NULL,
			      &relay->network, error);

	rc = rc ?: locals_listen(&member, error);
	rc = rc ?: dial_listen(relay, &member.dial_listener, error);
	if (rc)
		return rc;
	member.flow_timer = evtimer_new(relay->events, on_flow_timer, NULL);
	if (!member.flow_timer)
		return error_set(error, -ENOMEM, "out of memory");
	error_set(error, 0, "stopped before it had joined %s", options->address);
	first_error = error;
	connect_to_head();
	return 0;
}

int member_run(struct relay *relay, const struct relay_options *options, struct error *error)
{
	int rc = folder_claim(&relay->folder, error);

	if (rc)
		return rc;
	member = (struct member){ .relay = relay,
				  .given_address = options->address,
				  .head = { relay, .last_id = 1 },
				  .fabric = { .state_fd = -1, .address_claim_fd = -1 } };
	relay->role = &role;
	leave();
	rc = start(relay, options, error) ?: relay_loop(relay, error);
	relay->stopping = true;
	leave();
	relay_unwatch(member.flow_timer, -1);
	listener_close(member.dial_listener);
	listener_close(member.listener);
	network_close(relay->network);
	map_clear(&member.locals);
	map_clear(&member.channels);
	map_clear(&member.stations);
	folder_release(&relay->folder);
	return rc ?: first_error ? -ENOTCONN : 0;
}
