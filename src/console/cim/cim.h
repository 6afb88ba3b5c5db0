/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A read-only CIM provider: CIM-XML operations (DSP0200) on the namespace root/cimv2. */
#pragma once

#include "console/http/http.h"

void cim_post(struct http_call *call);
