/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whether dat.conf is in order, and the providers load. */
#include "cli/dat/trial.h"
#include "cli/doctor/doctor.h"
#include "cli/locate.h"
#include "dat/registry/conf.h"

static bool own_providers_load(const char *registry, struct finding *finding)
{
	static const char *const libraries[] = { DAT_LIBRARY_CMA, DAT_LIBRARY_SCM, DAT_LIBRARY_UCM,
						 DAT_LIBRARY_MCM };

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		if (!dat_trial_loads(registry, libraries[i], &finding->text))
			return false;
	}
	return true;
}

/* A line for DAT 1.2 names a library that the registry replaces with one of ours. */
static bool lines_are_good(const struct dat_conf *conf, const char *registry,
			   struct finding *finding)
{
	for (const struct dat_conf_line *line = conf->lines; line < conf->lines + conf->count;
	     line++) {
		bool is_loaded =
			registry && dat_conf_is_usable(line) && line->info.dapl_version_major != 1;
		struct error cause;

		if (line->problem ||
		    (is_loaded && !dat_trial_loads(registry, line->library, &cause))) {
			error_at(&finding->text, 0, conf->path, line->number, "%s",
				 line->problem ?: cause.message);
			return false;
		}
	}
	return true;
}

enum verdict doctor_dat(struct finding *finding)
{
	char path[PATH_MAX];
	const char *registry = locate_part(LOCATE_DAT_REGISTRY, path, NULL) ? NULL : path;
	struct dat_conf conf = { 0 };
	bool good;

	if (registry && !own_providers_load(registry, finding)) {
		doctor_advise(finding, "run 'make install' again, or reinstall weft-dat");
		return VERDICT_PROBLEM;
	}
	good = !dat_conf_load(&conf, &finding->text) && lines_are_good(&conf, registry, finding);
	if (!good)
		doctor_advise(finding,
			      "correct the file; 'weft dat list' tries each of its providers");
	else if (!registry)
		doctor_say(
			finding,
			"Weft's DAT libraries are not installed, and only DAT programs need them");
	else if (conf.path)
		doctor_say(finding, "%s is well formed, and its providers load", conf.path);
	else
		doctor_say(finding,
			   "there is no dat.conf, so DAT offers the usual names of each adapter");
	dat_conf_clear(&conf);
	return good ? VERDICT_OK : VERDICT_WARNING;
}
