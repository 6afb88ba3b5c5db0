/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/relay/stream.h"

#include <errno.h>
#include <event2/buffer.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
	WINDOW = 512 << 10, /* bytes that the far socket has not taken yet */
	PIECE = 64 << 10,
};

struct stream {
	struct neighbour *neighbour;
	uint32_t id;
	enum stream_kind kind;
	int fd;
	struct event *readable, *writable;
	struct evbuffer *backlog;
	uint32_t in_flight, unreported;
	bool read_all, received_all;
};

static void stream_free(struct stream *stream)
{
	relay_unwatch(stream->readable, -1);
	relay_unwatch(stream->writable, stream->fd);
	if (stream->backlog)
		evbuffer_free(stream->backlog);
	free(stream);
}

static void stream_destroy(struct stream *stream)
{
	map_remove(&stream->neighbour->streams, stream->id);
	stream_free(stream);
}

static void reset(struct stream *stream)
{
	neighbour_tell(stream->neighbour, FRAME_STREAM_END, stream->id, true);
	stream_destroy(stream);
}

static bool has_written_all(const struct stream *stream)
{
	return stream->received_all && !evbuffer_get_length(stream->backlog);
}

/* Returns what recv() did. */
static ssize_t forward(struct stream *stream)
{
	static char bytes[PIECE];
	ssize_t size = recv(stream->fd, bytes, sizeof(bytes), MSG_DONTWAIT);

	if (size <= 0)
		return size;
	relay_sync(stream->neighbour->relay);
	link_send(stream->neighbour->link,
		  (struct frame){ FRAME_STREAM, stream->id, 0, (uint32_t)size }, bytes);
	stream->in_flight += (uint32_t)size;
	if (stream->in_flight >= WINDOW)
		event_del(stream->readable);
	return size;
}

static void on_readable(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct stream *stream = context;
	ssize_t size = forward(stream);

	if (size > 0 || (size < 0 && errno == EAGAIN))
		return;
	if (size < 0 || stream->kind == STREAM_FILE) {
		reset(stream);
		return;
	}
	stream->read_all = true;
	event_del(stream->readable);
	neighbour_tell(stream->neighbour, FRAME_STREAM_END, stream->id, false);
	if (has_written_all(stream))
		stream_destroy(stream);
}

static void write_backlog(struct stream *stream)
{
	int size = evbuffer_get_length(stream->backlog)
			   ? evbuffer_write(stream->backlog, stream->fd)
			   : 0;

	if (size < 0 && errno != EAGAIN) {
		reset(stream);
		return;
	}
	stream->unreported += (uint32_t)MAX(size, 0);
	if (stream->unreported >= WINDOW / 4) {
		neighbour_tell(stream->neighbour, FRAME_STREAM_READ, stream->id,
			       stream->unreported);
		stream->unreported = 0;
	}
	if (evbuffer_get_length(stream->backlog))
		event_add(stream->writable, NULL);
	else if (stream->received_all && stream->read_all)
		stream_destroy(stream);
	else if (stream->received_all)
		shutdown(stream->fd, SHUT_WR);
}

static void on_writable(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	write_backlog(context);
}

int stream_attach(struct neighbour *neighbour, uint32_t id, int fd)
{
	struct stream *stream = map_get_pointer(&neighbour->streams, id);
	struct event_base *events = neighbour->relay->events;

	stream->fd = fd;
	stream->readable = event_new(events, fd, EV_READ | EV_PERSIST, on_readable, stream);
	stream->writable = event_new(events, fd, EV_WRITE, on_writable, stream);
	if (fd < 0 || !stream->readable || !stream->writable ||
	    evutil_make_socket_nonblocking(fd) ||
	    (stream->kind == STREAM_FILE &&
	     event_priority_set(stream->readable, RELAY_PRIORITY_FILES)) ||
	    (!stream->read_all && event_add(stream->readable, NULL))) {
		reset(stream);
		return -ENOMEM;
	}
	write_backlog(stream);
	return 0;
}

int stream_open(struct neighbour *neighbour, uint32_t id, int fd, enum stream_kind kind)
{
	struct stream *stream =
		map_get_pointer(&neighbour->streams, id) ? NULL : malloc(sizeof(*stream));

	if (stream)
		*stream =
			(struct stream){ neighbour, id, kind, .fd = -1, .backlog = evbuffer_new() };
	if (stream && stream->backlog && !map_put_pointer(&neighbour->streams, id, stream))
		return fd < 0 ? 0 : stream_attach(neighbour, id, fd);
	if (stream)
		stream_free(stream);
	relay_unwatch(NULL, fd);
	neighbour_tell(neighbour, FRAME_STREAM_END, id, true);
	return -ENOMEM;
}

void streams_drain_files(struct neighbour *neighbour)
{
	map_for_each (entry, &neighbour->streams) {
		struct stream *stream = (struct stream *)entry->value;

		if (stream->kind == STREAM_FILE)
			forward(stream);
	}
}

int stream_receive(struct neighbour *neighbour, const struct frame *frame, const void *payload)
{
	struct stream *stream = map_get_pointer(&neighbour->streams, frame->id);

	if (frame->type < FRAME_STREAM || frame->type > FRAME_STREAM_END)
		return -EPROTO;
	if (!stream)
		return 0;
	if (frame->type == FRAME_STREAM_READ) {
		stream->in_flight -= MIN(frame->argument, stream->in_flight);
		if (stream->in_flight < WINDOW && !stream->read_all && stream->fd >= 0)
			event_add(stream->readable, NULL);
		return 0;
	}
	if (evbuffer_get_length(stream->backlog) + frame->size > (size_t)2 * WINDOW)
		return -EPROTO;
	if (frame->size && evbuffer_add(stream->backlog, payload, frame->size))
		return -ENOMEM;
	if (frame->type == FRAME_STREAM_END) {
		stream->received_all = true;
		stream->read_all |= frame->argument != 0;
	}
	if (stream->fd < 0)
		return 0;
	if (stream->read_all)
		event_del(stream->readable);
	/* At once, since a file's byte must be there before the reply that speaks of it. */
	write_backlog(stream);
	return 0;
}

void streams_close(struct neighbour *neighbour)
{
	map_for_each (entry, &neighbour->streams) {
		struct stream *stream = (struct stream *)entry->value;

		/* A program must not take the break for the end of the data. */
		setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
			   sizeof(struct linger));
		stream_free(stream);
	}
	map_clear(&neighbour->streams);
}
