/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "mix/protocol.h"

#include <endian.h>

size_t mix_rings_bytes(const struct mix_welcome *welcome)
{
	return sizeof(struct mix_board) +
	       welcome->work_capacity *
		       (sizeof(struct mix_command) + sizeof(struct mix_completion)) +
	       welcome->notice_capacity * sizeof(struct mix_notice);
}

void mix_rings_attach(struct mix_rings *rings, void *memory, const struct mix_welcome *welcome)
{
	struct mix_board *board = memory;
	char *commands = (char *)(board + 1);
	char *completions = commands + welcome->work_capacity * sizeof(struct mix_command);
	char *notices = completions + welcome->work_capacity * sizeof(struct mix_completion);

	*rings = (struct mix_rings){
		board,
		{ &board->commands, commands, .capacity = welcome->work_capacity },
		{ &board->completions, completions, .capacity = welcome->work_capacity },
		{ &board->notices, notices, .capacity = welcome->notice_capacity },
	};
}

static int copy_message(void *out, size_t wanted, const void *bytes, size_t size,
			struct error *error)
{
	struct mix_header header = { 0 };

	memcpy(&header, bytes, MIN(size, sizeof(header)));
	if (size < sizeof(header) || header.magic != MIX_MAGIC)
		return error_set(error, -EPROTO, "a message is not of the proxy's protocol");
	if (header.version != MIX_VERSION)
		return error_set(error, -EPROTONOSUPPORT,
				 "versions %u and %u of the proxy's protocol do not mix; install "
				 "the same release for the proxy and its clients",
				 header.version, MIX_VERSION);
	if (size != wanted)
		return error_set(error, -EPROTO, "a message has %zu bytes, not %zu", size, wanted);
	memcpy(out, bytes, size);
	return 0;
}

int mix_request_parse(struct mix_request *out, const void *bytes, size_t size, struct error *error)
{
	int rc = copy_message(out, sizeof(*out), bytes, size, error);

	if (rc)
		return rc;
	switch (out->header.op) {
	case MIX_HELLO:
		if (out->kind < MIX_MSS || out->kind > MIX_MFO)
			return error_set(error, -EPROTO, "%u is no kind of client", out->kind);
		if (!memchr(out->device, 0, sizeof(out->device)))
			return error_set(error, -EPROTO, "an adapter's name has no end");
		return 0;
	case MIX_SAY:
		if (out->greeting.word < MIX_REQUEST || out->greeting.word > MIX_ABORT ||
		    be16toh(out->greeting.data_size) > MIX_PRIVATE_MAX)
			return error_set(error, -EPROTO, "a greeting is malformed");
		return 0;
	case MIX_STATUS:
	case MIX_LISTEN:
	case MIX_UNLISTEN:
	case MIX_OPEN:
		return 0;
	default:
		return error_set(error, -EPROTO, "%u is no request", out->header.op);
	}
}

static bool is_power_of_two(uint32_t value)
{
	return value && !(value & (value - 1));
}

static bool is_slot_count(uint32_t count)
{
	return is_power_of_two(count) && count >= MIX_SLOTS_LEAST && count <= MIX_SLOTS_MAX;
}

static bool is_sound(const struct mix_answer *answer)
{
	const struct mix_welcome *welcome = &answer->welcome;
	const struct mix_window *window = &answer->window;

	if (answer->status)
		return answer->status < 0 && memchr(answer->reason, 0, sizeof(answer->reason));
	if (answer->header.op == MIX_HELLO)
		return is_power_of_two(welcome->work_capacity) &&
		       is_power_of_two(welcome->notice_capacity) && welcome->kind >= MIX_MSS &&
		       welcome->kind <= MIX_MFO && welcome->mtu <= IBV_MTU_4096 &&
		       memchr(welcome->device, 0, sizeof(welcome->device));
	if (answer->header.op == MIX_OPEN)
		return window->segment_bytes >= MIX_SEGMENT_LEAST &&
		       window->segment_bytes <= MIX_SEGMENT_MAX &&
		       is_slot_count(window->send_slots) &&
		       (!window->receive_slots || is_slot_count(window->receive_slots));
	return true;
}

int mix_answer_parse(struct mix_answer *out, const void *bytes, size_t size, struct error *error)
{
	int rc = copy_message(out, sizeof(*out), bytes, size, error);

	if (!rc && !is_sound(out))
		return error_set(error, -EPROTO, "the proxy's answer is malformed");
	return rc;
}

bool mix_command_locate(const struct mix_command *command, const struct mix_window *window,
			size_t *offset, uint32_t *length)
{
	uint32_t slot_bytes = MIX_FRAME_HEADER + window->segment_bytes;

	*offset = mix_slot_offset(window, command->slot);
	*length = command->length;
	switch (command->work) {
	case MIX_SEND:
		return command->slot < window->send_slots && *length >= MIX_FRAME_HEADER &&
		       *length <= slot_bytes;
	case MIX_WRITE:
		*offset += MIX_FRAME_HEADER;
		return command->slot < window->send_slots && *length &&
		       *length <= window->segment_bytes;
	case MIX_RECEIVE:
		*offset += mix_slot_offset(window, window->send_slots);
		*length = slot_bytes;
		return command->slot < window->receive_slots;
	default:
		return false;
	}
}
