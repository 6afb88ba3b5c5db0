/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What relays read after the handshake: two members' frames to the head, or the head's to a member.
 * The input is a list of edits to such a conversation. That is slow to hold, so unlike tamper.h's,
 * each edit is sure to meet a frame.
 */
#include "fabric/counters.h"
#include "fabric/relay/reply.h"
#include "fabric/shared/dial.h"
#include "fuzz.h"
#include "ib/smp.h"
#include "unit/fabric/relay_rig.h"

enum {
	HISTORY_MAX = 64,
	EDITS_MAX = 16,
	FAR_PROCESS = 2,
};

enum action {
	SET_BYTE,
	SET_HALF,
	SET_WORD,
	DROP,
	RESIZE,
	REPLAY, /* an earlier frame goes first */
	ACTION_COUNT
};

struct edit {
	uint8_t to_head; /* the first edit's lowest bit chooses the conversation */
	uint8_t frame, action, offset;
	uint8_t bytes[4];
};
const size_t fuzz_step_size = sizeof(struct edit);

static struct sent {
	unsigned neighbour;
	size_t size;
	struct frame frame;
	char payload[RIG_MESSAGE_MAX - sizeof(struct frame)];
} history[HISTORY_MAX];
static const struct edit *edits;
static size_t edit_count, history_count, frame_count;
static bool all_taken;

static bool deliver(const struct sent *sent)
{
	return rig_send_bytes(sent->neighbour, &sent->frame, sent->size);
}

static void apply(const struct edit *edit, struct sent *sent)
{
	unsigned action = edit->action % ACTION_COUNT;
	size_t at = edit->offset % MAX(sent->size, 1);

	if (action <= SET_WORD) {
		memcpy((char *)&sent->frame + at, edit->bytes,
		       MIN(1U << action, RIG_MESSAGE_MAX - at));
	} else if (action == DROP) {
		sent->size = 0;
	} else if (action == REPLAY) {
		deliver(&history[edit->offset % history_count]);
	} else if (edit->offset < sizeof(sent->frame)) {
		sent->size = edit->offset;
	} else {
		sent->frame.size = edit->offset - sizeof(sent->frame);
		sent->size = ROUND_UP(edit->offset, 8U);
	}
}

static bool send_frame(unsigned neighbour, struct frame frame, const void *payload)
{
	struct sent *sent = &history[history_count++];

	check(history_count <= HISTORY_MAX);
	*sent = (struct sent){ neighbour, sizeof(frame) + ROUND_UP(frame.size, 8U), frame, "" };
	memcpy(sent->payload, payload, frame.size);
	for (size_t i = 0; i < edit_count; i++) {
		if (edits[i].frame % frame_count == history_count - 1)
			apply(&edits[i], sent);
	}
	all_taken &= deliver(sent);
	return all_taken;
}

#define SEND(neighbour, type, id, argument, payload)                                               \
	send_frame(neighbour, (struct frame){ type, id, argument, sizeof(payload) }, &(payload))

static void tell(unsigned neighbour, enum frame_type type, uint32_t id, uint32_t argument)
{
	send_frame(neighbour, (struct frame){ type, id, argument, 0 }, "");
}

static void send_packets(unsigned neighbour, uint32_t from, uint32_t to)
{
	const struct packet small = { .opcode = PACKET_SEND, .length = 8 },
			    large[2] = { { .opcode = PACKET_WRITE, .length = sizeof(*large) } };

	SEND(neighbour, FRAME_PACKET, from, to, small);
	SEND(neighbour, FRAME_PACKET, from, to, large);
}

static void use_channel(uint32_t id)
{
	SEND(0, FRAME_PART, 0, 0, "a long ");
	SEND(0, FRAME_CHANNEL, id, 0, "message");
	tell(0, FRAME_CHANNEL_CLOSE, id, 0);
}

static void use_stream(uint32_t id)
{
	SEND(0, FRAME_STREAM, id, 0, "bytes");
	tell(0, FRAME_STREAM_READ, id, 1);
	tell(0, FRAME_STREAM_END, id, false);
}

static struct fabric_dial dial_to(unsigned host)
{
	const struct fabric_host *hosts = rig.fabric->hosts;

	return (struct fabric_dial){ hosts[!host].address, hosts[host].address, 1, false };
}

static void request(unsigned neighbour, uint32_t program, uint8_t service, uint8_t op)
{
	const struct fabric_header header = { service, op, 0, 0 };

	SEND(neighbour, FRAME_REQUEST, program, 0, header);
}

static void talk_to_head(void)
{
	const struct fabric_stand_in program = { .pid = 1, .program = "program" };
	const struct fabric_dial dial = dial_to(0);
	const struct frame_flow flow = { .flow.packets = 1 };
	const uint32_t count = 2;

	for (unsigned i = 0; i < RIG_NEIGHBOURS; i++) {
		SEND(i, FRAME_OPEN, RIG_PROGRAM, 0, program);
		request(i, RIG_PROGRAM, FABRIC_CORE, FABRIC_HELLO);
		request(i, RIG_PROGRAM, FABRIC_VERBS, VERBS_ATTACH);
	}
	send_packets(0, RIG_PROGRAM, FAR_PROCESS);
	SEND(1, FRAME_PACKETS_READ, RIG_PROGRAM, FAR_PROCESS, count);
	SEND(0, FRAME_FLOWS, RIG_PROGRAM, 0, flow);
	request(0, RIG_PROGRAM, FABRIC_MAD, FABRIC_UMAD_OPEN);
	use_channel(2);
	request(0, RIG_PROGRAM, FABRIC_CM, CM_OP_OPEN);
	use_stream(4);
	SEND(0, FRAME_OPEN, RIG_PROGRAM + 1, 0, program);
	request(0, RIG_PROGRAM + 1, FABRIC_CORE, FABRIC_COMMAND);
	SEND(0, FRAME_DIAL, 3, 0, dial);
	tell(1, FRAME_DIALED, 2, 0);
	use_stream(3);
	tell(0, FRAME_CLOSE, RIG_PROGRAM, 0);
}

static void exchange(int program, struct fabric_header header, uint32_t id, const void *body,
		     size_t size)
{
	char bytes[sizeof(history->payload)];

	memcpy(bytes, &header, sizeof(header));
	memcpy(bytes + sizeof(header), body, size);
	rig_write(program, bytes, sizeof(header) + size);
	send_frame(
		0,
		(struct frame){ FRAME_REPLY, RIG_PROGRAM, id, (uint32_t)(sizeof(header) + size) },
		bytes);
}

#define EXCHANGE(program, service, op, id, body)                                                   \
	exchange(program, (struct fabric_header){ service, op, 0, 0 }, id, &(body), sizeof(body))

static void change_port(void)
{
	const struct fabric *fabric = rig.fabric;
	const struct fabric_port *port =
		&fabric->ports[fabric->nodes[rig.view.adapters[0]].first_port + 1];
	struct fabric_port changed = *port;

	changed.state = IB_PORT_ACTIVE;
	changed.events[FABRIC_EVENT_ACTIVE]++;
	send_frame(0,
		   (struct frame){ FRAME_STATE, 0,
				   (uint32_t)((const char *)port - (const char *)fabric->state),
				   offsetof(struct fabric_port, pkeys) },
		   &changed);
	send_frame(0,
		   (struct frame){ FRAME_EPOCH, 0, 0, offsetof(struct fabric_state, qpn_blocks) },
		   fabric->state);
}

static void talk_to_member(void)
{
	static const char command[] = "{\"command\":\"enter\",\"cache\":\"sm/a\"}";
	const struct fabric_dial inward = dial_to(1), outward = dial_to(0);
	const struct fabric_counters counters = { { 1 } };
	const int program = rig_connect(FABRIC_SOCKET_NAME);
	const uint32_t word = 1;

	rig_send_state(send_frame);
	exchange(program, (struct fabric_header){ FABRIC_CORE, FABRIC_COMMAND, 0, 0 }, 2, command,
		 strlen(command));
	EXCHANGE(program, FABRIC_CORE, FABRIC_HELLO, 0, rig.view);
	EXCHANGE(program, FABRIC_CORE, FABRIC_SHOW_COUNTERS, 0, counters);
	EXCHANGE(program, FABRIC_VERBS, VERBS_ATTACH, 0, word);
	change_port();
	send_packets(0, FAR_PROCESS, RIG_PROGRAM);
	SEND(0, FRAME_PACKETS_READ, RIG_PROGRAM, FAR_PROCESS, word);
	tell(0, FRAME_GONE, FAR_PROCESS, 0);
	EXCHANGE(program, FABRIC_MAD, FABRIC_UMAD_OPEN, 4, word);
	use_channel(4);
	EXCHANGE(program, FABRIC_CM, CM_OP_OPEN, 6, word);
	use_stream(6);
	SEND(0, FRAME_DIAL, 8, 0, inward);
	rig_write(rig_connect(FABRIC_DIAL_SOCKET_NAME), &outward, sizeof(outward));
	tell(0, FRAME_DIALED, 3, 0);
	SEND(0, FRAME_LOG, 0, 0, "a line\n");
	tell(0, FRAME_CLOSE, RIG_PROGRAM, 0);
	tell(0, FRAME_STOP, 0, 0);
}

static size_t frame_counts[2];

static void converse(bool to_head)
{
	history_count = 0;
	frame_count = frame_counts[to_head];
	all_taken = true;
	if (to_head)
		rig_run_head(talk_to_head);
	else
		rig_run_member(talk_to_member);
}

static void rehearse(bool to_head)
{
	converse(to_head);
	check(all_taken);
	frame_counts[to_head] = history_count;
	for (size_t i = 0; i < history_count; i++) {
		const struct edit edit = {
			to_head, (uint8_t)i, SET_BYTE, sizeof(struct frame), { 1 }
		};

		fuzz_seed(&edit, sizeof(edit));
	}
}

void fuzz_start(void)
{
	rig_start();
	rehearse(true);
	check(rig.sent[FRAME_PACKET] == 2 && rig.sent[FRAME_PACKETS_READ] == 1);
	check(rig.sent[FRAME_REPLY] == 7 && rig.sent[FRAME_DIALED] == 1);
	rehearse(false);
	check(rig.sent[FRAME_REQUEST] == 6 && rig.sent[FRAME_CLOSE] == 1);
	/* A reply or a dial that had failed would have ended its channel or stream. */
	check(!rig.sent[FRAME_CHANNEL_CLOSE] && !rig.sent[FRAME_STREAM_END]);
	check(rig.sent[FRAME_STREAM] == 2);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	edits = (const struct edit *)data;
	edit_count = MIN(size / sizeof(*edits), EDITS_MAX);
	rig.claimed_machine = 0;
	converse(edit_count && edits->to_head % 2);
	check(rig.claimed_machine < 2 + RIG_NEIGHBOURS);
}
