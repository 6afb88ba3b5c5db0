/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* DAT 1.2's names for adapters, and its numbers for failures. */
#include "dat/v1/layer.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define OLD_PREFIX "OpenIB-"

enum {
	DAT1_NOT_IMPLEMENTED = 0x0fff0000
};

/* The subtypes that 2.0 added, in order. */
static const DAT_RETURN_SUBTYPE added[] = { DAT_INVALID_HANDLE_CSP,
					    DAT_INVALID_STATE_SRQ_SHUTDOWN };

void *dat1_find(const char *name)
{
	static void *library;
	void *call;

	if (!library)
		library = dlopen("libdat2.so.2", RTLD_NOW);
	call = library ? dlsym(library, name) : NULL;
	if (!call) {
		fprintf(stderr, "dat: libdat.so.1 needs Weft's libdat2.so.2: %s\n", dlerror());
		abort();
	}
	return call;
}

DAT_RETURN dat1_result(DAT_RETURN value)
{
	DAT_RETURN subtype = DAT_GET_SUBTYPE(value);

	if (DAT_GET_TYPE(value) == DAT_NOT_IMPLEMENTED)
		return DAT_CLASS_ERROR | DAT1_NOT_IMPLEMENTED;
	return value - (subtype > added[0]) - (subtype >= added[1]);
}

CALL(strerror, DAT_RETURN value, const char **type, const char **subtype)
{
	if (DAT_GET_TYPE(value) == DAT1_NOT_IMPLEMENTED)
		value |= DAT_NOT_IMPLEMENTED;
	for (size_t index = 0; index < ARRAY_SIZE(added); index++)
		value += DAT_GET_SUBTYPE(value) >= added[index];
	return dat1_result(dat2_strerror(value, type, subtype));
}

/* What 2.0 calls an adapter that has one of 1.2's usual names. */
static bool rename_adapter(const char *name, char out[DAT_NAME_MAX_LENGTH])
{
	const char *rest = name + strlen(OLD_PREFIX);

	if (strncmp(name, OLD_PREFIX, strlen(OLD_PREFIX)) != 0)
		return false;
	if (!strcmp(rest, "cma"))
		snprintf(out, DAT_NAME_MAX_LENGTH, "ofa-v2-ib0");
	else if (!strncmp(rest, "cma-", 4) && rest[4] >= '0' && rest[4] <= '9')
		snprintf(out, DAT_NAME_MAX_LENGTH, "ofa-v2-ib%s", rest + 4);
	else
		snprintf(out, DAT_NAME_MAX_LENGTH, "ofa-v2-%s", rest);
	return true;
}

/* A line for 1.2 comes first, then one for 2.0 of the same name, then one of the newer name. */
CALL(ia_openv, DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE *async_evd,
     DAT_IA_HANDLE *ia, DAT_UINT32 major, DAT_UINT32 minor, DAT_BOOLEAN thread_safe)
{
	char renamed[DAT_NAME_MAX_LENGTH];
	DAT_RETURN status;

	if (major != DAT1_MAJOR || minor > DAT1_MINOR)
		return dat1_result(major == DAT1_MAJOR
					   ? FAILURE(PROVIDER_NOT_FOUND, MINOR_NOT_FOUND)
					   : FAILURE(PROVIDER_NOT_FOUND, MAJOR_NOT_FOUND));
	status = dat2_ia_openv(name, async_qlen, async_evd, ia, major, DAT1_MINOR, thread_safe);
	if (DAT_GET_TYPE(status) == DAT_PROVIDER_NOT_FOUND)
		status = dat2_ia_openv(name, async_qlen, async_evd, ia, DAT_VERSION_MAJOR,
				       DAT_VERSION_MINOR, thread_safe);
	if (DAT_GET_TYPE(status) == DAT_PROVIDER_NOT_FOUND && rename_adapter(name, renamed))
		status = dat2_ia_openv(renamed, async_qlen, async_evd, ia, DAT_VERSION_MAJOR,
				       DAT_VERSION_MINOR, thread_safe);
	return dat1_result(status);
}

/* Keeps the first of each name. Returns how many that leaves. */
static DAT_COUNT relabel(DAT_PROVIDER_INFO *infos, DAT_COUNT count)
{
	DAT_COUNT kept = 0;

	for (DAT_COUNT index = 0; index < count; index++) {
		DAT_COUNT earlier = 0;

		while (earlier < kept && strcmp(infos[earlier].ia_name, infos[index].ia_name) != 0)
			earlier++;
		if (earlier < kept)
			continue;
		infos[kept] = infos[index];
		infos[kept].dapl_version_major = DAT1_MAJOR;
		infos[kept++].dapl_version_minor = DAT1_MINOR;
	}
	return kept;
}

CALL(registry_list_providers, DAT_COUNT room, DAT_COUNT *count, DAT_PROVIDER_INFO *list[])
{
	DAT_RETURN status = list && room > 0 ? DAT_SUCCESS : BAD_ARGUMENT(1);
	DAT_PROVIDER_INFO *infos, **pointers;
	DAT_COUNT total = 0;

	if (!count)
		return dat1_result(BAD_ARGUMENT(2));
	dat2_registry_list_providers(0, &total, NULL);
	infos = calloc(total + 1, sizeof(*infos));
	pointers = calloc(total + 1, sizeof(*pointers));
	if (infos && pointers) {
		for (DAT_COUNT index = 0; index < total; index++)
			pointers[index] = &infos[index];
		dat2_registry_list_providers(total, count, pointers);
		total = relabel(infos, MIN(total, *count));
		*count = status ? total : MIN(total, room);
	} else {
		status = OUT_OF(MEMORY);
	}
	for (DAT_COUNT index = 0; !status && index < *count; index++)
		if (list[index])
			*list[index] = infos[index];
		else
			status = BAD_ARGUMENT(3);
	free(pointers);
	free(infos);
	return dat1_result(status);
}
