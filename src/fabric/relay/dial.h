/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Forwards a program's TCP connection to the machine of the host that it asks for. See
 * shared/dial.h. */
#pragma once

#include "fabric/relay/relay.h"

/* Serves the programs of this machine until listener_close(). */
int dial_listen(struct relay *relay, struct listener **listener, struct error *error);

int dial_receive(struct neighbour *neighbour, const struct frame *frame, const void *payload);

/* Fails the dials that wait for the neighbour, and forgets those that it waits for. */
void dials_close(struct neighbour *neighbour);
