/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/report.h"

#include "base/clock.h"
#include "base/json.h"
#include "fabric/device/device.h"
#include "fabric/faults.h"
#include "fabric/manager.h"
#include "fabric/server.h"
#include "fabric/shared/address.h"

#include <inttypes.h>
#include <unistd.h>

/* A name that several nodes share would not lead back to this one. */
const char *report_node_name(const struct fabric *fabric, uint32_t node, char out[REPORT_NAME_SIZE])
{
	uint32_t named;
	bool whole_host;

	topo_node_name(fabric->topo, node, out);
	if (topo_resolve_node(fabric->topo, &fabric->topo_hosts, out, &named, &whole_host, NULL) ||
	    named != node)
		snprintf(out, REPORT_NAME_SIZE, "0x%016" PRIx64, fabric->nodes[node].guid);
	return out;
}

static json_t *adapter_json(const struct fabric *fabric, uint32_t node)
{
	json_t *ports = json_array();

	topo_for_each_port (index, fabric->topo, node) {
		const struct fabric_port *port = &fabric->ports[index];

		json_array_append_new(ports,
				      json_pack("{si so si ss}", "number", port->number, "guid",
						json_guid(port->guids[0]), "lid", port->lid,
						"state", ib_port_state_name(port->state)));
	}
	return json_pack("{so so si so}", "guid", json_guid(fabric->nodes[node].guid),
			 "description", json_escaped(fabric->topo->nodes[node].description),
			 "io_controllers", fabric->device_nodes[node].controllers, "ports", ports);
}

static json_t *address_json(uint32_t address)
{
	return json_sprintf("%u.%u.%u.%u", address >> 24, address >> 16 & 0xff, address >> 8 & 0xff,
			    address & 0xff);
}

static json_t *interfaces_json(const struct fabric *fabric, const struct fabric_view *view)
{
	const struct fabric_interfaces list = fabric_view_interfaces(fabric->state, view);
	json_t *interfaces = json_array();

	for (unsigned i = 0, adapter = 0; i < list.count; i++) {
		const struct fabric_port *port = &fabric->ports[list.ports[i]];
		uint32_t address = fabric_address_after(fabric->hosts[view->host].address, i);

		while (view->adapters[adapter] != port->node)
			adapter++;
		json_array_append_new(interfaces,
				      json_pack("{so so so si}", "name", json_sprintf("ib%u", i),
						"address", address_json(address), "device",
						json_sprintf("weft%u", adapter), "port",
						port->number));
	}
	return interfaces;
}

json_t *report_host(const struct fabric *fabric, uint32_t adapter)
{
	uint32_t index = fabric->nodes[adapter].host;
	const struct topo_host *host = &fabric->topo_hosts.hosts[index];
	json_t *adapters = json_pack("[o]", adapter_json(fabric, adapter));
	struct fabric_view view;

	for (uint32_t i = 0; i < host->adapter_count; i++) {
		if (host->adapters[i] != adapter)
			json_array_append_new(adapters, adapter_json(fabric, host->adapters[i]));
	}
	server_fill_view(fabric, adapter, &view);
	return json_pack("{so so so so}", "name", json_escaped(host->name), "address",
			 address_json(fabric->hosts[index].address), "adapters", adapters,
			 "interfaces", interfaces_json(fabric, &view));
}

json_t *report_hosts(const struct fabric *fabric)
{
	json_t *hosts = json_array();

	for (uint32_t host = 0; host < fabric->topo_hosts.count; host++)
		json_array_append_new(hosts,
				      report_host(fabric, fabric->hosts[host].first_adapter));
	return json_pack("{so}", "hosts", hosts);
}

/* A link is as far up as its lower end. */
static json_t *links_json(const struct fabric *fabric)
{
	int counts[IB_PORT_ACTIVE + 1] = { 0 }, total = 0;

	for (uint32_t port = 0; port < fabric->topo->port_count; port++) {
		uint32_t peer = fabric->ports[port].peer;

		if (peer != FABRIC_NONE && port < peer) {
			counts[MIN(fabric->ports[port].state, fabric->ports[peer].state)]++;
			total++;
		}
	}
	return json_pack("{si si si si}", "total", total, "active", counts[IB_PORT_ACTIVE],
			 "waiting", counts[IB_PORT_INIT] + counts[IB_PORT_ARMED], "down",
			 counts[IB_PORT_DOWN]);
}

static json_t *manager_json(const struct fabric *fabric, const struct fabric_port *port)
{
	const struct fabric_host *host = &fabric->hosts[fabric->nodes[port->node].host];
	pid_t pid = manager_pid_on(fabric, port->node);

	return json_pack("{so so si sb so}", "host", json_escaped(host->name), "port_guid",
			 json_guid(port->guids[0]), "lid", port->lid, "master",
			 port->lid && port->lid == port->sm_lid, "pid",
			 pid ? json_integer(pid) : json_null());
}

/* Every port that a manager has open, whoever started it. */
static json_t *managers_json(const struct fabric *fabric)
{
	json_t *managers = json_array();

	for (uint32_t port = 0; port < fabric->topo->port_count; port++) {
		if (fabric->ports[port].capabilities & IB_CAP_IS_SM)
			json_array_append_new(managers, manager_json(fabric, &fabric->ports[port]));
	}
	return managers;
}

json_t *report_status(const struct fabric *fabric)
{
	int switches = 0;

	for (uint32_t node = 0; node < fabric->topo->node_count; node++)
		switches += topo_is_switch(fabric->topo, node);
	return json_pack("{so si sf si si si so so si sb so}", "topology",
			 json_escaped(fabric->source), "pid", getpid(), "uptime_s",
			 clock_seconds_since(fabric->started_ns), "hosts", fabric->topo_hosts.count,
			 "adapters", (int)fabric->topo->node_count - switches, "switches", switches,
			 "links", links_json(fabric), "managers", managers_json(fabric), "programs",
			 (int)server_client_count(fabric), "capturing", fabric->state->capturing,
			 "faults", faults_list(fabric));
}
