/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * OpenSM's dump files, for the tools that read them. A service writes them from a snapshot after
 * each SUBNET UP: opensm-subnet.lst if a folder is set, and the tables too with log flag 0x40.
 */
#pragma once

#include "sm/manager.h"

extern const struct sm_service sm_dump_service;
