/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "ib/link.h"

static const struct {
	const char *name;
	uint32_t lane_mbps;
} speeds[IB_SPEED_COUNT] = {
	[IB_SDR] = { "SDR", 2500 },	 [IB_DDR] = { "DDR", 5000 },   [IB_QDR] = { "QDR", 10000 },
	[IB_FDR10] = { "FDR10", 10000 }, [IB_FDR] = { "FDR", 14000 },  [IB_EDR] = { "EDR", 25000 },
	[IB_HDR] = { "HDR", 50000 },	 [IB_NDR] = { "NDR", 100000 }, [IB_XDR] = { "XDR", 200000 },
};

static const uint32_t rates_mbps[] = {
	[2] = 2500,    [3] = 10000,   [4] = 30000,   [5] = 5000,    [6] = 20000,    [7] = 40000,
	[8] = 60000,   [9] = 80000,   [10] = 120000, [11] = 14000,  [12] = 56000,   [13] = 112000,
	[14] = 168000, [15] = 25000,  [16] = 100000, [17] = 200000, [18] = 300000,  [19] = 28000,
	[20] = 50000,  [21] = 400000, [22] = 600000, [23] = 800000, [24] = 1200000,
};

/* Indexed by the position of the width's bit. */
static const uint8_t width_lanes[] = { 1, 4, 8, 12, 2 };

const char *ib_speed_name(enum ib_speed speed)
{
	return speeds[speed].name;
}

uint32_t ib_link_mbps(unsigned lanes, enum ib_speed speed)
{
	return lanes * speeds[speed].lane_mbps;
}

uint8_t ib_rate_from_mbps(uint32_t mbps)
{
	size_t best = 2;

	for (size_t rate = best; rate < ARRAY_SIZE(rates_mbps); rate++) {
		if (rates_mbps[rate] <= mbps && rates_mbps[rate] > rates_mbps[best])
			best = rate;
	}
	return (uint8_t)best;
}

uint32_t ib_rate_to_mbps(uint8_t rate)
{
	return rate < ARRAY_SIZE(rates_mbps) ? rates_mbps[rate] : 0;
}

uint8_t ib_width_from_lanes(unsigned lanes)
{
	for (size_t bit = 0; bit < ARRAY_SIZE(width_lanes); bit++) {
		if (width_lanes[bit] == lanes)
			return (uint8_t)(1U << bit);
	}
	return 0;
}

unsigned ib_width_to_lanes(uint8_t width)
{
	for (size_t bit = 0; bit < ARRAY_SIZE(width_lanes); bit++) {
		if (width == 1U << bit)
			return width_lanes[bit];
	}
	return 0;
}
