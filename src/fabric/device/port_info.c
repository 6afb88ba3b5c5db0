/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The attribute PortInfo, and the vendor's extension of it. */
#include "fabric/device/sma.h"

#include <string.h>

enum {
	WIDTH_ALL = 255, /* these ask for everything that is supported */
	SPEED_ALL = 15,
	EXT_ALL = 31,
	EXT2_ALL = 7,
	EXT_NONE = 30, /* and these for no extended speed */
	EXT2_NONE = 6,
	VENDOR_FDR10 = 1,
	PORT_NUMBER_MASK = 0xff,
};

static void get_rates(const struct fabric_port *port, struct ib_port_info *info)
{
	info->width_active = ib_width_from_lanes(port->lanes);
	ib_set(info, IB_PI_SPEED_ACTIVE, 1U << MIN(port->speed, IB_QDR));
	ib_set(info, IB_PI_EXT_ACTIVE,
	       port->speed >= IB_FDR ? 1U << (MIN(port->speed, IB_NDR) - IB_FDR) : 0);
	ib_set(info, IB_PI_EXT2_ACTIVE, port->speed == IB_XDR ? DEVICE_EXT2_XDR : 0);
}

static void port_info_get(const struct sma_request *request, struct ib_port_info *info)
{
	const struct fabric_port *port = &request->fabric->ports[request->target];

	*info = request->fabric->device_ports[request->target].info;
	if (request->hide_m_key)
		info->m_key = 0;
	info->gid_prefix = htobe64(port->gid_prefix);
	info->lid = htobe16(port->lid);
	info->sm_lid = htobe16(port->sm_lid);
	info->capabilities = htobe32(port->capabilities);
	info->capabilities2 = htobe16(port->capabilities2);
	info->local_port = request->fabric->ports[request->arrival].number;
	info->p_key_violations = htobe16(port->p_key_violations);
	info->q_key_violations = htobe16(port->q_key_violations);
	ib_set(info, IB_PI_STATE, port->state);
	ib_set(info, IB_PI_PHYS_STATE, port->phys_state);
	ib_set(info, IB_PI_LMC, port->lmc);
	ib_set(info, IB_PI_NEIGHBOR_MTU, port->mtu);
	ib_set(info, IB_PI_SM_SL, port->sm_sl);
	ib_set(info, IB_PI_ENFORCE_IN, port->enforce_in);
	ib_set(info, IB_PI_ENFORCE_OUT, port->enforce_out);
	ib_set(info, IB_PI_SUBNET_TIMEOUT, port->subnet_timeout);
	get_rates(port, info);
}

/* A switch's base port 0 has addresses, but no link and no state. */
static bool has_link_fields(const struct sma_request *request)
{
	return request->fabric->ports[request->target].number ||
	       request->fabric->topo->nodes[request->node].enhanced_port0;
}

static bool valid_lid(uint16_t wanted, uint16_t current)
{
	return wanted == current || (wanted && wanted <= IB_LID_UNICAST_MAX);
}

/* These give the reason to refuse, or NULL. */
static const char *check_addresses(const struct sma_request *request,
				   const struct ib_port_info *wanted)
{
	const struct fabric_port *port = &request->fabric->ports[request->target];
	unsigned lmc = ib_get(wanted, IB_PI_LMC);

	if (!valid_lid(be16toh(wanted->lid), port->lid))
		return "LID is not a unicast LID";
	if (!valid_lid(be16toh(wanted->sm_lid), port->sm_lid))
		return "MasterSMLID is not a unicast LID";
	if (be16toh(wanted->lid) % (1U << lmc))
		return "LID is not a multiple of 2 to the power of LMC";
	return lmc && !has_link_fields(request) ? "a base port 0 takes no LMC" : NULL;
}

static bool valid_mask(unsigned wanted, unsigned supported, unsigned all, unsigned none)
{
	return wanted == all || wanted == none || !(wanted & ~supported);
}

static const char *check_state(const struct sma_request *request, const struct ib_port_info *wanted)
{
	const struct fabric_port *ports = request->fabric->ports, *port = &ports[request->target];
	unsigned state = ib_get(wanted, IB_PI_STATE), phys_state = ib_get(wanted, IB_PI_PHYS_STATE);

	if (phys_state > IB_PHYS_DISABLED || ib_get(wanted, IB_PI_DOWN_DEFAULT) > IB_PHYS_POLLING)
		return "the physical state is not one that can be set";
	if (state <= IB_PORT_DOWN)
		return NULL;
	if (phys_state)
		return "PortState and PortPhysicalState cannot both change";
	if (state == IB_PORT_ARMED)
		return port->state == IB_PORT_INIT ? NULL : "only a port in Init can be armed";
	if (state != IB_PORT_ACTIVE)
		return "PortState can be set only to Down, Armed or Active";
	if (port->state != IB_PORT_ARMED)
		return "only an armed port can be made active";
	/* It waits for the flow control packets that its peer sends once armed. */
	return port->number && ports[port->peer].state < IB_PORT_ARMED
		       ? "the link's other end is not armed yet"
		       : NULL;
}

static const char *check_link(const struct sma_request *request, const struct ib_port_info *wanted)
{
	const struct ib_port_info *info = &request->fabric->device_ports[request->target].info;
	unsigned mtu = ib_get(wanted, IB_PI_NEIGHBOR_MTU);

	if (!valid_mask(wanted->width_enabled, info->width_supported, WIDTH_ALL, 0))
		return "it enables a width that the port does not support";
	if (!valid_mask(ib_get(wanted, IB_PI_SPEED_ENABLED), ib_get(info, IB_PI_SPEED_SUPPORTED),
			SPEED_ALL, 0) ||
	    !valid_mask(ib_get(wanted, IB_PI_EXT_ENABLED), ib_get(info, IB_PI_EXT_SUPPORTED),
			EXT_ALL, EXT_NONE) ||
	    !valid_mask(ib_get(wanted, IB_PI_EXT2_ENABLED), ib_get(info, IB_PI_EXT2_SUPPORTED),
			EXT2_ALL, EXT2_NONE))
		return "it enables a speed that the port does not support";
	if (!mtu || mtu > FABRIC_MTU)
		return "NeighborMTU is 0 or above MTUCap";
	if (ib_get(wanted, IB_PI_OPERATIONAL_VLS) > DEVICE_VL_CAP)
		return "OperationalVLs is above VLCap";
	return check_state(request, wanted);
}

/* Returns the events. */
static unsigned set_addresses(const struct sma_request *request, const struct ib_port_info *wanted)
{
	struct ib_port_info *info = &request->fabric->device_ports[request->target].info;
	struct fabric_port *port = &request->fabric->ports[request->target];
	unsigned events = 0;

	if (port->lid != be16toh(wanted->lid) || port->lmc != ib_get(wanted, IB_PI_LMC))
		events |= 1U << FABRIC_EVENT_LID;
	if (port->sm_lid != be16toh(wanted->sm_lid) || port->sm_sl != ib_get(wanted, IB_PI_SM_SL))
		events |= 1U << FABRIC_EVENT_SM;
	if (port->gid_prefix != be64toh(wanted->gid_prefix))
		events |= 1U << FABRIC_EVENT_GID;
	if (ib_get(wanted, IB_PI_REREGISTER) && (port->capabilities & IB_CAP_CLIENT_REREGISTER))
		events |= 1U << FABRIC_EVENT_REREGISTER;
	port->lid = be16toh(wanted->lid);
	port->lmc = ib_get(wanted, IB_PI_LMC);
	port->sm_lid = be16toh(wanted->sm_lid);
	port->sm_sl = ib_get(wanted, IB_PI_SM_SL);
	port->gid_prefix = be64toh(wanted->gid_prefix);
	port->subnet_timeout = ib_get(wanted, IB_PI_SUBNET_TIMEOUT);
	info->m_key = wanted->m_key;
	info->m_key_lease_s = wanted->m_key_lease_s;
	ib_set(info, IB_PI_M_KEY_PROTECT, ib_get(wanted, IB_PI_M_KEY_PROTECT));
	/* The violation counters can only be cleared. */
	if (!wanted->m_key_violations)
		info->m_key_violations = 0;
	if (!wanted->p_key_violations)
		port->p_key_violations = 0;
	if (!wanted->q_key_violations)
		port->q_key_violations = 0;
	return events;
}

static unsigned new_mask(unsigned wanted, unsigned current, unsigned supported, unsigned all,
			 unsigned none)
{
	if (!wanted)
		return current;
	return wanted == all ? supported : wanted == none ? 0 : wanted;
}

/* They take effect when the link next trains. */
static void set_enabled_rates(struct ib_port_info *info, const struct ib_port_info *wanted)
{
	info->width_enabled = (uint8_t)new_mask(wanted->width_enabled, info->width_enabled,
						info->width_supported, WIDTH_ALL, 0);
	ib_set(info, IB_PI_SPEED_ENABLED,
	       new_mask(ib_get(wanted, IB_PI_SPEED_ENABLED), ib_get(info, IB_PI_SPEED_ENABLED),
			ib_get(info, IB_PI_SPEED_SUPPORTED), SPEED_ALL, 0));
	ib_set(info, IB_PI_EXT_ENABLED,
	       new_mask(ib_get(wanted, IB_PI_EXT_ENABLED), ib_get(info, IB_PI_EXT_ENABLED),
			ib_get(info, IB_PI_EXT_SUPPORTED), EXT_ALL, EXT_NONE));
	ib_set(info, IB_PI_EXT2_ENABLED,
	       new_mask(ib_get(wanted, IB_PI_EXT2_ENABLED), ib_get(info, IB_PI_EXT2_ENABLED),
			ib_get(info, IB_PI_EXT2_SUPPORTED), EXT2_ALL, EXT2_NONE));
}

static unsigned set_state(struct sma_request *request, const struct ib_port_info *wanted)
{
	struct fabric_port *port = &request->fabric->ports[request->target];
	unsigned state = ib_get(wanted, IB_PI_STATE), phys_state = ib_get(wanted, IB_PI_PHYS_STATE);

	if (state > IB_PORT_DOWN)
		return device_set_state(request->fabric, request->target, state);
	if (!state && !phys_state)
		return 0;
	if (!port->number)
		return device_set_state(request->fabric, request->target, IB_PORT_INIT);
	if (phys_state)
		port->phys_state = (uint8_t)phys_state;
	request->retrain = true;
	return 0;
}

static unsigned set_link(struct sma_request *request, const struct ib_port_info *wanted)
{
	struct ib_port_info *info = &request->fabric->device_ports[request->target].info;
	struct fabric_port *port = &request->fabric->ports[request->target];

	set_enabled_rates(info, wanted);
	if (ib_get(wanted, IB_PI_DOWN_DEFAULT))
		ib_set(info, IB_PI_DOWN_DEFAULT, ib_get(wanted, IB_PI_DOWN_DEFAULT));
	if (ib_get(wanted, IB_PI_OPERATIONAL_VLS))
		ib_set(info, IB_PI_OPERATIONAL_VLS, ib_get(wanted, IB_PI_OPERATIONAL_VLS));
	info->vl_high_limit = wanted->vl_high_limit;
	info->error_thresholds = wanted->error_thresholds;
	port->mtu = ib_get(wanted, IB_PI_NEIGHBOR_MTU);
	if (fabric_end_port(request->fabric, request->target) != request->target) {
		info->stall_hoq_life = wanted->stall_hoq_life;
		port->enforce_in = ib_get(wanted, IB_PI_ENFORCE_IN);
		port->enforce_out = ib_get(wanted, IB_PI_ENFORCE_OUT);
	}
	return set_state(request, wanted);
}

static uint16_t port_info_set(struct sma_request *request, const struct ib_port_info *wanted)
{
	bool addressed = fabric_end_port(request->fabric, request->target) == request->target;
	const char *refusal = addressed ? check_addresses(request, wanted) : NULL;
	bool linked = has_link_fields(request);
	unsigned events = 0;

	if (!refusal && linked)
		refusal = check_link(request, wanted);
	if (refusal)
		return sma_refuse(request, refusal);
	fabric_settle_traffic(request->fabric);
	if (addressed)
		events |= set_addresses(request, wanted);
	if (linked)
		events |= set_link(request, wanted);
	fabric_port_changed(request->fabric, request->target, events);
	return 0;
}

uint16_t sma_port_info(struct sma_request *request)
{
	struct ib_port_info *data = (struct ib_port_info *)request->data;
	bool reregister = ib_get(data, IB_PI_REREGISTER);
	uint16_t status = 0;

	request->target = sma_port(request, request->modifier & PORT_NUMBER_MASK);
	if (request->target == FABRIC_NONE)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	if (request->set)
		status = port_info_set(request, data);
	port_info_get(request, data);
	ib_set(data, IB_PI_REREGISTER, reregister && !status);
	if (request->retrain)
		ib_set(data, IB_PI_STATE, IB_PORT_DOWN);
	return status;
}

uint16_t sma_vendor_port_info(struct sma_request *request)
{
	struct ib_vendor_port_info *data = (struct ib_vendor_port_info *)request->data;
	uint32_t port = sma_port(request, request->modifier & PORT_NUMBER_MASK);
	struct device_port *device;
	uint16_t status = 0;
	uint8_t supported;

	if (port == FABRIC_NONE)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	device = &request->fabric->device_ports[port];
	supported = device->cable_speed == IB_FDR10 ? VENDOR_FDR10 : 0;
	if (request->set && (data->speed_enabled & ~supported))
		status = sma_refuse(request, "the port does not support FDR10");
	else if (request->set)
		device->fdr10_enabled = data->speed_enabled;
	*data = (struct ib_vendor_port_info){
		.speed_supported = supported,
		.speed_enabled = device->fdr10_enabled,
		.speed_active = request->fabric->ports[port].speed == IB_FDR10,
	};
	return status;
}
