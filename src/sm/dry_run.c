/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/dry_run.h"

#include "sm/control/election.h"
#include "sm/control/files.h"
#include "sm/control/peers.h"
#include "sm/sweep/discover.h"
#include "sm/sweep/smp.h"
#include "sm/sweep/sweep.h"

#include <errno.h>
#include <string.h>

struct rehearsal {
	struct subnet subnet;
	struct sm_dry_run *run;
};

static void on_change(void *context, enum subnet_change kind, uint32_t port, const char *text)
{
	static const char *const names[CHANGE_COUNT] = {
		[CHANGE_LID] = "lid", [CHANGE_PORT] = "port",	  [CHANGE_PKEYS] = "pkeys",
		[CHANGE_QOS] = "qos", [CHANGE_SWITCH] = "switch", [CHANGE_ROUTES] = "routes",
	};
	struct rehearsal *rehearsal = context;
	const struct subnet *subnet = &rehearsal->subnet;
	struct sm_name place = subnet_name(subnet, port);
	struct sm_change change = {
		.kind = names[kind],
		.node_guid = subnet->topo->nodes[subnet_node_of(subnet, port)].guid,
		.port_number = subnet->topo->ports[port].number,
		.place = place.text,
		.text = text,
	};

	if (kind == CHANGE_ROUTES)
		rehearsal->run->keeps_routes = false;
	rehearsal->run->change(rehearsal->run->context, &change);
}

static void ignore_request(UNUSED void *context, UNUSED const struct mad_received *received)
{
}

static void ignore_event(UNUSED void *context, UNUSED const struct sm_event *event)
{
}

static void ignore_publish(UNUSED void *context)
{
}

static void summarize(const struct subnet *subnet, struct sm_dry_run *run)
{
	subnet_count(subnet, &run->switches, &run->adapter_ports);
	for (uint32_t port = 0; port < subnet->topo->port_count; port++)
		run->links += subnet->ports[port].peer < port;
	run->other_managers = (unsigned)subnet->manager_count - 1 +
			      subnet_port_can(subnet, subnet->local_port, IB_CAP_IS_SM);
	run->engine = route_engine_name(subnet->routed.engine);
	run->smps_sent = smp_link_counts(subnet->link)->sent;
	run->sets_sent = smp_link_counts(subnet->link)->sets;
}

static int rehearse(struct subnet *subnet, const struct mad_device *device, struct error *error)
{
	struct sweep_result result = { 0 };
	char state_dir[PATH_MAX];

	files_default_state_dir(device, state_dir);
	files_read_lids(subnet, state_dir);
	if (discover(subnet, DISCOVER_AS_GUEST) && election_has_link(subnet)) {
		peers_list(subnet);
		subnet->taking_over = true;
		sweep_configure(subnet, &result);
	} else if (!subnet->fault) {
		return error_set(error, -ENETDOWN, "%s port %d has no link, or does not answer",
				 device->name, device->number);
	}
	if (subnet->fault)
		return error_set(error, subnet->fault, "%s", strerror(-subnet->fault));
	return result.routed ? 0 : error_set(error, -EDEADLK, "the subnet could not be routed");
}

int sm_dry_run(struct sm_policy *policy, struct sm_dry_run *run, struct error *error)
{
	static const struct mad_class class = { UMAD_CLASS_SUBN_DIRECTED_ROUTE, .version = 1 };
	static const _Atomic unsigned no_requests;
	struct rehearsal rehearsal = { .run = run };
	struct subnet_hooks hooks = { &rehearsal,     ignore_request, ignore_event,
				      ignore_publish, on_change,      &no_requests };
	struct mad_device device;
	struct mad_port *port;
	int rc = mad_device_find(policy->config.guid, &device, error);

	if (!rc)
		rc = mad_port_open(&device, &class, 1, &port, error);
	if (rc)
		return rc;
	run->keeps_routes = true;
	if (subnet_init(&rehearsal.subnet, &hooks, policy, port))
		rc = error_set(error, -ENOMEM, "out of memory");
	else
		rc = rehearse(&rehearsal.subnet, &device, error);
	if (!rc)
		summarize(&rehearsal.subnet, run);
	subnet_free(&rehearsal.subnet);
	mad_port_close(port);
	return rc;
}
