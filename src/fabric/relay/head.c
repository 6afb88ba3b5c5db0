/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Admits machines, and keeps them told of the fabric's state and its logs. */
#include "fabric/relay/head.h"

#include "base/clock.h"
#include "base/text.h"
#include "fabric/relay/dial.h"
#include "fabric/relay/stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
	STRANGERS_MAX = 64, /* connections that have proved nothing yet */
	NAME_SIZE = 1200,
};

static struct head {
	struct relay *relay;
	int daemon_fd, watch_fd;
	struct event *watch;
	struct listener *dial_listener;
	struct mirror mirror;
	struct list strangers, members;
	unsigned stranger_count;
	off_t log_offsets[ARRAY_SIZE(relay_logs)];
	struct log_limit refusals;
} head;

/* Consumes `request`. Returns the answer, or NULL. `fds` gets what comes with it. */
static json_t *ask_daemon(json_t *request, int fds[2], struct error *error)
{
	char *text = json_dumps(request, JSON_COMPACT);
	struct message message = { .header = { .service = FABRIC_CORE, .op = FABRIC_COMMAND },
				   .body = text,
				   .size = text ? strlen(text) : 0 };
	int rc = text ? daemon_call(head.daemon_fd, &message) : -ENOMEM;
	json_t *answer = message.fd_count ? json_loadfd(message.fds[0], 0, NULL) : NULL;
	const char *refusal = json_string_value(json_object_get(answer, "error"));

	if (fds && message.fd_count == 3) {
		memcpy(fds, &message.fds[1], 2 * sizeof(*fds));
		message.fd_count = 1;
	}
	message_close_fds(message.fds, message.fd_count);
	free(text);
	json_decref(request);
	if (answer && !refusal)
		return answer;
	error_set(error, rc, "%s", refusal ?: "the fabric's daemon does not answer");
	json_decref(answer);
	return NULL;
}

static void broadcast(void *context UNUSED, struct frame frame, const void *payload)
{
	list_for_each (struct machine, machine, &head.members, link)
		link_send(machine->neighbour.link, frame, payload);
}

static void sync_state(struct relay *relay UNUSED)
{
	if (!list_empty(&head.members))
		mirror_send_changes(&head.mirror, false, broadcast, NULL);
}

static void share_log(uint32_t index)
{
	static char text[LINK_PAYLOAD_MAX];
	int fd = openat(head.relay->folder.fd, relay_logs[index], O_RDONLY | O_CLOEXEC);
	off_t *offset = &head.log_offsets[index];
	const char *last;
	ssize_t size;

	if (fd < 0)
		return;
	if (list_empty(&head.members))
		*offset = lseek(fd, 0, SEEK_END);
	while ((size = pread(fd, text, sizeof(text), *offset)) > 0 &&
	       (last = memrchr(text, '\n', (size_t)size))) {
		broadcast(NULL, (struct frame){ FRAME_LOG, index, 0, (uint32_t)(last + 1 - text) },
			  text);
		*offset += last + 1 - text;
	}
	close(fd);
}

void head_share_logs(struct relay *relay UNUSED)
{
	for (uint32_t index = 0; index < ARRAY_SIZE(relay_logs); index++)
		share_log(index);
}

static void machine_destroy(struct machine *machine)
{
	list_remove(&machine->link);
	if (machine->number)
		json_decref(ask_daemon(
			json_pack("{ss si}", "command", "depart", "machine", machine->number), NULL,
			NULL));
	else
		head.stranger_count--;
	guests_close(machine);
	neighbour_close(&machine->neighbour);
	free(machine);
}

static struct machine *find_member(uint32_t number)
{
	list_for_each (struct machine, machine, &head.members, link) {
		if (machine->number == number)
			return machine;
	}
	return NULL;
}

/* Returns its number, or 0. */
static uint32_t introduce(const struct machine *machine, struct error *error)
{
	const struct handshake_proof *proof = &machine->handshake.proof;
	char host[4 * sizeof(proof->name)], name[NAME_SIZE], identity[2 * NAME_SIZE],
		folder[2 * sizeof(proof->folder) + 1];
	uint32_t number;
	json_t *answer;

	snprintf(name, sizeof(name), "%s (%.64s)", text_escape(host, sizeof(host), proof->name),
		 link_peer(machine->neighbour.link));
	snprintf(identity, sizeof(identity), "%s %s", name,
		 sodium_bin2hex(folder, sizeof(folder), proof->folder, sizeof(proof->folder)));
	answer = ask_daemon(
		json_pack("{ss ss ss}", "command", "arrive", "identity", identity, "name", name),
		NULL, error);
	number = (uint32_t)json_integer_value(json_object_get(answer, "machine"));
	json_decref(answer);
	return number;
}

static int admit(struct machine *machine, const struct frame *frame, const void *payload,
		 struct error *error)
{
	struct link *link = machine->neighbour.link;
	struct handshake_welcome welcome;
	struct machine *former;
	uint32_t number;
	int rc = handshake_verify(&machine->handshake, &head.relay->secret, payload, frame->size,
				  &welcome, error);

	if (rc)
		return rc;
	number = introduce(machine, error);
	/* It has come back before its old link fell silent. Its programs are gone all the same. */
	former = find_member(number);
	if (former) {
		machine_destroy(former);
		number = introduce(machine, error);
	}
	if (!number)
		return -EIO;
	mirror_send_changes(&head.mirror, true, broadcast, NULL);
	head_share_logs(head.relay);
	machine->number = number;
	head.stranger_count--;
	list_remove(&machine->link);
	list_append(&head.members, &machine->link);
	link_trust(link);
	link_send(link, (struct frame){ FRAME_WELCOME, number, 0, sizeof(welcome) }, &welcome);
	mirror_send_all(&head.mirror, link);
	if (!faccessat(head.relay->folder.fd, FOLDER_MANAGER_LOG, F_OK, 0))
		neighbour_tell(&machine->neighbour, FRAME_LOG, 1, 0);
	return 0;
}

static int receive(void *context, const struct frame *frame, const void *payload)
{
	struct machine *machine = context;
	struct link *link = machine->neighbour.link;
	struct error error;

	if (likely(machine->number))
		return guests_receive(machine, frame, payload);
	if (frame->type != FRAME_PROOF || machine->refused)
		return -EPROTO;
	if (!admit(machine, frame, payload, &error))
		return 0;
	machine->refused = true;
	if (log_limit_allows(&head.refusals, clock_now_ms()))
		log_warning("refused the machine at %s: %s", link_peer(link), error.message);
	link_send(link,
		  (struct frame){ .type = FRAME_REFUSAL, .size = (uint32_t)strlen(error.message) },
		  error.message);
	return 0;
}

static void accept_stranger(void *context UNUSED, struct link *link)
{
	struct machine *machine = calloc(1, sizeof(*machine));

	if (!machine) {
		link_close(link);
		return;
	}
	if (head.stranger_count == STRANGERS_MAX)
		machine_destroy(list_first(&head.strangers, struct machine, link));
	machine->neighbour = (struct neighbour){ .relay = head.relay, .link = link };
	list_append(&head.strangers, &machine->link);
	head.stranger_count++;
	link_own(link, receive, machine);
	handshake_challenge(&machine->handshake, &head.relay->secret);
	link_send(link,
		  (struct frame){ .type = FRAME_CHALLENGE,
				  .size = sizeof(machine->handshake.challenge) },
		  &machine->handshake.challenge);
}

static void drop_failed(struct list *machines)
{
	list_for_each_safe (struct machine, machine, machines, link) {
		const char *failure = link_failure(machine->neighbour.link);

		if (!failure)
			continue;
		if (machine->number)
			log_info("lost the link to %s: %s", link_peer(machine->neighbour.link),
				 failure);
		machine_destroy(machine);
	}
}

static bool turn(struct relay *relay UNUSED)
{
	drop_failed(&head.strangers);
	drop_failed(&head.members);
	return false;
}

/* The state goes first, so that the member does not take the process for alive again. */
static void report_gone(struct neighbour *neighbour, uint32_t process)
{
	mirror_send_changes(&head.mirror, fabric_has_qpns(head.mirror.shadow, process), broadcast,
			    NULL);
	stand_ins_drain(neighbour);
	neighbour_tell(neighbour, FRAME_GONE, process, 0);
}

static struct neighbour *toward(struct relay *relay UNUSED, uint32_t number)
{
	struct machine *machine = find_member(number);

	return machine ? &machine->neighbour : NULL;
}

static const struct relay_role role = {
	.turn = turn,
	.tick = head_share_logs,
	.sync = sync_state,
	.open_ring = guest_open_ring,
	.gone = report_gone,
	.toward = toward,
};

static void on_epoch(evutil_socket_t fd, short what UNUSED, void *context)
{
	struct relay *relay = context;
	char pokes[4096];

	if (recv(fd, pokes, sizeof(pokes), MSG_DONTWAIT) == 0)
		relay->stopping = true;
	else
		sync_state(relay);
}

static int attach_to_daemon(struct relay *relay, struct error *error)
{
	int fds[2] = { -1, -1 }, rc;
	json_t *answer;

	head.daemon_fd = folder_connect(&relay->folder, FABRIC_SOCKET_NAME);
	answer = ask_daemon(json_pack("{ss ss}", "command", "listen", "address",
				      network_address(relay->network)),
			    fds, error);
	if (!answer)
		return -EIO;
	json_decref(answer);
	head.watch_fd = fds[0];
	rc = mirror_open(&head.mirror, fds[1]);
	relay_unwatch(NULL, fds[1]);
	if (rc)
		return error_set(error, rc, "cannot map the fabric's state: %s", strerror(-rc));
	relay->state = head.mirror.state;
	head.watch = watch_start(relay->events, head.watch_fd, on_epoch, relay);
	if (!head.watch)
		return error_set(error, -ENOMEM, "out of memory");
	return dial_listen(relay, &head.dial_listener, error);
}

static void stop(struct relay *relay)
{
	/* Otherwise only this relay ends, and the members keep trying to come back. */
	if (relay->state && relay->state->stopped)
		broadcast(NULL, (struct frame){ .type = FRAME_STOP }, NULL);
	if (relay->network)
		network_linger(relay->network);
	list_splice(&head.members, &head.strangers);
	list_for_each_safe (struct machine, machine, &head.members, link)
		machine_destroy(machine);
	network_close(relay->network);
	listener_close(head.dial_listener);
	mirror_close(&head.mirror);
	relay_unwatch(NULL, head.daemon_fd);
	relay_unwatch(head.watch, head.watch_fd);
	folder_close(&relay->folder);
}

int head_run(struct relay *relay, const struct relay_options *options, struct error *error)
{
	int rc;

	head = (struct head){ .relay = relay, .daemon_fd = -1, .watch_fd = -1 };
	list_init(&head.strangers);
	list_init(&head.members);
	relay->role = &role;
	relay->machine = FABRIC_MACHINE_HEAD;
	rc = folder_open(&relay->folder, error) ?: secret_stretch(&relay->secret, error);
	rc = rc
		     ?: network_open(relay->events, options->provider, options->address,
				     accept_stranger, NULL, &relay->network, error);
	rc = rc ?: attach_to_daemon(relay, error);
	rc = rc ?: relay_announce_ready(relay, error) ?: relay_loop(relay, error);
	stop(relay);
	return rc;
}
