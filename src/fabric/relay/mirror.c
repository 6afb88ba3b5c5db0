/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/relay/mirror.h"

#include "fabric/publish.h"
#include "fabric/shared/address.h"
#include "ib/smp.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/stat.h>

enum {
	HEADER_SIZE = offsetof(struct fabric_state, qpn_blocks),
	GRAIN = 512, /* what is compared at a time */
};

int mirror_open(struct mirror *mirror, int state_fd)
{
	struct stat status;
	void *state, *shadow;

	if (fstat(state_fd, &status))
		return -errno;
	state = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, state_fd, 0);
	if (state == MAP_FAILED)
		return -errno;
	shadow = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (shadow == MAP_FAILED) {
		munmap(state, (size_t)status.st_size);
		return -ENOMEM;
	}
	*mirror = (struct mirror){ state, memcpy(shadow, state, HEADER_SIZE) };
	mirror->shadow->epoch = 0;
	return 0;
}

void mirror_close(struct mirror *mirror)
{
	if (!mirror->state)
		return;
	munmap(mirror->shadow, mirror->state->size);
	munmap((void *)mirror->state, mirror->state->size);
}

struct sender {
	const struct mirror *mirror;
	bool whole;
	mirror_send_fn *send;
	void *context;
};

/* Brings one grain of the shadow up to date, and returns whether the receiver lacks it. */
static bool is_news(const struct sender *sender, uint64_t offset, size_t size)
{
	static const char zeros[GRAIN];
	const char *live = (const char *)sender->mirror->state + offset;
	char *shadow = (char *)sender->mirror->shadow + offset;

	if (!memcmp(shadow, sender->whole ? zeros : live, size))
		return false;
	if (!sender->whole)
		memcpy(shadow, live, size);
	return true;
}

static void send_range(const struct sender *sender, uint64_t offset, uint64_t end)
{
	while (offset < end) {
		uint64_t stop = offset;

		while (stop < end && stop - offset < LINK_PAYLOAD_MAX &&
		       is_news(sender, stop, MIN(end - stop, GRAIN)))
			stop += MIN(end - stop, GRAIN);
		if (stop > offset)
			sender->send(sender->context,
				     (struct frame){ FRAME_STATE, (uint32_t)(offset >> 32),
						     (uint32_t)offset, (uint32_t)(stop - offset) },
				     (const char *)sender->mirror->shadow + offset);
		offset = stop > offset ? stop : offset + GRAIN;
	}
}

static void send_state(const struct sender *sender)
{
	const struct fabric_state *shadow = sender->mirror->shadow;

	send_range(sender, HEADER_SIZE,
		   shadow->hosts_offset + shadow->host_count * sizeof(struct fabric_host));
	for (uint32_t i = 0; i < shadow->node_count; i++) {
		const struct fabric_node *node = &fabric_nodes(shadow)[i];
		/* Reading a table beyond its top would give memory to its untouched pages. */
		size_t size =
			sender->whole ? FABRIC_LFT_SIZE : MIN(node->lft_top + 1U, FABRIC_LFT_SIZE);

		if (node->lft_offset)
			send_range(sender, node->lft_offset, node->lft_offset + size);
	}
	sender->send(sender->context, (struct frame){ .type = FRAME_EPOCH, .size = HEADER_SIZE },
		     shadow);
}

void mirror_send_changes(struct mirror *mirror, bool always, mirror_send_fn *send, void *context)
{
	/* First, so that a change made while we read leaves the shadow's epoch behind. */
	uint32_t epoch = mirror->state->epoch;

	if (likely(!always && mirror->shadow->epoch == epoch))
		return;
	memcpy(mirror->shadow, mirror->state, HEADER_SIZE);
	mirror->shadow->epoch = epoch;
	send_state(&(struct sender){ mirror, false, send, context });
}

static void send_to_link(void *link, struct frame frame, const void *payload)
{
	link_send(link, frame, payload);
}

void mirror_send_all(const struct mirror *mirror, struct link *link)
{
	link_send(link, (struct frame){ .type = FRAME_LAYOUT, .size = HEADER_SIZE },
		  mirror->shadow);
	send_state(&(struct sender){ mirror, true, send_to_link, link });
}

static bool fits(const struct fabric_state *layout, uint64_t offset, uint64_t size)
{
	return offset >= HEADER_SIZE && offset <= layout->size && size <= layout->size - offset;
}

union record {
	struct fabric_node node;
	struct fabric_port port;
	struct fabric_host host;
};

/* The next three judge a record that is to replace `old`. The wiring must stay as it is. */

static bool node_is_sound(const struct fabric_state *state, const void *record, const void *old)
{
	const struct fabric_node *node = record, *was = old;

	if (node->first_port != was->first_port || node->port_count != was->port_count ||
	    node->host != was->host ||
	    (uint64_t)node->first_port + node->port_count >= state->port_count)
		return false;
	for (unsigned number = 0; number <= node->port_count; number++) {
		const struct fabric_port *port = &fabric_ports(state)[node->first_port + number];

		if (port->node != was - fabric_nodes(state) || port->number != number)
			return false;
	}
	return (node->host == FABRIC_NONE || node->host < state->host_count) &&
	       (!node->lft_offset || fits(state, node->lft_offset, FABRIC_LFT_SIZE)) &&
	       !node->description[IB_DESCRIPTION_SIZE];
}

static bool port_is_sound(const struct fabric_state *state, const void *record, const void *old)
{
	const struct fabric_port *port = record, *was = old;

	return port->node == was->node && port->number == was->number &&
	       port->node < state->node_count &&
	       fabric_nodes(state)[port->node].first_port + port->number ==
		       was - fabric_ports(state) &&
	       (port->peer == FABRIC_NONE || port->peer < state->port_count) &&
	       port->state <= IB_PORT_ACTIVE && port->phys_state <= IB_PHYS_LINK_UP &&
	       port->speed < IB_SPEED_COUNT;
}

/* A dial may reach any address of a host. */
static bool host_is_sound(const struct fabric_state *state, const void *record,
			  const void *old UNUSED)
{
	const struct fabric_host *host = record;

	return host->interface_count <= FABRIC_INTERFACES_MAX &&
	       host->address >> 24 == IN_LOOPBACKNET && (host->address & 0xff) &&
	       fabric_address_after(host->address, host->interface_count) >> 24 == IN_LOOPBACKNET &&
	       host->first_adapter < state->node_count && !host->name[IB_DESCRIPTION_SIZE];
}

struct table {
	uint64_t offset, count, record_size;
	bool (*is_sound)(const struct fabric_state *state, const void *record, const void *old);
};

enum {
	TABLE_COUNT = 3
};

static struct table table_at(const struct fabric_state *state, unsigned index)
{
	const struct table tables[TABLE_COUNT] = {
		{ state->nodes_offset, state->node_count, sizeof(struct fabric_node),
		  node_is_sound },
		{ state->ports_offset, state->port_count, sizeof(struct fabric_port),
		  port_is_sound },
		{ state->hosts_offset, state->host_count, sizeof(struct fabric_host),
		  host_is_sound },
	};

	return tables[index];
}

static bool layout_is_sound(const struct fabric_state *layout)
{
	uint64_t end = sizeof(*layout);

	for (unsigned i = 0; i < TABLE_COUNT; i++) {
		struct table table = table_at(layout, i);

		if (!table.count || table.offset < end || table.offset % alignof(union record) ||
		    !fits(layout, table.offset, table.count * table.record_size))
			return false;
		end = table.offset + table.count * table.record_size;
	}
	return true;
}

/* Judges the records in a range as they would be with `bytes` there, or for NULL as they are. */
static bool range_is_sound(const struct fabric_state *state, uint64_t start, uint64_t end,
			   const char *bytes)
{
	for (unsigned i = 0; i < TABLE_COUNT; i++) {
		struct table table = table_at(state, i);
		uint64_t size = table.record_size,
			 first = (MAX(start, table.offset) - table.offset) / size,
			 stop = MIN(end, table.offset + table.count * size);

		for (uint64_t at = table.offset + first * size; at < stop; at += size) {
			uint64_t from = MAX(at, start), to = MIN(at + size, end);
			const char *old = (const char *)state + at;
			union record record;

			memcpy(&record, old, size);
			if (bytes)
				memcpy((char *)&record + (from - at), bytes + (from - start),
				       to - from);
			if (!table.is_sound(state, &record, old))
				return false;
		}
	}
	return true;
}

static int take_layout(struct fabric *fabric, const struct fabric_state *layout)
{
	int rc;

	if (fabric->state || !layout_is_sound(layout))
		return -EPROTO;
	rc = publish_map(fabric, layout->size);
	if (rc)
		return rc;
	memcpy(fabric->state, layout, HEADER_SIZE);
	fabric->nodes = fabric_nodes(fabric->state);
	fabric->ports = fabric_ports(fabric->state);
	fabric->hosts = fabric_hosts(fabric->state);
	return 0;
}

static int take_bytes(struct fabric_state *state, bool loading, const struct frame *frame,
		      const void *bytes)
{
	uint64_t offset = (uint64_t)frame->id << 32 | frame->argument;

	if (!fits(state, offset, frame->size) ||
	    (!loading && !range_is_sound(state, offset, offset + frame->size, bytes)))
		return -EPROTO;
	memcpy((char *)state + offset, bytes, frame->size);
	return 0;
}

int mirror_receive(struct fabric *fabric, bool loading, const struct frame *frame,
		   const void *payload)
{
	const struct fabric_state *header = payload;

	if (frame->type != FRAME_STATE && frame->size != HEADER_SIZE)
		return -EPROTO;
	if (frame->type == FRAME_LAYOUT)
		return take_layout(fabric, header);
	if (!fabric->state)
		return -EPROTO;
	if (frame->type == FRAME_STATE)
		return take_bytes(fabric->state, loading, frame, payload);
	if (loading && !range_is_sound(fabric->state, 0, fabric->state->size, NULL))
		return -EPROTO;
	fabric->state->capturing = header->capturing;
	fabric->state->loss_seed = header->loss_seed;
	fabric_advance_epoch(fabric);
	return 0;
}
