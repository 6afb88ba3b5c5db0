/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For providers. */
#include <dat2/dat_redirection.h>
