/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a policy means for the ports that are there now, as the API's JSON. */
#pragma once

#include "console/cfm/plan.h"
#include "console/model/view.h"

#include <jansson.h>

/* The memberships that differ from those in force, grouped by partition and change. */
json_t *preview_changes(const struct view *view, const struct sm_partitions *after);

/* The adapters that reach a target without an association, grouped by target and partition. */
json_t *preview_exposures(const struct view *view, const struct sm_partitions *partitions,
			  const struct cfm_plan *plan);
