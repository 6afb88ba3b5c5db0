/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the libFuzzer targets share. Each target defines fuzz_start() and fuzz_one(). */
#pragma once

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Runs once, before any input. A target makes its seeds here, unless they are files. */
void fuzz_start(void);
void fuzz_one(const uint8_t *data, size_t size);

/* Adds an input to the corpus in $WEFT_FUZZ_SEEDS, if that is set. */
void fuzz_seed(const void *data, size_t size);

#define check(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void fuzz_fail(const char *file, int line, const char *what);

/* Defines what takes the place of a function that meson.build lists as wrapped. */
#define WRAPPER(name, type, ...)                                                                   \
	type wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                 \
	type wrapped_##name(__VA_ARGS__)

/* Whether `rc` is 0. A refusal must come with a message, which this clears. */
bool accepted(int rc, struct error *error);

/* False if the input is no text. */
bool fuzz_text(struct text *text, const void *data, size_t size);

/* The path of a file that holds these bytes until the next call. */
const char *fuzz_file(const void *data, size_t size);

/* A copy from malloc() that ends with an added NUL. */
char *fuzz_string(const void *data, size_t size);

/*
 * steps.c, for a target whose input is an array of steps: mutations keep them whole. Such a target
 * defines this.
 */
extern const size_t fuzz_step_size;

#define for_each_step(type, step, data, size)                                                      \
	for (const type *step = (const type *)(data);                                              \
	     (const uint8_t *)(step + 1) <= (data) + (size); step++)

/* clock.c: the monotonic clock stands still, but for these. */
void fuzz_clock_reset(void);
void fuzz_clock_advance(uint64_t ms);
