/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* cases ADAPTER GROUP[.CASE]...: runs them in turn. With no argument, it lists them. */
#include "side.h"

#define GROUPS(X)                                                                                  \
	X(connection)                                                                              \
	X(dispatcher) X(extension) X(datagram) X(fault) X(handle) X(memory) X(transfer) X(special)
#define DECLARE(name) extern const struct test_case name##_cases[];
#define ENTRY(name)   { #name, name##_cases },

GROUPS(DECLARE)

static const struct group {
	const char *name;
	const struct test_case *cases;
} groups[] = { GROUPS(ENTRY) };

/* Lists them if `wanted` is NULL. Returns how many ran. */
static unsigned run(const char *wanted)
{
	unsigned count = 0;

	for (const struct group *group = groups; group < groups + ARRAY_SIZE(groups); group++)
		for (const struct test_case *test = group->cases; test->name; test++) {
			char name[128];

			snprintf(name, sizeof(name), "%s.%s", group->name, test->name);
			if (wanted && strcmp(wanted, name) != 0 && strcmp(wanted, group->name) != 0)
				continue;
			puts(name);
			fflush(stdout);
			if (wanted)
				test->run();
			close_side(&client);
			close_side(&server);
			count++;
		}
	return count;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return !run(NULL);
	adapter = argv[1];
	for (int index = 2; index < argc; index++)
		CHECK(run(argv[index]));
	puts("passed");
	return 0;
}
