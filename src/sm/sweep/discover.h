/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the subnet's nodes and cables, or what has changed among them. */
#pragma once

#include "sm/sweep/subnet.h"

enum discover_scope {
	DISCOVER_TRAPPED, /* the switches and ports that sent traps, and what that leads to */
	DISCOVER_LIGHT,	  /* also asks every switch whether a port has changed */
	DISCOVER_FULL,	  /* reads every port and looks through every cable */
	/* Sends no Set, so that a master loses no news, and trusts nothing from before. */
	DISCOVER_AS_GUEST,
	/* After that, as master: catches what has changed since. */
	DISCOVER_CATCH_UP,
};

/* False if the local port does not answer, or the subnet has a fault. */
bool discover(struct subnet *subnet, enum discover_scope scope);
