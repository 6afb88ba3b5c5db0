/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Writes names, instances and classes as CIM-XML (DSP0201). */
#pragma once

#include "console/cim/classes.h"
#include "console/cim/request.h"

#include <stdio.h>

struct cim_writer {
	FILE *out;
	const struct view *view;
	const struct cim_request *request; /* for its property list */
	const char *host;
};

/* Anybody's text, for an element's content or a quoted attribute. */
void cim_write_text(FILE *out, const char *text);

void cim_write_name(const struct cim_writer *writer, struct cim_instance instance);
void cim_write_path(const struct cim_writer *writer, struct cim_instance instance);
void cim_write_instance(const struct cim_writer *writer, struct cim_instance instance);
void cim_write_class(const struct cim_writer *writer, const struct cim_class *class);
