/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/faults.h"

#include "base/json.h"
#include "base/log.h"
#include "base/suggest.h"
#include "fabric/counters.h"
#include "fabric/device/device.h"
#include "fabric/mad/wire.h"
#include "fabric/quantity.h"
#include "fabric/timer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
	EVERYWHERE = FABRIC_NONE, /* as a target */
	DELAY_MAX_S = 10,	  /* so that a path's sum fits in 32 bits */
	FLAP_MIN_US = 1000,
	FLAP_MAX_S = 86400,
	TEXT_SIZE = 256,
};

enum target_type {
	TARGET_NONE,
	TARGET_PORT,
	TARGET_LINK, /* either end names it */
	TARGET_NODE,
};

struct fault {
	struct list link;
	struct fabric *fabric;
	const struct fault_kind *kind;
	uint32_t target; /* a port or a node */
	bool whole_host;
	uint64_t value;		 /* 0 ends the fault */
	bool once;		 /* it leaves nothing in force */
	uint64_t down_us, up_us; /* of a flap, whose value is how many are left */
	struct event *timer;
	char text[TEXT_SIZE];
};

struct fault_kind {
	const char *name, *second_word;
	const char *operands; /* for messages */
	enum target_type target;
	bool takes_all;
	unsigned least_values, most_values;
	uint64_t value; /* unless parse() sets another */
	int (*parse)(struct fault *fault, const char *const *values, struct error *error);
	/* Brings the value about, for one port, one link or one node. */
	void (*apply)(struct fault *fault, uint32_t target);
	/* Optional: runs at once and then after the microseconds that it returns, until those are
	 * 0. */
	uint64_t (*step)(struct fault *fault);
};

struct faults {
	struct list in_force;
};

static int parse_rate(struct fault *fault, const char *const *values, struct error *error)
{
	return quantity_rate(values[0], &fault->value, error);
}

static int parse_delay(struct fault *fault, const char *const *values, struct error *error)
{
	return quantity_time(values[0], DELAY_MAX_S, &fault->value, error);
}

static int parse_seed(struct fault *fault, const char *const *values, struct error *error)
{
	return quantity_count(values[0], UINT64_MAX, &fault->value, error);
}

static int parse_queue(struct fault *fault, const char *const *values, struct error *error)
{
	if (strcmp(values[0], "default") == 0)
		return 0;
	if (quantity_count(values[0], UINT16_MAX, &fault->value, NULL) || !fault->value)
		return error_set(error, -EINVAL, "'%s' is not a depth from 1 to %d, or 'default'",
				 values[0], UINT16_MAX);
	return 0;
}

static int parse_symbol_errors(struct fault *fault, const char *const *values, struct error *error)
{
	const char *slash = strchr(values[0], '/');
	char count[32];

	fault->once = !slash || strcmp(slash, "/s") != 0;
	snprintf(count, sizeof(count), "%.*s",
		 fault->once ? (int)sizeof(count) - 1 : (int)(slash - values[0]), values[0]);
	return quantity_count(count, UINT32_MAX, &fault->value, error);
}

static int parse_width(struct fault *fault, const char *const *values, struct error *error)
{
	const struct device_port *port = &fault->fabric->device_ports[fault->target];
	char name[8], choices[64] = "";

	if (strcmp(values[0], "full") == 0)
		return 0;
	for (unsigned lanes = 1; lanes <= port->cable_lanes; lanes++) {
		if (!(ib_width_from_lanes(lanes) & port->info.width_supported))
			continue;
		snprintf(name, sizeof(name), "%hhux", (uint8_t)lanes);
		if (strcasecmp(values[0], name) == 0) {
			fault->value = lanes == port->cable_lanes ? 0 : lanes;
			return 0;
		}
		snprintf(choices + strlen(choices), sizeof(choices) - strlen(choices), "%s, ",
			 name);
	}
	return error_set(error, -EINVAL, "this link cannot run at '%s'; its widths are %sand full",
			 values[0], choices);
}

static int parse_flap(struct fault *fault, const char *const *values, struct error *error)
{
	if (quantity_time(values[0], FLAP_MAX_S, &fault->down_us, error) ||
	    quantity_time(values[1], FLAP_MAX_S, &fault->up_us, error) ||
	    (values[2] && quantity_count(values[2], UINT32_MAX, &fault->value, error)))
		return -EINVAL;
	if (MIN(fault->down_us, fault->up_us) < FLAP_MIN_US)
		return error_set(error, -EINVAL, "a link stays down, and up, for 1ms at least");
	return 0;
}

static void apply_link(struct fault *fault, uint32_t port)
{
	device_plug(fault->fabric, port, !fault->value || fault->kind->step);
}

static uint64_t step_flap(struct fault *fault)
{
	bool was_down = fault->fabric->device_ports[fault->target].unplugged;

	device_plug(fault->fabric, fault->target, was_down);
	if (!was_down)
		return fault->down_us;
	return --fault->value ? fault->up_us : 0;
}

static void apply_node(struct fault *fault, uint32_t node)
{
	device_power(fault->fabric, node, !fault->value);
}

static void apply_loss(struct fault *fault, uint32_t port)
{
	struct fabric_port *ports = fault->fabric->ports;

	ports[port].loss_ppm = ports[ports[port].peer].loss_ppm = (uint32_t)fault->value;
}

static void apply_delay(struct fault *fault, uint32_t port)
{
	struct fabric_port *ports = fault->fabric->ports;

	ports[port].delay_us = ports[ports[port].peer].delay_us = (uint32_t)fault->value;
}

static void apply_width(struct fault *fault, uint32_t port)
{
	struct fabric *fabric = fault->fabric;

	if (fabric->device_ports[port].lane_limit == fault->value)
		return;
	fabric->device_ports[port].lane_limit = (uint8_t)fault->value;
	fabric->device_ports[fabric->ports[port].peer].lane_limit = (uint8_t)fault->value;
	device_retrain(fabric, port);
}

static uint64_t step_symbol_errors(struct fault *fault)
{
	fabric_count(fault->fabric, fault->target, FABRIC_SYMBOL_ERRORS, fault->value);
	return QUANTITY_MILLION;
}

static void apply_smp_loss(struct fault *fault, uint32_t node)
{
	fault->fabric->device_nodes[node].smp_loss_ppm = (uint32_t)fault->value;
}

static void apply_smp_queue(struct fault *fault, uint32_t node)
{
	fault->fabric->device_nodes[node].smp_queue_depth = (uint16_t)fault->value;
}

static void apply_mute(struct fault *fault, uint32_t node)
{
	fault->fabric->device_nodes[node].mute = fault->value;
}

static void apply_seed(struct fault *fault, uint32_t target UNUSED)
{
	fault->fabric->state->loss_seed = fault->value;
	wire_seed(fault->fabric, fault->value);
}

/* Kinds with the same apply() replace one another. The last has none, and ends all the rest. */
static const struct fault_kind kinds[] = {
	{ "link", "down", "NODE:PORT", TARGET_LINK, .value = true, .apply = apply_link },
	{ "link", "up", "NODE:PORT", TARGET_LINK, .apply = apply_link },
	{ "node", "down", "NODE", TARGET_NODE, .value = true, .apply = apply_node },
	{ "node", "up", "NODE", TARGET_NODE, .apply = apply_node },
	{ "flap", NULL, "NODE:PORT DOWN_TIME UP_TIME [COUNT]", TARGET_LINK, false, 2, 3, UINT64_MAX,
	  parse_flap, apply_link, step_flap },
	{ "loss", NULL, "NODE:PORT|all RATE", TARGET_LINK, true, 1, 1, .parse = parse_rate,
	  .apply = apply_loss },
	{ "delay", NULL, "NODE:PORT|all TIME", TARGET_LINK, true, 1, 1, .parse = parse_delay,
	  .apply = apply_delay },
	{ "width", NULL, "NODE:PORT WIDTH|full", TARGET_LINK, false, 1, 1, .parse = parse_width,
	  .apply = apply_width },
	{ "symbol-errors", NULL, "NODE:PORT COUNT[/s]", TARGET_PORT, false, 1, 1,
	  .parse = parse_symbol_errors, .step = step_symbol_errors },
	{ "smp-loss", NULL, "NODE|all RATE", TARGET_NODE, true, 1, 1, .parse = parse_rate,
	  .apply = apply_smp_loss },
	{ "smp-queue", NULL, "NODE|all DEPTH|default", TARGET_NODE, true, 1, 1,
	  .parse = parse_queue, .apply = apply_smp_queue },
	{ "mute", NULL, "NODE", TARGET_NODE, .value = true, .apply = apply_mute },
	{ "unmute", NULL, "NODE", TARGET_NODE, .apply = apply_mute },
	{ "seed", NULL, "NUMBER", TARGET_NONE, false, 1, 1, .parse = parse_seed,
	  .apply = apply_seed },
	{ "clear", .operands = "" },
};

static const struct fault_kind *find_kind(const char *const *words, struct error *error)
{
	struct suggest nearest = { .typed = words[0] };
	bool named = false;
	char names[128];

	for (const struct fault_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		if (strcmp(kind->name, words[0]) != 0) {
			if (kind == kinds || strcmp(kind->name, kind[-1].name) != 0)
				suggest_offer(&nearest, kind->name);
			continue;
		}
		if (!kind->second_word || (words[1] && strcmp(kind->second_word, words[1]) == 0))
			return kind;
		named = true;
	}
	if (named)
		error_set(error, -EINVAL, "'%s' is followed by 'down' or 'up'", words[0]);
	else
		error_set(error, -EINVAL, "unknown fault '%s'; did you mean %s?", words[0],
			  suggest_format(&nearest, names, sizeof(names)));
	return NULL;
}

static int parse_target(struct fault *fault, const char *word, struct error *error)
{
	const struct fabric *fabric = fault->fabric;
	uint32_t peer;

	if (fault->kind->takes_all && strcmp(word, "all") == 0)
		return 0;
	if (fault->kind->target == TARGET_NODE)
		return topo_resolve_node(fabric->topo, &fabric->topo_hosts, word, &fault->target,
					 &fault->whole_host, error)
			       ? -ENOENT
			       : 0;
	if (topo_resolve_port(fabric->topo, &fabric->topo_hosts, word, &fault->target, error))
		return -ENOENT;
	peer = fabric->ports[fault->target].peer;
	if (peer == FABRIC_NONE)
		return error_set(error, -ENOENT, "%s has no cable", word);
	if (fault->kind->target == TARGET_LINK)
		fault->target = MIN(fault->target, peer);
	return 0;
}

static int parse(struct fault *fault, const char *const *words, struct error *error)
{
	const struct fault_kind *kind = find_kind(words, error);
	unsigned count = 0, targets;
	int rc;

	if (!kind)
		return -EINVAL;
	for (const char *const *word = words; *word; word++) {
		size_t length = strlen(fault->text);

		snprintf(fault->text + length, TEXT_SIZE - length,
			 strpbrk(*word, " \t#") ? "%s\"%s\"" : "%s%s", length ? " " : "", *word);
	}
	words += kind->second_word ? 2 : 1;
	while (words[count])
		count++;
	targets = kind->target != TARGET_NONE;
	if (count < targets + kind->least_values || count > targets + kind->most_values)
		return error_set(error, -EINVAL, "the form is: %s%s%s%s%s", kind->name,
				 kind->second_word ? " " : "", kind->second_word ?: "",
				 *kind->operands ? " " : "", kind->operands);
	fault->kind = kind;
	fault->value = kind->value;
	rc = targets ? parse_target(fault, words[0] ?: "", error) : 0;
	return rc || !kind->parse ? rc : kind->parse(fault, words + targets, error);
}

static void apply(struct fault *fault)
{
	struct fabric *fabric = fault->fabric;
	const struct fault_kind *kind = fault->kind;

	if (!kind->apply)
		return;
	if (fault->whole_host) {
		const struct topo_host *host =
			&fabric->topo_hosts.hosts[fabric->nodes[fault->target].host];

		for (uint32_t i = 0; i < host->adapter_count; i++)
			kind->apply(fault, host->adapters[i]);
	} else if (fault->target != EVERYWHERE || kind->target == TARGET_NONE) {
		kind->apply(fault, fault->target);
	} else if (kind->target == TARGET_NODE) {
		for (uint32_t node = 0; node < fabric->topo->node_count; node++)
			kind->apply(fault, node);
	} else {
		for (uint32_t port = 0; port < fabric->topo->port_count; port++) {
			if (fabric->ports[port].peer != FABRIC_NONE)
				kind->apply(fault, port);
		}
	}
	fabric_advance_epoch(fabric);
}

static void forget(struct fault *fault)
{
	list_remove(&fault->link);
	if (fault->timer)
		event_free(fault->timer);
	free(fault);
}

/* Whether the first's targets include all of the second's. */
static bool covers(const struct fault *wide, const struct fault *narrow)
{
	const struct fabric_node *nodes = wide->fabric->nodes;

	if (wide->kind->apply != narrow->kind->apply)
		return false;
	if (wide->target == EVERYWHERE || narrow->target == EVERYWHERE)
		return wide->target == EVERYWHERE;
	if (wide->whole_host)
		return nodes[wide->target].host == nodes[narrow->target].host;
	return wide->target == narrow->target &&
	       (!narrow->whole_host ||
		wide->fabric->topo_hosts.hosts[nodes[narrow->target].host].adapter_count == 1);
}

/* Forgets the faults that this one replaces. Returns true if it is an exception to a wider one. */
static bool supersede(const struct fault *fault)
{
	bool exception = false;

	list_for_each_safe (struct fault, old, &fault->fabric->faults->in_force, link) {
		if (covers(fault, old))
			forget(old);
		else
			exception |= covers(old, fault);
	}
	return exception;
}

static void on_step(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct fault *fault = context;
	uint64_t delay_us = fault->kind->step(fault);

	if (delay_us)
		timer_start_us(fault->timer, delay_us);
	else
		forget(fault);
}

static void clear_all(struct fabric *fabric)
{
	list_for_each_safe (struct fault, fault, &fabric->faults->in_force, link) {
		fault->value = 0;
		apply(fault);
		forget(fault);
	}
}

static int enforce(const struct fault *parsed)
{
	struct fault *fault = malloc(sizeof(*fault));
	bool exception;

	if (!fault)
		return -ENOMEM;
	*fault = *parsed;
	list_init(&fault->link);
	if (fault->kind->step &&
	    !(fault->timer = evtimer_new(fault->fabric->events, on_step, fault))) {
		free(fault);
		return -ENOMEM;
	}
	exception = supersede(fault);
	apply(fault);
	if (!fault->value && !exception) {
		forget(fault);
		return 0;
	}
	list_append(&fault->fabric->faults->in_force, &fault->link);
	if (fault->kind->step)
		on_step(-1, 0, fault);
	return 0;
}

int faults_inject(struct fabric *fabric, const char *const *words, bool check_only,
		  struct error *error)
{
	struct fault fault = { .fabric = fabric, .target = EVERYWHERE };
	int rc = parse(&fault, words, error);

	if (rc || check_only)
		return rc;
	log_info("fault: %s", fault.text);
	fabric_settle_traffic(fabric);
	if (fault.once)
		fault.kind->step(&fault);
	else if (!fault.kind->apply && !fault.kind->step)
		clear_all(fabric);
	else if (enforce(&fault))
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}

json_t *faults_list(const struct fabric *fabric)
{
	json_t *list = json_array();

	list_for_each (struct fault, fault, &fabric->faults->in_force, link)
		json_array_append_new(list, json_escaped(fault->text));
	return list;
}

int faults_start(struct fabric *fabric)
{
	fabric->faults = malloc(sizeof(*fabric->faults));
	if (!fabric->faults)
		return -ENOMEM;
	list_init(&fabric->faults->in_force);
	return 0;
}

void faults_stop(struct fabric *fabric)
{
	if (!fabric->faults)
		return;
	list_for_each_safe (struct fault, fault, &fabric->faults->in_force, link)
		forget(fault);
	free(fabric->faults);
}
