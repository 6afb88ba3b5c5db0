/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The static registry: the lines of dat.conf, and those that stand in for it. */
#pragma once

#include "base/text.h"

#include <dat2/udat.h>

enum {
	DAT_CONF_LINES_MAX = 4096
};

#define DAT_LIBRARY_CMA "libdaplofa.so.2"
#define DAT_LIBRARY_SCM "libdaploscm.so.2"
#define DAT_LIBRARY_UCM "libdaploucm.so.2"
#define DAT_LIBRARY_MCM "libdaplomcm.so.2"

struct dat_conf_line {
	DAT_PROVIDER_INFO info;
	char *library, *parameters;
	unsigned number;     /* in the file; 0 for an adapter that is offered because it is here */
	char *problem;	     /* what is wrong with the line, if anything; the rest may be empty */
	const char *ignored; /* why a well-formed line is not used, if it is not */
};

/* Starts as zeros. */
struct dat_conf {
	char *path;	/* NULL if there is no file */
	bool exclusive; /* adapters that the file does not name are not offered */
	struct dat_conf_line *lines;
	size_t count, capacity;
};

/* Reads $DAT_OVERRIDE, or else the system's file if there is one. A bad line is no failure. */
int dat_conf_load(struct dat_conf *conf, struct error *error);
int dat_conf_parse(struct dat_conf *conf, struct text *text, struct error *error);

/* Appends the usual names of this host's adapters, other than those that the file gives. */
int dat_conf_add_present(struct dat_conf *conf);

/* Appends a copy. */
int dat_conf_add(struct dat_conf *conf, const struct dat_conf_line *line);
void dat_conf_clear(struct dat_conf *conf);

static inline bool dat_conf_is_usable(const struct dat_conf_line *line)
{
	return !line->problem && !line->ignored;
}
