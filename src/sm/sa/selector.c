/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sa/selector.h"

enum {
	RATE_SLOWEST = 2,
	RATE_LAST_8B10B = 10,
	RATE_LAST_ORIGINAL = 18,
};

static uint32_t without_8b10b(uint32_t mbps)
{
	return mbps / 10 * 8;
}

uint32_t sa_rate_mbps(uint8_t rate)
{
	uint32_t mbps = ib_rate_to_mbps(rate);

	return rate <= RATE_LAST_8B10B ? without_8b10b(mbps) : mbps;
}

uint32_t sa_link_mbps(unsigned lanes, enum ib_speed speed)
{
	uint32_t mbps = ib_link_mbps(lanes, speed);

	return speed <= IB_FDR10 ? without_8b10b(mbps) : mbps;
}

uint8_t sa_rate_code(uint32_t mbps)
{
	uint8_t best = RATE_SLOWEST;
	uint32_t best_mbps = 0, rate_mbps;

	for (uint8_t rate = best; (rate_mbps = sa_rate_mbps(rate)); rate++) {
		if (rate_mbps == mbps)
			return rate;
		if (rate_mbps < mbps && rate_mbps > best_mbps) {
			best = rate;
			best_mbps = rate_mbps;
		}
	}
	return best;
}

uint8_t sa_rate_original(uint8_t rate)
{
	while (rate > RATE_LAST_ORIGINAL)
		rate = ib_rate_from_mbps(ib_rate_to_mbps(rate) - 1);
	return rate;
}

/* A number that grows with the quantity, which rate codes do not; 0 if the code does not exist. */
static uint32_t magnitude(enum sa_quantity quantity, uint8_t code)
{
	if (quantity == SA_RATE)
		return sa_rate_mbps(code);
	if (quantity == SA_MTU)
		return code <= SA_MTU_MAX ? code : 0;
	return code + 1U;
}

bool sa_wish_is_valid(enum sa_quantity quantity, uint8_t wish)
{
	return wish >= SA_BEST || magnitude(quantity, sa_code(wish));
}

bool sa_wish_admits(enum sa_quantity quantity, uint8_t wish, uint8_t code)
{
	uint32_t have = magnitude(quantity, code), asked = magnitude(quantity, sa_code(wish));

	switch (wish >> UMAD_SA_SELECTOR_SHIFT) {
	case UMAD_SA_SELECTOR_GREATER_THAN:
		return have > asked;
	case UMAD_SA_SELECTOR_LESS_THAN:
		return have < asked;
	case UMAD_SA_SELECTOR_EXACTLY:
		return have == asked;
	default:
		return true;
	}
}

int sa_wish_grant(enum sa_quantity quantity, uint8_t wish, uint8_t limit)
{
	uint32_t most = magnitude(quantity, limit), best = 0;
	int granted = -1;

	if (sa_wish_admits(quantity, wish, limit))
		return limit;
	for (int code = 0; code <= UMAD_SA_RATE_MTU_PKT_LIFE_MASK; code++) {
		uint32_t value = magnitude(quantity, code);

		if (value > best && value < most && sa_wish_admits(quantity, wish, code)) {
			best = value;
			granted = code;
		}
	}
	return granted;
}
