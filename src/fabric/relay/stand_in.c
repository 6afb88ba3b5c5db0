/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/relay/stand_in.h"

#include "base/array.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum {
	THREAD_STACK_SIZE = 256 << 10,
	/* Fewer small packets than this are reported only along with something else. */
	CELLS_WORTH_A_FRAME = 64,
	SEGMENT_FRONT = offsetof(struct segment, slots),
};

/* A ring here that a local process fills. */
struct outlet {
	struct ring_cursor forwarded, released;
};

/* The ring that the stand-in has in a local process. */
struct inlet {
	struct ring_producer producer;
	struct segment *segment; /* only its front */
	struct ring_cursor reported;
};

struct stand_in {
	struct neighbour *home;
	uint32_t process;
	struct segment *segment;
	void *owner;
	struct list link, awake_link;
	uint32_t notices;
	struct outlet *outlets; /* by slot */
	size_t outlet_capacity;
	struct map inlets; /* by process */

	pthread_t thread;
	struct segment_life life;
	_Atomic bool ending;
};

/* Peers ring with a futex, which no event loop can watch. The thread also shows that we live. */
static void *pass_doorbells(void *context)
{
	struct stand_in *stand_in = context;
	struct segment *segment = stand_in->segment;

	segment_show_life(segment, &stand_in->life);
	for (;;) {
		uint32_t attention = ATTENTION_AWAKE;
		bool rung = atomic_compare_exchange_strong(&segment->attention, &attention,
							   ATTENTION_RELAYED);

		if (stand_in->ending)
			return NULL;
		if (rung)
			eventfd_write(stand_in->home->relay->doorbell_fd, 1);
		else
			syscall(SYS_futex, &segment->attention, FUTEX_WAIT, attention, NULL, NULL,
				0);
	}
}

static int start_thread(struct stand_in *stand_in)
{
	pthread_attr_t attributes;
	sigset_t all;
	int rc;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	pthread_attr_setsigmask_np(&attributes, &all);
	rc = pthread_create(&stand_in->thread, &attributes, pass_doorbells, stand_in);
	pthread_attr_destroy(&attributes);
	return -rc;
}

static void keep_awake(struct stand_in *stand_in)
{
	if (!list_empty(&stand_in->awake_link))
		return;
	atomic_compare_exchange_strong(&stand_in->segment->attention,
				       &(uint32_t){ ATTENTION_ASLEEP }, ATTENTION_RELAYED);
	list_append(&stand_in->home->relay->awake_stand_ins, &stand_in->awake_link);
}

struct stand_in *stand_in_create(struct neighbour *home, uint32_t process, struct segment *segment,
				 void *owner)
{
	struct stand_in *stand_in = malloc(sizeof(*stand_in));

	if (!stand_in)
		return NULL;
	*stand_in = (struct stand_in){
		.home = home, .process = process, .segment = segment, .owner = owner
	};
	segment->relayed = true;
	if (map_put_pointer(&home->stand_ins, process, stand_in) || start_thread(stand_in)) {
		map_remove(&home->stand_ins, process);
		free(stand_in);
		return NULL;
	}
	list_init(&stand_in->awake_link);
	list_append(&home->relay->stand_ins, &stand_in->link);
	return stand_in;
}

void *stand_in_owner(const struct stand_in *stand_in)
{
	return stand_in->owner;
}

static void inlet_destroy(struct inlet *inlet)
{
	if (inlet->segment != MAP_FAILED)
		munmap(inlet->segment, SEGMENT_FRONT);
	if (inlet->producer.ring != MAP_FAILED)
		munmap(inlet->producer.ring, sizeof(struct ring));
	free(inlet);
}

void stand_in_destroy(struct stand_in *stand_in)
{
	if (!stand_in)
		return;
	stand_in->ending = true;
	segment_wake_thread(stand_in->segment);
	pthread_join(stand_in->thread, NULL);
	map_for_each (entry, &stand_in->inlets)
		inlet_destroy((struct inlet *)entry->value);
	map_clear(&stand_in->inlets);
	map_remove(&stand_in->home->stand_ins, stand_in->process);
	list_remove(&stand_in->link);
	list_remove(&stand_in->awake_link);
	free(stand_in->outlets);
	free(stand_in);
}

static int get_inlet(struct stand_in *stand_in, uint32_t process, struct inlet **found)
{
	const int rights = PROT_READ | PROT_WRITE;
	struct inlet *inlet = *found = map_get_pointer(&stand_in->inlets, process);
	uint32_t slot;
	int fd;

	if (likely(inlet))
		return 0;
	fd = stand_in->home->relay->role->open_ring(stand_in, process, &slot);
	if (fd < 0)
		return fd;
	inlet = calloc(1, sizeof(*inlet));
	if (inlet) {
		inlet->segment = mmap(NULL, SEGMENT_FRONT, rights, MAP_SHARED, fd, 0);
		inlet->producer.ring = mmap(NULL, sizeof(struct ring), rights, MAP_SHARED, fd,
					    (off_t)segment_ring_offset(slot));
	}
	close(fd);
	if (!inlet)
		return -ENOMEM;
	if (inlet->segment == MAP_FAILED || inlet->producer.ring == MAP_FAILED ||
	    map_put_pointer(&stand_in->inlets, process, inlet)) {
		inlet_destroy(inlet);
		return -ENOMEM;
	}
	inlet->producer.ring->producer_watching = true;
	*found = inlet;
	return 0;
}

static void report_read(struct stand_in *stand_in, uint32_t reader, uint32_t count)
{
	link_send(stand_in->home->link,
		  (struct frame){ FRAME_PACKETS_READ, stand_in->process, reader, sizeof(count) },
		  &count);
}

static void report_gone(struct stand_in *stand_in, uint32_t process)
{
	const struct relay_role *role = stand_in->home->relay->role;

	if (role->gone && process != SEGMENT_DAEMON)
		role->gone(stand_in->home, process);
}

static uint32_t size_outside(const struct packet *packet)
{
	return packet->length > packet_inline_room(packet->opcode) ? packet->length : 0;
}

int stand_in_deliver(struct stand_in *stand_in, const struct frame *frame, const void *payload)
{
	const struct packet *packet = payload;
	struct inlet *inlet;
	void *room;
	int rc;

	if (frame->size < sizeof(*packet) ||
	    frame->size - sizeof(*packet) != size_outside(packet) ||
	    packet->length > RING_PAYLOAD_MAX || packet->opcode > PACKET_ATOMIC_RESPONSE)
		return -EPROTO;
	rc = get_inlet(stand_in, frame->argument, &inlet);
	if (rc == -ESRCH)
		report_gone(stand_in, frame->argument);
	room = rc ? NULL : ring_reserve(&inlet->producer, packet->opcode, packet->length);
	if (unlikely(!room)) {
		/* It is lost, as it would be on one machine. */
		report_read(stand_in, frame->argument, 1);
		return 0;
	}
	memcpy(room,
	       (const char *)(packet + 1) -
		       (size_outside(packet) ? 0 : packet_inline_room(packet->opcode)),
	       packet->length);
	ring_commit(&inlet->producer, packet);
	keep_awake(stand_in);
	/* The target of a plain write may be watching its memory, and not polling. */
	segment_wake(inlet->segment,
		     packet->opcode == PACKET_WRITE && !(packet->flags & PACKET_IMMEDIATE));
	return 0;
}

static bool forward_slot(struct stand_in *stand_in, uint32_t slot)
{
	struct frame frame = { FRAME_PACKET, stand_in->segment->slots[slot].process,
			       stand_in->process, 0 };
	struct ring_cursor *cursor = &stand_in->outlets[slot].forwarded;
	const struct ring *ring = segment_ring(stand_in->segment, slot);
	const struct packet *packet = frame.id ? ring_peek(ring, cursor->cell) : NULL;

	if (!packet)
		return false;
	relay_sync(stand_in->home->relay);
	for (; packet && packet->length <= RING_PAYLOAD_MAX;
	     packet = ring_peek(ring, cursor->cell)) {
		const void *payload = ring_take(ring, cursor, packet);
		char *out;

		frame.size = sizeof(*packet) + size_outside(packet);
		out = link_reserve(stand_in->home->link, frame);
		memcpy(out, packet, sizeof(*packet));
		memcpy(out + sizeof(*packet), payload, frame.size - sizeof(*packet));
	}
	return frame.size;
}

static uint32_t outlet_count(struct stand_in *stand_in)
{
	uint32_t count = segment_slot_count(stand_in->segment);

	if (array_reserve(stand_in->outlets, stand_in->outlet_capacity, count))
		link_fail(stand_in->home->link, "out of memory");
	return (uint32_t)MIN(count, stand_in->outlet_capacity);
}

static bool forward(struct stand_in *stand_in)
{
	bool worked = false;

	for (uint32_t slot = 0, count = outlet_count(stand_in); slot < count; slot++)
		worked |= forward_slot(stand_in, slot);
	return worked;
}

void stand_ins_drain(struct neighbour *home)
{
	map_for_each (entry, &home->stand_ins)
		forward((struct stand_in *)entry->value);
}

int stand_ins_release(struct neighbour *home, const struct frame *frame, const void *payload)
{
	struct stand_in *stand_in = map_get_pointer(&home->stand_ins, frame->argument);
	uint32_t slot = 0, slots = stand_in ? outlet_count(stand_in) : 0;
	struct outlet *outlet;
	struct inlet *inlet;
	struct ring *ring;

	if (frame->size != sizeof(uint32_t) || !frame->id)
		return -EPROTO;
	while (slot < slots && stand_in->segment->slots[slot].process != frame->id)
		slot++;
	if (slot == slots)
		return 0;
	outlet = &stand_in->outlets[slot];
	ring = segment_ring(stand_in->segment, slot);
	for (uint32_t count = *(const uint32_t *)payload;
	     count && outlet->released.cell != outlet->forwarded.cell; count--)
		ring_take(ring, &outlet->released,
			  &ring->cells[outlet->released.cell % RING_CELLS]);
	ring_release(ring, &outlet->released);
	atomic_thread_fence(memory_order_seq_cst);
	if ((ring->producer_waiting || ring->producer_watching) &&
	    !get_inlet(stand_in, frame->id, &inlet))
		segment_wake(inlet->segment, false);
	return 0;
}

static uint32_t find_dead_reader(const struct stand_in *stand_in)
{
	map_for_each (entry, &stand_in->inlets) {
		if (!segment_alive(((const struct inlet *)entry->value)->segment))
			return (uint32_t)entry->key;
	}
	return 0;
}

static void reap(struct stand_in *stand_in)
{
	for (uint32_t process; (process = find_dead_reader(stand_in));) {
		inlet_destroy(map_get_pointer(&stand_in->inlets, process));
		map_remove(&stand_in->inlets, process);
		report_gone(stand_in, process);
	}
	for (uint32_t slot = 0, count = outlet_count(stand_in); slot < count; slot++) {
		if (!stand_in->segment->slots[slot].closed)
			continue;
		forward_slot(stand_in, slot);
		report_gone(stand_in, stand_in->segment->slots[slot].process);
		stand_in->outlets[slot] = (struct outlet){ 0 };
		segment_free_slot(stand_in->segment, slot);
	}
}

static bool pump(struct stand_in *stand_in, bool thorough)
{
	uint32_t notices = stand_in->segment->notices;
	bool worked = forward(stand_in);

	map_for_each (entry, &stand_in->inlets) {
		struct inlet *inlet = (struct inlet *)entry->value;
		struct ring_cursor head = { inlet->producer.ring->head,
					    inlet->producer.ring->data_head };
		uint32_t count = head.cell - inlet->reported.cell;

		if (!count || !(worked || thorough || count >= CELLS_WORTH_A_FRAME ||
				head.data != inlet->reported.data))
			continue;
		/* The sender takes the report as proof that any answer has reached it. */
		forward(stand_in);
		report_read(stand_in, (uint32_t)entry->key, count);
		inlet->reported = head;
		worked = true;
	}
	if (notices == stand_in->notices)
		return worked;
	stand_in->notices = notices;
	reap(stand_in);
	return true;
}

void stand_ins_notice(struct relay *relay)
{
	list_for_each (struct stand_in, stand_in, &relay->stand_ins, link) {
		if (stand_in->segment->attention != ATTENTION_ASLEEP)
			keep_awake(stand_in);
	}
}

bool stand_ins_pump(struct relay *relay)
{
	bool worked = false;

	list_for_each (struct stand_in, stand_in, &relay->awake_stand_ins, awake_link)
		worked |= pump(stand_in, false);
	return worked;
}

bool stand_ins_sleep(struct relay *relay)
{
	bool worked = false;

	list_for_each_safe (struct stand_in, stand_in, &relay->awake_stand_ins, awake_link) {
		list_remove(&stand_in->awake_link);
		stand_in->segment->attention = ATTENTION_ASLEEP;
		worked |= pump(stand_in, true);
	}
	return !worked;
}
