/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/array.h"

#include "base/util.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int array_reserve_raw(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown;
	char *items;

	if (wanted <= *capacity)
		return 0;
	grown = MAX(wanted, MAX(*capacity * 2, 8));
	memcpy(&items, items_pointer, sizeof(items));
	items = reallocarray(items, grown, item_size);
	if (!items)
		return -ENOMEM;
	memset(items + *capacity * item_size, 0, (grown - *capacity) * item_size);
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = grown;
	return 0;
}
