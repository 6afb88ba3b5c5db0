/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/libc.h"
#include "hca/table.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

/*
 * What a slot counts for in a file's references. It outweighs all the pins that a slot can hold,
 * so a call that gives its pin back early, in the middle of table_take(), cannot free the file.
 */
#define SLOT_REFERENCES (UINT64_C(1) << 20)

table_slot *_Atomic table_pages[TABLE_PAGES];

/* LeakSanitizer's, in a program that has it. Without the call it reports every open file. */
__attribute__((weak, visibility("default"))) void
leak_checker_scan(const void *start, size_t size) __asm__("__lsan_register_root_region");

static table_slot *make_slot(int fd)
{
	const size_t size = TABLE_PAGE_SLOTS * sizeof(table_slot);
	table_slot *page, *none = NULL;

	if ((unsigned)fd >= TABLE_SLOTS || table_find(fd))
		return table_find(fd);
	page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED)
		return NULL;
	if (!atomic_compare_exchange_strong(&table_pages[fd / TABLE_PAGE_SLOTS], &none, page))
		munmap(page, size);
	else if (leak_checker_scan)
		leak_checker_scan(page, size);
	return table_find(fd);
}

/* Returns the file that the slot held, with a reference. */
static struct hca_file *exchange(table_slot *slot, uint64_t word)
{
	uint64_t old = atomic_exchange(slot, word);
	struct hca_file *file = slot_file(old);

	if (file)
		atomic_fetch_sub(&file->references, SLOT_REFERENCES - old / SLOT_PIN - 1);
	return file;
}

static void replace(table_slot *slot, uint64_t word)
{
	struct hca_file *old = exchange(slot, word);

	if (old)
		hca_file_put(old);
}

int hca_file_install(struct hca_file *file, int fd)
{
	table_slot *slot = make_slot(fd);

	if (!slot)
		return -EMFILE;
	atomic_fetch_add(&file->references, SLOT_REFERENCES);
	replace(slot, (uintptr_t)file);
	return 0;
}

struct hca_file *hca_file_get(int fd)
{
	struct hca_file *file = table_pin(fd);

	if (file) {
		hca_file_hold(file);
		table_unpin(fd, file);
	}
	return file;
}

void hca_file_hold(struct hca_file *file)
{
	atomic_fetch_add(&file->references, 1);
}

void hca_file_put(struct hca_file *file)
{
	int saved_errno;

	if (atomic_fetch_sub(&file->references, 1) != 1 || !file->ops->release)
		return;
	saved_errno = errno;
	file->ops->release(file);
	errno = saved_errno;
}

struct hca_file *table_take(int fd)
{
	if (!slot_file(table_peek(fd)) || libc_in_vfork_child())
		return NULL;
	return exchange(table_find(fd), 0);
}

int table_copy(int from, int to)
{
	struct hca_file *file;
	int rc = 0;

	if (from == to || !(table_peek(from) | table_peek(to)) || libc_in_vfork_child())
		return 0;
	file = hca_file_get(from);
	if (file)
		rc = hca_file_install(file, to);
	else
		file = table_take(to);
	if (file)
		hca_file_put(file);
	return rc;
}

int table_next(unsigned fd)
{
	while (fd < TABLE_SLOTS) {
		if (!table_find((int)fd))
			fd = ROUND_UP(fd + 1, TABLE_PAGE_SLOTS);
		else if (table_peek((int)fd))
			return (int)fd;
		else
			fd++;
	}
	return -1;
}

/* Programs count on which low numbers are free, so ours go higher if there is room. */
static int duplicate_out_of_the_way(int fd)
{
	struct rlimit limit = { .rlim_cur = FD_SETSIZE };
	int copy;

	getrlimit(RLIMIT_NOFILE, &limit);
	copy = libc(fcntl)(fd, F_DUPFD_CLOEXEC, (int)MIN(limit.rlim_cur, FD_SETSIZE) / 4 * 3);
	if (copy < 0)
		copy = libc(fcntl)(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return copy < 0 ? -errno : copy;
}

/* Points `private` at a new duplicate of `fd`. */
static int place_private(struct hca_private_fd *private, int fd)
{
	int copy = duplicate_out_of_the_way(fd);
	table_slot *slot;

	if (copy < 0)
		return copy;
	slot = make_slot(copy);
	if (!slot) {
		libc(close)(copy);
		return -EMFILE;
	}
	replace(slot, (uintptr_t) private | SLOT_PRIVATE);
	private->fd = copy;
	return 0;
}

int hca_private_fd_adopt(struct hca_private_fd *private, int fd)
{
	int rc;

	private->fd = -1;
	rc = place_private(private, fd);
	libc(close)(fd);
	return rc;
}

void hca_private_fd_close(struct hca_private_fd *private)
{
	int fd = atomic_exchange(&private->fd, -1);

	if (table_peek(fd) != ((uintptr_t) private | SLOT_PRIVATE))
		return;
	atomic_store(table_find(fd), 0);
	libc(close)(fd);
}

int table_vacate(int fd)
{
	uint64_t word = table_peek(fd);
	int rc;

	if (!(word & SLOT_PRIVATE) || libc_in_vfork_child())
		return 0;
	rc = place_private((struct hca_private_fd *)(uintptr_t)(word - SLOT_PRIVATE), fd);
	if (rc)
		return rc;
	atomic_store(table_find(fd), 0);
	libc(close)(fd);
	return 0;
}
