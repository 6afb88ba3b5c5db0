/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of `weft proxy`. Each returns the exit status. */
#pragma once

#include "cli/cli.h"
#include "proxy/config.h"

/* With `detach`, the parent exits once the proxy takes clients. */
int cli_proxy_serve(const struct proxy_config *config, bool detach);
int cli_proxy_stop(const char *socket);
int cli_proxy_status(const char *socket, bool json);
