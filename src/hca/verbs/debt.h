/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A program that polls and gets a message often replies at once. So one acknowledgement at a time
 * is put off until the program's next call, where it can ride on the reply: an exchange then moves
 * one cache line each way instead of two.
 *
 * The program may never make that call. The acknowledgement therefore also stands in the segment,
 * which outlives the process, and a requester that tires of waiting collects it from there.
 */
#pragma once

#include "hca/verbs/qp.h"

/* Puts off the acknowledgement of `psn`, or returns false if it must be sent now. */
bool debt_incur(struct qp *qp, uint32_t psn);

/* Adds it to a request of the debtor's that has no immediate data. */
void debt_pay_with(struct packet *request);

/* Sends it by itself, if there is one. Call engine_finish() afterwards. */
void debt_pay(void);

/* Takes what one peer, or every peer, owes to this process. */
void debt_collect(const struct peer *peer);
void debts_collect(void);
