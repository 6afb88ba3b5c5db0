/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The searches mark channels in a bit mask for each switch. One AND then gives a channel's unseen
 * successors, so a search takes a step for each channel and not for each turn.
 */
#include "route/turns.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static unsigned words_for(const struct route_graph *graph)
{
	return graph->port_max / 64 + 1;
}

int route_turns_reset(struct route_turns *turns, const struct route_graph *graph)
{
	route_turns_free(turns);
	turns->words = words_for(graph);
	turns->bits = calloc((size_t)graph->channel_count * turns->words + 1, sizeof(uint64_t));
	if (!turns->bits)
		return -ENOMEM;
	turns->channel_count = graph->channel_count;
	return 0;
}

void route_turns_clear(struct route_turns *turns)
{
	memset(turns->bits, 0, (size_t)turns->channel_count * turns->words * sizeof(uint64_t));
}

void route_turns_free(struct route_turns *turns)
{
	free(turns->bits);
	*turns = (struct route_turns){ 0 };
}

void route_turns_copy(struct route_turns *turns, const struct route_turns *from)
{
	memcpy(turns->bits, from->bits,
	       (size_t)turns->channel_count * turns->words * sizeof(uint64_t));
}

/* From a later switch a route may go anywhere but back; from an earlier, only to a later. */
static void add_turns_at(struct route_turns *turns, const struct route_graph *graph, uint32_t at,
			 const uint32_t *rank)
{
	uint64_t all[4] = { 0 }, later[4] = { 0 };

	route_for_each_link (out, graph, at) {
		all[out->port / 64] |= UINT64_C(1) << (out->port % 64);
		later[out->port / 64] |= (uint64_t)(rank[out->to] > rank[at]) << (out->port % 64);
	}
	route_for_each_link (in, graph, at) {
		uint64_t *bits = route_turns_word(turns, in->back, 0), ports[4];

		memcpy(ports, rank[in->to] > rank[at] ? all : later, sizeof(ports));
		route_for_each_link (out, graph, at)
			if (unlikely(out->to == in->to))
				ports[out->port / 64] &= ~(UINT64_C(1) << (out->port % 64));
		for (unsigned word = 0; word < turns->words; word++)
			bits[word] |= ports[word];
	}
}

int route_turns_add_order(struct route_turns *turns, const struct route_graph *graph,
			  const uint32_t *order)
{
	uint32_t *rank = calloc(graph->switch_count + 1, sizeof(*rank));

	if (!rank)
		return -ENOMEM;
	for (uint32_t i = 0; i < graph->switch_count; i++)
		rank[order[i]] = i;
	for (uint32_t at = 0; at < graph->switch_count; at++)
		add_turns_at(turns, graph, at, rank);
	free(rank);
	return 0;
}

void route_turns_merge(struct route_turns *turns, const struct route_turns *from)
{
	for (size_t i = 0; i < (size_t)turns->channel_count * turns->words; i++)
		turns->bits[i] |= from->bits[i];
}

void route_turns_drop(struct route_turns *turns, const struct route_graph *graph, uint32_t at,
		      uint8_t port)
{
	memset(route_turns_word(turns, route_channel(graph, at, port), 0), 0,
	       turns->words * sizeof(uint64_t));
	route_for_each_link (link, graph, at)
		route_turns_remove(turns, link->back, port);
}

int route_turn_search_init(struct route_turn_search *search, const struct route_graph *graph)
{
	size_t words = (size_t)graph->switch_count * words_for(graph) + 1;

	*search = (struct route_turn_search){
		.seen = calloc(words, sizeof(uint64_t)),
		.open = calloc(words, sizeof(uint64_t)),
		.stack = calloc(graph->link_count + 1, sizeof(uint32_t)),
	};
	if (search->seen && search->open && search->stack)
		return 0;
	route_turn_search_free(search);
	return -ENOMEM;
}

void route_turn_search_free(struct route_turn_search *search)
{
	free(search->seen);
	free(search->open);
	free(search->stack);
	*search = (struct route_turn_search){ 0 };
}

/* The first port that `channel` turns to and whose bit in `marks`, xored by `flip`, is set. */
static int first_turn(const struct route_turns *turns, uint32_t channel, const uint64_t *marks,
		      uint64_t flip)
{
	const uint64_t *bits = route_turns_word(turns, channel, 0);

	for (unsigned word = 0; word < turns->words; word++)
		if (bits[word] & (marks[word] ^ flip))
			return (int)word * 64 + __builtin_ctzll(bits[word] & (marks[word] ^ flip));
	return -1;
}

static void toggle(uint64_t *marks, unsigned words, uint32_t at, unsigned port)
{
	marks[(size_t)at * words + port / 64] ^= UINT64_C(1) << (port % 64);
}

static uint32_t cut_cycle(uint32_t *stack, uint32_t depth, uint32_t first)
{
	uint32_t start = 0;

	while (stack[start] != first)
		start++;
	memmove(stack, stack + start, (depth - start) * sizeof(*stack));
	return depth - start;
}

static uint32_t descend(const struct route_turns *turns, const struct route_graph *graph,
			struct route_turn_search *search, uint32_t origin, unsigned first_port)
{
	unsigned words = turns->words;
	uint32_t depth = 0;

	toggle(search->seen, words, origin, first_port);
	toggle(search->open, words, origin, first_port);
	search->stack[depth++] = route_channel(graph, origin, first_port);
	while (depth) {
		uint32_t channel = search->stack[depth - 1], at = graph->to[channel];
		int port = first_turn(turns, channel, &search->open[(size_t)at * words], 0);

		if (port >= 0)
			return cut_cycle(search->stack, depth, route_channel(graph, at, port));
		port = first_turn(turns, channel, &search->seen[(size_t)at * words], UINT64_MAX);
		if (port >= 0) {
			toggle(search->seen, words, at, port);
			toggle(search->open, words, at, port);
			search->stack[depth++] = route_channel(graph, at, port);
		} else {
			at = --depth ? graph->to[search->stack[depth - 1]] : origin;
			toggle(search->open, words, at, channel - graph->switches[at].channel);
		}
	}
	return 0;
}

uint32_t route_turns_find_cycle(const struct route_turns *turns, const struct route_graph *graph,
				struct route_turn_search *search)
{
	size_t size = (size_t)graph->switch_count * turns->words * sizeof(uint64_t);

	memset(search->seen, 0, size);
	memset(search->open, 0, size);
	for (uint32_t at = 0; at < graph->switch_count; at++) {
		const uint64_t *seen = &search->seen[(size_t)at * turns->words];

		route_for_each_link (link, graph, at) {
			uint32_t length;

			if (seen[link->port / 64] >> (link->port % 64) & 1)
				continue;
			length = descend(turns, graph, search, at, link->port);
			if (length)
				return length;
		}
	}
	return 0;
}

bool route_turns_would_loop(const struct route_turns *turns, const struct route_graph *graph,
			    struct route_turn_search *search, uint32_t channel, uint8_t port)
{
	unsigned words = turns->words;
	uint32_t count = 0;

	memset(search->seen, 0, (size_t)graph->switch_count * words * sizeof(uint64_t));
	toggle(search->seen, words, graph->to[channel], port);
	search->stack[count++] = route_channel(graph, graph->to[channel], port);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t at = graph->to[search->stack[i]];
		const uint64_t *bits = route_turns_word(turns, search->stack[i], 0);
		uint64_t *seen = &search->seen[(size_t)at * words];

		search->steps++;
		for (unsigned word = 0; word < words; word++) {
			uint64_t fresh = bits[word] & ~seen[word];

			seen[word] |= fresh;
			for (; fresh; fresh &= fresh - 1) {
				uint32_t next = route_channel(graph, at, word * 64) +
						(uint32_t)__builtin_ctzll(fresh);

				if (next == channel)
					return true;
				search->stack[count++] = next;
			}
		}
	}
	return false;
}
