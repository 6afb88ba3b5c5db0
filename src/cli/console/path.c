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
		printf(" %.0fx %s", console_number(rate, "width"), console_text(rate, "speed"));
	if (json_is_object(rate) && console_number(rate, "gbps") < console_number(due, "gbps"))
		printf(", not %.0fx %s", console_number(due, "width"), console_text(due, "speed"));
	if (strcmp(console_text(link, "state"), "active") != 0)
		printf("  %s", console_text(link, "state"));
	if (console_number(link, "load") >= 0.01)
		printf("  %.0f%% load", 100 * console_number(link, "load"));
	if (console_number(link, "errors") > 0)
		printf("  %.0f errors", console_number(link, "errors"));
	putchar('\n');
}

static void print_path(const json_t *path)
{
	const json_t *from = json_object_get(path, "from"), *to = json_object_get(path, "to");
	json_t *links = json_object_get(path, "links"), *link;
	size_t index, width = 0, count = json_array_size(links);

	printf("%s (LID %.0f) to %s (LID %.0f)", console_text(from, "name"),
	       console_number(from, "lid"), console_text(to, "name"), console_number(to, "lid"));
	if (console_number(path, "mtu") > 0)
		printf(": %zu link%s, %g Gb/s, MTU %.0f", count, count == 1 ? "" : "s",
		       console_number(path, "gbps"), console_number(path, "mtu"));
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
	static const struct option options[] = { { "json", no_argument, NULL, 'j' }, { 0 } };
	char address[2 * sizeof(struct console_word) + 32];
	bool json = false;
	int option, status;
	json_t *path;

	while ((option = getopt_long(argc, argv, ":", options, NULL)) != -1) {
		if (option != 'j')
			return cli_bad_option(option, argv);
		json = true;
	}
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
		status = cli_fail("no path: %s", console_text(path, "fault"));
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
