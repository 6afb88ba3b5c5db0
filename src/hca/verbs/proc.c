/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The mode's "c" keeps the stream's calls from being cancellation points. */
static FILE *open_stream(const char *path)
{
	return fopen(path, "rec");
}

enum proc_activity proc_thread_activity(pid_t pid, pid_t thread)
{
	char text[128];
	const char *name_end;
	FILE *stream;
	size_t size;

	snprintf(text, sizeof(text), "/proc/%d/task/%d/stat", pid, thread);
	stream = open_stream(text);
	if (!stream)
		return PROC_UNSEEN;
	size = fread(text, 1, sizeof(text) - 1, stream);
	fclose(stream);
	text[size] = 0;
	name_end = strrchr(text, ')');
	if (!name_end || strlen(name_end) < 3)
		return PROC_UNSEEN;
	return name_end[2] == 'R' || name_end[2] == 'D' ? PROC_BUSY : PROC_RESTING;
}

/* A main thread that has ended has no program, but still has its entry beside "." and "..". */
bool proc_is_last_thread(void)
{
	struct stat threads;
	char first;

	return readlink("/proc/self/exe", &first, 1) < 0 && errno == ENOENT &&
	       !stat("/proc/self/task", &threads) && threads.st_nlink == 4;
}

/* A line is "START-END RIGHTS OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_mapping(char *line, uintptr_t address, struct proc_mapping *mapping)
{
	mapping->start = strtoul(line, &line, 16);
	mapping->end = strtoul(line + 1, &line, 16);
	if (address < mapping->start || address >= mapping->end || strlen(line) < sizeof(" rwxs"))
		return false;
	mapping->writable = line[2] == 'w';
	mapping->shared = line[4] == 's';
	mapping->offset = strtoull(line + strlen(" rwxs"), &line, 16);
	mapping->major = (unsigned)strtoul(line, &line, 16);
	mapping->minor = (unsigned)strtoul(line + 1, &line, 16);
	mapping->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	snprintf(mapping->path, sizeof(mapping->path), "%.*s", (int)strcspn(line, "\n"), line);
	return true;
}

bool proc_find_mapping(pid_t pid, uintptr_t address, struct proc_mapping *mapping)
{
	char path[32], *line = NULL;
	size_t capacity = 0;
	bool found = false;
	FILE *stream;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	stream = open_stream(path);
	if (!stream)
		return false;
	while (!found && getline(&line, &capacity, stream) > 0)
		found = parse_mapping(line, address, mapping);
	free(line);
	fclose(stream);
	return found;
}

/* An overlay file system shows stat() other numbers than the list of mappings has. */
static bool maps_same_file(const void *address, const struct proc_mapping *theirs)
{
	static struct proc_mapping ours;

	return proc_find_mapping(getpid(), (uintptr_t)address, &ours) &&
	       ours.inode == theirs->inode && ours.major == theirs->major &&
	       ours.minor == theirs->minor;
}

static void *map_path(const char *path, const struct proc_mapping *mapping, uint64_t offset,
		      size_t size)
{
	struct stat status;
	void *address;
	int fd;

	/* Opening a device could have effects. */
	if (stat(path, &status) || !S_ISREG(status.st_mode) ||
	    (uint64_t)status.st_size + (uint64_t)getpagesize() <= offset + size)
		return NULL;
	fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return NULL;
	address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
	close(fd);
	if (address == MAP_FAILED)
		return NULL;
	if (maps_same_file(address, mapping))
		return address;
	munmap(address, size);
	return NULL;
}

static void *map_descriptor(pid_t pid, const struct proc_mapping *mapping, uint64_t offset,
			    size_t size)
{
	char path[32 + NAME_MAX];
	const struct dirent *entry;
	void *address = NULL;
	struct stat status;
	DIR *folder;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	folder = opendir(path);
	if (!folder)
		return NULL;
	while (!address && (entry = readdir(folder))) {
		snprintf(path, sizeof(path), "/proc/%d/fd/%s", pid, entry->d_name);
		if (!stat(path, &status) && status.st_ino == mapping->inode)
			address = map_path(path, mapping, offset, size);
	}
	closedir(folder);
	return address;
}

void *proc_share_mapping(pid_t pid, const struct proc_mapping *mapping, uintptr_t address,
			 size_t size)
{
	uint64_t offset = mapping->offset + (address - mapping->start);
	char path[32 + PATH_MAX];
	int cancel_state;
	void *shared;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	snprintf(path, sizeof(path), "/proc/%d/root%s", pid, mapping->path);
	shared = map_path(path, mapping, offset, size);
	if (!shared)
		shared = map_descriptor(pid, mapping, offset, size);
	pthread_setcancelstate(cancel_state, NULL);
	return shared;
}
