/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/commands.h"

#include "base/json.h"
#include "fabric/capture.h"
#include "fabric/cm/listeners.h"
#include "fabric/device/general.h"
#include "fabric/faults.h"
#include "fabric/folder.h"
#include "fabric/machines.h"
#include "fabric/message.h"
#include "fabric/report.h"
#include "fabric/server.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct command {
	struct fabric *fabric;
	struct fabric_request *request;
	json_t *arguments;
	struct error error; /* for when the command returns NULL */
	bool usage;
};

static const char *argument(const struct command *command, const char *key)
{
	return json_text_at(command->arguments, key);
}

static json_t *run_status(struct command *command)
{
	json_t *status = report_status(command->fabric);

	machines_report(command->fabric, status);
	return status;
}

static json_t *run_hosts(struct command *command)
{
	return report_hosts(command->fabric);
}

/* The named host's adapter, or the first host's. */
static int find_host(struct command *command, uint32_t *adapter)
{
	const struct fabric *fabric = command->fabric;

	*adapter = fabric->hosts[0].first_adapter;
	if (!json_object_get(command->arguments, "name"))
		return 0;
	return topo_resolve_host(fabric->topo, &fabric->topo_hosts, argument(command, "name"),
				 adapter, &command->error);
}

static json_t *run_host(struct command *command)
{
	uint32_t adapter;

	return find_host(command, &adapter) ? NULL : report_host(command->fabric, adapter);
}

/* For `weft run`. The daemon makes the folder, so that none appears while it is clearing up. */
static json_t *run_enter(struct command *command)
{
	struct fabric *fabric = command->fabric;
	char guid[20], cache[sizeof(FOLDER_MANAGER_CACHE) + sizeof(guid)];
	uint32_t adapter;

	if (find_host(command, &adapter) ||
	    machines_place(fabric, fabric->nodes[adapter].host, command->request->client->machine,
			   &command->error))
		return NULL;
	snprintf(guid, sizeof(guid), "0x%016" PRIx64, fabric->nodes[adapter].guid);
	snprintf(cache, sizeof(cache), FOLDER_MANAGER_CACHE "/%s", guid);
	folder_make_cache(fabric->folder_fd, cache);
	return json_pack("{so ss ss}", "name",
			 json_escaped(fabric->hosts[fabric->nodes[adapter].host].name), "guid",
			 guid, "cache", cache);
}

static json_t *run_listeners(struct command *command)
{
	struct fabric *fabric = command->fabric;
	uint32_t adapter, host;

	if (topo_resolve_host(fabric->topo, &fabric->topo_hosts, argument(command, "name"),
			      &adapter, &command->error))
		return NULL;
	host = fabric->nodes[adapter].host;
	return json_pack("{sI sb so}", "address", (json_int_t)fabric->hosts[host].address,
			 "elsewhere",
			 fabric->hosts[host].machine &&
				 fabric->hosts[host].machine != command->request->client->machine,
			 "ports", cm_listening_ports(fabric, host));
}

static json_t *run_down(struct command *command)
{
	command->fabric->stopping = true;
	return json_object();
}

static json_t *run_capture(struct command *command)
{
	int fd = capture_open(command->fabric, &command->error);

	if (fd < 0)
		return NULL;
	command->request->reply_fds[command->request->reply_fd_count++] = fd;
	return json_object();
}

static json_t *run_fault(struct command *command)
{
	json_t *list = json_object_get(command->arguments, "words");
	const char *words[FAULT_WORDS_MAX + 1] = { "" };
	int rc;

	for (size_t i = 0; i < MIN(json_array_size(list), FAULT_WORDS_MAX); i++)
		words[i] = json_string_value(json_array_get(list, i)) ?: "";
	rc = faults_inject(command->fabric, words,
			   json_is_true(json_object_get(command->arguments, "check")),
			   &command->error);
	command->usage = rc == -EINVAL;
	return rc ? NULL : json_object();
}

static json_t *run_io_unit(struct command *command)
{
	struct fabric *fabric = command->fabric;
	json_int_t controllers =
		json_integer_value(json_object_get(command->arguments, "controllers"));
	uint32_t adapter;

	if (find_host(command, &adapter))
		return NULL;
	io_unit_set(fabric, adapter, (uint8_t)controllers);
	return json_object();
}

/* Its answer shows that what programs have logged so far is in the file. */
static json_t *run_sync(struct command *command)
{
	server_drain(command->fabric);
	return json_object();
}

/* The rest are the relay's. This one gives it the watch of machines_start(), and the state. */
static json_t *run_listen(struct command *command)
{
	struct fabric_request *request = command->request;
	int fd = machines_start(command->fabric, argument(command, "address"), &command->error);
	int rc;

	if (fd < 0)
		return NULL;
	request->reply_fds[request->reply_fd_count++] = fd;
	rc = message_add_copy(request->reply_fds, &request->reply_fd_count,
			      command->fabric->state_fd);
	if (!rc)
		return json_object();
	error_set(&command->error, rc, "cannot start to listen: %s", strerror(-rc));
	return NULL;
}

static json_t *run_arrive(struct command *command)
{
	int number = machines_arrive(command->fabric, argument(command, "identity"),
				     argument(command, "name"), &command->error);

	return number < 0 ? NULL : json_pack("{si}", "machine", number);
}

static json_t *run_depart(struct command *command)
{
	machines_depart(command->fabric, (uint32_t)json_integer_value(
						 json_object_get(command->arguments, "machine")));
	return json_object();
}

static const struct {
	const char *name;
	json_t *(*run)(struct command *command);
} commands[] = {
	{ "enter", run_enter },		{ "host", run_host },	    { "hosts", run_hosts },
	{ "status", run_status },	{ "down", run_down },	    { "capture", run_capture },
	{ "fault", run_fault },		{ "io-unit", run_io_unit }, { "sync", run_sync },
	{ "listeners", run_listeners }, { "listen", run_listen },   { "arrive", run_arrive },
	{ "depart", run_depart },
};

static json_t *run(struct command *command)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(commands[i].name, argument(command, "command")) == 0)
			return commands[i].run(command);
	}
	error_set(&command->error, -EPROTO,
		  "the running fabric is of another release (" WEFT_VERSION "); restart it");
	return NULL;
}

json_t *commands_refusal(const struct error *error, bool usage)
{
	return json_pack("{so sb}", "error", json_escaped(error->message), "usage", usage);
}

int commands_answer_file(json_t *answer)
{
	char *text = json_dumps(answer, JSON_COMPACT);
	int fd = memfd_create("weft-answer", MFD_CLOEXEC), rc = fd < 0 ? -errno : fd;

	if (fd >= 0 && (!text || pwrite(fd, text, strlen(text), 0) != (ssize_t)strlen(text))) {
		close(fd);
		rc = -ENOMEM;
	}
	free(text);
	json_decref(answer);
	return rc;
}

int commands_handle(struct fabric_request *request)
{
	struct command command = { .fabric = request->client->fabric,
				   .request = request,
				   .arguments = json_loadb(request->body, request->size, 0, NULL),
				   .error = { "the fabric is out of memory" } };
	json_t *answer;

	/* The answer's place, before any descriptor that the command adds. */
	request->reply_fds[request->reply_fd_count++] = -1;
	answer = run(&command) ?: commands_refusal(&command.error, command.usage);
	json_decref(command.arguments);
	request->reply_fds[0] = commands_answer_file(answer);
	return MIN(request->reply_fds[0], 0);
}
