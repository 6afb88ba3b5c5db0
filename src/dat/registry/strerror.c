/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/util.h"
#include "dat/status.h"

#include <dat2/udat.h>

#define TYPE_NAME(name, number) [number] = "DAT_" #name,
#define SUBTYPE_NAME(name)	"DAT_" #name,

static const char *type_name(DAT_RETURN value)
{
	static const char *const names[] = { DAT_RETURN_TYPES(TYPE_NAME) };
	size_t number = DAT_GET_TYPE(value) >> 16;

	if (DAT_GET_TYPE(value) == DAT_NOT_IMPLEMENTED)
		return "DAT_NOT_IMPLEMENTED";
	return number < ARRAY_SIZE(names) ? names[number] : NULL;
}

static const char *subtype_name(DAT_RETURN value)
{
	static const char *const names[] = { DAT_RETURN_SUBTYPES(SUBTYPE_NAME, SUBTYPE_NAME) };
	size_t number = DAT_GET_SUBTYPE(value);

	if (number == DAT_NO_SUBTYPE)
		return "";
	return number < ARRAY_SIZE(names) ? names[number] : NULL;
}

DAT_RETURN dat_strerror(DAT_RETURN value, const char **type, const char **subtype)
{
	const char *major = type_name(value), *minor = subtype_name(value);

	if (!type)
		return BAD_ARGUMENT(2);
	/* Programs print both without looking at the result. */
	*type = major ? major : "unknown error";
	if (subtype)
		*subtype = minor ? minor : "unknown minor error";
	return major && minor ? DAT_SUCCESS : BAD_ARGUMENT(1);
}
