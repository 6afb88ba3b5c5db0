/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * DAT 1.2, as a layer over the 2.0 library. Both give their calls the same names, so here ours are
 * dat1_NAME() and theirs dat2_NAME(), which are looked up as the library loads.
 */
#pragma once

#include "base/util.h"
#include "dat/status.h"

#include <dat2/udat.h>

#define DAT1_STRUCT(name) dat1_##name
#include <dat/dat_layout.h>

/* One of the 2.0 library's calls. */
void *dat1_find(const char *name);

/* Defines dat2_NAME, and starts the definition of dat1_NAME(). */
#define CALL(name, ...)                                                                            \
	static __typeof__(dat_##name) *dat2_##name;                                                \
	__attribute__((constructor)) static void find_##name(void)                                 \
	{                                                                                          \
		dat2_##name = dat1_find("dat_" #name);                                             \
	}                                                                                          \
	DAT_RETURN dat1_##name(__VA_ARGS__) __asm__("dat_" #name);                                 \
	DAT_RETURN dat1_##name(__VA_ARGS__)

enum {
	DAT1_MAJOR = 1,
	DAT1_MINOR = 2,
};

/* A result of 2.0, as 1.2 numbers it. */
DAT_RETURN dat1_result(DAT_RETURN value);
