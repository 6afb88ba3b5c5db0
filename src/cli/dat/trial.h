/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Opening a DAT adapter in a process of its own, since anybody's provider may crash or hang. */
#pragma once

#include "base/error.h"

#include <dat2/udat.h>

struct dat_trial {
	bool opens;
	char device[DAT_NAME_MAX_LENGTH], address[64], port_state[16];
	char reason[1024]; /* why it does not open, mostly in the provider's own words */
};

/* Whether a provider's library loads, from beside `registry` or from where the loader looks. */
bool dat_trial_loads(const char *registry, const char *library, struct error *error);

/* `registry` is the path of libdat2. */
void dat_trial_run(const char *registry, const DAT_PROVIDER_INFO *info, struct dat_trial *trial);
