/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The segments on a member: its own programs', and stand-ins for the processes that they talk to.
 */
#include "base/array.h"
#include "fabric/relay/member.h"
#include "fabric/relay/stand_in.h"
#include "fabric/shared/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

static int reply_segment(struct message *reply, const struct station *station)
{
	return message_add_copy(reply->fds, &reply->fd_count, station->fd);
}

static void remote_destroy(struct stand_in *stand_in)
{
	struct station *station = stand_in_owner(stand_in);

	stand_in_destroy(stand_in);
	station_close(station);
	free(station);
}

static struct stand_in *remote_create(struct member *member, uint32_t process)
{
	struct station *station = malloc(sizeof(*station));
	struct stand_in *stand_in = NULL;

	if (station && !station_open(station, &member->stations, process, 0)) {
		stand_in = stand_in_create(&member->head, process, station->segment, station);
		if (!stand_in)
			station_close(station);
	}
	if (!stand_in)
		free(station);
	return stand_in;
}

static struct stand_in *find_unused_remote(const struct member *member)
{
	map_for_each (entry, &member->head.stand_ins) {
		if (!station_is_connected(stand_in_owner((struct stand_in *)entry->value)))
			return (struct stand_in *)entry->value;
	}
	return NULL;
}

int local_attach(struct local *local, struct message *reply)
{
	struct member *member = local->member;
	int rc = local->station.segment
			 ? 0
			 : station_open(&local->station, &member->stations,
					local->client.view.process, local->client.pid);

	event_active(member->flow_timer, EV_TIMEOUT, 0);
	return rc ?: reply_segment(reply, &local->station);
}

int local_open_peer(struct local *local, uint32_t process, struct message *reply)
{
	struct member *member = local->member;
	struct station *peer = map_get_pointer(&member->stations, process);
	int slot;

	if (!local->station.segment)
		return -EINVAL;
	if (!peer && process && fabric_has_qpns(member->fabric.state, process) &&
	    remote_create(member, process))
		peer = map_get_pointer(&member->stations, process);
	slot = peer ? station_connect(&local->station, peer) : -ESRCH;
	if (slot < 0)
		return slot;
	*(struct verbs_peer *)reply->body = (struct verbs_peer){ peer->pid, (uint32_t)slot };
	reply->size = sizeof(struct verbs_peer);
	return reply_segment(reply, peer);
}

int local_open_ring(struct stand_in *from, uint32_t process, uint32_t *slot)
{
	struct station *sender = stand_in_owner(from);
	struct station *receiver = map_get_pointer(sender->all, process);
	int rc = receiver && !receiver->segment->relayed ? station_connect(sender, receiver)
							 : -ESRCH;

	if (rc < 0)
		return rc;
	*slot = (uint32_t)rc;
	rc = fcntl(receiver->fd, F_DUPFD_CLOEXEC, 0);
	return rc < 0 ? -errno : rc;
}

int remotes_receive(struct member *member, const struct frame *frame, const void *payload)
{
	struct stand_in *remote = map_get_pointer(&member->head.stand_ins, frame->id);

	if (frame->type == FRAME_GONE) {
		if (remote)
			remote_destroy(remote);
		return 0;
	}
	if (!remote && frame->id && !map_get_pointer(&member->stations, frame->id) &&
	    map_get_pointer(&member->stations, frame->argument)) {
		remote = remote_create(member, frame->id);
		if (!remote)
			return -ENOMEM;
	}
	return remote ? stand_in_deliver(remote, frame, payload) : 0;
}

static void send_flows(struct local *local)
{
	const struct segment *segment = local->station.segment;
	uint32_t published = segment->flow_count, count = MIN(published, SEGMENT_FLOWS);

	if (array_reserve(local->flows_sent, local->flow_capacity, count))
		return;
	for (uint32_t i = 0; i < count; i++) {
		struct segment_flow *sent = &local->flows_sent[i];
		const struct segment_flow *flow = &segment->flows[i];
		struct frame_flow news = {
			i, { flow->port, flow->dlid, flow->pkey, flow->packets, flow->bytes }
		};

		if (news.flow.packets == sent->packets && news.flow.bytes == sent->bytes)
			continue;
		sent->packets = news.flow.packets;
		sent->bytes = news.flow.bytes;
		link_send(local->member->head.link,
			  (struct frame){ FRAME_FLOWS, local->id, 0, sizeof(news) }, &news);
	}
}

bool locals_send_flows(struct member *member)
{
	bool any = false;

	map_for_each (entry, &member->locals) {
		struct local *local = (struct local *)entry->value;

		if (local->station.segment)
			send_flows(local);
		any |= local->station.segment != NULL;
	}
	return any;
}

void local_detach(struct local *local)
{
	struct member *member = local->member;

	if (!local->station.segment)
		return;
	stand_ins_drain(&member->head);
	send_flows(local);
	if (member->fabric.state->stopped)
		station_notify(&local->station);
	station_close(&local->station);
	free(local->flows_sent);
	for (struct stand_in *unused; (unused = find_unused_remote(member));)
		remote_destroy(unused);
}

void remotes_close(struct member *member)
{
	for (struct map_entry *entry; (entry = map_next(&member->head.stand_ins, NULL));)
		remote_destroy((struct stand_in *)entry->value);
}

static uint32_t count_port_events(const struct fabric *fabric, const struct fabric_view *view)
{
	uint32_t count = 0;

	for (unsigned i = 0; i < view->adapter_count; i++) {
		fabric_for_each_port (port, fabric, view->adapters[i]) {
			for (unsigned event = 0; event < FABRIC_EVENT_COUNT; event++)
				count += fabric->ports[port].events[event];
		}
	}
	return count;
}

void locals_check_ports(struct member *member)
{
	map_for_each (entry, &member->locals) {
		struct local *local = (struct local *)entry->value;
		uint32_t count = count_port_events(&member->fabric, &local->client.view);

		if (local->station.segment && count != local->port_events)
			station_notify(&local->station);
		local->port_events = count;
	}
}
