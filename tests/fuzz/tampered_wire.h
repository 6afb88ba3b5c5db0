/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The unit tests' fabric, with the input's edits made to what its hosts send to QP1. */
#pragma once

#include "tamper.h"
#include "unit/fabric/rig.h"

/* Moves MADs for a bounded time, since edits may keep two ends talking for ever. */
void wire_settle(void);

/* Lets that much time pass. */
void wire_wait(uint64_t ms);
