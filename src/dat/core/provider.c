/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a provider library shows to the registry. */
#include "dat/core/ia.h"

#include <stdlib.h>
#include <string.h>

#define EXPORTED		__attribute__((visibility("default")))
#define TABLE_ENTRY(NAME, name) .name##_func = dapl_##name,

EXPORTED void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *parameters);
EXPORTED void dat_provider_fini(const DAT_PROVIDER_INFO *info);

/* Weft's registry looks for this, and then offers us to threaded programs whatever dat.conf says.
 */
EXPORTED const DAT_BOOLEAN dat_provider_is_thread_safe = DAT_TRUE;

const DAT_PROVIDER dapl_table = { .device_name = "",
				  .ia_open_func = dapl_ia_open,
				  .ia_ha_related_func = dapl_ia_ha_related,
				  .handle_extendedop_func = dapl_extensions,
				  DAT_PROVIDER_CALLS(TABLE_ENTRY) };

static struct dapl_lock lock;
static struct list entries = LIST_INITIALIZER(entries);

/* Entries of different versions may share a name, so Weft's registry passes the entry's copy. */
const struct dapl_entry *dapl_entry_find(const char *name)
{
	DAPL_HOLD(&lock);

	list_for_each (struct dapl_entry, entry, &entries, link)
		if (name == entry->table.device_name)
			return entry;
	list_for_each (struct dapl_entry, entry, &entries, link)
		if (name && !strcmp(entry->info.ia_name, name))
			return entry;
	return NULL;
}

void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *parameters)
{
	size_t size = strlen(parameters) + 1;
	struct dapl_entry *entry = malloc(sizeof(*entry) + size);

	if (!entry)
		return;
	entry->table = dapl_table;
	entry->table.device_name = entry->info.ia_name;
	entry->info = *info;
	memcpy(entry->parameters, parameters, size);
	if (dat_registry_add_provider(&entry->table, info)) {
		free(entry);
		return;
	}
	dapl_lock(&lock);
	list_append(&entries, &entry->link);
	dapl_unlock(&lock);
}

static struct dapl_entry *take_entry(const DAT_PROVIDER_INFO *info)
{
	DAPL_HOLD(&lock);

	list_for_each (struct dapl_entry, entry, &entries, link)
		if (!strcmp(entry->info.ia_name, info->ia_name) &&
		    entry->info.dapl_version_major == info->dapl_version_major &&
		    entry->info.dapl_version_minor == info->dapl_version_minor &&
		    entry->info.is_thread_safe == info->is_thread_safe) {
			list_remove(&entry->link);
			return entry;
		}
	return NULL;
}

void dat_provider_fini(const DAT_PROVIDER_INFO *info)
{
	struct dapl_entry *entry = take_entry(info);

	if (entry)
		dat_registry_remove_provider(&entry->table, info);
	free(entry);
}
