/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/demo/path.h"

#include "cli/fabric/client.h"
#include "fabric/message.h"
#include "fabric/shared/address.h"
#include "topo/hosts.h"
#include "topo/load.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The daemon shows its state to whoever greets it as a program on one of its adapters. */
static int map_state(struct demo_path *path, int socket, uint64_t adapter_guid)
{
	struct fabric_hello hello = { FABRIC_PROTOCOL_VERSION, 0, adapter_guid };
	const struct message request = { .header = { FABRIC_CORE, FABRIC_HELLO },
					 .body = &hello,
					 .size = sizeof(hello) };
	struct fabric_view view;
	struct message reply = { .body = &view, .size = sizeof(view) };
	int rc = message_send(socket, &request) ?: message_receive(socket, &reply);
	void *state = MAP_FAILED;
	struct stat file;

	if (!rc && reply.fd_count && !fstat(reply.fds[0], &file))
		state = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED, reply.fds[0], 0);
	message_close_fds(reply.fds, reply.fd_count);
	if (state == MAP_FAILED)
		return rc ?: reply.header.status ?: -ENOMEM;
	path->state = state;
	return 0;
}

static uint32_t host_port(const struct fabric_state *state, uint32_t host)
{
	return fabric_ib0_port(state, fabric_hosts(state)[host].first_adapter);
}

int demo_path_open(struct demo_path *path, const char *topology, struct error *error)
{
	int rc = topo_load(topology, &path->topo, error);
	struct client client;
	uint32_t adapter = 0;

	if (rc)
		return rc;
	while (topo_is_switch(path->topo, adapter))
		adapter++;
	rc = client_open(&client, error);
	if (!rc) {
		rc = map_state(path, client.fd, path->topo->nodes[adapter].guid);
		if (rc)
			error_set(error, rc, "cannot read the fabric's tables: %s", strerror(-rc));
	}
	client_close(&client);
	if (rc)
		return rc;
	path->from = host_port(path->state, 0);
	path->to = host_port(path->state, path->state->host_count - 1);
	return 0;
}

void demo_path_close(struct demo_path *path)
{
	if (path->state)
		munmap((void *)path->state, path->state->size);
	topo_destroy(path->topo);
}

static bool arrives(struct demo_path *path, uint32_t from, uint32_t to)
{
	const struct fabric_port *ports = fabric_ports(path->state);

	fabric_walk(path->state, from, ports[to].lid, ports[from].pkeys[0], false, &path->walk);
	return path->walk.verdict == FABRIC_ARRIVES;
}

bool demo_path_follow(struct demo_path *path)
{
	return arrives(path, path->to, path->from) && arrives(path, path->from, path->to);
}

static const char *node_name(const struct demo_path *path, uint32_t port, char *out)
{
	return topo_node_name(path->topo, fabric_ports(path->state)[port].node, out);
}

json_t *demo_path_port_name(const struct demo_path *path, uint32_t port)
{
	char name[IB_DESCRIPTION_SIZE + 1];

	return json_sprintf("%s:%u", node_name(path, port, name),
			    fabric_ports(path->state)[port].number);
}

json_t *demo_path_nodes(const struct demo_path *path)
{
	char name[IB_DESCRIPTION_SIZE + 1];
	json_t *nodes = json_array();

	for (unsigned hop = 0; hop <= path->walk.hop_count; hop++) {
		uint32_t port = hop < path->walk.hop_count ? path->walk.hops[hop] : path->walk.port;

		json_array_append_new(nodes, json_string(node_name(path, port, name)));
	}
	return nodes;
}
