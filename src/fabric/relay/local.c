/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The programs on a member: passes on their requests, and makes the descriptors of the replies. */
#include "fabric/channel.h"
#include "fabric/counters.h"
#include "fabric/relay/member.h"
#include "fabric/relay/reply.h"
#include "fabric/relay/stand_in.h"
#include "fabric/relay/stream.h"
#include "fabric/server.h"
#include "fabric/sysfs.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

struct local_channel {
	struct member *member;
	uint32_t id;
	struct channel *channel;
};

static void local_channel_destroy(struct local_channel *channel)
{
	map_remove(&channel->member->channels, channel->id);
	channel_destroy(channel->channel);
	free(channel);
}

static void on_channel_message(void *context, void *message, size_t size)
{
	const struct local_channel *channel = context;

	link_send(channel->member->head.link,
		  (struct frame){ FRAME_CHANNEL, channel->id, 0, (uint32_t)size }, message);
}

static void on_channel_closed(void *context)
{
	struct local_channel *channel = context;

	neighbour_tell(&channel->member->head, FRAME_CHANNEL_CLOSE, channel->id, 0);
	local_channel_destroy(channel);
}

static int make_channel(struct local *local, uint32_t id, struct message *reply)
{
	static const struct channel_ops ops = { on_channel_message, on_channel_closed };
	struct fabric_request request = { .client = &local->client };
	struct local_channel *channel;
	int rc;

	if (map_get_pointer(&local->member->channels, id))
		return -EPROTO;
	channel = malloc(sizeof(*channel));
	if (!channel)
		return -ENOMEM;
	*channel = (struct local_channel){ local->member, id, NULL };
	rc = channel_create(&request, &ops, channel, &channel->channel)
		     ?: map_put_pointer(&local->member->channels, id, channel);
	if (rc)
		local_channel_destroy(channel);
	memcpy(reply->fds, request.reply_fds, sizeof(reply->fds));
	reply->fd_count = request.reply_fd_count;
	return rc;
}

static int make_stream(struct local *local, uint32_t id, enum stream_kind kind,
		       struct message *reply)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return -errno;
	reply->fds[reply->fd_count++] = pair[1];
	return stream_open(&local->member->head, id, pair[0], kind);
}

static bool is_sound(const struct fabric *fabric, const struct fabric_view *view)
{
	for (uint32_t i = 0; i < MIN(view->adapter_count, FABRIC_VIEW_ADAPTERS_MAX); i++) {
		if (view->adapters[i] >= fabric->state->node_count ||
		    fabric->nodes[view->adapters[i]].host != view->host)
			return false;
	}
	return view->adapter_count && view->adapter_count <= FABRIC_VIEW_ADAPTERS_MAX &&
	       view->host < fabric->state->host_count;
}

static bool have_same_adapters(const struct fabric_view *one, const struct fabric_view *other)
{
	return one->adapter_count == other->adapter_count &&
	       !memcmp(one->adapters, other->adapters, one->adapter_count * sizeof(*one->adapters));
}

/* The program gets the view only once sysfs has each of its ports. */
static int show_view(struct local *local, struct message *reply)
{
	struct fabric *fabric = &local->member->fabric;
	struct fabric_view view, *shown;
	int rc;

	if (reply->size != sizeof(view) || !is_sound(fabric, reply->body))
		return -EPROTO;
	view = *(const struct fabric_view *)reply->body;
	shown = &local->member->views[view.adapters[0]];
	if (shown->adapter_count && !have_same_adapters(shown, &view))
		return -EPROTO;
	rc = message_add_copy(reply->fds, &reply->fd_count, fabric->state_fd)
		     ?: sysfs_show_view(fabric, &view);
	if (!rc)
		local->client.view = *shown = view;
	return rc;
}

static int show_counters(struct local *local, struct message *reply)
{
	const struct fabric_view *view = &local->client.view;
	struct fabric *fabric = &local->member->fabric;
	const struct fabric_counters *counters = reply->body;
	size_t left = reply->size / sizeof(*counters);

	for (unsigned i = 0; i < view->adapter_count; i++) {
		fabric_for_each_port (port, fabric, view->adapters[i]) {
			if (left && left--)
				fabric->counters[port] = *counters++;
		}
	}
	return sysfs_show_counters(fabric, view);
}

static int add_descriptors(struct local *local, uint32_t id, struct message *reply)
{
	switch (reply_kind(&reply->header)) {
	case REPLY_STATE:
		return show_view(local, reply);
	case REPLY_COUNTERS:
		return show_counters(local, reply);
	case REPLY_ANSWER:
		return local_command_finish(local, reply)
			       ?: id ? make_stream(local, id, STREAM_DUPLEX, reply)
				     : 0;
	case REPLY_SEGMENT:
		return local_attach(local, reply);
	case REPLY_CHANNEL:
		return make_channel(local, id, reply);
	case REPLY_FILE:
		return make_stream(local, id, STREAM_FILE, reply);
	default:
		return 0;
	}
}

/* A program that has gone shows that by hanging up. */
static void send_reply(const struct local *local, struct message *reply)
{
	unsigned fd_count = reply->fd_count;

	if (reply->header.status < 0)
		reply->fd_count = 0;
	if (message_send(local->fd, reply))
		shutdown(local->fd, SHUT_RDWR);
	message_close_fds(reply->fds, fd_count);
}

static int take_reply(struct member *member, const struct frame *frame,
		      const struct fabric_header *header)
{
	struct local *local = map_get_pointer(&member->locals, frame->id);
	struct message reply = { .body = (void *)(header + 1),
				 .size = frame->size - sizeof(*header) };
	int rc;

	if (frame->size < sizeof(*header))
		return -EPROTO;
	reply.header = *header;
	rc = local ? add_descriptors(local, frame->argument, &reply) : -ESRCH;
	if (rc && frame->argument)
		neighbour_tell(&member->head,
			       reply_kind(header) == REPLY_CHANNEL ? FRAME_CHANNEL_CLOSE
								   : FRAME_STREAM_END,
			       frame->argument, true);
	reply.header.status = rc ?: header->status;
	if (local)
		send_reply(local, &reply);
	return 0;
}

static void local_destroy(struct local *local)
{
	struct member *member = local->member;

	map_remove(&member->locals, local->id);
	local_detach(local);
	if (local->introduced)
		neighbour_tell(&member->head, FRAME_CLOSE, local->id, 0);
	relay_unwatch(local->readable, local->fd);
	json_decref(local->command);
	free(local);
}

static void pass_on(struct local *local, const struct message *request)
{
	struct member *member = local->member;
	struct fabric_stand_in program = { .pid = local->client.pid };
	char *payload;

	if (!local->introduced) {
		server_read_program_name(program.pid, program.program);
		link_send(member->head.link,
			  (struct frame){ FRAME_OPEN, local->id, 0, sizeof(program) }, &program);
		local->introduced = true;
	}
	/* A request must not overtake the MADs that were sent before it. */
	if (request->header.service == FABRIC_MAD) {
		map_for_each (entry, &member->channels)
			channel_drain(((struct local_channel *)entry->value)->channel);
	}
	if (request->header.service == FABRIC_CORE && request->header.op == FABRIC_SHOW_COUNTERS)
		locals_send_flows(member);
	payload =
		link_reserve(member->head.link,
			     (struct frame){ FRAME_REQUEST, local->id, 0,
					     (uint32_t)(sizeof(request->header) + request->size) });
	memcpy(payload, &request->header, sizeof(request->header));
	memcpy(payload + sizeof(request->header), request->body, request->size);
}

/* Returns 0, -EAGAIN if there was no request, or another errno if the connection is to end. */
static int serve_next(struct local *local)
{
	alignas(8) char body[FABRIC_BODY_MAX];
	struct message request = { .body = body, .size = sizeof(body) }, reply = { .body = body };
	const struct fabric_header *header = &request.header;
	int rc = message_receive(local->fd, &request);

	if (rc)
		return rc;
	message_close_fds(request.fds, request.fd_count);
	reply.header = *header;
	if (header->service == FABRIC_CORE && header->op == FABRIC_COMMAND &&
	    !local->client.view.process && local_command_run(local, &request, &reply)) {
		send_reply(local, &reply);
	} else if (local->member->phase < MEMBER_SETTLING) {
		return -ENOTCONN;
	} else if (header->service == FABRIC_VERBS && header->op == VERBS_OPEN_PEER) {
		reply.header.status =
			request.size == sizeof(uint32_t)
				? local_open_peer(local, *(const uint32_t *)request.body, &reply)
				: -EINVAL;
		send_reply(local, &reply);
	} else {
		pass_on(local, &request);
	}
	return 0;
}

static void on_request(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	int rc = serve_next(context);

	if (rc && rc != -EAGAIN)
		local_destroy(context);
}

void locals_drain(struct member *member)
{
	map_for_each (entry, &member->locals) {
		struct local *local = (struct local *)entry->value;

		for (int i = 0;
		     i < SERVER_DRAIN_MAX && local->client.view.process && !serve_next(local); i++)
			;
	}
}

static int add_local(void *context, int fd, pid_t pid)
{
	struct local *local = malloc(sizeof(*local));
	struct member *member = context;

	if (!local)
		return -ENOMEM;
	*local = (struct local){ member, ++member->last_local, fd,
				 .client = { &member->fabric, pid } };
	local->readable = watch_start(member->relay->events, fd, on_request, local);
	if (local->readable && !map_put_pointer(&member->locals, local->id, local))
		return 0;
	relay_unwatch(local->readable, -1);
	free(local);
	return -ENOMEM;
}

int locals_listen(struct member *member, struct error *error)
{
	return listener_open(member->relay->events, &member->relay->folder, FABRIC_SOCKET_NAME,
			     add_local, member, &member->listener, error);
}

static void take_channel_frame(struct member *member, const struct frame *frame,
			       const void *payload)
{
	struct local_channel *channel = map_get_pointer(&member->channels, frame->id);

	if (channel && frame->type == FRAME_CHANNEL)
		channel_push(channel->channel, payload, frame->size, NULL, 0);
	else if (channel)
		local_channel_destroy(channel);
}

int locals_receive(struct member *member, const struct frame *frame, const void *payload)
{
	struct local *local;

	switch (frame->type) {
	case FRAME_PACKET:
	case FRAME_GONE:
		return remotes_receive(member, frame, payload);
	case FRAME_PACKETS_READ:
		return stand_ins_release(&member->head, frame, payload);
	case FRAME_REPLY:
		return take_reply(member, frame, payload);
	case FRAME_CLOSE:
		local = map_get_pointer(&member->locals, frame->id);
		if (local)
			local_destroy(local);
		return 0;
	case FRAME_CHANNEL:
	case FRAME_CHANNEL_CLOSE:
		take_channel_frame(member, frame, payload);
		return 0;
	default:
		return neighbour_receive(&member->head, frame, payload);
	}
}

static struct local *find_introduced(const struct member *member)
{
	map_for_each (entry, &member->locals) {
		if (((struct local *)entry->value)->introduced || member->relay->stopping)
			return (struct local *)entry->value;
	}
	return NULL;
}

void locals_close(struct member *member)
{
	for (struct map_entry *entry; (entry = map_next(&member->channels, NULL));)
		local_channel_destroy((struct local_channel *)entry->value);
	for (struct local *local; (local = find_introduced(member));)
		local_destroy(local);
	remotes_close(member);
}
