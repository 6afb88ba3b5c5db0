/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* mpxyd.conf, and the windows that its numbers give. */
#include "fuzz.h"
#include "proxy/pool.h"

#include <grp.h>
#include <pwd.h>

WRAPPER(getpwnam, struct passwd *, const char *name)
{
	static struct passwd user;

	return *name == 'r' ? &user : NULL;
}

WRAPPER(getgrnam, struct group *, const char *name)
{
	static struct group group;

	return *name == 'r' ? &group : NULL;
}

void fuzz_start(void)
{
	static const char seed[] =
		"socket /run/socket\nallow_user root 1000\nallow_group *\n"
		"buffer_pool_mb 1\nbuffer_segment_size 5000\nproxy_tx_depth 512\n"
		"max_connections 9 # few\nSCIF_PORT_ID 68\nlog_level 0x40\n";

	fuzz_seed(seed, sizeof(seed) - 1);
}

static void remark(void *context UNUSED, const char *message)
{
	check(*message);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	static struct proxy_config config;
	struct error error = { "" };
	struct mix_window window;
	struct text text;
	uint64_t used = 0;

	if (!fuzz_text(&text, data, size))
		return;
	proxy_config_init(&config);
	if (accepted(proxy_config_parse(&config, &text, remark, NULL, &error), &error))
		for (uint32_t count = 0; count < MIN(config.connections_max, 64) &&
					 proxy_pool_grant(&config, MIX_MFO, used, count, &window);
		     count++) {
			struct mix_answer out,
				answer = { mix_header_for(MIX_OPEN), .window = window };

			check(!mix_answer_parse(&out, &answer, sizeof(answer), &error));
			used += mix_window_bytes(&window);
		}
	check(used <= (uint64_t)config.pool_mb << 20);
	text_close(&text);
}
