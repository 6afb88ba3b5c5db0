/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Mutates an array of steps: one step's bytes, or the order and number of the steps. */
#include "base/random.h"
#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_size, const uint8_t *other,
				 size_t other_size, uint8_t *out, size_t max_size, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	const size_t step = fuzz_step_size, count = size / step;
	uint64_t choice = random_mix(seed);
	size_t at, from;

	if (!count) {
		memset(data, 0, step);
		return step;
	}
	size = count * step;
	at = (uint16_t)(choice >> 16) % count * step;
	from = (uint16_t)(choice >> 32) % count * step;
	if (choice % 8 == 0 && count > 1) {
		memmove(data + at, data + at + step, size - at - step);
		return size - step;
	}
	if (choice % 8 <= 2 && size + step <= max_size) {
		memmove(data + at + step, data + at, size - at);
		memmove(data + at, data + from, step);
		size += step;
	}
	if (choice % 8 != 1)
		LLVMFuzzerMutate(data + at, step, step);
	return size;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_size, const uint8_t *other,
				 size_t other_size, uint8_t *out, size_t max_size, unsigned seed)
{
	const size_t step = fuzz_step_size;
	uint64_t choice = random_mix(seed);
	size_t head = (uint16_t)choice % (MIN(one_size, max_size) / step + 1) * step;
	size_t skipped = (choice >> 16) % (other_size / step + 1) * step;
	size_t tail = MIN(other_size - skipped, max_size - head) / step * step;

	memcpy(out, one, head);
	memcpy(out + head, other + skipped, tail);
	return head + tail;
}
