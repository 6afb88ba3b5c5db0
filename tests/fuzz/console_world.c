/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the console would hear from the manager's other services, without their threads. */
#include "console/cfm/cfm.h"
#include "console/state.h"
#include "fuzz.h"
#include "sm/db/smdb.h"
#include "sm/sa/sa.h"

#include <errno.h>

WRAPPER(pthread_create, int, void)
{
	return EAGAIN;
}

WRAPPER(console_announce_change, void, struct console *console)
{
	console->revision++;
}

WRAPPER(sm_poller_latest, void *, void)
{
	return NULL;
}

WRAPPER(sa_server_get_stats, void, void *server UNUSED, struct sa_stats *stats)
{
	*stats = (struct sa_stats){ 0 };
}

WRAPPER(sa_server_list, int, void)
{
	return 0;
}

WRAPPER(smdb_is_failing, bool, void)
{
	return false;
}

WRAPPER(smdb_add_event, void, void)
{
}

WRAPPER(smdb_last_event_id, uint64_t, void)
{
	return 1;
}

WRAPPER(smdb_list_events, size_t, void *db UNUSED, uint64_t after_id, struct smdb_event *events,
	size_t room)
{
	if (after_id || !room)
		return 0;
	*events = (struct smdb_event){ .id = 1, .kind = "problem", .text = "<\"\n\xff" };
	return 1;
}

WRAPPER(smdb_list_associations, int, void)
{
	return 0;
}

WRAPPER(smdb_set_associations, int, void)
{
	return 0;
}

/* One controller, on h1. */
WRAPPER(unit_finder_list, int, void *finder UNUSED, struct cfm_controller **controllers,
	size_t *count)
{
	check((*controllers = calloc(1, sizeof(**controllers))));
	**controllers = (struct cfm_controller){ .port_guid = 0x257460200000003, .slot = 1 };
	*count = 1;
	return 0;
}
