/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * rogue SOCKET MISDEED: a client that breaks the proxy's protocol in one way, and then
 * prints "expelled" or "tolerated".
 */
#include "mix/socket.h"

#include <endian.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

static int link_socket, rings_file, window_file, bell;
static struct mix_rings rings;
static struct mix_welcome welcome;
static struct mix_answer opened;

static int ask(struct mix_request request, struct mix_answer *answer, int *files, size_t count)
{
	struct error error;

	return mix_ask(link_socket, &request, answer, files, count, &error) ?: answer->status;
}

static int open_call(uint32_t call)
{
	struct mix_request request = { mix_header_for(MIX_OPEN), call, .remote = welcome.address };

	return ask(request, &opened, &window_file, 1);
}

static void greet(const char *path)
{
	struct mix_answer answer;
	struct error error;
	int files[2];

	MUST((link_socket = mix_dial(path, &error)) >= 0);
	MUST(!ask((struct mix_request){ mix_header_for(MIX_HELLO), .kind = MIX_MFO }, &answer,
		  files, 2));
	welcome = answer.welcome;
	rings_file = files[0];
	bell = files[1];
	mix_rings_attach(&rings, mix_file_map(rings_file, mix_rings_bytes(&welcome)), &welcome);
}

static void order(struct mix_command command)
{
	MUST(!open_call(0));
	command.call = opened.call;
	MUST(mix_ring_put(&rings.commands, &command, sizeof(command)));
	mix_ring_publish(&rings.commands);
}

static void slot_beyond_the_buffer(void)
{
	order((struct mix_command){ .work = MIX_RECEIVE, .slot = UINT16_MAX });
}

static void length_beyond_the_slot(void)
{
	order((struct mix_command){ .work = MIX_SEND, .length = UINT32_MAX });
}

static void write_before_connecting(void)
{
	order((struct mix_command){ .work = MIX_WRITE, .length = 8, .key = 1 });
}

static void one_receive_too_many(void)
{
	order((struct mix_command){ .work = MIX_RECEIVE });
}

static void impossible_mark(void)
{
	rings.board->commands.written = welcome.work_capacity + 1;
}

static void short_request(void)
{
	MUST(send(link_socket, "WMIX", 4, 0) == 4);
}

/* Each client's first call has the number 1, so another client has this one. */
static void end_the_call_of_another(void)
{
	MUST(open_call(1) == -EPROTO);
	MUST(!mix_tell(link_socket, &(struct mix_request){ mix_header_for(MIX_SAY), 1,
							   .greeting.word = MIX_BYE }));
}

static void command_the_call_of_another(void)
{
	struct mix_command command = { 1, MIX_WRITE, .length = 4096 };

	MUST(mix_ring_put(&rings.commands, &command, sizeof(command)));
	mix_ring_publish(&rings.commands);
	/* Before it has a call of that number itself. */
	while (!rings.board->commands.read)
		mix_bell_ring(bell, &rings.board->proxy_asleep);
}

static void shrink_the_files(void)
{
	MUST(!open_call(0));
	MUST(ftruncate(rings_file, 0) && ftruncate(window_file, 0));
	MUST(!fallocate(rings_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			(off_t)mix_rings_bytes(&welcome)));
}

static void exhaust_the_quota(void)
{
	while (!open_call(0))
		close(window_file);
	MUST(opened.status == -EDQUOT);
	puts(opened.reason);
}

/* Asks and asks, and reads no answer. */
static void stall(void)
{
	struct mix_request request = { mix_header_for(MIX_LISTEN), .qualifier = 4000 };

	while (!mix_tell(link_socket, &request))
		continue;
}

int main(int argc, char **argv)
{
#define MISDEED(name)                                                                              \
	{                                                                                          \
#name, name                                                                        \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} misdeeds[] = {
		MISDEED(slot_beyond_the_buffer),
		MISDEED(length_beyond_the_slot),
		MISDEED(write_before_connecting),
		MISDEED(one_receive_too_many),
		MISDEED(impossible_mark),
		MISDEED(short_request),
		MISDEED(end_the_call_of_another),
		MISDEED(command_the_call_of_another),
		MISDEED(shrink_the_files),
		MISDEED(exhaust_the_quota),
		MISDEED(stall),
	};
	struct pollfd end = { .events = POLLRDHUP };
	struct mix_answer answer;
	size_t index = 0;

	MUST(argc == 3);
	while (index < ARRAY_SIZE(misdeeds) && strcmp(misdeeds[index].name, argv[2]) != 0)
		index++;
	MUST(index < ARRAY_SIZE(misdeeds));
	greet(argv[1]);
	misdeeds[index].run();
	send(bell, "", 1, MSG_NOSIGNAL);
	/* Opening makes the proxy take all that is in the rings, so a later answer is a verdict. */
	open_call(0);
	ask((struct mix_request){ mix_header_for(MIX_LISTEN), .any = true }, &answer, NULL, 0);
	end.fd = link_socket;
	puts(poll(&end, 1, 100) ? "expelled" : "tolerated");
	return 0;
}
