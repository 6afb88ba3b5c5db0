/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What `weft proxy status` shows. */
#include "base/clock.h"
#include "proxy/client.h"

#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

static json_t *with_traffic(json_t *object, const struct proxy_traffic *traffic)
{
	json_object_update_new(object, json_pack("{sI sI sI sI}", "bytes_out",
						 (json_int_t)traffic->bytes_out, "bytes_in",
						 (json_int_t)traffic->bytes_in, "segments_out",
						 (json_int_t)traffic->segments_out, "segments_in",
						 (json_int_t)traffic->segments_in));
	return object;
}

static json_t *describe_connection(const struct proxy_connection *connection)
{
	const struct proxy_client *client = connection->client;
	enum mix_kind peer = connection->peer.kind;
	char address[RDMA_ADDRESS_TEXT_MAX];

	return with_traffic(json_pack("{si ss sI ss ss? ss? ss? si si si}", "pid", client->peer.pid,
				      "peer", rdma_address_format(&connection->remote, address),
				      "qualifier", (json_int_t)connection->qualifier, "state",
				      connection->connected ? "connected" : "connecting",
				      "peer_kind", peer ? mix_kind_name(peer) : NULL, "path_out",
				      peer ? mix_path_name(client->kind, peer) : NULL, "path_in",
				      peer ? mix_path_name(peer, client->kind) : NULL,
				      "segment_bytes", connection->window.segment_bytes,
				      "send_slots", connection->window.send_slots, "receive_slots",
				      connection->window.receive_slots),
			    &connection->traffic);
}

static json_t *describe_client(const struct proxy_client *client)
{
	return with_traffic(json_pack("{si sI ss ss si sI sI sI}", "pid", client->peer.pid, "uid",
				      (json_int_t)client->peer.uid, "kind",
				      mix_kind_name(client->kind), "device", client->port.device,
				      "port", client->port.number, "listeners",
				      (json_int_t)mix_agent_listeners(client->agent), "connections",
				      (json_int_t)client->connections.count, "pool_bytes",
				      (json_int_t)client->pool_used),
			    &client->traffic);
}

static json_t *describe(const struct proxy *proxy, uid_t asker)
{
	const struct proxy_config *config = proxy->config;
	json_t *clients = json_array(), *connections = json_array();

	list_for_each (struct proxy_client, client, &proxy->clients, link) {
		if (!client->kind || client->socket < 0 ||
		    (asker && asker != geteuid() && asker != client->peer.uid))
			continue;
		json_array_append_new(clients, describe_client(client));
		map_for_each (entry, &client->connections)
			json_array_append_new(connections,
					      describe_connection((void *)entry->value));
	}
	return with_traffic(
		json_pack("{si sI so so s{si si si sI} sI sI sI sI sI sI}", "pid", getpid(),
			  "uptime_s", (json_int_t)(clock_now_ms() - proxy->started_ms) / 1000,
			  "clients", clients, "connections", connections, "quotas", "clients",
			  config->clients_max, "connections", config->connections_max, "listeners",
			  config->listeners_max, "pool_bytes", (json_int_t)config->pool_mb << 20,
			  "clients_served", (json_int_t)proxy->clients_served, "clients_refused",
			  (json_int_t)proxy->clients_refused, "clients_expelled",
			  (json_int_t)proxy->clients_expelled, "connections_made",
			  (json_int_t)proxy->connections_made, "bells_heard",
			  (json_int_t)proxy->bells_heard, "bells_rung",
			  (json_int_t)proxy->bells_rung),
		&proxy->traffic);
}

int proxy_status(const struct proxy *proxy, uid_t asker)
{
	json_t *status = describe(proxy, asker);
	char *text = json_dumps(status, JSON_COMPACT);
	size_t size = text ? strlen(text) : 0;
	int file = text ? mix_file_create("weft-proxy-status", size) : -ENOMEM;

	if (file >= 0 && pwrite(file, text, size, 0) != (ssize_t)size) {
		close(file);
		file = -ENOMEM;
	}
	free(text);
	json_decref(status);
	return file;
}
