/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/cm/cm.h"

#include "fabric/watch.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static void on_readable(evutil_socket_t fd, UNUSED short what, void *context)
{
	char discarded[512];
	/* Bytes come only from a write() that went round the library, as after exec(). */
	ssize_t size = recv(fd, discarded, sizeof(discarded), MSG_DONTWAIT);

	if (!size || (size < 0 && errno != EAGAIN && errno != EINTR))
		cm_file_close(context);
}

int cm_file_open(struct cm *cm, struct fabric_request *request)
{
	struct cm_file *file;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	file = malloc(sizeof(*file));
	if (!file)
		goto err_close_both;
	*file = (struct cm_file){ .cm = cm,
				  .handle = cm_new_handle(cm, &cm->files),
				  .opener = request->client->view,
				  .fd = ends[0] };
	list_init(&file->ids);
	list_init(&file->events);
	file->hangup = watch_start(cm->fabric->events, file->fd, on_readable, file);
	if (!file->hangup)
		goto err_free_file;
	if (map_put_pointer(&cm->files, file->handle, file))
		goto err_free_event;
	memcpy(request->reply, &file->handle, sizeof(file->handle));
	request->reply_size = sizeof(file->handle);
	request->reply_fds[request->reply_fd_count++] = ends[1];
	return 0;

err_free_event:
	event_free(file->hangup);
err_free_file:
	free(file);
err_close_both:
	close(ends[0]);
	close(ends[1]);
	return -ENOMEM;
}

void cm_file_close(struct cm_file *file)
{
	while (!list_empty(&file->ids))
		cm_id_destroy(list_first(&file->ids, struct cm_id, file_link));
	map_remove(&file->cm->files, file->handle);
	event_free(file->hangup);
	close(file->fd);
	free(file);
}

bool cm_file_hung_up(const struct cm_file *file)
{
	return watch_hung_up(file->fd);
}

bool cm_file_emptied(struct cm_file *file)
{
	if (!file->signalled || !list_empty(&file->events))
		return false;
	file->signalled = false;
	return true;
}

static void enqueue(struct cm_file *file, struct cm_event *event)
{
	list_append(&file->events, &event->file_link);
	if (!file->signalled)
		file->signalled = send(file->fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

struct cm_event *cm_event_post(struct cm_id *id, enum cm_event_type type, int status)
{
	struct cm_event *event = id->uid ? calloc(1, sizeof(*event)) : NULL;

	if (!event)
		return NULL;
	event->id = id;
	event->response.uid = id->uid;
	event->response.id = id->shown.id;
	event->response.event = type;
	event->response.status = (uint32_t)status;
	list_append(&id->events, &event->id_link);
	enqueue(id->file, event);
	return event;
}

void cm_event_drop(struct cm_event *event)
{
	if (event->child) {
		event->child->request = NULL;
		event->id->backlog++;
	}
	list_remove(&event->file_link);
	list_remove(&event->id_link);
	free(event);
}

struct cm_id *cm_event_take(struct cm_file *file, struct rdma_ucm_event_resp *response)
{
	struct cm_event *event = list_first(&file->events, struct cm_event, file_link);
	struct cm_id *subject;

	if (!event)
		return NULL;
	subject = event->child ? event->child : event->id;
	*response = event->response;
	event->id->events_reported++;
	if (event->member)
		event->member->events_reported++;
	cm_event_drop(event);
	return subject;
}

static void move_id(struct cm_file *file, struct cm_id *id)
{
	id->file = file;
	list_remove(&id->file_link);
	list_append(&file->ids, &id->file_link);
}

void cm_file_adopt(struct cm_file *file, struct cm_id *id)
{
	move_id(file, id);
	list_for_each (struct cm_event, event, &id->events, id_link) {
		list_remove(&event->file_link);
		enqueue(file, event);
		if (event->child)
			move_id(file, event->child);
	}
}
