/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every option that the manager knows. Parsing, defaults and --create-config come from here. */
#pragma once

#include "base/util.h"

enum option_kind {
	OPTION_FLAG,	/* bool */
	OPTION_NUMBER,	/* unsigned */
	OPTION_KEY,	/* uint64_t */
	OPTION_TEXT,	/* char * */
	OPTION_ENGINES, /* char *, and `routing` */
	OPTION_ENFORCE, /* unsigned */
	OPTION_LIMIT,	/* int, from -1 */
	OPTION_WEIGHTS, /* struct sm_vl_weights */
	OPTION_VL_MAP,	/* struct sm_vl_map */
};

struct option_spec {
	const char *name;
	size_t offset; /* in struct sm_config */
	enum option_kind kind;
	unsigned min, max;
	const char *preset;
	const char *help;
};

/* An option of OpenSM, or of NVIDIA's version, that changes nothing here. */
struct foreign_option {
	const char *name;   /* with a final '*', a family */
	const char *preset; /* of a file, the last part of its path; NULL if no value is news */
};

/* Each ends with a NULL name. */
extern const struct option_spec sm_options_honoured[];
extern const struct foreign_option sm_options_foreign[];
