/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What dat_ia_open() asks the registry for. */
#ifndef _UDAT_CONFIG_H_
#define _UDAT_CONFIG_H_

#define DAT_VERSION_MAJOR 2
#define DAT_VERSION_MINOR 0

/* Weft's providers are thread-safe either way. Others open only for what their dat.conf says. */
#ifndef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE
#endif

#ifndef DAT_EXTENSIONS
#define DAT_EXTENSIONS 1
#endif

#endif
