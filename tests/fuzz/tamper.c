/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "tamper.h"

enum {
	KINDS = 16,
	ORDINALS = 32,
	EDITS_MAX = 32,
	/* Without end, a wire that made two requests of each answer would flood any peer. */
	REPEATED_MAX = 2 * ORDINALS,
};

enum action {
	SET_BYTE,
	SET_HALF,
	SET_WORD,
	FLIP_BIT,
	DROP,
	REPEAT,
	RESIZE,
	WISH,
	ACTION_COUNT,
	ONWARDS = 0x80, /* a flag: also all later messages of the kind */
};

struct edit {
	uint8_t kind, ordinal, action, offset;
	uint8_t bytes[4];
};
const size_t fuzz_step_size = sizeof(struct edit);

static const uint8_t *input = (const uint8_t *)"";
static size_t input_size;
static unsigned seen[KINDS];
static uint8_t wish;

void tamper_seed(uint8_t offset)
{
	for (unsigned kind = 0; kind < KINDS; kind++) {
		const struct edit edits[] = { { kind, 0, FLIP_BIT, offset, { 0 } },
					      { kind, 1, WISH, kind, { 0 } } };

		fuzz_seed(edits, sizeof(edits));
	}
}

void tamper_start(const uint8_t *data, size_t size)
{
	input = data;
	input_size = MIN(size, EDITS_MAX * sizeof(struct edit));
	memset(seen, 0, sizeof(seen));
	wish = 0;
	fuzz_clock_reset();
}

unsigned tamper(unsigned kind, void *message, size_t *size)
{
	unsigned ordinal = seen[kind % KINDS]++, copies = 1;

	for_each_step (struct edit, edit, input, input_size) {
		unsigned action = edit->action % ACTION_COUNT, first = edit->ordinal % ORDINALS;
		uint8_t *at = (uint8_t *)message + edit->offset;

		if (edit->kind % KINDS != kind % KINDS || ordinal < first ||
		    (ordinal > first && !(edit->action & ONWARDS)))
			continue;
		if (action <= SET_WORD)
			memcpy(at, edit->bytes,
			       MIN(1 << action, TAMPER_MESSAGE_MAX - edit->offset));
		else if (action == FLIP_BIT)
			*at ^= 1 << edit->bytes[0] % 8;
		else if (action == RESIZE)
			*size = edit->offset;
		else if (action == WISH)
			wish = edit->offset;
		else
			copies = action == DROP ? 0 : 1 + (ordinal < REPEATED_MAX);
	}
	return copies;
}

uint8_t tamper_take_wish(void)
{
	uint8_t taken = wish;

	wish = 0;
	return taken;
}
