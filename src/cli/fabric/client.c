/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/fabric/client.h"

#include "cli/cli.h"
#include "fabric/message.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const struct timeval patience = { .tv_sec = 60 };

static int no_fabric(const struct client *client, struct error *error)
{
	return error_set(error, -ENOENT, "no fabric is running in %s; start one with 'weft up'",
			 client->folder.path);
}

int client_open(struct client *client, struct error *error)
{

	int rc = folder_open(&client->folder, error);

	client->fd = -1;
	client->misused = false;
	if (rc)
		return rc == -ENOENT ? no_fabric(client, error) : rc;
	rc = folder_connect(&client->folder, FABRIC_SOCKET_NAME);
	if (rc == -ENOENT || rc == -ECONNREFUSED)
		return no_fabric(client, error);
	if (rc < 0)
		return error_set(error, rc, "cannot reach the fabric in %s: %s",
				 client->folder.path, strerror(-rc));
	client->fd = rc;
	setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return 0;
}

void client_close(struct client *client)
{
	if (client->fd >= 0)
		close(client->fd);
	client->fd = -1;
	folder_close(&client->folder);
}

pid_t client_daemon_pid(const struct client *client)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(client->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ? 0 : peer.pid;
}

static int explain(const struct client *client, int rc, struct error *error)
{
	if (rc == -EAGAIN)
		return error_set(error, rc,
				 "the fabric in %s has not answered in %ld s; 'weft down' ends it",
				 client->folder.path, (long)patience.tv_sec);
	if (rc == -ECONNRESET)
		return error_set(error, rc,
				 "the fabric in %s has stopped, or has no room for another client",
				 client->folder.path);
	return error_set(error, rc, "cannot ask the fabric in %s: %s", client->folder.path,
			 strerror(-rc));
}

int client_send(struct client *client, json_t *request, struct error *error)
{
	char *text = json_dumps(request, JSON_COMPACT);
	struct message message = { .header = { .service = FABRIC_CORE, .op = FABRIC_COMMAND },
				   .body = text,
				   .size = text ? strlen(text) : 0 };
	int rc = -ENOMEM;

	if (text)
		rc = sizeof(message.header) + message.size > FABRIC_MESSAGE_MAX
			     ? -E2BIG
			     : message_send(client->fd, &message);
	free(text);
	json_decref(request);
	return rc ? explain(client, rc, error) : 0;
}

/* Closes `fd`. Jansson would read a descriptor a byte at a time. */
static json_t *load_answer(int fd)
{
	FILE *file = fdopen(fd, "r");
	json_t *answer;

	if (!file) {
		close(fd);
		return NULL;
	}
	answer = json_loadf(file, 0, NULL);
	fclose(file);
	return answer;
}

json_t *client_call(struct client *client, json_t *request, int *fd, struct error *error)
{
	struct message message = { 0 };
	const char *refusal;
	json_t *answer;
	int rc;

	if (client_send(client, request, error))
		return NULL;
	rc = message_receive(client->fd, &message) ?: message.header.status;
	answer = !rc && message.fd_count ? load_answer(message.fds[0]) : NULL;
	if (!answer) {
		explain(client, rc ?: -EPROTO, error);
		return NULL;
	}
	refusal = json_string_value(json_object_get(answer, "error"));
	client->misused = json_is_true(json_object_get(answer, "usage"));
	if (refusal) {
		error_set(error, -EINVAL, "%s", refusal);
		json_decref(answer);
		return NULL;
	}
	if (fd)
		*fd = message.fd_count > 1 ? message.fds[1] : -1;
	return answer;
}

bool client_tell(struct client *client, json_t *request, struct error *error)
{
	json_t *answer = client_call(client, request, NULL, error);
	bool done = answer;

	json_decref(answer);
	return done;
}

int client_ask(json_t *request, json_t **wanted)
{
	struct client client;
	struct error error;
	json_t *answer = NULL;

	if (client_open(&client, &error))
		json_decref(request);
	else
		answer = client_call(&client, request, NULL, &error);
	client_close(&client);
	if (!answer)
		return client.misused ? cli_usage("%s", error.message)
				      : cli_fail("%s", error.message);
	if (wanted)
		*wanted = answer;
	else
		json_decref(answer);
	return CLI_OK;
}
