/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/commands.h"

#include "fabric/capture.h"
#include "fabric/cm/listeners.h"
#include "fabric/device/general.h"
#include "fabric/faults.h"
#include "fabric/report.h"
#include "fabric/server.h"

#include <errno.h>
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
	return json_string_value(json_object_get(command->arguments, key)) ?: "";
}

static json_t *run_status(struct command *command)
{
	return report_status(command->fabric);
}

static json_t *run_hosts(struct command *command)
{
	return report_hosts(command->fabric);
}

static json_t *run_host(struct command *command)
{
	struct fabric *fabric = command->fabric;
	uint32_t adapter = fabric->hosts[0].first_adapter;

	if (json_object_get(command->arguments, "name") &&
	    topo_resolve_host(fabric->topo, &fabric->topo_hosts, argument(command, "name"),
			      &adapter, &command->error))
		return NULL;
	return report_host(fabric, adapter);
}

static json_t *run_listeners(struct command *command)
{
	struct fabric *fabric = command->fabric;
	uint32_t adapter, host;

	if (topo_resolve_host(fabric->topo, &fabric->topo_hosts, argument(command, "name"),
			      &adapter, &command->error))
		return NULL;
	host = fabric->nodes[adapter].host;
	return json_pack("{sI so}", "address", (json_int_t)fabric->hosts[host].address, "ports",
			 cm_listening_ports(fabric, host));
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

	if (topo_resolve_host(fabric->topo, &fabric->topo_hosts, argument(command, "name"),
			      &adapter, &command->error))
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

static const struct {
	const char *name;
	json_t *(*run)(struct command *command);
} commands[] = {
	{ "host", run_host },	    { "hosts", run_hosts },	{ "status", run_status },
	{ "down", run_down },	    { "capture", run_capture }, { "fault", run_fault },
	{ "io-unit", run_io_unit }, { "sync", run_sync },	{ "listeners", run_listeners },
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

int commands_handle(struct fabric_request *request)
{
	struct command command = { .fabric = request->client->fabric,
				   .request = request,
				   .error = { "the fabric is out of memory" } };
	int fd = memfd_create("weft-answer", MFD_CLOEXEC), rc = -ENOMEM;
	json_t *answer;
	char *text;

	if (fd < 0)
		return -errno;
	request->reply_fds[request->reply_fd_count++] = fd;
	command.arguments = json_loadb(request->body, request->size, 0, NULL);
	answer = run(&command)
			 ?: json_pack("{so sb}", "error", report_text(command.error.message),
				      "usage", command.usage);
	text = json_dumps(answer, JSON_COMPACT);
	if (text && pwrite(fd, text, strlen(text), 0) == (ssize_t)strlen(text))
		rc = 0;
	free(text);
	json_decref(answer);
	json_decref(command.arguments);
	return rc;
}
