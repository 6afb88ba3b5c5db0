/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/relay/mirror.h"

#include "fabric/publish.h"

#include <errno.h>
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

static int take_layout(struct fabric *fabric, const struct fabric_state *layout)
{
	int rc;

	if (fabric->state || !layout->host_count || layout->size < sizeof(*layout) ||
	    !fits(layout, layout->nodes_offset, layout->node_count * sizeof(struct fabric_node)) ||
	    !fits(layout, layout->ports_offset, layout->port_count * sizeof(struct fabric_port)) ||
	    !fits(layout, layout->hosts_offset, layout->host_count * sizeof(struct fabric_host)))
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

int mirror_receive(struct fabric *fabric, const struct frame *frame, const void *payload)
{
	uint64_t offset = (uint64_t)frame->id << 32 | frame->argument;
	const struct fabric_state *header = payload;

	if (frame->type != FRAME_STATE && frame->size != HEADER_SIZE)
		return -EPROTO;
	if (frame->type == FRAME_LAYOUT)
		return take_layout(fabric, header);
	if (!fabric->state ||
	    (frame->type == FRAME_STATE && !fits(fabric->state, offset, frame->size)))
		return -EPROTO;
	if (frame->type == FRAME_STATE) {
		memcpy((char *)fabric->state + offset, payload, frame->size);
		return 0;
	}
	fabric->state->capturing = header->capturing;
	fabric->state->loss_seed = header->loss_seed;
	fabric_advance_epoch(fabric);
	return 0;
}
