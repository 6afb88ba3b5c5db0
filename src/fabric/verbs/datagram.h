/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The datagrams that need the daemon: multicast, and those between queue pairs and MAD agents. */
#pragma once

#include "fabric/fabric.h"

int verbs_join(struct fabric_request *request);
int verbs_leave(struct fabric_request *request);
int verbs_find_members(struct fabric_request *request);
int verbs_send_mad(struct fabric_request *request);

/* Hands an agent's MAD to the process that has its destination queue pair. */
void verbs_deliver_mad(struct fabric *fabric, uint32_t port, const struct wire_packet *packet);
