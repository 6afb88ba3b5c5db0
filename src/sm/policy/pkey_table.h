/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Lays out a port's P_Key table. No I/O. */
#pragma once

#include "base/util.h"

struct pkey_layout {
	const uint16_t *keys; /* what the port is to have, most important first */
	size_t key_count;
	bool pin_first; /* keys[0] must be at index 0 */
	/* What it has. Queue pairs name keys by index, so a key that stays keeps its place. */
	const uint16_t *held;
	size_t held_count;
};

/* Fills the `capacity` entries of `table`. Returns how many keys found no room. */
size_t pkey_table_lay_out(const struct pkey_layout *layout, uint16_t *table, size_t capacity);
