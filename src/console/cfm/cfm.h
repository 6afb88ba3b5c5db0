/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The configuration manager: which hosts may use which storage targets. It keeps the associations
 * in the database and hands them to the manager as partition rules. It runs with or without the
 * console, so that a restart opens no target. After start-up only the console's thread calls it.
 */
#pragma once

#include "console/cfm/plan.h"
#include "console/cfm/units.h"

struct cfm;

/* It must start after smdb_service. Its state, for sm_get_service(), is the struct cfm. */
extern const struct sm_service cfm_service;

/* Starts looking for I/O units. Call it from a service's start(). */
int cfm_watch_units(struct cfm *cfm, struct error *error);

/* As unit_finder_list(). */
int cfm_list_controllers(struct cfm *cfm, struct cfm_controller **controllers, size_t *count);

/* What is in force. */
const struct cfm_plan *cfm_current(const struct cfm *cfm);

/* The policy that the plan would give, with the operator's files as they are now. */
int cfm_rehearse(struct cfm *cfm, const struct cfm_plan *plan, struct sm_policy **policy,
		 struct error *error);

/* Stores and enforces a plan, and swaps it with the earlier one. After a fault that one stays. */
int cfm_apply(struct cfm *cfm, struct cfm_plan *plan, struct error *error);
