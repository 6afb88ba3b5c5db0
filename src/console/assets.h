/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The files that are built into the program; embed.py writes the table. */
#pragma once

#include <stddef.h>

struct console_asset {
	const char *name;
	const char *type;
	const unsigned char *data;
	size_t size;
};

/* Up to one with no name. */
extern const struct console_asset console_assets[];
