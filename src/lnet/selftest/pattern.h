/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What brw moves: one 64-bit word, over and over, in the byte order of whoever sends it. */
#pragma once

#include "lnet/wire/srpc.h"

void pattern_fill(void *buffer, size_t size);

/* Spoils the bytes that the check will look at. */
void pattern_poison(void *buffer, size_t size, enum srpc_check check);

/* A simple check looks at the first and the last word of each 4 KiB. */
bool pattern_holds(const void *buffer, size_t size, enum srpc_check check, bool swapped);
