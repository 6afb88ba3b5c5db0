/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One message between a client and its proxy, or between two agents, read as each kind. */
#include "fuzz.h"
#include "mix/protocol.h"

#include <endian.h>

void fuzz_start(void)
{
	struct mix_greeting greeting = {
		htobe32(MIX_WIRE_MAGIC), MIX_WIRE_VERSION, MIX_REQUEST, htobe16(5),
		.offer = { MIX_MFO, 0, htobe16(8), htobe32(4096), htobe32(2), htobe32(3), 0, 0 }
	};
	struct mix_request request = { mix_header_for(MIX_SAY), .greeting = greeting };
	struct mix_answer answer = { mix_header_for(MIX_OPEN), .window = { 4096, 8, 8 } };
	struct mix_command command = { 1, MIX_SEND, 7, .length = 100 };

	fuzz_seed(&greeting, mix_greeting_size(&greeting));
	fuzz_seed(&request, sizeof(request));
	fuzz_seed(&answer, sizeof(answer));
	fuzz_seed(&command, sizeof(command));
}

static void read_command(const uint8_t *data)
{
	static const struct mix_window windows[] = { { 4096, 8, 0 }, { 4 << 20, 64, 64 } };
	struct mix_command command;
	uint32_t length;
	size_t offset;

	memcpy(&command, data, sizeof(command));
	for (size_t index = 0; index < ARRAY_SIZE(windows); index++)
		if (mix_command_locate(&command, &windows[index], &offset, &length))
			check(offset + length <= mix_window_bytes(&windows[index]));
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct error error = { "" };
	struct mix_greeting greeting;
	struct mix_request request;
	struct mix_answer answer;

	if (accepted(mix_request_parse(&request, data, size, &error), &error)) {
		check(request.header.op != MIX_HELLO ||
		      strlen(request.device) < sizeof(request.device));
		check(request.header.op != MIX_SAY ||
		      mix_greeting_size(&request.greeting) <= sizeof(greeting));
	}
	if (accepted(mix_answer_parse(&answer, data, size, &error), &error))
		check(!answer.status || strlen(answer.reason) < sizeof(answer.reason));
	if (!mix_greeting_parse(&greeting, data, size))
		check(mix_greeting_size(&greeting) == size);
	if (size >= sizeof(struct mix_command))
		read_command(data);
}
