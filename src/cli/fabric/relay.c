/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/fabric/relay.h"

#include "cli/cli.h"
#include "cli/fabric/child.h"
#include "cli/locate.h"

#include <stdlib.h>
#include <unistd.h>

int relay_check_usage(const struct relay_plan *plan)
{
	if (plan->address && !plan->secret_file)
		return cli_usage(
			"machines need a shared secret; make one with 'head -c 32 /dev/urandom | "
			"base64 > FILE', copy it to each, and give --secret-file FILE");
	if (!plan->address && (plan->secret_file || plan->provider))
		return cli_usage("--secret-file and --provider apply only with --listen");
	return CLI_OK;
}

int relay_start(const struct relay_plan *plan, bool is_head)
{
	const char *provider = plan->provider ?: "tcp";
	char path[PATH_MAX];
	struct error error;
	pid_t child;

	if (locate_part(LOCATE_RELAY, path, &error))
		return cli_fail("%s", error.message);
	child = fork();
	if (child < 0)
		return cli_fail("cannot start the relay: %m");
	if (child)
		return child_wait(child) ? CLI_FAILED : CLI_OK;
	/* Other providers are slow to start, and one of them takes over the fatal signals. */
	setenv("FI_PROVIDER", provider, true);
	setenv("IPATH_NO_BACKTRACE", "1", true);
	child_exec(path, (char *[]){ path, is_head ? "head" : "member", (char *)plan->address,
				     (char *)plan->secret_file, (char *)provider, NULL });
}
