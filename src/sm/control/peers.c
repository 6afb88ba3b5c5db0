/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/control/peers.h"

#include "base/array.h"
#include "sm/sweep/smp.h"

#include <string.h>

enum {
	OTHER_LOCAL_CHANGES = 1,
	PRIORITY_CHANGED = 1 << 3,
};

static bool claims_manager(const struct subnet *subnet, uint32_t port)
{
	uint32_t capabilities = be32toh(subnet->ports[port].info.capabilities);

	return (capabilities & (IB_CAP_IS_SM | IB_CAP_SM_DISABLED)) == IB_CAP_IS_SM &&
	       port != subnet->local_port && subnet_knows(subnet, port) &&
	       subnet_is_end_port(subnet, port);
}

static struct sm_peer *peer_at(const struct subnet *subnet, uint32_t port)
{
	for (size_t i = 1; i < subnet->manager_count; i++) {
		if (subnet->managers[i].port == port)
			return &subnet->managers[i];
	}
	return NULL;
}

bool peers_list(struct subnet *subnet)
{
	size_t kept = 1;

	for (size_t i = 1; i < subnet->manager_count; i++) {
		if (claims_manager(subnet, subnet->managers[i].port))
			subnet->managers[kept++] = subnet->managers[i];
	}
	subnet->manager_count = kept;
	subnet->managers[0].port = subnet->local_port;
	for (uint32_t port = 0; port < subnet->topo->port_count; port++) {
		if (claims_manager(subnet, port) && !peer_at(subnet, port) &&
		    subnet_check(subnet, array_reserve(subnet->managers, subnet->manager_capacity,
						       subnet->manager_count + 1)))
			subnet->managers[subnet->manager_count++] = (struct sm_peer){
				.guid = subnet->topo->ports[port].guid,
				.port = port,
				.state = PEER_SILENT,
			};
	}
	return subnet->manager_count > kept;
}

static void on_info(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
		    const void *data)
{
	const struct ib_sm_info *info = data;
	struct sm_peer *peer = peer_at(subnet, port);
	uint64_t key;

	/* After a cable has moved, the old route may lead to another manager. */
	if (!info || be64toh(info->guid) != peer->guid ||
	    ib_get(info, IB_SM_STATE) > IB_SM_MASTER) {
		peer->state = PEER_SILENT;
		return;
	}
	key = be64toh(info->sm_key);
	if (key != subnet->config->sm_key && (peer->state == PEER_SILENT || key != peer->sm_key))
		subnet_report(subnet, SM_EVENT_PROBLEM, port,
			      "the manager on %s has another sm_key, so neither will hand over to "
			      "the other",
			      subnet_name(subnet, port).text);
	peer->sm_key = key;
	peer->activity = be32toh(info->activity);
	peer->priority = ib_get(info, IB_SM_PRIORITY);
	peer->state = ib_get(info, IB_SM_STATE);
}

void peers_poll(struct subnet *subnet, uint64_t guid)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SM_ATTR_SM_INFO,
		.done = on_info,
	};

	for (size_t i = 1; i < subnet->manager_count; i++) {
		if (!guid || subnet->managers[i].guid == guid)
			smp_submit(subnet, &op, subnet->managers[i].port, 0);
	}
	smp_drain(subnet);
}

void peers_write_own(const struct subnet *subnet, struct ib_sm_info *info)
{
	*info = (struct ib_sm_info){
		.guid = htobe64(subnet->managers[0].guid),
		.sm_key = htobe64(subnet->config->sm_key),
		.activity = htobe32((uint32_t)smp_link_counts(subnet->link)->sent),
	};
	ib_set(info, IB_SM_PRIORITY, subnet->config->sm_priority);
	ib_set(info, IB_SM_STATE, subnet->managers[0].state);
}

static void fill_order(struct subnet *subnet, UNUSED uint32_t port, uint32_t order, void *data)
{
	struct ib_sm_info *info = data;

	peers_write_own(subnet, info);
	/* OpenSM wants the state that the sender was in when it got the handover. */
	if (order == PEER_ACKNOWLEDGE)
		ib_set(info, IB_SM_STATE, IB_SM_STANDBY);
}

bool peers_order(struct subnet *subnet, const struct sm_peer *peer, enum peer_order order)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_SET,
		.attribute = UMAD_SM_ATTR_SM_INFO,
		.fill = fill_order,
		.done = on_info,
	};

	smp_submit(subnet, &op, peer->port, order);
	return smp_drain(subnet) && peer->state != PEER_SILENT;
}

const struct sm_peer *peers_find(const struct subnet *subnet, uint64_t guid)
{
	for (size_t i = 1; i < subnet->manager_count; i++) {
		if (subnet->managers[i].guid == guid)
			return &subnet->managers[i];
	}
	return NULL;
}

/* A manager with another key counts only as a master, since two of those would fight. */
const struct sm_peer *peers_best(const struct subnet *subnet, unsigned states)
{
	const struct sm_peer *best = NULL;

	for (size_t i = 1; i < subnet->manager_count && !subnet->config->ignore_other_sm; i++) {
		const struct sm_peer *peer = &subnet->managers[i];
		bool counts = peer->state >= IB_SM_MASTER || peer->sm_key == subnet->config->sm_key;

		if ((states >> peer->state & 1) && counts && (!best || peer_outranks(peer, best)))
			best = peer;
	}
	return best;
}

void peers_nudge(struct subnet *subnet, const struct sm_peer *peer)
{
	const struct ib_port_info *own = &subnet->ports[subnet->local_port].info;
	struct umad_smp smp = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
		.class_version = 1,
		.method = UMAD_METHOD_TRAP,
		.tid = htobe64(smp_link_counts(subnet->link)->sent),
		.attr_id = htobe16(UMAD_ATTR_NOTICE),
	};
	struct ib_notice notice = { .trap = htobe16(UMAD_SM_LOCAL_CHANGES_TRAP) };

	/* The other manager may have given out LIDs since the last look. */
	smp_read_port(subnet, subnet->local_port);
	smp_read_port(subnet, peer->port);
	if (!smp_drain(subnet) || !own->lid || !subnet->ports[peer->port].info.lid)
		return;
	ib_set(&notice, IB_NOTICE_GENERIC, 1);
	ib_set(&notice, IB_NOTICE_TYPE, IB_NOTICE_INFO);
	notice.producer[2] = subnet->topo->nodes[subnet_node_of(subnet, subnet->local_port)].type;
	notice.issuer_lid = notice.local_change.lid = own->lid;
	notice.local_change.other_changes = OTHER_LOCAL_CHANGES;
	notice.local_change.capabilities = own->capabilities;
	notice.local_change.change_flags = htobe16(PRIORITY_CHANGED);
	memcpy(smp.data, &notice, sizeof(notice));
	smp_send(subnet, &(ib_mad_addr_t){ .lid = subnet->ports[peer->port].info.lid }, &smp);
}
