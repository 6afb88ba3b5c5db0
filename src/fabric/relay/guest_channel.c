/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Plays the program's end of a umad file that a member's program has open. */
#include "base/array.h"
#include "fabric/relay/head.h"
#include "fabric/shared/channel_end.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

enum {
	BATCH = 256
};

struct guest_channel {
	struct machine *machine;
	uint32_t id;
	int fd;
	struct channel_memory *memory;
	struct event *readable;
	char *message;
	size_t capacity;
};

static void destroy(struct guest_channel *channel)
{
	map_remove(&channel->machine->channels, channel->id);
	relay_unwatch(channel->readable, channel->fd);
	if (channel->fd >= 0)
		channel_end_detach(channel->memory);
	free(channel->message);
	free(channel);
}

static void hang_up(struct guest_channel *channel)
{
	neighbour_tell(&channel->machine->neighbour, FRAME_CHANNEL_CLOSE, channel->id, 0);
	destroy(channel);
}

static void on_readable(evutil_socket_t fd, short what UNUSED, void *context)
{
	struct guest_channel *channel = context;
	struct neighbour *neighbour = &channel->machine->neighbour;
	ssize_t size = 0;

	for (int i = 0; i < BATCH && size >= 0; i++) {
		size = channel_end_read(channel->memory, fd, channel->message, channel->capacity,
					NULL, 0);
		if (size > (ssize_t)channel->capacity) {
			size = array_reserve(channel->message, channel->capacity, (size_t)size);
		} else if (size >= 0) {
			if (!i)
				relay_sync(neighbour->relay);
			link_send(neighbour->link,
				  (struct frame){ FRAME_CHANNEL, channel->id, 0, (uint32_t)size },
				  channel->message);
		}
	}
	if (size < 0 && size != -EAGAIN && size != -EINTR)
		hang_up(channel);
}

int guest_channel_open(struct machine *machine, uint32_t id, const int fds[2])
{
	struct guest_channel *channel = calloc(1, sizeof(*channel));

	if (!channel) {
		message_close_fds(fds, 2);
		return -ENOMEM;
	}
	channel->machine = machine;
	channel->id = id;
	channel->fd = channel_end_attach(fds, 2, O_NONBLOCK | O_CLOEXEC, &channel->memory);
	if (channel->fd >= 0)
		channel->readable = watch_start(machine->neighbour.relay->events, channel->fd,
						on_readable, channel);
	if (channel->readable &&
	    !array_reserve(channel->message, channel->capacity, CHANNEL_HEAD_SIZE) &&
	    !map_put_pointer(&machine->channels, id, channel))
		return 0;
	destroy(channel);
	return -ENOMEM;
}

int guest_channel_receive(struct machine *machine, const struct frame *frame, const void *payload)
{
	struct guest_channel *channel = map_get_pointer(&machine->channels, frame->id);

	if (channel && frame->type == FRAME_CHANNEL_CLOSE)
		destroy(channel);
	else if (channel &&
		 channel_end_write(channel->memory, channel->fd, payload, frame->size, NULL, 0))
		hang_up(channel);
	return 0;
}

void guest_channels_close(struct machine *machine)
{
	for (struct map_entry *entry; (entry = map_next(&machine->channels, NULL));)
		destroy((struct guest_channel *)entry->value);
	map_clear(&machine->channels);
}
