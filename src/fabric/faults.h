/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Faults on demand. One is a few words, the same on the command line and in a scenario. */
#pragma once

#include "fabric/fabric.h"

#include <jansson.h>

enum {
	FAULT_WORDS_MAX = 8
};

/* `words` ends with NULL. With `check_only` nothing changes. Returns 0 or a negative errno. */
int faults_inject(struct fabric *fabric, const char *const *words, bool check_only,
		  struct error *error);

/* Those in force, oldest first, each as the words that would inject it again. */
json_t *faults_list(const struct fabric *fabric);

int faults_start(struct fabric *fabric);
void faults_stop(struct fabric *fabric);
