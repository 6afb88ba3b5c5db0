/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The difference between two PortInfos, in words. */
#pragma once

#include "ib/smp.h"

/*
 * Writes, for example, "LMC 0 becomes 2; NeighborMTU 4 becomes 5" for the fields that a manager
 * sets, and returns whether any differ. With `refusal` it covers only the fields that a subnet
 * cannot work or be safe without, and reads "LMC is 2, not 0". Keys are never shown.
 */
bool port_fields_describe(const struct ib_port_info *from, const struct ib_port_info *to,
			  bool refusal, char *out, size_t size);
