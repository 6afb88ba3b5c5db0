/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finding a ucm listener by IP address, through the subnet administrator. The standard ATS record
 * leads from the address to a GID. A record of our own, for each listener, leads from that and the
 * port to a LID and a queue pair. Call with the adapter's lock.
 */
#pragma once

#include "dat/wire/message.h"

struct ats;

/* Starts as zeros, with `done` set. */
struct ats_query {
	/* `status` is 0, -ENOENT if nobody has published such a listener, or another failure. */
	void (*done)(struct ats_query *query, int status, const union dcm_address *address);
	struct list link;
	bool pending;
};

/* It reaches for the SA only once it is used. `qpn` is the one to publish. */
struct ats *ats_create(struct dapl_ia *ia, uint32_t qpn);
void ats_destroy(struct ats *ats);

/* Publishing goes on in the background, and its failures are only logged. */
void ats_publish(struct ats *ats, uint16_t port);
void ats_withdraw(struct ats *ats, uint16_t port);
void ats_publish_again(struct ats *ats);
bool ats_is_withdrawing(const struct ats *ats);

/* Unless this fails, `done` is called later from the loop. */
int ats_resolve(struct ats *ats, struct in_addr host, uint16_t port, struct ats_query *query);
void ats_cancel(struct ats_query *query);
