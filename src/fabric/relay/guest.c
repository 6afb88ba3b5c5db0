/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A program on a member, as the head's relay speaks for it. */
#include "fabric/relay/head.h"
#include "fabric/relay/reply.h"
#include "fabric/relay/stand_in.h"
#include "fabric/relay/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

struct guest {
	struct machine *machine;
	uint32_t id;
	int fd;
	uint32_t process;
	struct segment *segment;
	struct stand_in *stand_in;
};

int daemon_call(int fd, struct message *message)
{
	static alignas(8) char reply[FABRIC_BODY_MAX];
	int rc = message_send(fd, message);

	message->fd_count = 0;
	if (rc || (message->header.flags & FABRIC_NO_REPLY))
		return rc;
	message->body = reply;
	message->size = sizeof(reply);
	return message_receive(fd, message);
}

static void guest_destroy(struct guest *guest)
{
	map_remove(&guest->machine->guests, guest->id);
	stand_in_destroy(guest->stand_in);
	if (guest->segment)
		munmap(guest->segment, segment_size());
	relay_unwatch(NULL, guest->fd);
	free(guest);
}

static int guest_create(struct machine *machine, uint32_t id, struct fabric_stand_in program)
{
	struct message message = { .header = { FABRIC_CORE, FABRIC_STAND_IN, FABRIC_NO_REPLY },
				   .body = &program,
				   .size = sizeof(program) };
	struct guest *guest = malloc(sizeof(*guest));
	int rc;

	if (!guest)
		return -ENOMEM;
	*guest = (struct guest){
		machine,
		id,
		folder_connect(&machine->neighbour.relay->folder, FABRIC_SOCKET_NAME),
		0,
		NULL,
		NULL
	};
	program.machine = machine->number;
	rc = guest->fd < 0 ? guest->fd : daemon_call(guest->fd, &message) ?: map_put_pointer(&machine->guests, id, guest);
	if (rc)
		guest_destroy(guest);
	return rc;
}

int guest_open_ring(struct stand_in *from, uint32_t process, uint32_t *slot)
{
	const struct guest *guest = stand_in_owner(from);
	struct message message = { .header = { FABRIC_VERBS, VERBS_OPEN_PEER },
				   .body = &process,
				   .size = sizeof(process) };
	int rc = daemon_call(guest->fd, &message) ?: message.header.status;

	if (rc || !message.fd_count)
		return rc ?: -EMFILE;
	*slot = ((const struct verbs_peer *)message.body)->slot;
	return message.fds[0];
}

static int take_segment(struct guest *guest, int fd)
{
	void *segment;

	if (guest->stand_in)
		return 0;
	if (!guest->segment) {
		segment = mmap(NULL, segment_size(), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_NORESERVE, fd, 0);
		if (segment == MAP_FAILED)
			return -errno;
		guest->segment = segment;
	}
	guest->stand_in =
		stand_in_create(&guest->machine->neighbour, guest->process, guest->segment, guest);
	return guest->stand_in ? 0 : -ENOMEM;
}

/* Takes the descriptors that it needs, leaving -1. `id` gets that of a new stream or channel. */
static int adopt_descriptors(struct guest *guest, struct message *reply, uint32_t *id)
{
	struct neighbour *neighbour = &guest->machine->neighbour;
	enum reply_kind kind = reply_kind(&reply->header);
	unsigned last = reply->fd_count - 1;
	int rc = 0;

	if (kind == REPLY_PLAIN || kind == REPLY_COUNTERS)
		return 0;
	if (reply->fd_count < (kind == REPLY_CHANNEL ? 2U : 1U))
		return -EMFILE;
	if (kind == REPLY_STATE)
		guest->process = ((const struct fabric_view *)reply->body)->process;
	if (kind == REPLY_SEGMENT)
		return take_segment(guest, reply->fds[0]);
	if (kind == REPLY_CHANNEL) {
		rc = guest_channel_open(guest->machine, *id = neighbour_new_id(neighbour),
					reply->fds);
		reply->fd_count = 0;
	} else if (kind == REPLY_FILE || (kind == REPLY_ANSWER && last)) {
		rc = stream_open(neighbour, *id = neighbour_new_id(neighbour), reply->fds[last],
				 kind == REPLY_FILE ? STREAM_FILE : STREAM_DUPLEX);
		reply->fd_count = last;
	}
	return rc;
}

/* A reply about rdma_cm may tell the program to take a byte from a file. */
static bool speaks_of_a_byte(const struct message *reply)
{
	const struct cm_reply *body = reply->body;

	return reply->header.service == FABRIC_CM && reply->size == sizeof(*body) &&
	       (body->emptied || body->emptied_former);
}

static int send_reply(struct guest *guest, const struct message *reply, uint32_t id)
{
	struct neighbour *neighbour = &guest->machine->neighbour;
	bool answered = reply_kind(&reply->header) == REPLY_ANSWER;
	struct stat answer = { .st_size = (off_t)reply->size };
	size_t size;
	char *payload;

	if (answered && fstat(reply->fds[0], &answer))
		return -errno;
	size = (size_t)answer.st_size;
	payload = malloc(sizeof(reply->header) + size);
	if (!payload)
		return -ENOMEM;
	memcpy(payload, &reply->header, sizeof(reply->header));
	if (!answered)
		memcpy(payload + sizeof(reply->header), reply->body, size);
	else if (pread(reply->fds[0], payload + sizeof(reply->header), size, 0) != (ssize_t)size)
		size = 0;
	relay_sync(neighbour->relay);
	if (answered)
		head_share_logs(neighbour->relay);
	if (speaks_of_a_byte(reply))
		streams_drain_files(neighbour);
	link_send(neighbour->link,
		  (struct frame){ FRAME_REPLY, guest->id, id,
				  (uint32_t)(sizeof(reply->header) + size) },
		  payload);
	free(payload);
	return 0;
}

static int serve(struct guest *guest, const struct fabric_header *header, size_t size)
{
	struct message message = { *header, .body = (void *)(header + 1),
				   .size = size - sizeof(*header) };
	uint32_t id = 0;
	int rc;

	/* The daemon takes this one for the relay's own word on where the program runs. */
	if (header->service == FABRIC_CORE && header->op == FABRIC_STAND_IN)
		return -EPERM;
	rc = daemon_call(guest->fd, &message);
	if (rc || (header->flags & FABRIC_NO_REPLY))
		return rc;
	message.header.status = adopt_descriptors(guest, &message, &id) ?: message.header.status;
	rc = send_reply(guest, &message, id);
	message_close_fds(message.fds, message.fd_count);
	return rc;
}

static int take_flows(const struct guest *guest, const struct frame_flow *flows, size_t size)
{
	struct segment *segment = guest->segment;

	for (size_t i = 0; segment && i < size / sizeof(*flows); i++) {
		const struct segment_flow *from = &flows[i].flow;
		struct segment_flow *to;

		if (flows[i].index >= SEGMENT_FLOWS)
			return -EPROTO;
		to = &segment->flows[flows[i].index];
		to->port = from->port;
		to->dlid = from->dlid;
		to->pkey = from->pkey;
		to->packets = from->packets;
		to->bytes = from->bytes;
		if (flows[i].index >= segment->flow_count)
			segment->flow_count = (uint32_t)flows[i].index + 1;
	}
	return 0;
}

static int receive_for_guest(struct machine *machine, const struct frame *frame,
			     const void *payload)
{
	struct guest *guest = map_get_pointer(&machine->guests, frame->id);
	int rc = 0;

	if (frame->type == FRAME_OPEN) {
		if (guest || frame->size != sizeof(struct fabric_stand_in))
			return -EPROTO;
		rc = guest_create(machine, frame->id, *(const struct fabric_stand_in *)payload);
	} else if (guest && frame->type == FRAME_FLOWS) {
		return take_flows(guest, payload, frame->size);
	} else if (guest && frame->type == FRAME_REQUEST) {
		if (frame->size < sizeof(struct fabric_header))
			return -EPROTO;
		rc = serve(guest, payload, frame->size);
	}
	if (guest && (rc || frame->type == FRAME_CLOSE))
		guest_destroy(guest);
	if (rc)
		neighbour_tell(&machine->neighbour, FRAME_CLOSE, frame->id, 0);
	return 0;
}

int guests_receive(struct machine *machine, const struct frame *frame, const void *payload)
{
	struct stand_in *sender;

	switch (frame->type) {
	case FRAME_PACKET:
		sender = map_get_pointer(&machine->neighbour.stand_ins, frame->id);
		return sender ? stand_in_deliver(sender, frame, payload) : 0;
	case FRAME_PACKETS_READ:
		return stand_ins_release(&machine->neighbour, frame, payload);
	case FRAME_OPEN:
	case FRAME_REQUEST:
	case FRAME_FLOWS:
	case FRAME_CLOSE:
		return receive_for_guest(machine, frame, payload);
	case FRAME_CHANNEL:
	case FRAME_CHANNEL_CLOSE:
		return guest_channel_receive(machine, frame, payload);
	default:
		return neighbour_receive(&machine->neighbour, frame, payload);
	}
}

void guests_close(struct machine *machine)
{
	guest_channels_close(machine);
	for (struct map_entry *entry; (entry = map_next(&machine->guests, NULL));)
		guest_destroy((struct guest *)entry->value);
	map_clear(&machine->guests);
}
