/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The console's folder: its token, and the address that it is served at. */
#pragma once

#include "console/console.h"

/* Reads the folder's token, which it first makes if there is none. */
int console_files_token(const char *folder, char token[CONSOLE_TOKEN_MAX + 1], struct error *error);

/* Returns the descriptor that holds the lock, or a negative errno. */
int console_files_announce(const char *folder, const char *url, struct error *error);
void console_files_withdraw(const char *folder, int fd);
