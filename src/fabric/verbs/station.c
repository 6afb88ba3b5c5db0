/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/verbs/station.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

int station_open(struct station *station, struct map *all, uint32_t process, pid_t pid)
{
	int fd = memfd_create("weft-segment", MFD_CLOEXEC | MFD_ALLOW_SEALING), rc;
	struct segment *segment = MAP_FAILED;

	if (fd < 0)
		return -errno;
	if (!ftruncate(fd, (off_t)segment_size()) && !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
		segment = mmap(NULL, segment_size(), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_NORESERVE, fd, 0);
	rc = segment == MAP_FAILED ? -errno : map_put_pointer(all, process, station);
	if (rc) {
		if (segment != MAP_FAILED)
			munmap(segment, segment_size());
		close(fd);
		return rc;
	}
	madvise(segment, segment_size(), MADV_DONTDUMP);
	*station = (struct station){
		.all = all, .process = process, .pid = pid, .segment = segment, .fd = fd
	};
	return 0;
}

void station_notify(struct station *station)
{
	station->segment->notices++;
	segment_wake_thread(station->segment);
}

int station_take_slot(struct station *station, uint32_t producer, pid_t pid)
{
	struct segment *segment = station->segment;

	for (uint32_t slot = 0; slot < SEGMENT_RINGS; slot++) {
		if (segment->slots[slot].process)
			continue;
		segment->slots[slot].pid = pid;
		segment->slots[slot].process = producer;
		if (slot >= segment->slot_count)
			segment->slot_count = slot + 1;
		return (int)slot;
	}
	return -ENOSPC;
}

int station_connect(struct station *from, struct station *to)
{
	uintptr_t known;
	int slot;

	if (map_get(&from->slots, to->process, &known))
		return (int)known;
	slot = station_take_slot(to, from->process, from->pid);
	if (slot >= 0 && map_put(&from->slots, to->process, (uintptr_t)slot)) {
		to->segment->slots[slot].process = 0;
		return -ENOMEM;
	}
	if (slot >= 0 && (from->segment->relayed || to->segment->relayed))
		segment_ring(to->segment, (uint32_t)slot)->is_long = true;
	return slot;
}

static struct station *sender_in(const struct station *station, uint32_t slot)
{
	return map_get_pointer(station->all, station->segment->slots[slot].process);
}

bool station_is_connected(const struct station *station)
{
	for (uint32_t slot = 0; slot < segment_slot_count(station->segment); slot++) {
		if (sender_in(station, slot))
			return true;
	}
	return station->slots.count;
}

void station_close(struct station *station)
{
	station->segment->life |= FUTEX_OWNER_DIED;
	map_remove(station->all, station->process);
	map_for_each (entry, &station->slots) {
		struct station *receiver = map_get_pointer(station->all, entry->key);

		if (receiver) {
			receiver->segment->slots[entry->value].closed = true;
			station_notify(receiver);
		}
	}
	for (uint32_t slot = 0; slot < segment_slot_count(station->segment); slot++) {
		struct station *sender = sender_in(station, slot);

		if (sender) {
			map_remove(&sender->slots, station->process);
			station_notify(sender);
		}
	}
	munmap(station->segment, segment_size());
	close(station->fd);
	map_clear(&station->slots);
}
