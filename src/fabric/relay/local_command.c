/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The `weft` command's requests on a member: those that it answers itself, or must add to. */
#include "base/json.h"
#include "fabric/commands.h"
#include "fabric/relay/member.h"

#include <errno.h>

static bool is(const struct local *local, const char *name)
{
	return strcmp(json_text_at(local->command, "command"), name) == 0;
}

static int reply_with(struct local *local, json_t *answer, struct message *reply)
{
	int fd = commands_answer_file(answer);

	json_decref(local->command);
	local->command = NULL;
	reply->size = 0;
	if (fd >= 0)
		reply->fds[reply->fd_count++] = fd;
	return MIN(fd, 0);
}

static json_t *explain_absence(const struct member *member)
{
	struct error error;

	error_set(&error, 0,
		  "this machine is cut off from the fabric at %s (%s); it keeps trying to join "
		  "again, until 'weft down'",
		  network_address(member->relay->network), member->trouble.message);
	return commands_refusal(&error, false);
}

bool local_command_run(struct local *local, const struct message *request, struct message *reply)
{
	struct member *member = local->member;
	json_t *answer;

	json_decref(local->command);
	local->command = json_loadb(request->body, request->size, 0, NULL);
	if (is(local, "down")) {
		member->relay->stopping = true;
		answer = json_object();
	} else if (is(local, "membership")) {
		answer = json_pack("{so sb so}", "address", json_escaped(member->given_address),
				   "joined", member->phase == MEMBER_JOINED, "trouble",
				   json_escaped(member->trouble.message));
	} else if (member->phase < MEMBER_SETTLING) {
		answer = is(local, "sync") ? json_object() : explain_absence(member);
	} else {
		if (is(local, "sync"))
			locals_drain(member);
		return false;
	}
	reply->header.status = reply_with(local, answer, reply);
	return true;
}

int local_command_finish(struct local *local, struct message *reply)
{
	json_t *answer = json_loadb(reply->body, reply->size, 0, NULL);
	const char *cache = json_string_value(json_object_get(answer, "cache"));
	const struct relay *relay = local->member->relay;

	if (!answer)
		return -EPROTO;
	if (is(local, "enter") && cache && !strchr(cache, '.') && *cache != '/')
		folder_make_cache(relay->folder.fd, cache);
	if (is(local, "status")) {
		json_object_set_new(answer, "pid", json_integer(getpid()));
		json_object_set_new(answer, "joined", json_string(network_address(relay->network)));
	}
	return reply_with(local, answer, reply);
}
