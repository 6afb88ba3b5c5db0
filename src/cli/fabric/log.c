/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft log */
#include "base/text.h"
#include "cli/fabric/client.h"
#include "cli/fabric/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	FOLLOW_INTERVAL_MS = 100,
	LINE_SIZE = 8192,
	STAMP_LENGTH = sizeof("2000-01-01 00:00:00.000000") - 1,
};

struct reader {
	struct client client;
	FILE *file;
	json_t *entries; /* with --json */
	bool follow, manager;
};

static int parse(int argc, char **argv, struct reader *reader)
{
	static const struct option options[] = {
		{ "follow", no_argument, NULL, 'f' },
		{ "sm", no_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'j' },
		{ 0 },
	};
	bool json = false;
	int option;

	while ((option = getopt_long(argc, argv, ":f", options, NULL)) != -1) {
		if (option == '?')
			return cli_bad_option(option, argv);
		reader->follow |= option == 'f';
		reader->manager |= option == 's';
		json |= option == 'j';
	}
	if (optind < argc)
		return cli_usage("unexpected argument '%s'", argv[optind]);
	if (json && reader->follow)
		return cli_usage("--json prints one document, so it cannot --follow");
	reader->entries = json ? json_array() : NULL;
	return CLI_OK;
}

static json_t *entry_json(const char *line)
{
	bool stamped = strspn(line, "0123456789-:. ") > STAMP_LENGTH;

	return json_pack("{so ss}", "time",
			 stamped ? json_stringn(line, STAMP_LENGTH) : json_null(), "message",
			 stamped ? line + STAMP_LENGTH + 1 : line);
}

/* Leaves a line that is still being written for the next time. */
static void show_new_lines(struct reader *reader)
{
	char *line = NULL, escaped[LINE_SIZE];
	size_t room = 0;
	ssize_t length;

	while ((length = getline(&line, &room, reader->file)) > 0 && line[length - 1] == '\n') {
		line[length - 1] = '\0';
		text_escape(escaped, sizeof(escaped), line);
		if (reader->entries)
			json_array_append_new(reader->entries, entry_json(escaped));
		else
			puts(escaped);
	}
	fseek(reader->file, -MAX(length, 0), SEEK_CUR);
	free(line);
}

/* The log of a daemon that was killed can still be read. */
static int open_log(struct reader *reader)
{
	struct client *client = &reader->client;
	struct error error;
	int rc = client_open(client, &error);
	int fd = openat(client->folder.fd, reader->manager ? FOLDER_MANAGER_LOG : FOLDER_LOG,
			O_RDONLY | O_CLOEXEC);

	if (fd < 0 && rc)
		return cli_fail("%s", error.message);
	if (fd < 0 && errno == ENOENT && reader->manager)
		return cli_fail("this fabric was started with --no-sm, so it has no manager's log");
	reader->file = fd < 0 ? NULL : fdopen(fd, "r");
	if (!reader->file)
		return cli_fail("cannot read the log in %s: %m", client->folder.path);
	reader->follow &= !rc && client_tell(client, json_pack("{ss}", "command", "sync"), NULL);
	return CLI_OK;
}

static int run(int argc, char **argv)
{
	struct reader reader = { 0 };
	int status = parse(argc, argv, &reader);

	if (status)
		return status;
	status = open_log(&reader);
	if (!status) {
		show_new_lines(&reader);
		while (reader.follow && !fflush(stdout)) {
			/* The connection closes when the fabric stops. */
			reader.follow = poll(&(struct pollfd){ .fd = reader.client.fd }, 1,
					     FOLLOW_INTERVAL_MS) <= 0;
			show_new_lines(&reader);
		}
		fclose(reader.file);
	}
	client_close(&reader.client);
	if (!status && reader.entries)
		status = cli_print_json(json_pack("{sO}", "entries", reader.entries));
	json_decref(reader.entries);
	return status;
}

const struct cli_command cli_log_command = {
	.name = "log",
	.arguments = "[--follow] [--sm] [--json]",
	.summary = "Say why work requests, verbs calls and SMPs failed",
	.details = "Prints the fabric's log, which also has each injected fault.\n"
		   "\n"
		   "  -f, --follow  keep printing until the fabric stops\n"
		   "  --sm          the log of the manager that 'weft up' started\n",
	.run = run,
};
