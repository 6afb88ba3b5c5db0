/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/balance.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A move must gain this share of the cost, or rounding errors would keep routes wandering. */
#define GAIN_MIN 1e-4F

enum {
	REJECTIONS_MAX = 3
};

int route_balancer_init(struct route_balancer *balancer, const struct route_graph *graph)
{
	*balancer = (struct route_balancer){
		.graph = graph,
		.load = calloc(graph->channel_count + 1, sizeof(float)),
		.price = calloc(graph->channel_count + 1, sizeof(float)),
		.nearest = calloc(graph->switch_count + 1, sizeof(uint32_t)),
		.hops = calloc(graph->switch_count + 1, sizeof(uint32_t)),
		.inward = calloc(graph->link_count + 1, sizeof(struct route_link)),
		.inward_count = calloc(graph->switch_count + 1, 1),
		.entering = calloc(graph->switch_count + 1, 1),
		.tariffs = calloc(graph->switch_count + 1, sizeof(struct route_tariff)),
		.flow = calloc(graph->switch_count + 1, sizeof(float)),
		.cost = calloc(graph->switch_count + 1, sizeof(float)),
	};
	if (!balancer->load || !balancer->price || !balancer->nearest || !balancer->hops ||
	    !balancer->inward || !balancer->inward_count || !balancer->entering ||
	    !balancer->tariffs || !balancer->flow || !balancer->cost ||
	    route_gate_init(&balancer->gate, graph) || route_tolls_init(&balancer->tolls, graph))
		return -ENOMEM;
	balancer->nearest[0] = ROUTE_NONE;
	return route_trace_init(&balancer->trace, graph);
}

void route_balancer_free(struct route_balancer *balancer)
{
	route_trace_free(&balancer->trace);
	route_tolls_free(&balancer->tolls);
	route_gate_free(&balancer->gate);
	free(balancer->cost);
	free(balancer->flow);
	free(balancer->tariffs);
	free(balancer->entering);
	free(balancer->inward_count);
	free(balancer->inward);
	free(balancer->hops);
	free(balancer->nearest);
	free(balancer->price);
	free(balancer->load);
}

void route_balancer_reprice(struct route_balancer *balancer)
{
	for (uint32_t channel = 0; channel < balancer->graph->channel_count; channel++)
		balancer->price[channel] =
			route_toll(&balancer->tolls, channel, balancer->load[channel], 0);
}

void route_balancer_unload(struct route_balancer *balancer)
{
	memset(balancer->load, 0, balancer->graph->channel_count * sizeof(*balancer->load));
	route_balancer_reprice(balancer);
}

static uint32_t exit_channel(const struct route_balancer *self, uint32_t at)
{
	return route_channel(self->graph, at, self->column[at]);
}

static bool is_overloaded(const struct route_balancer *self, uint32_t channel)
{
	return self->load[channel] * self->tolls.weight[channel] > self->tolls.threshold;
}

void route_balancer_take(struct route_balancer *balancer, uint8_t *column, struct route_home home)
{
	const struct route_graph *graph = balancer->graph;
	const struct route_trace *trace = &balancer->trace;
	float *flow = balancer->flow;

	balancer->column = column;
	balancer->home = home.at;
	route_trace_column(&balancer->trace, graph, column, home);
	for (uint32_t at = 0; at < graph->switch_count; at++)
		flow[at] = home.port ? (float)graph->switches[at].adapter_count : 0;
	for (uint32_t i = trace->count; i-- > 1;)
		flow[trace->next[trace->order[i]]] += flow[trace->order[i]];
}

void route_balancer_count(struct route_balancer *balancer, float sign)
{
	for (uint32_t i = 1; i < balancer->trace.count; i++) {
		uint32_t at = balancer->trace.order[i];

		route_balancer_add_load(balancer, exit_channel(balancer, at),
					sign * balancer->flow[at]);
	}
}

bool route_balancer_is_crowded(const struct route_balancer *balancer)
{
	for (uint32_t i = 1; i < balancer->trace.count; i++) {
		uint32_t at = balancer->trace.order[i];

		if (balancer->flow[at] > 0 && is_overloaded(balancer, exit_channel(balancer, at)))
			return true;
	}
	return false;
}

void route_balancer_open_turns(struct route_balancer *balancer)
{
	for (uint32_t i = 1; i < balancer->trace.count; i++) {
		uint32_t at = balancer->trace.order[i], next = balancer->trace.next[at];

		if (next != balancer->home)
			route_turns_add(&balancer->gate.open, exit_channel(balancer, at),
					balancer->column[next]);
	}
}

static void read_tariff(struct route_balancer *self, uint32_t at)
{
	uint32_t channel = exit_channel(self, at);

	self->tariffs[at] = route_tariff_of(&self->tolls, channel, self->load[channel]);
}

/* The toll on a switch's exit for `extra` more routes, taken at the middle of that increase. */
static inline float exit_toll(const struct route_balancer *self, uint32_t at, float extra)
{
	return route_tariff_toll(self->tariffs[at], self->flow[at] + extra / 2);
}

/* What each of `routes` would pay by way of `link`. Infinite if that leads back to `at`. */
static float cost_via(const struct route_balancer *self, uint32_t at, const struct route_link *link,
		      float routes)
{
	uint32_t channel = route_channel(self->graph, at, link->port);
	float cost = route_toll(&self->tolls, channel, self->load[channel], routes / 2);

	for (uint32_t hop = link->to; hop != self->home; hop = self->trace.next[hop]) {
		if (hop == at)
			return INFINITY;
		cost += exit_toll(self, hop, routes);
	}
	return cost;
}

static void refresh_cost(struct route_balancer *self, uint32_t at)
{
	float cost = 0;

	for (uint32_t hop = at; hop != self->home; hop = self->trace.next[hop])
		cost += exit_toll(self, hop, 0);
	self->cost[at] = cost;
}

static void add_flow(struct route_balancer *self, uint32_t from, float routes)
{
	for (uint32_t hop = from; hop != self->home; hop = self->trace.next[hop])
		self->flow[hop] += routes;
}

/* Whether the routes of `at`, and those that enter it, may leave by `out`. */
static bool may_leave(struct route_balancer *self, uint32_t at, const struct route_link *out,
		      bool open)
{
	uint32_t channel = route_channel(self->graph, at, out->port);
	struct route_gate *gate = &self->gate;
	unsigned left = self->entering[at];

	if (out->to != self->home &&
	    (open ? !route_gate_pass(gate, channel, self->column[out->to])
		  : route_gate_is_refused(gate, channel, self->column[out->to])))
		return false;
	for (const struct route_link *in =
		     self->graph->links + self->graph->switches[at].first_link;
	     left; in++) {
		if (self->column[in->to] != in->back_port)
			continue;
		left--;
		if (open ? !route_gate_pass(gate, in->back, out->port)
			 : route_gate_is_refused(gate, in->back, out->port))
			return false;
	}
	return true;
}

static bool is_content(const struct route_balancer *self, uint32_t at)
{
	return self->thrifty && self->trace.hops[at] == self->hops[at] &&
	       self->tariffs[at].room >= 0;
}

/* Rules out the ports of a switch that have been tried, by making them dear for a while. */
struct veto {
	float *price;
	float saved[IB_PORTS_MAX + 1];
	uint8_t ports[IB_PORTS_MAX + 1];
	unsigned count;
};

static void veto_port(struct veto *veto, uint8_t port)
{
	veto->ports[veto->count] = port;
	veto->saved[veto->count++] = veto->price[port];
	veto->price[port] = INFINITY;
}

/* Positive floats sort as their bits do, so one minimum without a branch finds cost and link. */
static inline const struct route_link *cheapest_link(const struct route_balancer *self, uint32_t at,
						     float limit)
{
	const struct route_switch *own = &self->graph->switches[at];
	const float *price = self->price + own->channel, *costs = self->cost;
	bool content = is_content(self, at);
	const struct route_link *links =
		(content ? self->inward : self->graph->links) + own->first_link;
	unsigned count = content ? self->inward_count[at] : own->link_count;
	uint32_t least = UINT32_MAX;

	for (unsigned i = 0; i < count; i++) {
		float cost = price[links[i].port] + costs[links[i].to];
		uint32_t key;

		memcpy(&key, &cost, sizeof(key));
		key = (key & ~0xffU) | i;
		least = MIN(least, key);
	}
	links += least & 0xff;
	return price[links->port] + costs[links->to] < limit ? links : NULL;
}

static void move(struct route_balancer *self, uint32_t at, const struct route_link *link)
{
	self->entering[self->trace.next[at]]--;
	self->entering[link->to]++;
	self->column[at] = link->port;
	self->trace.next[at] = link->to;
	read_tariff(self, at);
}

/* Stale costs nominate a link, and the tolls as they are now decide. */
static void try_links(struct route_balancer *self, uint32_t at, const struct route_link *link,
		      struct veto *veto)
{
	float routes = self->flow[at], present = 0;
	unsigned rejections = 0;

	add_flow(self, at, -routes);
	for (uint32_t hop = at; hop != self->home; hop = self->trace.next[hop])
		present += exit_toll(self, hop, routes);
	present *= 1 - GAIN_MIN;
	for (; link && rejections < REJECTIONS_MAX; link = cheapest_link(self, at, present)) {
		float cost = cost_via(self, at, link, routes);

		if (cost >= present) {
			refresh_cost(self, link->to);
			rejections++;
		} else if (may_leave(self, at, link, false) &&
			   (route_gate_is_shut(&self->gate) || may_leave(self, at, link, true))) {
			move(self, at, link);
			self->saved += routes * (present - cost);
			break;
		}
		veto_port(veto, link->port);
	}
	add_flow(self, at, routes);
	refresh_cost(self, at);
}

static void choose(struct route_balancer *self, uint32_t at)
{
	const struct route_link *link;
	struct veto veto;

	veto.price = self->price + route_channel(self->graph, at, 0);
	veto.count = 0;
	veto_port(&veto, self->column[at]);
	self->cost[at] = exit_toll(self, at, 0) + self->cost[self->trace.next[at]];
	link = cheapest_link(self, at, self->cost[at] * (1 - GAIN_MIN));
	if (link)
		try_links(self, at, link, &veto);
	while (veto.count--)
		veto.price[veto.ports[veto.count]] = veto.saved[veto.count];
}

static void study_home(struct route_balancer *self)
{
	const struct route_graph *graph = self->graph;

	self->nearest[0] = self->home;
	route_graph_search(graph, self->nearest, 1, self->hops);
	for (uint32_t at = 0; self->thrifty && at < graph->switch_count; at++) {
		struct route_link *inward = self->inward + graph->switches[at].first_link;
		unsigned count = 0;

		route_for_each_link (link, graph, at) {
			inward[count] = *link;
			count += self->hops[link->to] < self->hops[at];
		}
		self->inward_count[at] = (uint8_t)count;
	}
}

void route_balancer_improve(struct route_balancer *balancer)
{
	const struct route_trace *trace = &balancer->trace;

	if (balancer->nearest[0] != balancer->home)
		study_home(balancer);
	memset(balancer->entering, 0, balancer->graph->switch_count);
	balancer->cost[balancer->home] = 0;
	for (uint32_t i = 1; i < trace->count; i++) {
		uint32_t at = trace->order[i];
		float toll;

		read_tariff(balancer, at);
		toll = exit_toll(balancer, at, 0);
		balancer->cost[at] = toll + balancer->cost[trace->next[at]];
		balancer->entering[trace->next[at]]++;
		balancer->paid += toll * balancer->flow[at];
	}
	for (uint32_t i = 1; i < trace->count; i++)
		choose(balancer, balancer->nearest[i]);
}
