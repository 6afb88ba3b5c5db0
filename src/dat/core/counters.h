/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The counters of adapters, endpoints and dispatchers. */
#pragma once

#include "dat/core/ep.h"

/* These take the locks that they need. `counter` may be the number that stands for them all. */
DAT_RETURN dapl_counters_query(DAT_HANDLE handle, int counter, DAT_UINT64 *values, bool reset);
DAT_RETURN dapl_counters_print(DAT_HANDLE handle, int counter, bool reset);
DAT_RETURN dapl_counters_run(DAT_IA_HANDLE handle, int group, bool run);

/* With the adapter's lock. They do what the log's types ask for. */
void dapl_counters_opened(struct dapl_ia *ia);
void dapl_counters_closing(struct dapl_ia *ia);
