/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who may ask: where the server listens, and the checks of Host, Origin and the token. No I/O. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>

union guard_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* ADDRESS:PORT, [ADDRESS]:PORT, or a port of 127.0.0.1. */
int guard_parse_address(const char *text, union guard_address *address, struct error *error);
bool guard_is_loopback(const union guard_address *address);

struct guard {
	const char *token;
	bool exposed; /* other machines can reach it, so every request needs the token */
	char own_name[256];
	const char *const *hosts;
	size_t host_count;
};

/* Each takes a header's value, or NULL for its absence. */
bool guard_allows_host(const struct guard *guard, const char *host);
bool guard_allows_origin(const char *origin, const char *host);
bool guard_has_token(const struct guard *guard, const char *authorization);
