/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finds I/O controllers by asking each port that offers Device Management. It has a thread and a
 * MAD port of its own, and asks after each change to the subnet and once a minute.
 */
#pragma once

#include "ib/dm.h"
#include "sm/manager.h"

enum {
	CFM_CONTROLLERS_MAX = 16384
};

struct cfm_controller {
	uint64_t port_guid;
	uint8_t slot;
	uint8_t service_count; /* that `services` holds; the profile may claim more */
	struct ib_controller_profile profile;
	struct ib_service_entries services;
};

struct unit_finder;

int unit_finder_start(struct sm *sm, struct unit_finder **finder, struct error *error);
void unit_finder_stop(struct unit_finder *finder); /* accepts NULL */

/* Any thread may call these two. The caller frees the list. */
void unit_finder_wake(struct unit_finder *finder);
int unit_finder_list(struct unit_finder *finder, struct cfm_controller **controllers,
		     size_t *count);
