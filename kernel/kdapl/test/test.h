/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef _KDAPL_TEST_H
#define _KDAPL_TEST_H

#include <linux/socket.h>

#include <dat/kdat.h>

/* Each returns 0 or a negative errno, and logs what it saw. */
int example_serve(const char *adapter, u64 conn_qual);
int example_connect(const char *adapter, const struct sockaddr *server, u64 conn_qual, u32 rounds);
int run_case(const char *adapter, const char *name);

#endif
