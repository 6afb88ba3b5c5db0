/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the example says on the wire. A user-space peer includes this too.
 *
 * Each side has one region, cut into areas of EXCHANGE_SIZE, and names it in
 * its private data. In each round, each side
 *
 *   writes into the other's inbox, fills its own outbox, and sends a message;
 *   on the other's message, checks that and the inbox, and reads the other's outbox;
 *   sends an empty message to say that it is done, and waits for the other's.
 *
 * The client chooses the number of rounds, and disconnects after the last.
 */
#ifndef _KDAPL_EXCHANGE_H
#define _KDAPL_EXCHANGE_H

#include <linux/types.h>

#define EXCHANGE_MAGIC	0x6b444154
#define EXCHANGE_SIZE	20000

enum exchange_area {
	EXCHANGE_WRITTEN,
	EXCHANGE_INBOX,
	EXCHANGE_SENT,
	EXCHANGE_RECEIVED,
	EXCHANGE_OUTBOX,
	EXCHANGE_READ,
	EXCHANGE_AREAS
};

struct exchange_hello {
	__be32 magic;
	__be32 rounds;
	__be64 address;
	__be32 rmr_context;
	__be32 reserved;
};

/* Starts with the two extremes. */
static inline __u32 exchange_length(__u32 round)
{
	return round == 1 ? EXCHANGE_SIZE : round * 7919 % EXCHANGE_SIZE + 1;
}

/* Differs with the side and the area that it comes from, the round and the offset. */
static inline __u8 exchange_byte(int from_server, enum exchange_area area, __u32 round,
				 __u32 offset)
{
	return offset % 251 + (round * EXCHANGE_AREAS + area) * 2 + from_server + 1;
}

#endif
