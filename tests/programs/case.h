/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An entry in a test program's table of cases. */
#pragma once

struct test_case {
	const char *name;
	void (*run)(void);
};

#define CASE(function)                                                                             \
	{                                                                                          \
#function, function                                                                \
	}
