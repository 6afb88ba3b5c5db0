/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * For protocols with state. Both ends are real and hold their usual conversation, and the input is
 * a list of edits to their messages in flight. So even a short input reaches the last state.
 */
#pragma once

#include "fuzz.h"

enum {
	TAMPER_MESSAGE_MAX = 256
};

/* Seeds an edit of each kind of message, at this offset. */
void tamper_seed(uint8_t offset);

/* Borrows the input, and resets the clock. */
void tamper_start(const uint8_t *data, size_t size);

/*
 * Edits a message, which has room for TAMPER_MESSAGE_MAX bytes. `kind` is any number by which edits
 * may pick it. Returns how many copies arrive: 0, 1 or 2.
 */
unsigned tamper(unsigned kind, void *message, size_t *size);

/* An edit may instead ask the target to do something. Returns that number once, and else 0. */
uint8_t tamper_take_wish(void);
