/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Before a program connects by TCP to a host of another machine, it sends one request to the
 * relay's socket, and gets an int32_t: a negative errno, or a port. The far end has then accepted,
 * and the relay waits for the program's connection on that port of the same address.
 */
#pragma once

#include "fabric/shared/state.h"

#define FABRIC_DIAL_SOCKET_NAME "dial"

/* In host byte order. */
struct fabric_dial {
	uint32_t source, address;
	uint16_t port;
	uint16_t only_look; /* at whether anything listens there, or on any port for 0 */
};

/* A host that seems to be nowhere may have been placed a moment ago. */
static inline bool fabric_must_dial(const struct fabric_state *state,
				    const struct fabric_host *from, const struct fabric_host *to)
{
	return state->spans_machines && from->machine != to->machine;
}
