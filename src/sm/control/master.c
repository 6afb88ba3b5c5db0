/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a master does, and when: commands, sweeps and multicast. */
#include "sm/control/election.h"

#include "base/clock.h"
#include "sm/control/files.h"
#include "sm/control/peers.h"
#include "sm/sweep/discover.h"
#include "sm/sweep/links.h"
#include "sm/sweep/multicast.h"
#include "sm/sweep/smp.h"
#include "sm/sweep/steps.h"
#include "sm/sweep/sweep.h"

#include <errno.h>
#include <inttypes.h>

enum {
	RETRY_FIRST_MS = 50,
	RETRY_DOUBLINGS_MAX = 8,
	/* After this many further sweeps the subnet counts as up without what still fails. */
	RETRIES_BEFORE_UP = 4,
};

static void set_mode(struct subnet *subnet, const struct mode_change *change)
{
	static const char *const names[] = { "back in use", "drained", "disabled" };
	static const uint32_t flags[] = { 0, SM_PORT_DRAINED, SM_PORT_DISABLED };
	uint32_t node = topo_find_node(subnet->topo, change->node_guid), port;
	bool off = change->mode == SM_MODE_DISABLED;

	if (node == TOPO_NONE || !change->number ||
	    change->number > subnet->topo->nodes[node].port_count) {
		subnet_report(subnet, SM_EVENT_PROBLEM, TOPO_NONE,
			      "no node 0x%016" PRIx64 " with a port %u is known", change->node_guid,
			      change->number);
		return;
	}
	port = topo_port_index(subnet->topo, node, change->number);
	if (off &&
	    (!subnet_on_switch(subnet, port) || subnet->ports[port].peer == subnet->local_port)) {
		subnet_report(subnet, SM_EVENT_PROBLEM, port,
			      "%s stays on, since the manager could not switch it on again",
			      subnet_name(subnet, port).text);
		return;
	}
	subnet->ports[port].flags &= ~(uint32_t)(SM_PORT_DRAINED | SM_PORT_DISABLED);
	subnet->ports[port].flags |= flags[change->mode];
	subnet->changed = true;
	subnet_report(subnet, SM_EVENT_POLICY, port, "%s is %s", subnet_name(subnet, port).text,
		      names[change->mode]);
	if (subnet_on_switch(subnet, port)) {
		subnet->port_work[port].flags |= PORT_POWER_DUE;
		subnet->power_due = true;
	}
}

static void take_commands(struct sm *sm)
{
	struct subnet *subnet = &sm->subnet;
	struct commands commands;

	sm->ticket = mailbox_take_commands(&sm->mailbox, &commands);
	for (size_t i = 0; i < commands.group_count; i++) {
		struct group_change *group = &commands.groups[i];

		subnet_check(subnet, multicast_set(subnet->multicast, group->mlid, group->guids,
						   group->count));
		group->guids = NULL;
	}
	for (size_t i = 0; i < commands.mode_count; i++)
		set_mode(subnet, &commands.modes[i]);
	/* As after a trap, the sweep does not wait for the next try of what was left undone. */
	if (commands.mode_count && !sm->schedule.trap_ns)
		sm->schedule.trap_ns = clock_now_ns();
	if (subnet->power_due)
		ports_set_power(subnet);
	commands_free(&commands);
}

static void report_routes(struct sm *sm, const struct sweep_result *result, uint64_t trap_ns,
			  uint64_t smps_before)
{
	const struct route_result *routed = &sm->subnet.routed;
	struct sm_stats *stats = &sm->stats;

	stats->engine = route_engine_name(routed->engine);
	if (routed->outcome == ROUTE_UNCHANGED)
		return;
	if (!sm->schedule.routed) {
		subnet_report(&sm->subnet, SM_EVENT_ROUTES, TOPO_NONE,
			      "routes by %s: computed in %.3f s, verified in %.3f s", stats->engine,
			      routed->route_seconds, routed->verify_seconds);
		return;
	}
	if (routed->why_computed)
		log_info("the whole subnet is routed anew, since %s", routed->why_computed);
	stats->repairs++;
	stats->repair_seconds = (double)(result->routed_ns - trap_ns) / (double)NS_PER_S;
	stats->total_repair_seconds += stats->repair_seconds;
	stats->repair_smps = result->smps_by_then - smps_before;
	stats->repair_entries = result->entries_changed;
	subnet_report(&sm->subnet, SM_EVENT_ROUTES, TOPO_NONE,
		      "routes %s in %.2f ms: %" PRIu64 " entries changed, %" PRIu64 " SMPs",
		      routed->outcome == ROUTE_REPAIRED ? "repaired" : "replaced",
		      stats->repair_seconds * 1000, stats->repair_entries, stats->repair_smps);
}

static void announce_up(struct sm *sm)
{
	struct subnet *subnet = &sm->subnet;
	unsigned switches, ports;

	subnet_count(subnet, &switches, &ports);
	if (subnet->incomplete)
		subnet_report(subnet, SM_EVENT_PROBLEM, TOPO_NONE,
			      "some of the subnet is still not as it should be; later sweeps go on "
			      "trying");
	log_info("the subnet has %u switches and %u adapter ports", switches, ports);
	sm->schedule.up_is_owed = false;
	sm->finished |= sm->options.once;
	subnet_report(subnet, SM_EVENT_SUBNET_UP, TOPO_NONE, "SUBNET UP");
}

/* Plans another sweep for whatever this one left undone. */
static void conclude(struct sm *sm, bool routed)
{
	struct schedule *schedule = &sm->schedule;
	bool incomplete = sm->subnet.incomplete;
	bool locked_out = sm->subnet.port_work[sm->subnet.local_port].flags & PORT_UNSETTLED;

	schedule->retry_ms = SM_NEVER;
	if (incomplete)
		schedule->retry_ms =
			clock_now_ms() +
			((uint64_t)RETRY_FIRST_MS << MIN(schedule->retries, RETRY_DOUBLINGS_MAX));
	schedule->retries = incomplete ? schedule->retries + 1 : 0;
	sm->stats.subnet_up = routed && !incomplete;
	sm_publish_stats(sm);
	files_write_lids(&sm->subnet, sm->state_dir);
	subnet_report_unlogged(&sm->subnet);
	if (incomplete && schedule->retries != RETRIES_BEFORE_UP + 1)
		return;
	if (routed && !locked_out) {
		if (schedule->up_is_owed)
			announce_up(sm);
	} else if (sm->options.once) {
		sm->result = error_set(sm->error, -EDEADLK, "%s",
				       routed ? "the local port takes no settings; check its M_Key"
					      : "the subnet could not be routed");
		sm->finished = true;
	}
}

/* Returns whether the switches have tables for the subnet as it now is. */
static bool configure(struct sm *sm, uint64_t trap_ns, uint64_t smps_before)
{
	struct sweep_result result;

	if (!sm->subnet.changed)
		return sm->schedule.routed;
	sweep_configure(&sm->subnet, &result);
	sm->schedule.up_is_owed = true;
	if (!result.routed || sm->subnet.fault)
		return false;
	report_routes(sm, &result, trap_ns, smps_before);
	sm->schedule.routed = true;
	return true;
}

/*
 * A manager that came and went while this one was stopped or cut off has left its addresses in the
 * local port, and may have changed any table.
 */
static bool was_supplanted(const struct sm *sm)
{
	const struct subnet *subnet = &sm->subnet;
	const struct sm_port *local = &subnet->ports[subnet->local_port];
	__be16 own = htobe16(subnet->topo->ports[subnet->local_port].lid);

	return sm->schedule.routed && !(local->flags & SM_PORT_REFUSED) && local->info.sm_lid &&
	       (local->info.sm_lid != own || local->info.lid != own) &&
	       !peers_best(subnet, 1 << IB_SM_MASTER) && !subnet->config->ignore_other_sm;
}

static void finish_sweep(struct sm *sm, uint64_t start_ns, uint64_t trap_ns, uint64_t smps_before)
{
	bool routed;

	take_commands(sm);
	routed = configure(sm, trap_ns, smps_before);
	sm->stats.sweeps++;
	sm->stats.sweep_seconds = clock_seconds_since(start_ns);
	sm->stats.total_sweep_seconds += sm->stats.sweep_seconds;
	if (!sm->subnet.fault)
		conclude(sm, routed);
}

static void sweep(struct sm *sm, enum discover_scope scope)
{
	struct schedule *schedule = &sm->schedule;
	struct subnet *subnet = &sm->subnet;
	uint64_t start_ns = clock_now_ns(), smps_before = smp_link_counts(subnet->link)->sent;
	uint64_t trap_ns = schedule->trap_ns ? schedule->trap_ns : start_ns;

	sm->stats.sweeping = true;
	sm_publish_stats(sm);
	schedule->trap_ns = 0;
	if (scope != DISCOVER_TRAPPED) {
		/* What a guest's discovery left undone is for the sweep after its own. */
		subnet->changed |= subnet->incomplete;
		subnet->incomplete &= scope == DISCOVER_CATCH_UP;
		schedule->full = schedule->light = false;
		sm->election.review = true;
	}
	if (!discover(subnet, scope) || !election_has_link(subnet)) {
		if (!subnet->fault)
			election_restart(sm, "the local port is down");
	} else if (election_may_configure(sm)) {
		sm->stats.full_sweeps += scope == DISCOVER_FULL || scope == DISCOVER_CATCH_UP;
		if (was_supplanted(sm))
			election_restart(sm, "another manager has configured the subnet");
		else
			finish_sweep(sm, start_ns, trap_ns, smps_before);
	}
	if (scope != DISCOVER_TRAPPED)
		schedule->light_ms =
			clock_now_ms() + subnet->config->sweep_interval * UINT64_C(1000);
	sm->stats.sweeping = false;
	sm_publish_stats(sm);
}

void master_begin(struct sm *sm)
{
	sm->schedule = (struct schedule){ .retry_ms = SM_NEVER };
	sm->subnet.taking_over = sm->subnet.changed = true;
	if (sm->subnet.config->honor_guid2lid_file)
		files_read_lids(&sm->subnet, sm->state_dir);
	sweep(sm, DISCOVER_CATCH_UP);
	if (sm_state(sm) == IB_SM_MASTER && !sm->election.due_ms && sm->subnet.manager_count > 1)
		sm->election.due_ms = clock_now_ms();
}

static void update_multicast(struct sm *sm)
{
	struct sm_event event = {
		.kind = SM_EVENT_MULTICAST,
		.state = IB_SM_MASTER,
		.ticket = sm->ticket,
	};

	sweep_multicast(&sm->subnet);
	sm->ticket_announced = sm->ticket;
	if (sm->subnet.incomplete)
		sm->schedule.retry_ms = MIN(sm->schedule.retry_ms, clock_now_ms() + RETRY_FIRST_MS);
	if (!sm->subnet.fault)
		sm_emit(sm, &event);
}

static void review_managers(struct sm *sm)
{
	election_review(sm);
	if (sm_state(sm) == IB_SM_MASTER && sm->schedule.routed && !sm->subnet.changed &&
	    sm->subnet.manager_count + sm->mailbox.snapshot->manager_count > 2)
		sm_publish(sm);
}

uint64_t master_step(struct sm *sm)
{
	struct schedule *schedule = &sm->schedule;
	struct subnet *subnet = &sm->subnet;
	const struct sm_config *config = subnet->config;
	uint64_t now_ms = clock_now_ms(),
		 light_ms = config->sweep_interval ? schedule->light_ms : SM_NEVER;
	uint64_t election_ms = sm->election.due_ms ? sm->election.due_ms : SM_NEVER;
	uint64_t release_ms = links_release_damped(subnet, now_ms);
	/* Waiting for the wire may use up a wake-up, so a step that sends is followed by another.
	 */
	uint64_t sent = smp_link_counts(subnet->link)->sent;

	/* While a rival master has time to give way, nothing else happens. */
	if (now_ms < sm->election.wait_ends_ms && now_ms < election_ms)
		return election_ms;
	take_commands(sm);
	/* Joins come first, so that a storm of traps cannot keep them waiting. */
	if (sm->ticket != sm->ticket_announced && schedule->routed && !subnet->changed)
		update_multicast(sm);
	if (schedule->full || (now_ms >= light_ms && config->force_heavy_sweep))
		sweep(sm, DISCOVER_FULL);
	else if (schedule->trap_ns && !schedule->light &&
		 now_ms < MIN(light_ms, schedule->retry_ms))
		sweep(sm, DISCOVER_TRAPPED);
	else if (schedule->light || now_ms >= MIN(light_ms, schedule->retry_ms))
		sweep(sm, DISCOVER_LIGHT);
	else if (now_ms >= election_ms || (subnet->changed && schedule->retry_ms == SM_NEVER))
		sweep(sm, DISCOVER_TRAPPED);
	else if (smp_link_counts(subnet->link)->sent == sent)
		return MIN(MIN(light_ms, schedule->retry_ms), MIN(release_ms, election_ms));

	if (sm_state(sm) == IB_SM_MASTER && !sm->finished &&
	    clock_now_ms() >= sm->election.wait_ends_ms &&
	    (sm->election.review || now_ms >= election_ms))
		review_managers(sm);
	return 0;
}
