/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads the XML of a CIM operation, as far as a read-only provider needs it. No I/O. */
#pragma once

#include "base/error.h"

enum {
	CIM_WORD_SIZE = 128,
	CIM_KEYS_MAX = 16,
	CIM_PROPERTIES_MAX = 64,
};

struct cim_key {
	char name[CIM_WORD_SIZE], value[CIM_WORD_SIZE];
};

struct cim_request {
	char id[CIM_WORD_SIZE];
	char method[CIM_WORD_SIZE];
	bool extrinsic; /* a method of an object, and not an operation */
	char space[CIM_WORD_SIZE];

	/* Of the parameter ClassName, InstanceName or ObjectName */
	char class_name[CIM_WORD_SIZE];
	struct cim_key keys[CIM_KEYS_MAX]; /* those of references too, in the order of the text */
	size_t key_count;

	/* Empty if absent */
	char association_class[CIM_WORD_SIZE], result_class[CIM_WORD_SIZE];
	char role[CIM_WORD_SIZE], result_role[CIM_WORD_SIZE];

	bool has_property_list;
	char properties[CIM_PROPERTIES_MAX][CIM_WORD_SIZE];
	size_t property_count;
};

/* -EBADMSG if it is not XML, and -EINVAL if it is not one operation that fits. */
int cim_request_parse(struct cim_request *request, const char *xml, size_t size,
		      struct error *error);
