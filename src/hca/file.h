/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Emulated device files. Each has a real descriptor, so that poll, epoll, dup and fcntl work on
 * it unaided; this table diverts the calls that must not reach the kernel. Any thread may call.
 */
#pragma once

#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct hca_file;

/* Failures are negative errnos. A missing operation fails with EINVAL, or ENOTTY for ioctl. */
struct hca_file_ops {
	/* `fd` is the caller's descriptor for the file, which may be a duplicate. */
	ssize_t (*read)(struct hca_file *file, int fd, void *buffer, size_t size);
	ssize_t (*write)(struct hca_file *file, int fd, const void *buffer, size_t size);
	int (*ioctl)(struct hca_file *file, unsigned long request, void *argument);
	/* Optional: true if a read would not block, which saves poll() its system call. */
	bool (*readable)(struct hca_file *file);
	/* After the last descriptor closes and the last call returns. Frees the file. */
	void (*release)(struct hca_file *file);
};

/* Embedded in each kind of file. */
struct hca_file {
	const struct hca_file_ops *ops;
	dev_t device; /* what fstat() shows for a character device; 0 for other files */
	_Atomic uint64_t references; /* starts at 0; opaque */
};

/* Ties a fresh descriptor to a file, and gives it a reference. Returns 0 or a negative errno. */
int hca_file_install(struct hca_file *file, int fd);

/* The file behind a descriptor, with a reference, or NULL. */
struct hca_file *hca_file_get(int fd);
void hca_file_hold(struct hca_file *file);
void hca_file_put(struct hca_file *file);

/*
 * A descriptor that the library keeps for itself. The program cannot close it, and it moves aside
 * when the program dup2()s onto its number, so read `fd` for each use. The struct must not move.
 */
struct hca_private_fd {
	_Atomic int fd; /* -1 once closed */
};

/* Consumes `fd`, even on failure. The result is close-on-exec. Returns 0 or a negative errno. */
int hca_private_fd_adopt(struct hca_private_fd *private, int fd);
void hca_private_fd_close(struct hca_private_fd *private);

/*
 * Opens /dev/infiniband/NAME<number>, which fstat() is to show as `device`. Returns a descriptor
 * or a negative errno.
 */
typedef int hca_opener(unsigned number, dev_t device, int flags);

hca_opener uverbs_open, umad_device_open, issm_open, ucma_open;
