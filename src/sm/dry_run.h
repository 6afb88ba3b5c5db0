/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A sweep that only looks: it sends no Set and announces no manager, so it can run beside one. */
#pragma once

#include "sm/policy/policy.h"

struct sm_change {
	const char *kind; /* "lid", "port", "pkeys", "qos", "switch" or "routes" */
	uint64_t node_guid;
	uint8_t port_number;
	const char *place; /* both may quote anybody's text */
	const char *text;
};

struct sm_dry_run {
	/* From the caller */
	void (*change)(void *context, const struct sm_change *change);
	void *context;

	unsigned switches, adapter_ports, links, other_managers;
	const char *engine;
	bool keeps_routes; /* the installed ones would be adopted as they are */
	uint64_t smps_sent, sets_sent;
};

int sm_dry_run(struct sm_policy *policy, struct sm_dry_run *run, struct error *error);
