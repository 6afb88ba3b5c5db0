/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Traps only leave notes. The next sweep, which starts as soon as it can, acts on them. */
#include "sm/control/state.h"

#include "base/clock.h"
#include "sm/sweep/smp.h"

static void report(struct sm *sm, uint32_t port, const struct ib_notice *notice)
{
	static const char *const thresholds[] = {
		"too many physical errors",
		"too many buffer overruns",
		"its flow control watchdog expired",
	};
	unsigned trap = be16toh(notice->trap);
	struct subnet *subnet = &sm->subnet;
	char what[128];

	if (trap >= UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP &&
	    trap <= UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP)
		snprintf(what, sizeof(what), "port %u: %s", notice->threshold.port,
			 thresholds[trap - UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP]);
	else if (trap == UMAD_SM_BAD_MKEY_TRAP)
		snprintf(what, sizeof(what), "a wrong M_Key from LID %u",
			 be16toh(notice->bad_m_key.lid));
	else if (trap == UMAD_SM_BAD_PKEY_TRAP || trap == UMAD_SM_BAD_QKEY_TRAP)
		snprintf(what, sizeof(what), "a wrong %c_Key, 0x%x, from LID %u to LID %u",
			 trap == UMAD_SM_BAD_PKEY_TRAP ? 'P' : 'Q', be32toh(notice->bad_key.key),
			 be16toh(notice->bad_key.source_lid),
			 be16toh(notice->bad_key.destination_lid));
	else if (trap == UMAD_SM_BAD_SWITCH_PKEY_TRAP)
		snprintf(what, sizeof(what), "it dropped a packet of another partition");
	else
		return;
	if (log_limit_allows(&sm->trap_limit, clock_now_ms()))
		subnet_report(subnet, SM_EVENT_TRAP, port, "trap %u from %s: %s", trap,
			      subnet_name(subnet, port).text, what);
}

/* Returns whether the trap tells of a change that a sweep must look at. */
static bool note_change(struct sm *sm, uint32_t port, unsigned trap)
{
	struct subnet *subnet = &sm->subnet;
	bool local =
		trap == UMAD_SM_LOCAL_CHANGES_TRAP || trap == UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP;

	/* The wrong key has started the port's lease, which the next sweep's right one renews. */
	if (trap == UMAD_SM_BAD_MKEY_TRAP && port != TOPO_NONE)
		subnet->port_work[port].flags |= PORT_TRAPPED;
	if (!local && trap != UMAD_SM_LINK_STATE_CHANGED_TRAP)
		return false;
	if (port == TOPO_NONE) {
		sm->schedule.light |= subnet->config->sweep_on_trap;
	} else if (local) {
		subnet->port_work[port].flags |= PORT_TRAPPED;
		subnet->node_work[subnet_node_of(subnet, port)].describe = true;
		sm->election.review = true;
	} else {
		subnet->node_work[subnet_node_of(subnet, port)].trapped = true;
	}
	return true;
}

static uint32_t find_issuer(const struct subnet *subnet, uint16_t lid)
{
	uint64_t guid = lid <= IB_LID_UNICAST_MAX ? subnet->lids.owner[lid] : 0;

	for (uint32_t port = 0; guid && port < subnet->topo->port_count; port++) {
		if (subnet->topo->ports[port].guid == guid && subnet->topo->ports[port].lid)
			return port;
	}
	return TOPO_NONE;
}

/* The manager alone makes these, and a trap can name any LID as its issuer. */
static bool poses_as_manager(const struct ib_notice *notice)
{
	uint16_t trap = be16toh(notice->trap);

	return ib_get(notice, IB_NOTICE_GENERIC) && trap >= UMAD_SM_GID_IN_SERVICE_TRAP &&
	       trap <= UMAD_SM_MGID_DESTROYED_TRAP;
}

void traps_receive(struct sm *sm, const struct mad_received *received)
{
	const struct umad_smp *trap = received->mad;
	const struct ib_notice *notice = (const struct ib_notice *)trap->data;
	struct umad_smp smp = *trap;
	struct subnet *subnet = &sm->subnet;
	uint16_t lid = be16toh(notice->issuer_lid ? notice->issuer_lid : received->from.lid);
	/* Only this thread replaces the snapshot. It lags the graph during a first sweep. */
	uint32_t port = sm->schedule.routed ? sm_snapshot_find_lid(sm->mailbox.snapshot, lid)
					    : find_issuer(subnet, lid);
	struct sm_event event = { .kind = SM_EVENT_NOTICE,
				  .state = IB_SM_MASTER,
				  .notice = notice };
	ib_mad_addr_t to = received->from;

	sm->stats.traps++;
	if (sm_state(sm) != IB_SM_MASTER)
		return;
	smp.method = UMAD_METHOD_TRAP_REPRESS;
	smp.mkey = smp_key(subnet, port);
	/* A trap of the manager's own switch arrives from LID 0. */
	to.lid = to.lid ? to.lid : notice->issuer_lid;
	smp_send(subnet, &to, &smp);

	if (ib_get(notice, IB_NOTICE_GENERIC) && note_change(sm, port, be16toh(notice->trap)) &&
	    subnet->config->sweep_on_trap && !sm->schedule.trap_ns)
		sm->schedule.trap_ns = clock_now_ns();
	if (port == TOPO_NONE || poses_as_manager(notice))
		return;
	if (ib_get(notice, IB_NOTICE_GENERIC))
		report(sm, port, notice);
	event.node_guid = subnet->topo->nodes[subnet_node_of(subnet, port)].guid;
	event.port_guid = event.issuer_guid = subnet->topo->ports[port].guid;
	event.port_number = subnet->topo->ports[port].number;
	sm_emit(sm, &event);
}
