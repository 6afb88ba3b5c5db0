/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds TCP listeners without connecting, since most servers take only one client. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether this machine has one at that address, on `port` or, for 0, on any. In host byte order. */
bool tcp_port_listens(uint32_t address, uint16_t port);
