/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/cfm/cfm.h"

#include "base/log.h"

#include <errno.h>
#include <stdlib.h>

struct cfm {
	struct sm *sm;
	struct smdb *db;
	struct cfm_plan plan;
	struct unit_finder *finder; /* NULL until somebody wants it */
};

int cfm_watch_units(struct cfm *cfm, struct error *error)
{
	return unit_finder_start(cfm->sm, &cfm->finder, error);
}

int cfm_list_controllers(struct cfm *cfm, struct cfm_controller **controllers, size_t *count)
{
	return unit_finder_list(cfm->finder, controllers, count);
}

const struct cfm_plan *cfm_current(const struct cfm *cfm)
{
	return &cfm->plan;
}

int cfm_rehearse(struct cfm *cfm, const struct cfm_plan *plan, struct sm_policy **policy,
		 struct error *error)
{
	struct sm_policy_source source = sm_get_options(cfm->sm)->source;
	char *rules = cfm_plan_rules(plan);
	int rc;

	source.extra_partitions = rules;
	rc = rules ? sm_policy_load(&source, policy, error)
		   : error_set(error, -ENOMEM, "out of memory");
	free(rules);
	return rc;
}

static int enforce(struct cfm *cfm, const struct cfm_plan *plan, struct error *error)
{
	char *rules = cfm_plan_rules(plan);
	int rc = rules ? sm_reload(cfm->sm, rules, error)
		       : error_set(error, -ENOMEM, "out of memory");

	free(rules);
	return rc;
}

int cfm_apply(struct cfm *cfm, struct cfm_plan *plan, struct error *error)
{
	struct cfm_plan earlier = cfm->plan;
	struct error second;
	int rc = smdb_set_associations(cfm->db, plan->items, plan->count, error);

	if (rc)
		return rc;
	rc = enforce(cfm, plan, error);
	if (rc) {
		if (smdb_set_associations(cfm->db, earlier.items, earlier.count, &second))
			log_error("%s; a restart will enforce the change that was refused",
				  second.message);
		return rc;
	}
	cfm->plan = *plan;
	*plan = earlier;
	return 0;
}

static void stop(void *state)
{
	struct cfm *cfm = state;

	unit_finder_stop(cfm->finder);
	cfm_plan_free(&cfm->plan);
	free(cfm);
}

static int start(struct sm *sm, void **state, struct error *error)
{
	struct cfm *cfm = calloc(1, sizeof(*cfm));
	int rc;

	if (!cfm)
		return error_set(error, -ENOMEM, "out of memory");
	cfm->sm = sm;
	cfm->db = sm_get_service(sm, &smdb_service);
	rc = smdb_list_associations(cfm->db, &cfm->plan.items, &cfm->plan.count, error);
	cfm->plan.capacity = cfm->plan.count;
	cfm_plan_sort(&cfm->plan);
	if (!rc && cfm->plan.count)
		rc = enforce(cfm, &cfm->plan, error);
	if (rc)
		stop(cfm);
	else
		*state = cfm;
	return rc;
}

static void on_event(void *state, const struct sm_event *event)
{
	struct cfm *cfm = state;

	if (cfm->finder && event->kind == SM_EVENT_SUBNET_UP)
		unit_finder_wake(cfm->finder);
}

const struct sm_service cfm_service = { start, on_event, stop };
