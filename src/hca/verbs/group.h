/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The multicast groups to which queue pairs are attached. */
#pragma once

#include "hca/verbs/qp.h"

/* Gives a multicast packet to each queue pair that listens to its group on its port. */
void groups_receive(const struct packet *packet, const void *payload);

void groups_leave_all(struct qp *qp);
void groups_forget(void);
