/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The provider's log, by DAPL_DBG_TYPE and DAPL_DBG_DEST. Any thread may call. */
#pragma once

#include "base/util.h"

/* The values are the original's. */
enum dapl_log_type {
	DAPL_LOG_ERROR = 0x1,
	DAPL_LOG_WARNING = 0x2,
	DAPL_LOG_CM = 0x8,
	DAPL_LOG_ADAPTER = 0x20,
	DAPL_LOG_FAILED_WORK = 0x80,
	DAPL_LOG_COUNTERS = 0x1000,
	DAPL_LOG_ESTABLISHED = 0x8000,
	DAPL_LOG_CM_WARNING = 0x10000,
	DAPL_LOG_CM_STATISTICS = 0x40000,
	DAPL_LOG_CM_ERRORS = 0x80000,
	DAPL_LOG_LINK_ERRORS = 0x100000,
	DAPL_LOG_LINK_WARNINGS = 0x200000,
	DAPL_LOG_DIAGNOSTICS = 0x400000,
	DAPL_LOG_LOW_MEMORY = 0x800000,
	DAPL_LOG_PACKAGE = 0x1000000,
	DAPL_LOG_ADAPTER_STATISTICS = 0x2000000,
};

extern _Atomic uint32_t dapl_log_types, dapl_log_destinations;

void dapl_log_write(const char *format, ...) PRINTF_LIKE(1, 2);

#define dapl_log(types, ...) (dapl_log_types & (types) ? dapl_log_write(__VA_ARGS__) : (void)0)

/* Logs if less than that much of the host's memory is available. */
void dapl_log_low_memory(unsigned percent);
