/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* sm/mad/port.h on a fabric in this process, with the input's edits made to what arrives. */
#pragma once

#include "sm/manager.h"
#include "tamper.h"

void manager_fabric_start(void);
void manager_fabric_stop(void);

/* The target's. The manager has had all the time, or all the packets, that one input gets. */
void manager_time_is_up(void);
