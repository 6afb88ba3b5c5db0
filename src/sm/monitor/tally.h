/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Running totals of a port's counters, from devices that stop counting at a counter's largest
 * value and that anybody may clear. No I/O.
 */
#pragma once

#include "ib/perf.h"

/* The order is that of PortCounters. */
enum sm_counter {
	SM_COUNTER_SYMBOL_ERRORS,
	SM_COUNTER_LINK_RECOVERIES,
	SM_COUNTER_LINK_DOWNED,
	SM_COUNTER_RCV_ERRORS,
	SM_COUNTER_RCV_REMOTE_ERRORS,
	SM_COUNTER_RCV_RELAY_ERRORS,
	SM_COUNTER_XMIT_DISCARDS,
	SM_COUNTER_XMIT_CONSTRAINT_ERRORS,
	SM_COUNTER_RCV_CONSTRAINT_ERRORS,
	SM_COUNTER_INTEGRITY_ERRORS,
	SM_COUNTER_BUFFER_OVERRUNS,
	SM_COUNTER_VL15_DROPPED,
	SM_COUNTER_XMIT_WORDS, /* of four bytes; the counters before this one are errors */
	SM_COUNTER_RCV_WORDS,
	SM_COUNTER_XMIT_PACKETS,
	SM_COUNTER_RCV_PACKETS,
	SM_COUNTER_XMIT_WAIT,
	SM_COUNTER_COUNT,
};

/* Such as "symbol_errors". These names are published, so they stay. */
const char *sm_counter_name(enum sm_counter counter);

struct sm_port_counters {
	/* They start at what the device held, and never fall. */
	uint64_t totals[SM_COUNTER_COUNT];
	uint64_t sampled_ms; /* by clock_now_ms(); 0 if the port has never answered */
	uint32_t saturated;  /* a bit for each counter whose total may have missed some */
	uint32_t resets;     /* how often the device restarted, or somebody else cleared it */
};

/* Starts as zeros. */
struct tally {
	struct sm_port_counters counters;
	uint64_t last[SM_COUNTER_COUNT]; /* as the device gave them */
	uint64_t reset_round;
};

/* One reading: a value and its limit for each counter in `present`, a set of bits. */
struct tally_sample {
	uint64_t values[SM_COUNTER_COUNT], limits[SM_COUNTER_COUNT];
	uint32_t present;
};

/* `capabilities` is ClassPortInfo's mask. A counter that has a wide form is taken from that. */
struct tally_sample tally_read_basic(const struct ib_port_counters *wire, uint16_t capabilities);
struct tally_sample tally_read_extended(const struct ib_port_counters_extended *wire);
bool tally_has_extended(uint16_t capabilities);

/*
 * Adds what has been counted since the last sample. Returns the counters that need clearing. Rounds
 * count from 1, and the samples of one round show one reset at most.
 */
uint32_t tally_add(struct tally *tally, const struct tally_sample *sample, uint64_t round);

/* Takes the reading that came back from clearing those counters. */
void tally_cleared(struct tally *tally, const struct tally_sample *sample, uint32_t cleared);
