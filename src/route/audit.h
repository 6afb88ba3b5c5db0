/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Verifies a repair without following every route. A route that was sound can only have gone wrong
 * where an entry was edited, a cable changed or a LID moved, so only those places are looked at.
 */
#pragma once

#include "route/mend.h"

/*
 * The baseline's present turns must cover every route. Gains the turns of the edited ones. Counts
 * only some of the routes that fail. Returns 0 whatever the verdict, or -ENOMEM.
 */
int route_audit(const struct route_mending *mending, const struct topo *topo,
		struct route_verdict *verdict);
