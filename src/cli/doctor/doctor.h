/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The checks of `weft doctor`. None changes anything. */
#pragma once

#include "base/error.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE,	 /* it matters only for what this machine does not seem to do */
	VERDICT_WARNING, /* things work, but slowly or in part */
	VERDICT_PROBLEM,
};

/* A check says what it found, and unless all is well, how to put it right. */
struct finding {
	struct error text, cure;
};

typedef enum verdict doctor_check_fn(struct finding *finding);

#define doctor_say(finding, ...)    error_set(&(finding)->text, 0, __VA_ARGS__)
#define doctor_advise(finding, ...) error_set(&(finding)->cure, 0, __VA_ARGS__)

/* In machine.c. */
doctor_check_fn doctor_cross_memory, doctor_memlock, doctor_open_files, doctor_loopback,
	doctor_hardware, doctor_tools;

/* In install.c. */
doctor_check_fn doctor_parts, doctor_state, doctor_trial;
/* In dat.c. */
doctor_check_fn doctor_dat;

/* The trial runs `weft doctor` on a host, with this variable set. That then only calls this. */
#define DOCTOR_ENV_TRIAL "WEFT_DOCTOR_TRIAL"
int doctor_try_adapter(void);
