/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads and writes the rows of each table. Failures stay in `sql`, for the caller to collect. */
#pragma once

#include "sm/db/smdb.h"
#include "sm/db/sql.h"

/* The SA's tables. A visitor's failure counts as damage, unless it is -ENOMEM. */
void smdb_write_batch(struct sql *sql, const struct smdb_batch *batch);
void smdb_read_changes(struct sql *sql, smdb_change_visitor *visit, void *context);

void smdb_read_lids(struct sql *sql, smdb_lid_visitor *visit, void *context);

void smdb_write_associations(struct sql *sql, const struct smdb_association *items, size_t count);
void smdb_read_associations(struct sql *sql, struct smdb_association **items, size_t *count);
