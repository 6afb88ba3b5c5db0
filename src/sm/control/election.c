/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/control/election.h"

#include "base/clock.h"
#include "sm/control/peers.h"
#include "sm/sweep/discover.h"
#include "sm/sweep/smp.h"

#include <errno.h>
#include <string.h>

enum {
	LOOK_AGAIN_MS = 250,
	SILENCE_PATIENCE_MS = 2000, /* with a port that claims a manager and gives no SMInfo */
	RIVAL_PATIENCE_MS = 10000,  /* with a worse master that does not hand over */
	NUDGE_EVERY_MS = 2000,
	POLLS_WITHOUT_MASTER_MAX = 20,

	MASTERS = 1 << IB_SM_MASTER,
	CANDIDATES = 1 << IB_SM_DISCOVERING | 1 << IB_SM_STANDBY,
};

static void enter(struct sm *sm, enum ib_sm_state state, uint32_t port, const char *text)
{
	sm->election = (struct election){ .link_down = sm->election.link_down };
	sm->subnet.managers[0].state = state;
	sm->stats.subnet_up = false;
	sm_publish_stats(sm);
	if (port == TOPO_NONE)
		subnet_report(&sm->subnet, SM_EVENT_STATE, port, "%s", text);
	else
		subnet_report(&sm->subnet, SM_EVENT_STATE, port, "%s %s", text,
			      subnet_name(&sm->subnet, port).text);
}

void election_restart(struct sm *sm, const char *why)
{
	char text[128];

	snprintf(text, sizeof(text), "DISCOVERING: %s", why);
	enter(sm, IB_SM_DISCOVERING, TOPO_NONE, text);
}

static void give_up(struct sm *sm, int rc, const char *why)
{
	sm->result =
		error_set(sm->error, rc, "%s port %d: %s", sm->device.name, sm->device.number, why);
	sm->finished = true;
}

static bool is_better_than(const struct sm *sm, const struct sm_peer *peer)
{
	return peer_outranks(&sm->subnet.managers[0], peer) &&
	       peer->sm_key == sm->subnet.config->sm_key;
}

static void stand_by(struct sm *sm, const struct sm_peer *peer)
{
	enter(sm, IB_SM_STANDBY, peer->port, "STANDBY: for the manager on");
	sm->election.followed = peer->guid;
	if (sm->options.once && !sm->stats.sweeps && !is_better_than(sm, peer))
		give_up(sm, -EBUSY,
			"another manager is in charge of the subnet; stop it, give this one a "
			"higher priority with -p, or look without touching with --dry-run");
}

bool election_has_link(const struct subnet *subnet)
{
	return subnet_on_switch(subnet, subnet->local_port) ||
	       subnet_port_state(subnet, subnet->local_port) != IB_PORT_DOWN;
}

/* No trap tells of the local link, so it is polled. */
static bool survey(struct sm *sm)
{
	struct subnet *subnet = &sm->subnet;
	bool answers = discover(subnet, DISCOVER_AS_GUEST);
	const char *why =
		answers ? "it has no link; check its cable"
			: "it does not answer SMPs; check the option m_key against its M_Key";

	if (answers && election_has_link(subnet)) {
		sm->election.link_down = false;
		peers_list(subnet);
		return true;
	}
	if (subnet->fault)
		return false;
	if (sm->options.once)
		give_up(sm, -ENETDOWN, why);
	else if (!sm->election.link_down)
		subnet_report(subnet, SM_EVENT_PROBLEM, TOPO_NONE, "waiting for %s port %d: %s",
			      sm->device.name, sm->device.number, why);
	sm->election.link_down = true;
	sm->election.due_ms = clock_now_ms() + LOOK_AGAIN_MS;
	return false;
}

static bool is_patient(struct election *election, unsigned patience_ms)
{
	uint64_t now_ms = clock_now_ms();

	if (!election->wait_ends_ms)
		election->wait_ends_ms = now_ms + patience_ms;
	election->due_ms = now_ms + LOOK_AGAIN_MS;
	return now_ms < election->wait_ends_ms;
}

static void become_master(struct sm *sm)
{
	if (sm_state(sm) != IB_SM_MASTER)
		enter(sm, IB_SM_MASTER, sm->subnet.local_port, "MASTER: on");
	master_begin(sm);
}

static void stand_for_election(struct sm *sm)
{
	struct subnet *subnet = &sm->subnet;
	const struct sm_peer *master, *candidate;

	if (!survey(sm))
		return;
	peers_poll(subnet, 0);
	if (subnet->fault || sm_state(sm) != IB_SM_DISCOVERING || sm->election.handed_to_us)
		return;
	master = peers_best(subnet, MASTERS);
	candidate = peers_best(subnet, CANDIDATES);
	if (master)
		stand_by(sm, master);
	else if (candidate && peer_outranks(candidate, &subnet->managers[0]))
		stand_by(sm, candidate);
	else if (!peers_best(subnet, 1 << PEER_SILENT) ||
		 !is_patient(&sm->election, SILENCE_PATIENCE_MS))
		become_master(sm);
}

/* Whatever was known of the subnet has been in other hands since. */
static void accept_handover(struct sm *sm)
{
	const struct sm_peer *giver = peers_find(&sm->subnet, sm->election.followed);

	enter(sm, IB_SM_MASTER, TOPO_NONE, "MASTER: by handover");
	if (giver)
		peers_order(&sm->subnet, giver, PEER_ACKNOWLEDGE);
	if (survey(sm))
		master_begin(sm);
	else
		election_restart(sm, "the local port is down");
}

static void nudge(struct sm *sm, const struct sm_peer *peer)
{
	uint64_t now_ms = clock_now_ms();

	if (sm->election.nudged_ms && now_ms - sm->election.nudged_ms < NUDGE_EVERY_MS)
		return;
	sm->election.nudged_ms = now_ms;
	peers_nudge(&sm->subnet, peer);
}

static void poll_master(struct sm *sm)
{
	struct election *election = &sm->election;
	const struct sm_config *config = sm->subnet.config;
	const struct sm_peer *peer;

	election->due_ms = clock_now_ms() + config->sminfo_polling_timeout;
	peers_poll(&sm->subnet, election->followed);
	peer = peers_find(&sm->subnet, election->followed);
	if (sm->subnet.fault || sm_state(sm) != IB_SM_STANDBY || election->handed_to_us)
		return;
	if (peer && peer->state == IB_SM_MASTER) {
		election->misses = election->polls_without_master = 0;
		if (is_better_than(sm, peer))
			nudge(sm, peer);
	} else if (peer && (CANDIDATES >> peer->state & 1) && !is_better_than(sm, peer)) {
		election->misses = 0;
		if (++election->polls_without_master == POLLS_WITHOUT_MASTER_MAX)
			election_restart(sm, "the better manager has not become master");
	} else if (++election->misses >= config->polling_retry_number) {
		election_restart(sm, "the master is gone");
	}
}

uint64_t election_step(struct sm *sm)
{
	if (sm->election.handed_to_us)
		accept_handover(sm);
	else if (sm_state(sm) == IB_SM_NOT_ACTIVE)
		return SM_NEVER;
	else if (clock_now_ms() < sm->election.due_ms)
		return sm->election.due_ms;
	else if (sm_state(sm) == IB_SM_STANDBY)
		poll_master(sm);
	else
		stand_for_election(sm);
	return 0;
}

static void hand_over(struct sm *sm, const struct sm_peer *peer)
{
	/* If only the response was lost, the next review finds it master. */
	if (peers_order(&sm->subnet, peer, PEER_HANDOVER) || peer->state == IB_SM_MASTER) {
		stand_by(sm, peer);
		sm->finished |= sm->options.once;
	} else {
		sm->election.due_ms = clock_now_ms() + NUDGE_EVERY_MS;
	}
}

/* When two subnets are joined, the worse master gives way before either renumbers the other. */
bool election_may_configure(struct sm *sm)
{
	struct subnet *subnet = &sm->subnet;
	const struct sm_peer *rival;

	if (peers_list(subnet) || peers_best(subnet, MASTERS)) {
		peers_poll(subnet, 0);
		sm->election.review = true;
	}
	rival = peers_best(subnet, MASTERS);
	if (!rival) {
		sm->election.wait_ends_ms = 0;
		return !sm->election.handed_to_us;
	}
	if (peer_outranks(rival, &subnet->managers[0])) {
		if (rival->sm_key == subnet->config->sm_key)
			peers_order(subnet, rival, PEER_HANDOVER);
		stand_by(sm, rival);
		return false;
	}
	nudge(sm, rival);
	if (is_patient(&sm->election, RIVAL_PATIENCE_MS))
		return false;
	sm->election.due_ms = 0;
	subnet_report(subnet, SM_EVENT_PROBLEM, rival->port,
		      "the manager on %s is master too, and does not give way; stop it",
		      subnet_name(subnet, rival->port).text);
	return true;
}

void election_review(struct sm *sm)
{
	struct subnet *subnet = &sm->subnet;
	const struct sm_peer *best;

	sm->election.review = false;
	sm->election.due_ms = 0;
	peers_poll(subnet, 0);
	best = peers_best(subnet, CANDIDATES | MASTERS);
	if (!best || subnet->fault)
		return;
	if (best->state == IB_SM_STANDBY && peer_outranks(best, &subnet->managers[0]))
		hand_over(sm, best);
	else if (best->state != IB_SM_STANDBY)
		sm->election.due_ms =
			clock_now_ms() +
			(sm->election.wait_ends_ms ? RIVAL_PATIENCE_MS : LOOK_AGAIN_MS);
}

/* Returns whether the order is one that this state takes. */
static bool obey(struct sm *sm, uint32_t order, const struct ib_sm_info *sender)
{
	enum ib_sm_state state = sm_state(sm);

	if (order == PEER_ACKNOWLEDGE)
		return state == IB_SM_STANDBY || state == IB_SM_MASTER;
	if (ib_get(sender, IB_SM_STATE) != IB_SM_MASTER)
		return false;
	if (order == PEER_HANDOVER && state != IB_SM_NOT_ACTIVE) {
		sm->election.handed_to_us = true;
	} else if (order == PEER_DISABLE && state == IB_SM_STANDBY) {
		enter(sm, IB_SM_NOT_ACTIVE, TOPO_NONE, "NOT ACTIVE: by order of the master");
	} else if (order == PEER_DISCOVER && state == IB_SM_STANDBY) {
		election_restart(sm, "by order of the master");
	} else if (order == PEER_STANDBY && state == IB_SM_NOT_ACTIVE) {
		enter(sm, IB_SM_STANDBY, TOPO_NONE, "STANDBY: by order of the master");
	} else {
		return false;
	}
	sm->election.followed = be64toh(sender->guid);
	return true;
}

void election_receive(struct sm *sm, const struct mad_received *received)
{
	const struct sm_config *config = sm->subnet.config;
	struct umad_smp smp = *(const struct umad_smp *)received->mad;
	struct ib_sm_info sender, own;
	bool has_key = !config->m_key || be64toh(smp.mkey) == config->m_key;
	uint16_t status = 0;

	memcpy(&sender, smp.data, sizeof(sender));
	if (!has_key && (smp.method == UMAD_METHOD_SET || config->m_key_protection_level > 1))
		return;
	if (smp.method == UMAD_METHOD_SET &&
	    (be64toh(sender.sm_key) != config->sm_key || !obey(sm, be32toh(smp.attr_mod), &sender)))
		status = UMAD_STATUS_INVALID_ATTR_VALUE;
	peers_write_own(&sm->subnet, &own);
	if (!has_key && config->m_key_protection_level)
		own.sm_key = 0;
	memset(smp.data, 0, sizeof(smp.data));
	memcpy(smp.data, &own, sizeof(own));
	smp_respond(&sm->subnet, received, &smp, status);
}
