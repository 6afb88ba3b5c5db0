/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* weft path */
#include "cli/console/client.h"
#include "cli/console/commands.h"

#include <getopt.h>
#include <string.h>

static void print_link(const json_t *link, int width)
{
	const json_t *rate = json_object_get(link, "rate"),
		     *due = json_object_get(link, "due_rate");

	printf("  %-*s -> %-*s ", width, console_place(json_object_get(link, "from")).text, width,
	       console_place(json_object_get(link, "to")).text);
	if (json_is_object(rate))
		printf(" %.0fx %s", json_number_at(rate, "width"), json_text_at(rate, "speed"));
	if (json_is_object(rate) && json_number_at(rate, "gbps") < json_number_at(due, "gbps"))
		printf(", not %.0fx %s", json_number_at(due, "width"), json_text_at(due, "speed"));
	if (strcmp(json_text_at(link, "state"), "active") != 0)
		printf("  %s", json_text_at(link, "state"));
	if (json_number_at(link, "load") >= 0.01)
		printf("  %.0f%% load", 100 * json_number_at(link, "load"));
	if (json_number_at(link, "errors") > 0)
		printf("  %.0f errors", json_number_at(link, "errors"));
	putchar('\n');
}

static void print_path(const json_t *path)
{
	const json_t *from = json_object_get(path, "from"), *to = json_object_get(path, "to");
	json_t *links = json_object_get(path, "links"), *link;
	size_t index, width = 0, count = json_array_size(links);

	printf("%s (LID %.0f) to %s (LID %.0f)", json_text_at(from, "name"),
	       json_number_at(from, "lid"), json_text_at(to, "name"), json_number_at(to, "lid"));
	if (json_number_at(path, "mtu") > 0)
		printf(": %zu link%s, %g Gb/s, MTU %.0f", count, count == 1 ? "" : "s",
		       json_number_at(path, "gbps"), json_number_at(path, "mtu"));
	putchar('\n');
	json_array_foreach (links, index, link) {
		size_t near = strlen(console_place(json_object_get(link, "from")).text);
		size_t far = strlen(console_place(json_object_get(link, "to")).text);

		width = MAX(width, MAX(near, far));
	}
	json_array_foreach (links, index, link)
		print_link(link, (int)width);
}

static int run(int argc, char **argv)
{
	char address[2 * sizeof(struct console_word) + 32];
	bool json = false;
	int status;
	json_t *path;

	if (cli_parse_json_flag(argc, argv, &json))
		return CLI_USAGE;
	if (argc - optind != 2)
		return cli_usage("name two hosts");
	snprintf(address, sizeof(address), "/api/v1/path?from=%s&to=%s",
		 console_encode(argv[optind]).text, console_encode(argv[optind + 1]).text);
	status = console_client_ask(address, NULL, &path);
	if (status)
		return status;
	if (json)
		status = cli_print_json(json_incref(path));
	else
		print_path(path);
	fflush(stdout);
	if (!json_is_true(json_object_get(path, "reachable")))
		status = cli_fail("no path: %s", json_text_at(path, "fault"));
	json_decref(path);
	return status;
}

const struct cli_command cli_path_command = {
	.name = "path",
	.arguments = "[--json] FROM TO",
	.summary = "Show the links that the manager's tables send a packet over",
	.details = "An end is a name, NODE:PORT, a GUID or a LID. The way back may differ. Exits "
		   "with\n"
		   "status 1 if the packet would not arrive.\n",
	.run = run,
};
