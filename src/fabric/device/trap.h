/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Traps from an end port to its subnet manager, repeated until it represses them. */
#pragma once

#include "fabric/fabric.h"
#include "ib/smp.h"

/* `details` holds the trap's own data; the rest of the notice is filled in here. */
void trap_raise(struct fabric *fabric, uint32_t port, uint16_t number,
		const struct ib_notice *details);
void trap_repress(struct fabric *fabric, uint32_t port, const struct umad_smp *smp);

int traps_start(struct fabric *fabric);
void traps_stop(struct fabric *fabric);
