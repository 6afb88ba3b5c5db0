/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "proxy/pool.h"

enum {
	SHARES = 3 /* a connection takes no more than one, of what is not set aside */
};

static bool shrink(struct mix_window *window)
{
	if (window->send_slots > MIX_SLOTS_LEAST && window->send_slots >= window->receive_slots)
		window->send_slots /= 2;
	else if (window->receive_slots > MIX_SLOTS_LEAST)
		window->receive_slots /= 2;
	else if (window->segment_bytes > MIX_SEGMENT_LEAST)
		window->segment_bytes /= 2;
	else
		return false;
	return true;
}

bool proxy_pool_grant(const struct proxy_config *config, enum mix_kind kind, uint64_t used_bytes,
		      uint32_t windows, struct mix_window *window)
{
	bool receives = mix_receives_by_proxy(kind);
	const struct mix_window least = { MIX_SEGMENT_LEAST, MIX_SLOTS_LEAST,
					  receives ? MIX_SLOTS_LEAST : 0 };
	uint64_t pool_bytes = (uint64_t)config->pool_mb << 20,
		 least_bytes = mix_window_bytes(&least);
	uint64_t promised = MIN(config->connections_max, pool_bytes * 2 / 3 / least_bytes);
	uint64_t aside = used_bytes + least_bytes * (promised > windows ? promised - windows : 1);
	uint64_t share = least_bytes + (pool_bytes > aside ? (pool_bytes - aside) / SHARES : 0);

	*window = (struct mix_window){ config->segment_bytes, config->send_slots,
				       receives ? config->receive_slots : 0 };
	while (mix_window_bytes(window) > share && shrink(window))
		;
	return used_bytes + mix_window_bytes(window) <= pool_bytes;
}
