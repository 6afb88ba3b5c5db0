/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sa/ports.h"

#include "sm/sa/selector.h"

uint32_t sa_find_gid(const struct sm_snapshot *snapshot, const uint8_t gid[IB_GID_SIZE])
{
	uint64_t prefix = ib_gid_prefix(gid);

	if (prefix != snapshot->policy->config.subnet_prefix && prefix != IB_SUBNET_PREFIX_DEFAULT)
		return TOPO_NONE;
	return sm_snapshot_find_guid(snapshot, ib_gid_guid(gid));
}

void sa_port_gid(const struct sm_snapshot *snapshot, uint32_t port, uint8_t gid[IB_GID_SIZE])
{
	ib_gid_make(gid, snapshot->policy->config.subnet_prefix, snapshot->topo->ports[port].guid);
}

bool sa_pkeys_meet(const struct sm_pkeys *a, const struct sm_pkeys *b)
{
	if (!a || !b)
		return true;
	for (size_t i = 0; i < a->count; i++) {
		if (ib_pkey_match(a->keys[i], sm_pkeys_find(b, a->keys[i])))
			return true;
	}
	return false;
}

bool sa_may_see(const struct sa_request *request, uint32_t port)
{
	const struct sm_snapshot *snapshot = request->snapshot;
	const struct sm_port *state = sm_snapshot_port(snapshot, port);

	if (port == request->port)
		return true;
	return (state->flags & SM_PORT_KNOWN) && sa_port_lid(snapshot, port) &&
	       sa_pkeys_meet(sa_port_pkeys(snapshot, request->port), state->pkeys);
}

uint32_t sa_port_mbps(const struct sm_snapshot *snapshot, uint32_t port)
{
	const struct ib_port_info *info = &sm_snapshot_port(snapshot, port)->info;

	return sa_link_mbps(ib_width_to_lanes(info->width_active),
			    sm_snapshot_speed(snapshot, port));
}

int sa_find_ports(struct sa_request *request)
{
	const struct topo *topo = request->snapshot->topo;
	__be16 *lid = sa_query(request);
	uint32_t port, node;

	if (!sa_gives(request, IB_RECORD_BY_LID)) {
		request->end_unit = topo->port_count;
		return 0;
	}
	port = sm_snapshot_find_lid(request->snapshot, be16toh(*lid));
	if (port == TOPO_NONE)
		return 0;
	node = topo->ports[port].node;
	*lid = htobe16(topo->ports[port].lid);
	request->next_unit = port;
	request->end_unit =
		port + 1 + (topo_is_switch(topo, node) ? topo->nodes[node].port_count : 0);
	return 0;
}
