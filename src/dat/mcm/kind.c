/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which of the four kinds of endpoint a process is. */
#include "dat/mcm/mcm.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum {
	HOST_CALLS_MAX = 1 << 20
};

/* Whether this process may run on none of the processors of the adapter's NUMA node. */
static bool is_far_from(const struct rdma_port *port)
{
	char path[IBV_SYSFS_PATH_MAX + 32], list[1024] = "", *cursor = list;
	cpu_set_t allowed;
	FILE *file;

	snprintf(path, sizeof(path), "%s/device/local_cpulist", port->context->device->ibdev_path);
	file = fopen(path, "re");
	if (!file)
		return false;
	if (!fgets(list, sizeof(list), file) || sched_getaffinity(0, sizeof(allowed), &allowed))
		*list = 0;
	fclose(file);
	while (*cursor >= '0' && *cursor <= '9') {
		unsigned long first = strtoul(cursor, &cursor, 10);
		unsigned long last = *cursor == '-' ? strtoul(cursor + 1, &cursor, 10) : first;

		for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &allowed))
				return false;
		cursor += *cursor == ',';
	}
	return cursor != list;
}

static int open_port(struct mcm *mcm, const char *device, unsigned port, struct error *error)
{
	rdma_port_close(&mcm->engine.port);
	return rdma_port_open(&mcm->engine.port,
			      &(struct rdma_port_choice){ .device = device, .number = port },
			      error);
}

static int become_host(struct mcm *mcm, struct error *error)
{
	struct mix_agent_config config = { mcm_heard, mcm, HOST_CALLS_MAX, HOST_CALLS_MAX,
					   mcm->ia->settings.route_timeout_ms };

	mcm->engine.kind = MIX_HST;
	return mix_agent_open(&mcm->agent, &mcm->engine.port, &config, error);
}

static int become_client(struct mcm *mcm, enum mix_kind kind, const char *device, unsigned port,
			 struct error *error)
{
	const struct mix_welcome *welcome = &mcm->welcome;
	int rc = mcm_tether_open(mcm, kind, device, port, error);

	if (rc)
		return rc;
	mcm->engine.kind = welcome->kind;
	if (!mix_receives_by_proxy(welcome->kind))
		return open_port(mcm, welcome->device, welcome->port, error);
	rdma_port_close(&mcm->engine.port);
	return 0;
}

static int detect(struct mcm *mcm, const char *device, unsigned port, struct error *error)
{
	struct error first, second;
	int rc = open_port(mcm, device, port, &first);
	enum mix_kind kind = MIX_MFO;

	if (!rc) {
		kind = is_far_from(&mcm->engine.port) ? MIX_MXS : MIX_MSS;
		if (mcm->ia->settings.always_proxy)
			return become_client(mcm, kind, device, port, error);
		if (kind == MIX_MXS && !become_client(mcm, kind, device, port, &second))
			return 0;
		mcm_tether_close(mcm);
		if (!open_port(mcm, device, port, &first) && !become_host(mcm, &first))
			return 0;
	}
	rc = become_client(mcm, kind, device, port, &second);
	return rc ? error_set(error, rc, "%s; and %s", first.message, second.message) : 0;
}

int mcm_choose_kind(struct mcm *mcm, const char *device, unsigned port, struct error *error)
{
	const struct dapl_settings *settings = &mcm->ia->settings;
	const char *mode =
		*settings->mcm_mode || !settings->full_offload ? settings->mcm_mode : "mfo";
	enum mix_kind kind = MIX_HST;
	int rc;

	if (!*mode || !strcasecmp(mode, "auto"))
		return detect(mcm, device, port, error);
	while (kind <= MIX_MFO && strcasecmp(mode, mix_kind_name(kind)) != 0)
		kind++;
	if (kind > MIX_MFO)
		return error_set(error, -EINVAL,
				 "DAPL_MCM_MODE is \"%s\", and must be hst, mss, mxs, mfo or auto",
				 mode);
	if (kind != MIX_HST)
		return become_client(mcm, kind, device, port, error);
	rc = open_port(mcm, device, port, error);
	return rc ? rc : become_host(mcm, error);
}
