/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/cim/classes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SYSTEM "CIM_ComputerSystem"
#define PORT   "CIM_IBPort"
#define LOGICAL_ELEMENT                                                                            \
	"CIM_EnabledLogicalElement", "CIM_LogicalElement", "CIM_ManagedSystemElement",             \
		"CIM_ManagedElement"

/* Values that the CIM schema defines */
#define DEDICATED_NOT		  "0"
#define DEDICATED_ROUTER	  "4"
#define DEDICATED_SWITCH	  "5"
#define STATUS_OK		  "2"
#define STATUS_DEGRADED		  "3"
#define STATUS_STARTING		  "8"
#define STATUS_STOPPED		  "10"
#define STATUS_LOST_COMMUNICATION "13"
#define STATE_ENABLED		  "2"
#define STATE_DISABLED		  "3"
#define STATE_OFFLINE		  "6"
#define STATE_QUIESCE		  "9"
#define TECHNOLOGY_INFINIBAND	  "3"

static const char *hexadecimal(uint64_t value, char *room)
{
	snprintf(room, CIM_VALUE_SIZE, "%016" PRIX64, value);
	return room;
}

static const char *decimal(uint64_t value, char *room)
{
	snprintf(room, CIM_VALUE_SIZE, "%" PRIu64, value);
	return room;
}

/* Systems: a switch, an adapter or a router */

static const char *node_guid(const struct view *view, uint32_t node, char room[CIM_VALUE_SIZE])
{
	return hexadecimal(view->topo->nodes[node].guid, room);
}

static const char *node_name(const struct view *view, uint32_t node,
			     UNUSED char room[CIM_VALUE_SIZE])
{
	return view->nodes[node].name;
}

static const char *node_description(const struct view *view, uint32_t node,
				    char room[CIM_VALUE_SIZE])
{
	return text_escape(room, CIM_VALUE_SIZE, view->topo->nodes[node].description);
}

static const char *node_purpose(const struct view *view, uint32_t node,
				UNUSED char room[CIM_VALUE_SIZE])
{
	if (view->topo->nodes[node].type == IB_NODE_ROUTER)
		return DEDICATED_ROUTER;
	return topo_is_switch(view->topo, node) ? DEDICATED_SWITCH : DEDICATED_NOT;
}

static const char *node_status(const struct view *view, uint32_t node,
			       UNUSED char room[CIM_VALUE_SIZE])
{
	return view_is_present(view, node) ? STATUS_OK : STATUS_LOST_COMMUNICATION;
}

static uint32_t count_nodes(const struct view *view)
{
	return view->topo->node_count;
}

static bool node_exists(const struct view *view, uint32_t node)
{
	return !view->nodes[node].forgotten;
}

static const struct cim_property system_properties[] = {
	{ "CreationClassName", "string", .key = true, .constant = SYSTEM },
	{ "Name", "string", .key = true, .get = node_guid },
	{ "NameFormat", "string", .constant = "Other" },
	{ "ElementName", "string", .get = node_name },
	{ "Description", "string", .get = node_description },
	{ "Dedicated", "uint16", .array = true, .get = node_purpose },
	{ "OperationalStatus", "uint16", .array = true, .get = node_status },
	{ 0 },
};

static const struct cim_class system_class = {
	SYSTEM,
	{ "CIM_System", LOGICAL_ELEMENT },
	system_properties,
	.count = count_nodes,
	.exists = node_exists,
};

/* Ports */

static const char *port_system(const struct view *view, uint32_t port, char room[CIM_VALUE_SIZE])
{
	return node_guid(view, view_node_of(view, port), room);
}

static const char *port_number(const struct view *view, uint32_t port, char room[CIM_VALUE_SIZE])
{
	return decimal(view->topo->ports[port].number, room);
}

static const char *port_name(const struct view *view, uint32_t port, char room[CIM_VALUE_SIZE])
{
	snprintf(room, CIM_VALUE_SIZE, "%s", view_port_label(view, port).text);
	return room;
}

static const char *port_guid(const struct view *view, uint32_t port, char room[CIM_VALUE_SIZE])
{
	uint64_t guid = view->topo->ports[topo_end_port(view->topo, port)].guid;

	return guid ? hexadecimal(guid, room) : NULL;
}

static const char *port_lid(const struct view *view, uint32_t port, char room[CIM_VALUE_SIZE])
{
	uint16_t lid = view->topo->ports[topo_end_port(view->topo, port)].lid;

	snprintf(room, CIM_VALUE_SIZE, "%04X", lid);
	return lid ? room : NULL;
}

static const char *port_lmc(const struct view *view, uint32_t port, char room[CIM_VALUE_SIZE])
{
	return decimal(view->topo->ports[topo_end_port(view->topo, port)].lmc, room);
}

static const char *port_speed(const struct view *view, uint32_t port, char room[CIM_VALUE_SIZE])
{
	const struct view_link *link = view_link_at(view, port);

	return decimal(link ? ib_link_mbps(link->lanes, link->speed) * UINT64_C(1000000) : 0, room);
}

static const char *port_due_speed(const struct view *view, uint32_t port, char room[CIM_VALUE_SIZE])
{
	const struct view_link *link = view_link_at(view, port);

	return link ? decimal(ib_link_mbps(link->due_lanes, link->due_speed) * UINT64_C(1000000),
			      room)
		    : NULL;
}

static const char *port_mtu(const struct view *view, uint32_t port, char room[CIM_VALUE_SIZE])
{
	return decimal(view_port_mtu(view, port), room);
}

static const char *port_status(const struct view *view, uint32_t port,
			       UNUSED char room[CIM_VALUE_SIZE])
{
	const struct view_link *link = view_link_at(view, port);

	if (!link || link->state == LINK_DISABLED)
		return STATUS_STOPPED;
	if (!link->lanes)
		return STATUS_LOST_COMMUNICATION;
	if (link->state == LINK_WAITING)
		return STATUS_STARTING;
	return link->state == LINK_FLAPPING || link_is_narrow(link) || link_is_slow(link)
		       ? STATUS_DEGRADED
		       : STATUS_OK;
}

static const char *port_state(const struct view *view, uint32_t port,
			      UNUSED char room[CIM_VALUE_SIZE])
{
	if (view_port_is_off(view, port))
		return STATE_DISABLED;
	if (view_port_state(view, port) != IB_PORT_ACTIVE)
		return STATE_OFFLINE;
	return view_port(view, port)->flags & SM_PORT_DRAINED ? STATE_QUIESCE : STATE_ENABLED;
}

static uint32_t count_ports(const struct view *view)
{
	return view->topo->port_count;
}

static const struct cim_property port_properties[] = {
	{ "SystemCreationClassName", "string", .key = true, .constant = SYSTEM },
	{ "SystemName", "string", .key = true, .get = port_system },
	{ "CreationClassName", "string", .key = true, .constant = PORT },
	{ "DeviceID", "string", .key = true, .get = port_number },
	{ "ElementName", "string", .get = port_name },
	{ "PortNumber", "uint16", .get = port_number },
	{ "LinkTechnology", "uint16", .constant = TECHNOLOGY_INFINIBAND },
	{ "PermanentAddress", "string", .get = port_guid },
	{ "NetworkAddresses", "string", .array = true, .get = port_lid },
	{ "LIDMask", "uint8", .get = port_lmc },
	{ "Speed", "uint64", .get = port_speed },
	{ "MaxSpeed", "uint64", .get = port_due_speed },
	{ "ActiveMaximumTransmissionUnit", "uint64", .get = port_mtu },
	{ "EnabledState", "uint16", .get = port_state },
	{ "OperationalStatus", "uint16", .array = true, .get = port_status },
	{ 0 },
};

static const struct cim_class port_class = {
	PORT,
	{ "CIM_NetworkPort", "CIM_LogicalPort", "CIM_LogicalDevice", LOGICAL_ELEMENT },
	port_properties,
	.count = count_ports,
	.exists = view_lists_port,
};

/* Which system has which port */

static uint32_t same_port(UNUSED const struct view *view, uint32_t port)
{
	return port;
}

static const struct cim_class system_device_class = {
	"CIM_SystemDevice",
	{ "CIM_SystemComponent", "CIM_Component" },
	(const struct cim_property[]){ { 0 } },
	{ { "GroupComponent", &system_class, view_node_of },
	  { "PartComponent", &port_class, same_port } },
	count_ports,
	view_lists_port,
};

/* Links that are up */

static uint32_t upper_end(const struct view *view, uint32_t link)
{
	return view->links[link].ends[0];
}

static uint32_t lower_end(const struct view *view, uint32_t link)
{
	return view->links[link].ends[1];
}

static const char *link_speed(const struct view *view, uint32_t link, char room[CIM_VALUE_SIZE])
{
	return port_speed(view, upper_end(view, link), room);
}

static const char *link_width(const struct view *view, uint32_t link, char room[CIM_VALUE_SIZE])
{
	return decimal(view->links[link].lanes, room);
}

static uint32_t count_links(const struct view *view)
{
	return view->link_count;
}

static bool link_exists(const struct view *view, uint32_t link)
{
	return view->links[link].lanes;
}

static const struct cim_property link_properties[] = {
	{ "NegotiatedSpeed", "uint64", .get = link_speed },
	{ "NegotiatedDataWidth", "uint32", .get = link_width },
	{ 0 },
};

static const struct cim_class link_class = {
	"CIM_DeviceConnection",
	{ "CIM_Dependency" },
	link_properties,
	{ { "Antecedent", &port_class, upper_end }, { "Dependent", &port_class, lower_end } },
	count_links,
	link_exists,
};

const struct cim_class *const cim_classes[] = {
	&system_class, &port_class, &system_device_class, &link_class, NULL,
};

bool cim_class_is(const struct cim_class *class, const char *name)
{
	for (const char *const *ancestor = class->ancestors; *ancestor; ancestor++) {
		if (!strcasecmp(*ancestor, name))
			return true;
	}
	return !*name || !strcasecmp(class->name, name);
}

const char *cim_value(const struct view *view, struct cim_instance instance,
		      const struct cim_property *property, char room[CIM_VALUE_SIZE])
{
	return property->get ? property->get(view, instance.index, room) : property->constant;
}
