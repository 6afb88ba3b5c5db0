/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/wire/ping.h"

#include "lnet/nid.h"
#include "lnet/wire/order.h"

#include <errno.h>

int ping_decode(struct lnet_peer_info *info, const void *bytes, size_t size, struct error *error)
{
	const struct ping_entry *entries = (const void *)((const struct ping_head *)bytes + 1);
	struct ping_head head;
	bool swapped;

	if (size < PING_SIZE(0))
		return error_set(error, -EPROTO, "a ping buffer of only %zu bytes", size);
	if (!order_detect(bytes, PING_MAGIC, &swapped))
		return error_set(error, -EPROTO, "bad magic in the ping buffer");
	order_copy(&head, bytes, sizeof(head), "4444", swapped);
	if (!head.count || size < PING_SIZE(MIN(head.count - 1, LNET_PEER_NIDS_MAX)))
		return error_set(error, -EPROTO, "a ping buffer of %zu bytes claims %u NIDs", size,
				 head.count);
	info->pid = head.pid;
	info->features = head.features;
	info->count = MIN(head.count - 1, LNET_PEER_NIDS_MAX);
	for (uint32_t i = 0; i < info->count; i++) {
		struct ping_entry entry;

		order_copy(&entry, &entries[i + 1], sizeof(entry), "844", swapped);
		info->nids[i].nid = entry.nid;
		info->nids[i].up = entry.status != PING_DOWN;
	}
	return 0;
}

void ping_encode(void *bytes, const struct lnet_peer_info *info)
{
	struct ping_head *head = bytes;
	struct ping_entry *entries = (void *)(head + 1);

	*head = (struct ping_head){ PING_MAGIC, info->features, info->pid, info->count + 1 };
	entries[0] = (struct ping_entry){ .nid = NID_LO, .status = 1 };
	for (uint32_t i = 0; i < info->count; i++)
		entries[i + 1] =
			(struct ping_entry){ .nid = info->nids[i].nid,
					     .status = info->nids[i].up ? PING_UP : PING_DOWN };
}
