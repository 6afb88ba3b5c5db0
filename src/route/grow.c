/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/grow.h"

#include "base/random.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NO_OFFER UINT64_MAX

enum {
	SWITCH_BITS = 20, /* at the low end of an offer */
	HOPS_MAX = 0x3fff,
	DEPTH_MAX = 0x3f,
	DETOUR_TRIES = 16,
	SIBLINGS = 8,
};

int route_grower_init(struct route_grower *grower)
{
	const struct route_graph *graph = grower->graph;
	size_t size = graph->switch_count + 1;

	if (size >> SWITCH_BITS)
		return -ENOMEM;
	grower->twigs = calloc(size, sizeof(*grower->twigs));
	grower->loosened = calloc(size, sizeof(*grower->loosened));
	grower->seen = calloc(size, sizeof(*grower->seen));
	grower->stack = calloc(size, sizeof(*grower->stack));
	grower->came_from = reallocarray(NULL, graph->channel_count + 1, sizeof(uint32_t));
	grower->frontier = reallocarray(NULL, graph->channel_count + 1, sizeof(uint32_t));
	/* A link makes one offer, and its refusal one more. */
	grower->offers.keys =
		reallocarray(NULL, 2 * (size_t)graph->link_count + size, sizeof(uint64_t));
	return grower->twigs && grower->loosened && grower->seen && grower->stack &&
			       grower->came_from && grower->frontier && grower->offers.keys
		       ? 0
		       : -ENOMEM;
}

void route_grower_free(struct route_grower *grower)
{
	free(grower->offers.keys);
	free(grower->frontier);
	free(grower->came_from);
	free(grower->stack);
	free(grower->seen);
	free(grower->loosened);
	free(grower->twigs);
}

static void set_state(struct route_grower *self, uint32_t at, enum route_twig_state state)
{
	if (self->twigs[at].state == ROUTE_TWIG_UNSEEN)
		self->seen[self->seen_count++] = at;
	self->loose_count +=
		(state == ROUTE_TWIG_LOOSE) - (self->twigs[at].state == ROUTE_TWIG_LOOSE);
	self->twigs[at].state = (uint8_t)state;
}

static void note_loosened(struct route_grower *self, uint32_t at)
{
	if (!self->twigs[at].was_loose)
		self->loosened[self->loosened_count++] = at;
	self->twigs[at].was_loose = true;
}

void route_grower_begin(struct route_grower *grower, uint32_t lid)
{
	const struct route_home *homes = grower->graph->homes;

	while (grower->seen_count)
		grower->twigs[grower->seen[--grower->seen_count]] = (struct route_twig){ 0 };
	grower->loosened_count = 0;
	grower->loose_count = 0;
	grower->carries_data = false;
	grower->lid = lid;
	grower->home = homes[lid];
	for (grower->siblings = 1; grower->siblings < SIBLINGS; grower->siblings *= 2)
		if (!route_home_equal(homes[lid ^ grower->siblings], homes[lid]))
			break;
	set_state(grower, grower->home.at, ROUTE_TWIG_PINNED);
	grower->twigs[grower->home.at].port = grower->home.port;
}

static uint8_t old_port(const struct route_grower *self, uint32_t at)
{
	return self->rows[at][self->lid];
}

static uint8_t exit_port(const struct route_grower *self, uint32_t at)
{
	return self->twigs[at].state == ROUTE_TWIG_UNSEEN ? old_port(self, at)
							  : self->twigs[at].port;
}

static bool is_loose(const struct route_grower *self, uint32_t at)
{
	return self->twigs[at].state == ROUTE_TWIG_LOOSE;
}

static void make_loose(struct route_grower *self, uint32_t at, unsigned depth)
{
	struct route_twig *twig = &self->twigs[at];

	set_state(self, at, ROUTE_TWIG_LOOSE);
	note_loosened(self, at);
	twig->depth = (uint8_t)MIN(depth, DEPTH_MAX);
	twig->flow = self->home.port ? self->graph->switches[at].adapter_count : 0;
	self->carries_data |= twig->flow != 0;
}

void route_grower_loosen(struct route_grower *grower, uint32_t at)
{
	uint32_t *queue = grower->stack, count = 0;

	if (at == grower->home.at || is_loose(grower, at))
		return;
	make_loose(grower, at, 0);
	queue[count++] = at;
	for (uint32_t i = 0; i < count; i++) {
		route_for_each_link (link, grower->graph, queue[i]) {
			if (is_loose(grower, link->to) ||
			    exit_port(grower, link->to) != link->back_port)
				continue;
			make_loose(grower, link->to, grower->twigs[queue[i]].depth + 1U);
			grower->twigs[link->to].parent = queue[i];
			queue[count++] = link->to;
		}
	}
	while (--count) {
		const struct route_twig *twig = &grower->twigs[queue[count]];

		grower->twigs[twig->parent].flow += twig->flow;
	}
}

/* The next switch must be joined. */
static void join(struct route_grower *self, uint32_t at, uint8_t port)
{
	uint32_t next = self->graph->to[route_channel(self->graph, at, port)];
	struct route_twig *twig = &self->twigs[at];

	set_state(self, at, ROUTE_TWIG_JOINED);
	twig->port = port;
	twig->parent = next;
	twig->hops = (uint16_t)MIN(self->twigs[next].hops + 1, HOPS_MAX);
}

/* Measures the sound route of a switch that is not loose. */
static const struct route_twig *look_at(struct route_grower *self, uint32_t origin)
{
	uint32_t depth = 0;

	for (uint32_t at = origin; self->twigs[at].state == ROUTE_TWIG_UNSEEN;
	     at = route_next(self->graph, at, old_port(self, at)))
		self->stack[depth++] = at;
	while (depth--)
		join(self, self->stack[depth], old_port(self, self->stack[depth]));
	return &self->twigs[origin];
}

/* The rank of the way from a loose switch to a neighbour that is not. The lowest is the best. */
static inline uint64_t offer_of(struct route_grower *self, uint32_t at, uint8_t port, uint32_t to)
{
	uint32_t channel = route_channel(self->graph, at, port);
	const struct route_twig *next = look_at(self, to);
	uint64_t moves = port != old_port(self, at), offer;
	bool new_turn =
		to != self->home.at && !route_turns_has(&self->gate->open, channel, next->port);

	if (new_turn && route_gate_is_refused(self->gate, channel, next->port))
		return NO_OFFER;
	if (self->carries_data)
		offer = (uint64_t)next->hops << 1 | moves;
	else
		offer = moves << 20 | (uint64_t)self->twigs[at].depth << 14 | next->hops;
	offer = ((uint64_t)(new_turn && self->shun_new_turns) << 21 | offer) << 1 | new_turn;

	/* Unusual turns get in each other's way least if they are all at one switch. */
	offer = offer << SWITCH_BITS | (new_turn && !self->carries_data ? to : 0);
	return offer << SWITCH_BITS | at;
}

/* Notes an offer if it is the best so far, and says whether it is. */
static inline bool consider(struct route_grower *self, uint32_t at, uint8_t port, uint32_t to)
{
	uint64_t offer = offer_of(self, at, port, to);

	if (offer >= self->twigs[at].offer)
		return false;
	self->twigs[at].offer = offer;
	self->twigs[at].port = port;
	return true;
}

static void collect_offers(struct route_grower *self, uint32_t at)
{
	self->twigs[at].offer = NO_OFFER;
	route_for_each_link (link, self->graph, at)
		if (!is_loose(self, link->to))
			consider(self, at, link->port, link->to);
	if (self->twigs[at].offer != NO_OFFER)
		route_heap_push(&self->offers, self->twigs[at].offer);
}

static void collect_all_offers(struct route_grower *self)
{
	self->offers.count = 0;
	for (uint32_t i = 0; i < self->loosened_count; i++)
		if (is_loose(self, self->loosened[i]))
			collect_offers(self, self->loosened[i]);
}

static float toll_via(const struct route_grower *self, uint32_t at, const struct route_link *link)
{
	uint32_t channel = route_channel(self->graph, at, link->port);
	float toll = route_toll(self->tolls, channel, self->load[channel], 0);

	for (uint32_t other = 1; other < self->siblings; other++)
		if (self->rows[at][self->lid ^ other] == link->port)
			toll += 4 * (float)self->siblings * self->tolls->full;
	for (at = link->to; at != self->home.at; at = self->twigs[at].parent) {
		channel = route_channel(self->graph, at, self->twigs[at].port);
		toll += route_toll(self->tolls, channel, self->load[channel], 0);
	}
	return toll;
}

/* Of the ports whose offers are as good as the best, takes the cheapest, or else one by lot. */
static uint8_t choose_port(struct route_grower *self, uint32_t at)
{
	const struct route_switch *own = &self->graph->switches[at];
	uint32_t index = (uint32_t)(random_mix(self->lid) % own->link_count);
	uint8_t port = self->twigs[at].port;
	float least = INFINITY;

	if (port == old_port(self, at))
		return port;
	for (unsigned left = own->link_count; left--;
	     index = index ? index - 1 : own->link_count - 1U) {
		const struct route_link *link = &self->graph->links[own->first_link + index];
		float toll;

		if (is_loose(self, link->to) ||
		    offer_of(self, at, link->port, link->to) != self->twigs[at].offer)
			continue;
		if (!self->carries_data)
			return link->port;
		toll = toll_via(self, at, link);
		if (toll < least) {
			least = toll;
			port = link->port;
		}
	}
	return least < INFINITY ? port : IB_PORT_NONE;
}

static bool may_enter(struct route_grower *self, uint32_t channel)
{
	uint32_t to = self->graph->to[channel];

	return to == self->home.at || route_gate_pass(self->gate, channel, exit_port(self, to));
}

/* Until the tree is whole, a switch that moves is expected to bring its former routes along. */
static void reserve(struct route_grower *self, uint32_t origin, float routes)
{
	self->twigs[origin].reserved += routes;
	for (uint32_t at = origin; routes != 0 && at != self->home.at; at = self->twigs[at].parent)
		self->load[route_channel(self->graph, at, self->twigs[at].port)] += routes;
}

/* Adds to the queue the switches that can keep their old routes through those in it. */
static uint32_t rejoin_followers(struct route_grower *self, uint32_t *queue, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		uint8_t port = self->twigs[queue[i]].port;

		route_for_each_link (link, self->graph, queue[i]) {
			if (!is_loose(self, link->to) ||
			    old_port(self, link->to) != link->back_port ||
			    !route_turns_has(&self->gate->open, link->back, port))
				continue;
			join(self, link->to, link->back_port);
			queue[count++] = link->to;
		}
	}
	return count;
}

/* Makes the offers of the switches in the queue, from whichever side has fewer. */
static void spread_offers(struct route_grower *self, const uint32_t *queue, uint32_t count)
{
	if (self->loose_count < count) {
		collect_all_offers(self);
		return;
	}
	for (uint32_t i = 0; i < count; i++) {
		route_for_each_link (link, self->graph, queue[i])
			if (is_loose(self, link->to) &&
			    consider(self, link->to, link->back_port, queue[i]))
				route_heap_push(&self->offers, self->twigs[link->to].offer);
	}
}

static void take_offer(struct route_grower *self, uint32_t at)
{
	uint32_t *joined = self->frontier;
	uint8_t port = choose_port(self, at);

	if (port == IB_PORT_NONE || !may_enter(self, route_channel(self->graph, at, port))) {
		collect_offers(self, at);
		return;
	}
	join(self, at, port);
	if (port != old_port(self, at))
		reserve(self, at, (float)self->twigs[at].flow);
	joined[0] = at;
	spread_offers(self, joined, self->carries_data ? 1 : rejoin_followers(self, joined, 1));
}

/* Dijkstra's algorithm. Returns a switch that is still loose, or ROUTE_NONE. */
static uint32_t join_best_first(struct route_grower *self)
{
	uint32_t stuck = ROUTE_NONE;

	collect_all_offers(self);
	while (self->offers.count && self->loose_count) {
		uint64_t offer = route_heap_pop(&self->offers);
		uint32_t at = offer & ((1U << SWITCH_BITS) - 1);

		if (is_loose(self, at) && offer == self->twigs[at].offer)
			take_offer(self, at);
	}
	for (uint32_t i = self->loosened_count; i--;) {
		uint32_t at = self->loosened[i];

		if (is_loose(self, at))
			stuck = at;
		else
			reserve(self, at, -self->twigs[at].reserved);
	}
	return stuck;
}

/* A detour is a chain of channels, linked backwards by came_from. The first links to itself. */
static bool detour_leaves(const struct route_grower *self, uint32_t last, uint32_t at)
{
	for (uint32_t channel = last;; channel = self->came_from[channel]) {
		if (self->graph->to[self->graph->back[channel]] == at)
			return true;
		if (self->came_from[channel] == channel)
			return false;
	}
}

static bool detour_can_end(const struct route_grower *self, uint32_t last)
{
	uint32_t at = self->graph->to[last];

	if (at == self->home.at)
		return true;
	if (is_loose(self, at) || route_gate_is_refused(self->gate, last, exit_port(self, at)))
		return false;
	for (; at != self->home.at; at = route_next(self->graph, at, exit_port(self, at)))
		if (detour_leaves(self, last, at))
			return false;
	return true;
}

/* Searches over channels, as if switches that are not pinned had not chosen yet. */
static uint32_t find_detour(struct route_grower *self, uint32_t origin)
{
	const struct route_graph *graph = self->graph;
	uint32_t count = 0;

	memset(self->came_from, 0xff, graph->channel_count * sizeof(*self->came_from));
	route_for_each_link (link, graph, origin) {
		uint32_t channel = route_channel(graph, origin, link->port);

		self->came_from[channel] = channel;
		self->frontier[count++] = channel;
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t channel = self->frontier[i], at = graph->to[channel];

		if (detour_can_end(self, channel))
			return channel;
		if (self->twigs[at].state == ROUTE_TWIG_PINNED)
			continue;
		route_for_each_link (link, graph, at) {
			uint32_t next = route_channel(graph, at, link->port);

			if (self->came_from[next] != ROUTE_NONE ||
			    detour_leaves(self, channel, link->to) ||
			    !route_gate_pass(self->gate, channel, link->port))
				continue;
			self->came_from[next] = channel;
			self->frontier[count++] = next;
		}
	}
	return ROUTE_NONE;
}

static void take_detour(struct route_grower *self, uint32_t last)
{
	const struct route_graph *graph = self->graph;
	uint32_t channel, at;

	look_at(self, graph->to[last]);
	for (channel = last; self->came_from[channel] != channel;
	     channel = self->came_from[channel])
		route_grower_loosen(self, graph->to[self->came_from[channel]]);
	for (channel = last;; channel = self->came_from[channel]) {
		at = graph->to[graph->back[channel]];
		join(self, at, (uint8_t)(channel - graph->switches[at].channel));
		if (self->came_from[channel] == channel)
			break;
	}
	for (; at != self->home.at; at = route_next(graph, at, self->twigs[at].port))
		self->twigs[at].state = ROUTE_TWIG_PINNED;
}

/* Each detour pins at least one more switch, so this ends. */
bool route_grower_grow(struct route_grower *grower)
{
	uint32_t stuck;

	while ((stuck = join_best_first(grower)) != ROUTE_NONE) {
		uint32_t last;
		unsigned tries = 0;

		do {
			last = tries++ < DETOUR_TRIES ? find_detour(grower, stuck) : ROUTE_NONE;
			if (last == ROUTE_NONE)
				return false;
		} while (!may_enter(grower, last));
		take_detour(grower, last);
	}
	return true;
}
