/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Subscriptions, and the Reports that they bring. Notices are kept once, in a ring. Each
 * subscription has its place in the ring and one Report in flight, so a subscriber gets its
 * notices in order and a mute one costs no memory.
 */
#pragma once

#include "sm/sa/state.h"

struct sa_subscription {
	struct smdb_subscription saved;
	struct sa_client *client;
	struct list link;	 /* in the list of all */
	struct list client_link; /* in order of `saved.number` */
	struct list state_link;	 /* idle, ready or waiting */
	uint64_t next_notice;
	uint64_t deadline_ms;
	uint32_t tid; /* of the Report in flight, or 0 */
};

/* Only a trusted subscriber hears of these. */
static inline bool sa_trap_shows_keys(uint16_t trap)
{
	return trap >= UMAD_SM_BAD_MKEY_TRAP && trap <= UMAD_SM_BAD_SWITCH_PKEY_TRAP;
}

struct sa_reports *sa_reports_create(void);
void sa_reports_destroy(struct sa_reports *reports);

/* Returns 0 or -ENOMEM. The port must not have a subscription with that number. */
int sa_subscribe(struct sa *sa, struct sa_client *client, const struct smdb_subscription *saved);
void sa_unsubscribe(struct sa *sa, struct sa_subscription *subscription);
void sa_reports_drop_port(struct sa *sa, struct sa_client *client);

void sa_reports_post(struct sa *sa, const struct sa_notice *notice);
void sa_reports_post_group(struct sa *sa, uint16_t trap,
			   const struct umad_sa_mcmember_record *group);

/* Sends a few Reports. Returns when to call again, or 0. */
uint64_t sa_reports_send(struct sa *sa);

/* A port has answered a Report. */
void sa_reports_confirm(struct sa *sa, uint64_t guid, uint32_t tid);

int sa_reports_restore(struct sa *sa, const struct smdb_subscription *saved);
int sa_reports_export(const struct sa *sa, struct smdb_batch *batch);
