/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* rdma/hub.h between hubs in this process. Every greeting and message passes through tamper(). */
#pragma once

#include "tamper.h"

/*
 * The target defines this: a message's kind for tamper(), from 1, since greetings and refusals are
 * 0. It may read TAMPER_MESSAGE_MAX bytes.
 */
unsigned tampered_hub_kind(const void *message, bool from_caller);
