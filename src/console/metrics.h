/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* /metrics, in Prometheus's text format. */
#pragma once

#include "console/http/http.h"

void metrics_get(struct http_call *call);
