/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who is master: the state machine of InfiniBand volume 1, section 14.4.1. */
#pragma once

#include "sm/control/state.h"

/* Stands for election: the next step discovers the subnet as a guest. */
void election_restart(struct sm *sm, const char *why);

/* For any state but master. Does what is due, and returns when more will be. */
uint64_t election_step(struct sm *sm);

/* For a master, after a discovery: whether it may go on to configure the subnet. */
bool election_may_configure(struct sm *sm);

/* For a master, after a sweep: hands over if there is a better manager. */
void election_review(struct sm *sm);

/* Answers a Get or a Set of SMInfo. It may come in the middle of any step. */
void election_receive(struct sm *sm, const struct mad_received *received);

/* Whether the local port has a link, or is a switch's. */
bool election_has_link(const struct subnet *subnet);
