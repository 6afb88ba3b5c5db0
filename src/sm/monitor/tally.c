/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/monitor/tally.h"

#include <endian.h>

enum {
	CAP_EXTENDED_WITHOUT_IETF = 1 << 10,
	TRAFFIC = 0xf << SM_COUNTER_XMIT_WORDS,
};

const char *sm_counter_name(enum sm_counter counter)
{
	static const char *const names[SM_COUNTER_COUNT] = {
		"symbol_errors",
		"link_recoveries",
		"link_downed",
		"rcv_errors",
		"rcv_remote_errors",
		"rcv_relay_errors",
		"xmit_discards",
		"xmit_constraint_errors",
		"rcv_constraint_errors",
		"integrity_errors",
		"buffer_overruns",
		"vl15_dropped",
		"xmit_words",
		"rcv_words",
		"xmit_packets",
		"rcv_packets",
		"xmit_wait",
	};

	return names[counter];
}

bool tally_has_extended(uint16_t capabilities)
{
	return capabilities & (IB_PERF_CAP_EXTENDED | CAP_EXTENDED_WITHOUT_IETF);
}

struct tally_sample tally_read_basic(const struct ib_port_counters *wire, uint16_t capabilities)
{
	struct tally_sample sample = {
		.values = { be16toh(wire->symbol_errors), wire->link_recoveries, wire->link_downed,
			    be16toh(wire->rcv_errors), be16toh(wire->rcv_remote_errors),
			    be16toh(wire->rcv_relay_errors), be16toh(wire->xmit_discards),
			    wire->xmit_constraint_errors, wire->rcv_constraint_errors,
			    wire->integrity_overruns >> 4, wire->integrity_overruns & 0xf,
			    be16toh(wire->vl15_dropped), be32toh(wire->xmit_data),
			    be32toh(wire->rcv_data), be32toh(wire->xmit_packets),
			    be32toh(wire->rcv_packets), be32toh(wire->xmit_wait) },
		.limits = { UINT16_MAX, UINT8_MAX, UINT8_MAX, UINT16_MAX, UINT16_MAX, UINT16_MAX,
			    UINT16_MAX, UINT8_MAX, UINT8_MAX, 0xf, 0xf, UINT16_MAX, UINT32_MAX,
			    UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX },
		.present = (1U << SM_COUNTER_XMIT_WAIT) - 1,
	};

	if (capabilities & IB_PERF_CAP_XMIT_WAIT)
		sample.present |= 1U << SM_COUNTER_XMIT_WAIT;
	if (tally_has_extended(capabilities))
		sample.present &= ~(uint32_t)TRAFFIC;
	return sample;
}

struct tally_sample tally_read_extended(const struct ib_port_counters_extended *wire)
{
	struct tally_sample sample = { .present = TRAFFIC };

	for (unsigned i = IB_EXTENDED_XMIT_DATA; i <= IB_EXTENDED_RCV_PACKETS; i++) {
		sample.values[SM_COUNTER_XMIT_WORDS + i] = be64toh(wire->counters[i]);
		sample.limits[SM_COUNTER_XMIT_WORDS + i] = UINT64_MAX;
	}
	return sample;
}

uint32_t tally_add(struct tally *tally, const struct tally_sample *sample, uint64_t round)
{
	uint32_t full = 0;
	bool reset = false;

	for (unsigned i = 0; i < SM_COUNTER_COUNT; i++) {
		uint64_t value = sample->values[i], *total = &tally->counters.totals[i];
		uint64_t rise = value < tally->last[i] ? value : value - tally->last[i];

		if (!(sample->present >> i & 1))
			continue;
		reset |= value < tally->last[i];
		*total += MIN(rise, UINT64_MAX - *total);
		tally->last[i] = value;
		if (value == sample->limits[i] || *total == UINT64_MAX)
			tally->counters.saturated |= 1U << i;
		full |= (uint32_t)(value > sample->limits[i] / 2) << i;
	}
	if (reset && tally->reset_round != round) {
		tally->reset_round = round;
		tally->counters.resets++;
	}
	return full;
}

void tally_cleared(struct tally *tally, const struct tally_sample *sample, uint32_t cleared)
{
	/* A device that ignores the Set must not have its old count added again. */
	for (unsigned i = 0; i < SM_COUNTER_COUNT; i++) {
		if ((cleared >> i & 1) && sample->values[i] < tally->last[i])
			tally->last[i] = 0;
	}
}
