/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the server and its answers share. */
#pragma once

#include "console/http/http.h"

/* Counts an answer of `size` bytes against its lane's rate, and gives the client time to take it.
 */
void connection_answering(struct http_call *call, size_t size);

/* A stream has no deadline. */
void connection_streaming(struct http_call *call);
