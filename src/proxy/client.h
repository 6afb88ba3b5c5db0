/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The proxy's insides. Each client has its own verbs context, protection domain, completion queue,
 * agent and files, and the numbers that it names are looked up among its own alone.
 */
#pragma once

#include "base/list.h"
#include "base/log.h"
#include "base/map.h"
#include "mix/socket.h"
#include "proxy/proxy.h"

#include <event2/event.h>
#include <sys/socket.h>

struct proxy_traffic {
	uint64_t bytes_out, bytes_in; /* payload alone */
	uint64_t segments_out, segments_in;
};

struct proxy {
	const struct proxy_config *config;
	struct event_base *base;
	struct event *accepting, *resuming, *signals[3];
	int socket;
	bool bound, stopping;
	uint64_t started_ms;

	struct list clients;
	struct list awake;  /* those whose rings are polled */
	struct list doomed; /* those to drop, once no callback of theirs is running */
	uint32_t client_count, stranger_count;
	struct map qpns; /* of all clients' channels */

	struct proxy_traffic traffic;
	uint64_t clients_served, clients_refused, clients_expelled, connections_made;
	uint64_t bells_heard, bells_rung;
	struct log_limit complaints;
};

enum proxy_watch {
	PROXY_WATCH_SOCKET,
	PROXY_WATCH_BELL,
	PROXY_WATCH_CQ,
	PROXY_WATCH_AGENT,
	PROXY_WATCHES
};

struct proxy_client {
	struct proxy *proxy;
	struct list link, awake, doomed;
	struct ucred peer;
	int socket, bell; /* -1 once it has left */
	struct event *watches[PROXY_WATCHES];
	enum mix_kind kind; /* 0 for a stranger, which has not said hello */

	struct rdma_port port;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct mix_agent *agent;
	struct mix_rings rings;
	size_t rings_bytes;
	bool armed;
	uint64_t active_ns;

	struct map connections; /* by call */
	uint64_t pool_used;
	uint32_t windows;
	struct proxy_traffic traffic;
};

struct proxy_connection {
	struct proxy_client *client;
	uint32_t call;
	bool connected;
	uint64_t qualifier;
	union rdma_address remote;
	struct mix_route route;
	struct mix_offer peer; /* zeros until it has spoken */

	struct mix_window window;
	char *buffer; /* NULL for a request that awaits the consumer */
	struct ibv_mr *mr;
	struct mix_channels channels;
	uint32_t sending, receiving; /* slots that the adapter has */
	struct proxy_traffic traffic;
};

/* client.c. Consumes the socket. */
void proxy_client_create(struct proxy *proxy, int socket, const struct ucred *peer);

/* Frees all that it holds, but gives its last words the time to leave unless `at_once`. */
void proxy_client_drop(struct proxy_client *client, bool at_once);

/* Has it dropped soon, for breaking the protocol. */
void proxy_client_expel(struct proxy_client *client, const char *why);

/* Sends a refusal. */
int proxy_refuse(int socket, enum mix_op op, int status, const char *reason);

/* connection.c. Returns the buffer's file. */
int proxy_connection_open(struct proxy_client *client, const struct mix_request *request,
			  struct mix_answer *answer, struct error *error);
int proxy_connection_say(struct proxy_client *client, uint32_t call, struct mix_greeting *greeting);
void proxy_connection_heard(void *client, const struct mix_notice *notice);
void proxy_connections_abort(struct proxy_client *client);

/* pump.c. One turn of a client's: whether there was anything to do. */
bool proxy_pump(struct proxy_client *client);

/* Takes the commands that are waiting, but none that follow, and then all completions. */
void proxy_pump_dry(struct proxy_client *client);
int proxy_post(struct proxy_connection *connection, const struct mix_command *command);
void proxy_client_wake(struct proxy_client *client);
void proxy_client_notify(struct proxy_client *client);

/* Gives each client that is awake a turn, and puts idle ones to sleep. False if all were idle. */
bool proxy_pump_all(struct proxy *proxy, uint64_t now_ns);

/* status.c. Returns a file that holds it, as JSON. */
int proxy_status(const struct proxy *proxy, uid_t asker);
