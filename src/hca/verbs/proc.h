/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What /proc says of this process and others. None of these calls is a cancellation point. */
#pragma once

#include "base/util.h"

#include <limits.h>
#include <sys/types.h>

enum proc_activity {
	PROC_UNSEEN,
	PROC_BUSY,    /* running, ready to run, or in the middle of a system call's I/O */
	PROC_RESTING, /* stopped, asleep or dead */
};

enum proc_activity proc_thread_activity(pid_t pid, pid_t thread);

/* Whether the main thread has ended, and the caller is the only one left. Opens no descriptor. */
bool proc_is_last_thread(void);

struct proc_mapping {
	uintptr_t start, end;
	uint64_t offset, inode;
	unsigned major, minor;
	bool writable, shared;
	char path[PATH_MAX];
};

bool proc_find_mapping(pid_t pid, uintptr_t address, struct proc_mapping *mapping);

/*
 * Maps `size` bytes of the file behind another process's mapping, from a page-aligned `address`
 * in it. NULL unless that very file can be opened, by its name or through a descriptor.
 */
void *proc_share_mapping(pid_t pid, const struct proc_mapping *mapping, uintptr_t address,
			 size_t size);
