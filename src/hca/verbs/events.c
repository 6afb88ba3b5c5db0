/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/events.h"

#include "base/array.h"
#include "hca/file.h"
#include "hca/libc.h"

#include <errno.h>
#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

struct event {
	struct ib_uverbs_async_event_desc description; /* starts as a completion's does */
	uint32_t *read_count;
};

struct event_file {
	struct hca_file file;
	struct hca_private_fd counter;
	int program_fd;
	uint32_t generation;
	size_t event_size;
	struct event *events; /* unread from `first` to `end` */
	size_t first, end, capacity;
};

static int open_counter(void)
{
	return eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
}

static bool take_event(struct event_file *file, void *buffer)
{
	const struct event *event;

	if (file->first == file->end)
		return false;
	event = &file->events[file->first++];
	memcpy(buffer, &event->description, file->event_size);
	if (event->read_count)
		++*event->read_count;
	if (file->first == file->end)
		file->first = file->end = 0;
	return true;
}

static ssize_t read_event(struct hca_file *base, int fd, void *buffer, size_t size)
{
	struct event_file *file = container_of(base, struct event_file, file);
	bool taken = false;

	if (size < file->event_size)
		return -EINVAL;
	while (!taken) {
		uint64_t count;

		/* A real read, so that O_NONBLOCK, signals and cancellation act as on a device. */
		if (libc(read)(fd, &count, sizeof(count)) < 0)
			return -errno;
		engine_lock();
		taken = take_event(file, buffer);
		engine_unlock();
	}
	return (ssize_t)file->event_size;
}

static void release(struct hca_file *base)
{
	struct event_file *file = container_of(base, struct event_file, file);

	hca_private_fd_close(&file->counter);
	free(file->events);
	free(file);
}

static const struct hca_file_ops operations = { .read = read_event, .release = release };

int event_file_open(bool completions, struct event_file **result)
{
	struct event_file *file = calloc(1, sizeof(*file));
	int fd, rc;

	if (!file)
		return -ENOMEM;
	file->file.ops = &operations;
	file->counter.fd = -1;
	file->generation = engine.generation;
	file->event_size = completions ? sizeof(struct ib_uverbs_comp_event_desc)
				       : sizeof(struct ib_uverbs_async_event_desc);
	fd = file->program_fd = open_counter();
	if (fd < 0) {
		rc = -errno;
		goto err_release;
	}
	rc = libc(fcntl)(fd, F_DUPFD_CLOEXEC, 0);
	rc = rc < 0 ? -errno : hca_private_fd_adopt(&file->counter, rc);
	if (!rc)
		rc = hca_file_install(&file->file, fd);
	if (rc)
		goto err_close;
	*result = file;
	return fd;

err_close:
	libc(close)(fd);
err_release:
	release(&file->file);
	return rc;
}

struct event_file *event_file_get(int fd)
{
	struct hca_file *base = hca_file_get(fd);

	if (base && base->ops == &operations)
		return container_of(base, struct event_file, file);
	if (base)
		hca_file_put(base);
	return NULL;
}

void event_file_hold(struct event_file *file)
{
	hca_file_hold(&file->file);
}

void event_file_put(struct event_file *file)
{
	if (file)
		hca_file_put(&file->file);
}

void event_file_raise(struct event_file *file, uint64_t element, uint32_t type,
		      uint32_t *read_count)
{
	uint64_t one = 1;

	if (file->end == file->capacity && file->first > file->capacity / 2) {
		file->end -= file->first;
		memmove(file->events, file->events + file->first,
			file->end * sizeof(*file->events));
		file->first = 0;
	}
	if (array_reserve(file->events, file->capacity, file->end + 1))
		return;
	file->events[file->end++] = (struct event){
		.description = { .element = element, .event_type = type },
		.read_count = read_count,
	};
	/* Not write(), which could cancel the thread while it holds the lock. */
	syscall(SYS_write, file->counter.fd, &one, sizeof(one));
}

void event_file_withdraw(struct event_file *file, const uint32_t *read_count)
{
	size_t kept = file->first;

	for (size_t i = file->first; i < file->end; i++) {
		uint64_t count;
		struct iovec into = { &count, sizeof(count) };

		if (file->events[i].read_count != read_count)
			file->events[kept++] = file->events[i];
		else /* If a reader has this count already, it finds no event and reads again. */
			syscall(SYS_preadv2, file->counter.fd, &into, 1, -1L, 0L, RWF_NOWAIT);
	}
	file->end = kept;
}

void event_file_after_fork(struct event_file *file)
{
	struct event_file *shown;
	int fd;

	if (!file || file->generation == engine.generation)
		return;
	file->generation = engine.generation;
	file->first = file->end = 0;
	fd = open_counter();
	if (fd < 0) {
		/* Better to raise no events than to wake the parent with them. */
		hca_private_fd_close(&file->counter);
		return;
	}
	libc(fcntl)(fd, F_SETFL, libc(fcntl)(file->counter.fd, F_GETFL));
	shown = event_file_get(file->program_fd);
	if (shown == file)
		libc(dup3)(fd, file->program_fd, O_CLOEXEC);
	event_file_put(shown);
	libc(dup3)(fd, file->counter.fd, O_CLOEXEC);
	libc(close)(fd);
}
