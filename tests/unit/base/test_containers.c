/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/array.h"
#include "base/list.h"
#include "base/map.h"
#include "base/random.h"
#include "harness/unit.h"

#include <errno.h>
#include <stdlib.h>

static void array_keeps_old_items_and_zeroes_new_ones(UNUSED void **state)
{
	uint32_t *items = NULL;
	size_t capacity = 0;

	for (uint32_t i = 0; i < 5000; i++) {
		assert_int_equal(array_reserve(items, capacity, i + 1), 0);
		assert_int_equal(items[i], 0);
		items[i] = i + 1;
	}
	assert_int_equal(array_reserve(items, capacity, SIZE_MAX / 2), -ENOMEM);
	for (uint32_t i = 0; i < 5000; i++)
		assert_int_equal(items[i], i + 1);
	free(items);
}

/* Few keys and many removals keep the probe sequences crowded. */
static void map_agrees_with_an_array(UNUSED void **state)
{
	uintptr_t model[300] = { 0 }, value;
	struct map map = { 0 };
	size_t count = 0;
	uint64_t seed = 1;

	assert_false(map_get(&map, 0, &value));
	assert_false(map_remove(&map, 0));
	for (uintptr_t step = 1; step < 100000; step++) {
		uint64_t slot = random_below(&seed, ARRAY_SIZE(model)), key = slot << 55;

		assert_int_equal(map_get(&map, key, &value) ? value : 0, model[slot]);
		count -= model[slot] != 0;
		if (random_below(&seed, 2)) {
			assert_int_equal(map_remove(&map, key), model[slot] != 0);
			model[slot] = 0;
		} else {
			assert_int_equal(map_put(&map, key, step), 0);
			model[slot] = step;
			count++;
		}
		assert_int_equal(map.count, count);
	}
	map_for_each (entry, &map) {
		assert_int_equal(entry->value, model[entry->key >> 55]);
		count--;
	}
	assert_int_equal(count, 0);
	map_clear(&map);
	assert_null(map_get_pointer(&map, 0));
}

struct item {
	unsigned digit;
	struct list link;
};

static unsigned digits(struct list *head)
{
	unsigned number = 0;

	list_for_each (struct item, item, head, link)
		number = number * 10 + item->digit;
	return number;
}

static void list_keeps_order_through_removal_and_splicing(UNUSED void **state)
{
	struct list all = LIST_INITIALIZER(all), even = LIST_INITIALIZER(even);
	struct item items[5];

	assert_null(list_first(&all, struct item, link));
	for (unsigned i = 0; i < ARRAY_SIZE(items); i++) {
		items[i].digit = i + 1;
		list_append(&all, &items[i].link);
	}
	list_for_each_safe (struct item, item, &all, link) {
		if (item->digit % 2)
			continue;
		list_remove(&item->link);
		list_remove(&item->link);
		list_append(&even, &item->link);
	}
	assert_int_equal(digits(&all), 135);
	list_splice(&all, &even);
	list_splice(&all, &even);
	assert_true(list_empty(&even));
	assert_int_equal(digits(&all), 13524);
}

/* A seed names a topology, so the sequence must never change. These are SplitMix64's vectors. */
static void random_is_splitmix64(UNUSED void **state)
{
	uint64_t seed = 0;

	assert_int_equal(random_next(&seed), UINT64_C(0xe220a8397b1dcdaf));
	assert_int_equal(random_next(&seed), UINT64_C(0x6e789e6aa1b965f4));
	for (int i = 0; i < 1000; i++)
		assert_in_range(random_below(&seed, 7), 0, 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(array_keeps_old_items_and_zeroes_new_ones),
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(list_keeps_order_through_removal_and_splicing),
		cmocka_unit_test(random_is_splitmix64),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
