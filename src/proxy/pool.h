/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How much of a client's pool its next connection gets. No I/O. */
#pragma once

#include "mix/protocol.h"
#include "proxy/config.h"

/*
 * The configured window while the pool is mostly free, and smaller ones after that, so that the
 * last connections find room too. False if not even the smallest fits.
 */
bool proxy_pool_grant(const struct proxy_config *config, enum mix_kind kind, uint64_t used_bytes,
		      uint32_t windows, struct mix_window *window);
