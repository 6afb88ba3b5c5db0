/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Growing a malloc'd array. */
#pragma once

#include <stddef.h>

/*
 * Makes room for `wanted` items in `items`, whose size_t `capacity` it updates. New items are
 * zero. Returns 0, or -ENOMEM with the array as it was.
 */
#define array_reserve(items, capacity, wanted)                                                     \
	array_reserve_raw(&(items), &(capacity), wanted, sizeof(*(items)))

int array_reserve_raw(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);
