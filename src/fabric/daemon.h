/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The life of a fabric. */
#pragma once

#include "fabric/fabric.h"
#include "fabric/folder.h"

/* Builds the devices and starts the services. Takes `topo`, even on failure. */
int fabric_create(struct topo *topo, struct fabric **fabric, struct error *error);

/* Lets programs in, through a claimed folder. */
int fabric_listen(struct fabric *fabric, const struct folder *folder, struct error *error);

/* Moves the MADs that are waiting, without blocking. Returns true if there were any. */
bool fabric_turn(struct fabric *fabric);

/* Serves until `stopping` is set. */
void fabric_run(struct fabric *fabric);

/* Accepts NULL. */
void fabric_destroy(struct fabric *fabric);

/* For one thread, with precise timers. */
struct event_base *fabric_create_event_base(void);
