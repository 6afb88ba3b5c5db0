/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A fabric with its router and its switches' own tables, which change only as plans say. */
#pragma once

#include "checker.h"
#include "harness/unit.h"
#include "route/router.h"

struct site {
	char name[128];
	struct topo *whole, *topo; /* as it was built, and as it is */
	struct router *router;
	struct route_tables installed;
	struct route_plan plan;
	struct route_result result;
	bool allow_credit_loop;
	bool starts_with_loops; /* then no plan can avoid them */
};

/* Gives out LIDs, but does not route. `options` may be NULL. */
void site_open(struct site *site, const char *source, unsigned lmc,
	       const struct route_options *options);
void site_close(struct site *site);

/* Each checks the tables and the plan, and carries the plan out. */
void site_compute(struct site *site);
enum route_outcome site_repair(struct site *site);

/* Hands the installed tables to a new router. */
struct route_verdict site_fail_over(struct site *site, const struct route_options *options);

/* By its description, up to a space. */
uint32_t site_node(const struct site *site, const char *name);
uint32_t site_port(const struct site *site, const char *name, unsigned number);

void site_plug(struct site *site, uint32_t port);
void site_node_down(struct site *site, uint32_t node);
void site_node_up(struct site *site, uint32_t node);
void site_restore(struct site *site);

/* The entries that differ, among those that both tables have. */
unsigned tables_differences(const struct route_tables *a, const struct route_tables *b);
