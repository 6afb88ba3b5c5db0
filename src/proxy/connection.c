/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A client's connections. The proxy fills in its own half of each offer, and connects its queue
 * pairs only to what the peer's agent has named. See kind_for() for the exception.
 */
#include "proxy/client.h"
#include "proxy/pool.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct proxy_connection *create(struct proxy_client *client, uint32_t call)
{
	struct proxy_connection *connection = calloc(1, sizeof(*connection));

	if (!connection || map_put_pointer(&client->connections, call, connection)) {
		free(connection);
		return NULL;
	}
	connection->client = client;
	connection->call = call;
	return connection;
}

/* Two adapters may give out the same number. */
static uint64_t qpn_key(const struct proxy_client *client, uint32_t qpn)
{
	return be64toh(client->port.limits.node_guid) << 24 ^ qpn;
}

static int record_qpns(const struct proxy_connection *connection, bool held)
{
	const struct ibv_qp *qps[] = { connection->channels.send, connection->channels.receive };
	const struct proxy_client *client = connection->client;
	int rc = 0;

	for (size_t index = 0; index < ARRAY_SIZE(qps) && qps[index] && !rc; index++)
		if (held)
			rc = map_put(&client->proxy->qpns, qpn_key(client, qps[index]->qp_num), 0);
		else
			map_remove(&client->proxy->qpns, qpn_key(client, qps[index]->qp_num));
	return rc;
}

static void release_window(struct proxy_connection *connection)
{
	size_t bytes = mix_window_bytes(&connection->window);

	if (!connection->buffer)
		return;
	record_qpns(connection, false);
	mix_channels_destroy(&connection->channels);
	if (connection->mr)
		ibv_dereg_mr(connection->mr);
	munmap(connection->buffer, bytes);
	connection->client->pool_used -= bytes;
	connection->client->windows--;
	connection->buffer = NULL;
	connection->mr = NULL;
	connection->receiving = 0;
}

static void destroy(struct proxy_connection *connection)
{
	release_window(connection);
	map_remove(&connection->client->connections, connection->call);
	free(connection);
}

static void abort_call(struct proxy_client *client, uint32_t call)
{
	mix_agent_say(client->agent, call, &(struct mix_greeting){ .word = MIX_ABORT });
}

void proxy_connections_abort(struct proxy_client *client)
{
	map_for_each (entry, &client->connections) {
		release_window((struct proxy_connection *)entry->value);
		abort_call(client, entry->key);
		free((void *)entry->value);
	}
	map_clear(&client->connections);
}

/* No peer may read or write the buffer: frames land in it only as receives. */
static int equip(struct proxy_connection *connection, struct error *error)
{
	struct proxy_client *client = connection->client;
	const struct proxy_config *config = client->proxy->config;
	const struct mix_window *window = &connection->window;
	struct ibv_qp_cap cap = { window->send_slots, window->receive_slots, 1, 1,
				  config->inline_bytes };
	size_t work = (size_t)client->windows * (config->send_slots + config->receive_slots);
	int rc;

	connection->mr = ibv_reg_mr(client->pd, connection->buffer, mix_window_bytes(window),
				    IBV_ACCESS_LOCAL_WRITE);
	if (!connection->mr)
		return rdma_pinning_failed(error, "register %zu bytes in the proxy",
					   mix_window_bytes(window));
	rc = mix_cq_reserve(client->cq, 2 * work);
	if (!rc)
		rc = mix_channels_create(&connection->channels, &client->port, client->pd,
					 client->cq, &cap);
	if (!rc)
		rc = record_qpns(connection, true);
	for (uint16_t slot = 0; !rc && slot < window->receive_slots; slot++)
		rc = proxy_post(connection,
				&(struct mix_command){ .work = MIX_RECEIVE, .slot = slot });
	return rc ? error_set(error, rc, "the proxy cannot make a queue pair: %s", strerror(-rc))
		  : 0;
}

static int grant_window(struct proxy_connection *connection, struct error *error)
{
	struct proxy_client *client = connection->client;
	const struct proxy_config *config = client->proxy->config;
	size_t bytes;
	int file, rc;

	if (!proxy_pool_grant(config, client->kind, client->pool_used, client->windows,
			      &connection->window))
		return error_set(error, -EDQUOT,
				 "this client's %u connections fill its pool of %u MiB; see "
				 "buffer_pool_mb in the proxy's mpxyd.conf",
				 client->windows, config->pool_mb);
	bytes = mix_window_bytes(&connection->window);
	file = mix_file_create("weft-proxy-window", bytes);
	if (file < 0)
		return error_set(error, file, "the proxy cannot make a buffer: %s",
				 strerror(-file));
	connection->buffer = mix_file_map(file, bytes);
	if (connection->buffer) {
		client->pool_used += bytes;
		client->windows++;
		rc = equip(connection, error);
	} else {
		rc = error_set(error, -ENOMEM, "the proxy is out of memory");
	}
	if (!rc)
		return file;
	release_window(connection);
	close(file);
	return rc;
}

static int prepare(struct proxy_client *client, const union rdma_address *remote,
		   struct proxy_connection **out, struct error *error)
{
	uint32_t call;
	int rc = mix_agent_prepare(client->agent, remote, &call);

	if (rc == -EDQUOT)
		return error_set(error, rc,
				 "a client may have %u connections; see max_connections in the "
				 "proxy's mpxyd.conf",
				 client->proxy->config->connections_max);
	if (rc)
		return error_set(error, rc, "the proxy cannot connect: %s", strerror(-rc));
	*out = create(client, call);
	if (!*out) {
		abort_call(client, call);
		return error_set(error, -ENOMEM, "the proxy is out of memory");
	}
	(*out)->remote.in = remote->in;
	return 0;
}

int proxy_connection_open(struct proxy_client *client, const struct mix_request *request,
			  struct mix_answer *answer, struct error *error)
{
	struct proxy_connection *connection = map_get_pointer(&client->connections, request->call);
	int rc = request->call ? 0 : prepare(client, &request->remote, &connection, error);

	if (rc)
		return rc;
	if (!connection || connection->buffer)
		return error_set(error, -EPROTO, "this client has no request %u", request->call);
	/* What connections before it left in the rings must not count against this one. */
	proxy_pump_dry(client);
	rc = grant_window(connection, error);
	answer->call = connection->call;
	answer->window = connection->window;
	if (rc < 0 && !request->call) {
		abort_call(client, connection->call);
		destroy(connection);
	}
	return rc;
}

static int join(struct proxy_connection *connection)
{
	struct proxy_client *client = connection->client;
	int rc = mix_channels_connect(&connection->channels, &client->port, &connection->route,
				      &connection->peer);

	connection->connected = !rc;
	client->proxy->connections_made += !rc;
	return rc;
}

/* A client that receives for itself names its own queue pair, which must be none of ours. */
static int complete_offer(const struct proxy_connection *connection, struct mix_offer *offer)
{
	const struct proxy_client *client = connection->client;
	uintptr_t unused;

	if (!connection->buffer)
		return -EPROTO;
	offer->kind = client->kind;
	mix_channels_describe(&connection->channels, offer);
	if (!mix_receives_by_proxy(client->kind))
		return map_get(&client->proxy->qpns, qpn_key(client, be32toh(offer->receive_qpn)),
			       &unused)
			       ? -EPROTO
			       : 0;
	offer->slots = htobe16(connection->window.receive_slots);
	offer->segment_bytes = htobe32(connection->window.segment_bytes);
	return 0;
}

static void pass_on(struct proxy_client *client, const struct mix_notice *notice)
{
	if (!mix_ring_put(&client->rings.notices, notice, sizeof(*notice)))
		proxy_client_expel(client, "its ring of notices has overflowed");
	mix_ring_publish(&client->rings.notices);
	proxy_client_notify(client);
}

int proxy_connection_say(struct proxy_client *client, uint32_t call, struct mix_greeting *greeting)
{
	struct proxy_connection *connection = map_get_pointer(&client->connections, call);
	int rc;

	if (!connection ||
	    (greeting->word <= MIX_REPLY && complete_offer(connection, &greeting->offer)))
		return -EPROTO;
	if (greeting->word == MIX_REQUEST)
		connection->qualifier = be64toh(greeting->qualifier);
	if (greeting->word == MIX_REPLY && (!connection->peer.kind || connection->connected))
		return -EPROTO;
	if (greeting->word == MIX_REPLY && join(connection)) {
		pass_on(client, &(struct mix_notice){ call, .greeting.word = MIX_ABORT });
		return 0;
	}
	rc = mix_agent_say(client->agent, call, greeting);
	if (mix_is_last_word(greeting->word)) {
		proxy_pump(client); /* for the counters' sake */
		destroy(connection);
	}
	return rc;
}

void proxy_connection_heard(void *context, const struct mix_notice *heard)
{
	struct proxy_client *client = context;
	struct proxy_connection *connection = map_get_pointer(&client->connections, heard->call);
	struct mix_notice notice = *heard;
	enum mix_word word = notice.greeting.word;

	if (word == MIX_REQUEST && client->socket >= 0 &&
	    (connection = create(client, notice.call))) {
		connection->remote = notice.remote;
		connection->qualifier = be64toh(notice.greeting.qualifier);
	}
	if (!connection) {
		abort_call(client, notice.call);
		return;
	}
	if (word <= MIX_REPLY) {
		connection->peer = notice.greeting.offer;
		connection->route = notice.route;
	}
	if (word == MIX_REPLY && join(connection))
		notice.greeting.word = MIX_ABORT;
	/* What arrived before a last word must be seen before it. */
	if (mix_is_last_word(word))
		proxy_pump_dry(client);
	pass_on(client, &notice);
}
