/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the names that sites put in node descriptions. */
#pragma once

#include "ib/link.h"

/* Both return false, and leave `out` empty, if the description is only a factory default. */

/* "node17 mlx5_0" gives "node17". */
bool names_host(const char *description, char out[IB_DESCRIPTION_SIZE + 1]);

/* "MF0;leaf3:MQM8700/U1" and "Voltaire 4036 # leaf3" give "leaf3". */
bool names_switch(const char *description, char out[IB_DESCRIPTION_SIZE + 1]);
