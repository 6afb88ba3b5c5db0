/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* DAT 2.0 for user programs (uDAPL). See weft-dat(3). Link with -ldat2. */
#ifndef _UDAT_H_
#define _UDAT_H_

#include <dat2/dat.h>

#endif
