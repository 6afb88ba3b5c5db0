/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Registered services and their leases. */
#pragma once

#include "sm/sa/state.h"

struct sa_services *sa_services_create(void);
void sa_services_destroy(struct sa_services *services);

/* Frees those whose leases have ended. Returns when to call again, or 0. */
uint64_t sa_services_expire(struct sa *sa);

int sa_services_restore(struct sa *sa, const struct smdb_service *saved);
int sa_services_export(const struct sa *sa, struct smdb_batch *batch);
