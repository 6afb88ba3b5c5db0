/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The providers that can be opened, and the loading of their libraries. Any thread may call. */
#pragma once

#include "base/util.h"

#include <dat2/dat_registry.h>

struct dat_entry;

/* Finds a provider, and loads it if need be. It stays until the matching dat_entry_put(). */
DAT_RETURN dat_entry_get(const char *name, DAT_UINT32 major, DAT_UINT32 minor, bool thread_safe,
			 struct dat_entry **entry);
void dat_entry_put(struct dat_entry *entry);

const DAT_PROVIDER *dat_entry_table(const struct dat_entry *entry);
