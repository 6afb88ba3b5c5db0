/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "relay_rig.h"

#include "fabric/commands.h"
#include "fabric/daemon.h"
#include "fabric/message.h"
#include "fabric/relay/link_private.h"
#include "fabric/relay/reply.h"
#include "fabric/relay/stand_in.h"
#include "fabric/shared/channel.h"
#include "fabric/verbs/station.h"
#include "topo/load.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>

/* Takes the place of a function that meson.build lists as wrapped. */
#define FAKE(name, type, ...)                                                                      \
	type fake_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                    \
	type fake_##name(__VA_ARGS__)

#define require(condition) ((condition) ? (void)0 : give_up(#condition))

enum {
	FDS_MAX = 1024,
	FDS_COUNTED = 128,
	CLIENTS_MAX = 16,
	BUFFERS_MAX = 16,
};

struct endpoint {
	struct fid_ep ep;
	struct fid_cq cq;
	struct link *link; /* NULL once closed */
	link_receive_fn *receive;
	void *room, *room_context; /* the receive that was posted last */
	struct fi_cq_msg_entry done[BUFFERS_MAX + 1];
	unsigned done_count;
};

struct client {
	uint32_t process;
	struct station station;
};

struct relay_rig rig;
static int null_fd;

static struct run {
	struct relay relay;
	struct network network;
	bool is_head;
	void (*script)(void);
	struct endpoint endpoints[RIG_NEIGHBOURS], *opening;
	struct {
		listener_accept_fn *accept;
		void *context;
	} listeners[2];
	int far_ends[FDS_MAX];
	unsigned far_end_count;

	struct client clients[CLIENTS_MAX], *client_at[FDS_MAX];
	unsigned client_count, commands;
	uint32_t last_process;
	struct map stations;
	struct fabric_header request;
	uint32_t request_word;
} run;

static void give_up(const char *condition)
{
	dprintf(STDOUT_FILENO, "ERROR: the relay's rig: not true: %s\n", condition);
	abort();
}

/* libfabric */

static int close_fid(struct fid *fid)
{
	if (fid->context)
		((struct endpoint *)fid->context)->link = NULL;
	return 0;
}

static int bind_fid(struct fid *fid UNUSED, struct fid *to UNUSED, uint64_t flags UNUSED)
{
	return 0;
}

static int control_fid(struct fid *fid UNUSED, int command UNUSED, void *argument UNUSED)
{
	return 0;
}

static struct fi_ops fid_ops = { .close = close_fid, .bind = bind_fid, .control = control_fid };

static ssize_t post_receive(struct fid_ep *ep, void *bytes, size_t size UNUSED, void *key UNUSED,
			    fi_addr_t from UNUSED, void *context)
{
	struct endpoint *endpoint = ep->fid.context;

	endpoint->room = bytes;
	endpoint->room_context = context;
	return 0;
}

static ssize_t post_send(struct fid_ep *ep, const void *bytes, size_t size, void *key UNUSED,
			 fi_addr_t to UNUSED, void *context)
{
	struct endpoint *endpoint = ep->fid.context;

	for (size_t at = 0; at < size;) {
		const struct frame *frame = (const void *)((const char *)bytes + at);

		rig.sent[frame->type]++;
		at += sizeof(*frame) + ROUND_UP(frame->size, 8U);
	}
	endpoint->done[endpoint->done_count++] = (struct fi_cq_msg_entry){ context, 0, 0 };
	return 0;
}

static ssize_t read_queue(struct fid_cq *cq, void *entries, size_t count UNUSED)
{
	struct endpoint *endpoint = container_of(cq, struct endpoint, cq);

	if (!endpoint->done_count)
		return -FI_EAGAIN;
	*(struct fi_cq_msg_entry *)entries = endpoint->done[--endpoint->done_count];
	return 1;
}

static int open_queue(struct fid_domain *domain UNUSED, struct fi_cq_attr *attributes UNUSED,
		      struct fid_cq **cq, void *context UNUSED)
{
	static struct fi_ops_cq ops = { .read = read_queue };

	*cq = &run.opening->cq;
	**cq = (struct fid_cq){ { .ops = &fid_ops }, &ops };
	return 0;
}

static int open_endpoint(struct fid_domain *domain UNUSED, struct fi_info *info UNUSED,
			 struct fid_ep **ep, void *context UNUSED)
{
	static struct fi_ops_msg ops = { .recv = post_receive, .send = post_send };

	*ep = &run.opening->ep;
	**ep = (struct fid_ep){ { .context = run.opening, .ops = &fid_ops }, .msg = &ops };
	return 0;
}

static int open_domain(struct fid_fabric *fabric UNUSED, struct fi_info *info UNUSED,
		       struct fid_domain **domain, void *context UNUSED)
{
	static struct fi_ops_domain ops = { .cq_open = open_queue, .endpoint = open_endpoint };
	static struct fid_domain only = { { .ops = &fid_ops }, .ops = &ops };

	*domain = &only;
	return 0;
}

const char *fi_strerror(int code)
{
	return strerror(code);
}

/* network.c */

int network_open(struct event_base *events, const char *provider UNUSED, const char *address UNUSED,
		 link_accept_fn *accept, void *context UNUSED, struct network **network,
		 struct error *error UNUSED)
{
	static struct fi_ops_fabric ops = { .domain = open_domain };
	static struct fid_fabric fabric = { .ops = &ops };
	static struct fid_eq queue;

	*network = &run.network;
	run.network = (struct network){
		.events = events, .fabric = &fabric, .queue = &queue, .accept = accept
	};
	list_init(&run.network.links);
	return 0;
}

struct link *link_connect(struct network *network, struct error *error UNUSED)
{
	struct fi_info info = { .domain_attr = &(struct fi_domain_attr){ 0 } };

	require(!link_open(network, &info, &run.opening->link));
	run.opening->link->connected = true;
	return run.opening->link;
}

struct event *network_watch(struct network *network, struct fid *queue UNUSED,
			    event_callback_fn ready)
{
	return event_new(network->events, -1, 0, ready, NULL);
}

const char *network_address(const struct network *network)
{
	return network->address;
}

/* Functions with nothing to do, whatever their arguments. */
#define IDLE(symbol)                                                                               \
	int idle_##symbol(void) __asm__(#symbol);                                                  \
	int idle_##symbol(void)                                                                    \
	{                                                                                          \
		return 0;                                                                          \
	}

IDLE(network_close)
IDLE(network_linger)
IDLE(network_poll)
IDLE(network_flush)
IDLE(network_tick)
IDLE(network_can_sleep)
IDLE(secret_stretch)
IDLE(handshake_challenge)
IDLE(handshake_verify)
IDLE(handshake_prove)
IDLE(handshake_confirm)
IDLE(__wrap_relay_announce_ready)
IDLE(__wrap_folder_open)
IDLE(__wrap_folder_claim)
IDLE(__wrap_folder_close)
IDLE(__wrap_folder_release)
IDLE(__wrap_folder_clear_views)
IDLE(__wrap_folder_make_cache)
IDLE(__wrap_mkdirs)
IDLE(__wrap_mkdirat)
IDLE(__wrap_pthread_create)
IDLE(__wrap_pthread_join)
IDLE(__wrap_tcp_port_listens)
IDLE(__wrap_setsockopt)
IDLE(__wrap_bind)
IDLE(__wrap_listen)

/* Files and sockets */

FAKE(openat, int, int folder UNUSED, const char *path UNUSED, int flags UNUSED)
{
	return dup(null_fd);
}

FAKE(openat64, int, int folder, const char *path, int flags)
{
	return fake_openat(folder, path, flags);
}

/* The other end stays open until the run is over. */
static int open_pair(int type, int *far_end)
{
	int pair[2];

	require(!socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, pair));
	require(run.far_end_count < FDS_MAX);
	*far_end = run.far_ends[run.far_end_count++] = pair[1];
	return pair[0];
}

/* Has a byte to read. */
static int open_stream(void)
{
	int far_end, fd = open_pair(SOCK_STREAM, &far_end);

	require(write(far_end, "", 1) == 1);
	return fd;
}

FAKE(socket, int, int domain UNUSED, int type UNUSED, int protocol UNUSED)
{
	return open_stream();
}

FAKE(accept4, int, int fd UNUSED)
{
	return open_stream();
}

FAKE(connect, int, int fd UNUSED, const struct sockaddr_in *address)
{
	require(ntohl(address->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET);
	return 0;
}

FAKE(getsockname, int, int fd UNUSED, struct sockaddr_in *address)
{
	address->sin_port = htons(1);
	return 0;
}

FAKE(listener_open, int, struct event_base *events UNUSED, const struct folder *folder UNUSED,
     const char *name, listener_accept_fn *accept, void *context)
{
	bool is_control = strcmp(name, FABRIC_SOCKET_NAME) == 0;

	run.listeners[is_control].accept = accept;
	run.listeners[is_control].context = context;
	return 0;
}

/* The daemon. Its first client is the head's relay itself. */

int real_message_send(int fd, const struct message *message) __asm__("__real_message_send");
int real_message_receive(int fd, struct message *message) __asm__("__real_message_receive");

FAKE(folder_connect, int, void)
{
	int fd = run.client_count < CLIENTS_MAX ? dup(null_fd) : -EMFILE;

	require(fd < FDS_MAX);
	if (fd >= 0)
		run.client_at[fd] = &run.clients[run.client_count++];
	return fd;
}

FAKE(message_send, int, int fd, const struct message *message)
{
	if (!run.is_head)
		return real_message_send(fd, message);
	run.request = message->header;
	run.request_word = 0;
	memcpy(&run.request_word, message->body, MIN(message->size, sizeof(run.request_word)));
	if (run.request.service == FABRIC_CORE && run.request.op == FABRIC_STAND_IN)
		rig.claimed_machine = run.request_word;
	return 0;
}

static void attach(struct message *reply, int fd)
{
	require(fd >= 0);
	reply->fds[reply->fd_count++] = fd;
}

/* The relay's own commands are `listen` and then each `arrive`. */
static void answer_command(const struct client *client, struct message *reply)
{
	int far_end;

	attach(reply, commands_answer_file(json_pack("{si}", "machine", ++run.commands)));
	if (client != run.clients) {
		attach(reply, open_stream());
	} else if (run.commands == 1) {
		attach(reply, open_pair(SOCK_STREAM, &far_end));
		attach(reply, dup(rig.fabric->state_fd));
	}
}

static int answer_open_peer(struct client *client, struct message *reply)
{
	struct station *peer = map_get_pointer(&run.stations, run.request_word);

	if (!peer || !client->station.segment)
		return -ESRCH;
	*(struct verbs_peer *)reply->body =
		(struct verbs_peer){ 0, (uint32_t)station_connect(&client->station, peer) };
	reply->size = sizeof(struct verbs_peer);
	attach(reply, dup(peer->fd));
	return 0;
}

static int answer(struct client *client, struct message *reply)
{
	enum reply_kind kind = reply_kind(&reply->header);
	int far_end;

	if (!client->process != (kind == REPLY_STATE || kind == REPLY_ANSWER))
		return -EPROTO;
	if (reply->header.service == FABRIC_VERBS && reply->header.op == VERBS_OPEN_PEER)
		return answer_open_peer(client, reply);
	if (kind == REPLY_STATE) {
		client->process = ++run.last_process;
		*(struct fabric_view *)reply->body =
			(struct fabric_view){ client->process, 0, 0, { 0 }, "" };
		reply->size = sizeof(struct fabric_view);
		attach(reply, dup(null_fd));
	} else if (kind == REPLY_ANSWER) {
		answer_command(client, reply);
	} else if (kind == REPLY_SEGMENT) {
		require(client->station.segment ||
			!station_open(&client->station, &run.stations, client->process, 0));
		attach(reply, dup(client->station.fd));
	} else if (kind == REPLY_CHANNEL) {
		attach(reply, open_pair(SOCK_STREAM, &far_end));
		attach(reply, memfd_create("channel", 0));
		require(!ftruncate(reply->fds[1], sizeof(struct channel_memory)));
	} else if (kind == REPLY_FILE) {
		attach(reply, open_stream());
	}
	return 0;
}

FAKE(message_receive, int, int fd, struct message *message)
{
	if (!run.is_head)
		return real_message_receive(fd, message);
	message->header = run.request;
	message->header.status = 0;
	message->size = 0;
	message->header.status = answer(run.client_at[fd], message);
	return 0;
}

/* The loop */

static void turn(void)
{
	struct relay *relay = &run.relay;

	list_for_each (struct link, link, &run.network.links, link) {
		while (link_poll(link))
			;
	}
	stand_ins_notice(relay);
	stand_ins_pump(relay);
	relay->role->turn(relay);
	stand_ins_sleep(relay);
	event_base_loop(relay->events, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	list_for_each (struct link, link, &run.network.links, link)
		link_flush(link);
}

/* From a copy of just its size, so that a sanitizer sees any reading beyond it. */
static int receive_copy(void *context, const struct frame *frame, const void *payload)
{
	void *copy = malloc(frame->size);
	int rc;

	require(copy);
	rc = run.endpoints[0].receive(context, frame, memcpy(copy, payload, frame->size));
	free(copy);
	return rc;
}

bool rig_send_bytes(unsigned neighbour, const void *bytes, size_t size)
{
	struct endpoint *endpoint = &run.endpoints[neighbour];

	if (!endpoint->link)
		return false;
	memcpy(endpoint->room, bytes, size);
	endpoint->done[endpoint->done_count++] =
		(struct fi_cq_msg_entry){ endpoint->room_context, 0, size };
	turn();
	return endpoint->link;
}

bool rig_send(unsigned neighbour, struct frame frame, const void *payload)
{
	char bytes[RIG_MESSAGE_MAX] = { 0 };

	require(sizeof(frame) + frame.size <= sizeof(bytes));
	memcpy(bytes, &frame, sizeof(frame));
	if (frame.size)
		memcpy(bytes + sizeof(frame), payload, frame.size);
	return rig_send_bytes(neighbour, bytes, sizeof(frame) + ROUND_UP(frame.size, 8U));
}

static void send_record(rig_send_fn *send, const void *record, uint32_t size)
{
	uint32_t offset = (uint32_t)((const char *)record - (const char *)rig.fabric->state);

	send(0, (struct frame){ FRAME_STATE, 0, offset, size }, record);
}

bool rig_send_state(rig_send_fn *send)
{
	const uint32_t header_size = offsetof(struct fabric_state, qpn_blocks);
	const struct fabric *fabric = rig.fabric;

	send(0, (struct frame){ FRAME_LAYOUT, 0, 0, header_size }, fabric->state);
	for (uint32_t i = 0; i < fabric->topo->node_count; i++)
		send_record(send, &fabric->nodes[i], sizeof(struct fabric_node));
	for (uint32_t i = 0; i < fabric->topo->port_count; i++)
		send_record(send, &fabric->ports[i], offsetof(struct fabric_port, pkeys));
	for (uint32_t i = 0; i < fabric->topo_hosts.count; i++)
		send_record(send, &fabric->hosts[i], sizeof(struct fabric_host));
	return send(0, (struct frame){ FRAME_EPOCH, 0, 0, header_size }, fabric->state);
}

int rig_connect(const char *socket_name)
{
	bool is_control = strcmp(socket_name, FABRIC_SOCKET_NAME) == 0;
	int far_end, fd = open_pair(SOCK_SEQPACKET, &far_end);

	require(!run.listeners[is_control].accept(run.listeners[is_control].context, fd, getpid()));
	return far_end;
}

void rig_write(int fd, const void *bytes, size_t size)
{
	send(fd, bytes, size, MSG_NOSIGNAL);
	turn();
}

FAKE(relay_loop, int, void)
{
	for (unsigned i = 0; i < (run.is_head ? RIG_NEIGHBOURS : 1); i++) {
		run.opening = &run.endpoints[i];
		if (run.is_head)
			run.network.accept(NULL, link_connect(&run.network, NULL));
		run.opening->receive = run.opening->link->receive;
		run.opening->link->receive = receive_copy;
		require(rig_send(
			i, (struct frame){ run.is_head ? FRAME_PROOF : FRAME_WELCOME, 2, 0, 0 },
			NULL));
	}
	run.script();
	return 0;
}

static unsigned count_fds(void)
{
	unsigned count = 0;

	for (int fd = 0; fd < FDS_COUNTED; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void run_relay(bool is_head, void (*script)(void))
{
	const struct relay_options options = { "", "" };
	unsigned fd_count = count_fds();
	struct error error;

	memset(rig.sent, 0, sizeof(rig.sent));
	run = (struct run){ .relay = { .events = fabric_create_event_base(), .folder.fd = -1 },
			    .is_head = is_head,
			    .script = script,
			    .opening = run.endpoints };
	list_init(&run.relay.stand_ins);
	list_init(&run.relay.awake_stand_ins);
	require(!event_base_priority_init(run.relay.events, RELAY_PRIORITY_COUNT));
	(is_head ? head_run : member_run)(&run.relay, &options, &error);
	event_base_free(run.relay.events);
	for (unsigned i = 0; i < run.client_count; i++) {
		if (run.clients[i].station.segment)
			station_close(&run.clients[i].station);
	}
	map_clear(&run.stations);
	message_close_fds(run.far_ends, run.far_end_count);
	require(count_fds() == fd_count);
}

void rig_run_head(void (*script)(void))
{
	run_relay(true, script);
}

void rig_run_member(void (*script)(void))
{
	run_relay(false, script);
}

void rig_start(void)
{
	struct topo *topo;

	signal(SIGPIPE, SIG_IGN);
	log_set_level(LOG_LEVEL_ERROR);
	null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	require(!topo_load("pair", &topo, NULL) && !fabric_create(topo, &rig.fabric, NULL));
	rig.fabric->hosts[0].machine = 3;
	rig.fabric->hosts[1].machine = 2;
	rig.view = (struct fabric_view){
		RIG_PROGRAM, 1, 1, { rig.fabric->hosts[1].first_adapter }, ""
	};
}
