/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The database as one of the manager's services. */
#include "sm/db/smdb.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

static int remember_lid(void *sm, uint64_t port_guid, uint16_t lid, uint8_t lmc)
{
	return sm_remember_lid(sm, port_guid, lid, lmc);
}

/* The name has the port's GUID, so that the managers of several ports can share a folder. */
static int start(struct sm *sm, void **state, struct error *error)
{
	const char *folder = sm_get_options(sm)->state_dir;
	char path[PATH_MAX];
	struct smdb *db;
	int rc;

	if (snprintf(path, sizeof(path), "%s/smdb-0x%016" PRIx64 ".sqlite", folder,
		     sm_get_device(sm)->guid) >= (int)sizeof(path))
		return error_set(error, -ENAMETOOLONG, "OSM_CACHE_DIR is too long");
	rc = smdb_open(path, &db, error);
	if (rc)
		return rc;
	rc = smdb_load_lids(db, remember_lid, sm, error);
	if (rc)
		smdb_close(db);
	else
		*state = db;
	return rc;
}

static void on_event(void *db, const struct sm_event *event)
{
	if (event->kind == SM_EVENT_SNAPSHOT)
		smdb_save_subnet(db, sm_snapshot_hold(event->snapshot));
	else if (event->text)
		smdb_add_event(db, sm_event_name(event->kind), event->node_guid, event->port_number,
			       event->text);
}

static void stop(void *db)
{
	smdb_close(db);
}

const struct sm_service smdb_service = { start, on_event, stop };
