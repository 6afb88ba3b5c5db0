/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* MTU, rate and packet lifetime, which a query asks for with a selector and a code in one byte. */
#pragma once

#include "ib/sa.h"

enum sa_quantity {
	SA_MTU,
	SA_RATE,
	SA_LIFE,
};

enum {
	SA_BEST = UMAD_SA_SELECTOR_LARGEST_AVAIL << UMAD_SA_SELECTOR_SHIFT,
	SA_MTU_MAX = 5,
};

static inline uint8_t sa_code(uint8_t selected)
{
	return umad_sa_get_rate_mtu_or_life(selected);
}

static inline uint8_t sa_exactly(uint8_t code)
{
	return umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, code);
}

/* Whether the code exists. With SA_BEST the code does not count. */
bool sa_wish_is_valid(enum sa_quantity quantity, uint8_t wish);

/* Whether a fixed value fulfils the wish. */
bool sa_wish_admits(enum sa_quantity quantity, uint8_t wish, uint8_t code);

/* The largest code up to `limit` that fulfils the wish, or -1. */
int sa_wish_grant(enum sa_quantity quantity, uint8_t wish, uint8_t limit);

/*
 * The SA compares rates by the data that they carry. Up to QDR that is four fifths of the nominal
 * rate, so "100 Gb/s" is faster than "120 Gb/s". An unknown code gives 0.
 */
uint32_t sa_rate_mbps(uint8_t rate);
uint32_t sa_link_mbps(unsigned lanes, enum ib_speed speed);

/* The code of the highest rate up to `mbps`. */
uint8_t sa_rate_code(uint32_t mbps);

/* The rate itself if the first extended speeds had it, else the next lower one that they had. */
uint8_t sa_rate_original(uint8_t rate);
