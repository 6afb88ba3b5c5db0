/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* P_Key tables: those of end ports, and of the switch ports that enforce them. */
#include "sm/sweep/steps.h"

#include "sm/policy/pkey_table.h"
#include "sm/sweep/smp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	/* A port may claim more. No real one does, and each block costs a packet. */
	CAPACITY_MAX = 2048,
	PORT_SHIFT = 16,
};

/* A table being made, laid out as struct sm_pkeys. */
struct draft {
	uint16_t count;
	uint16_t keys[CAPACITY_MAX];
};
static_assert(offsetof(struct draft, keys) == offsetof(struct sm_pkeys, keys), "same layout");

static const struct sm_pkeys *finish_draft(struct subnet *subnet, struct draft *draft, size_t count)
{
	while (count && !draft->keys[count - 1])
		count--;
	draft->count = (uint16_t)count;
	return subnet_intern(subnet, draft, sizeof(struct sm_pkeys) + count * sizeof(uint16_t));
}

static uint16_t key_at(const struct sm_pkeys *table, size_t index)
{
	return table && index < table->count ? table->keys[index] : 0;
}

static size_t capacity_of(const struct subnet *subnet, uint32_t port)
{
	const struct sm_node *node = &subnet->nodes[subnet_node_of(subnet, port)];
	size_t capacity =
		be16toh(subnet_is_end_port(subnet, port) ? node->info.partition_cap
							 : node->switch_info.enforcement_cap);

	return MIN(capacity, CAPACITY_MAX);
}

static uint32_t first_modifier(const struct subnet *subnet, uint32_t port)
{
	return subnet_on_switch(subnet, port) ? subnet_port_number(subnet, port) << PORT_SHIFT : 0;
}

bool pkeys_are_enforced(const struct subnet *subnet, uint32_t port)
{
	uint32_t peer = subnet->ports[port].peer;

	return subnet->config->part_enforce && peer != TOPO_NONE &&
	       subnet_on_switch(subnet, port) && !subnet_on_switch(subnet, peer) &&
	       capacity_of(subnet, port);
}

static bool has_table(const struct subnet *subnet, uint32_t port)
{
	return subnet_is_end_port(subnet, port) ? capacity_of(subnet, port) > 0
						: pkeys_are_enforced(subnet, port);
}

/* Without the membership bit an entry of 0 is empty too. */
static uint16_t key_from_wire(__be16 key)
{
	return be16toh(key) & ~IB_PKEY_FULL ? be16toh(key) : 0;
}

static void on_block_read(struct subnet *subnet, uint32_t port, uint32_t modifier, const void *data)
{
	const struct sm_pkeys *before = subnet->ports[port].pkeys;
	size_t first = (size_t)(uint16_t)modifier * IB_PKEY_BLOCK;
	size_t end = MIN(first + IB_PKEY_BLOCK, capacity_of(subnet, port));
	size_t count = MAX(end, before ? before->count : 0);
	const __be16 *keys = data;
	struct draft draft;

	if (!keys) {
		subnet->port_work[port].flags &= ~(uint32_t)PORT_PKEYS_KNOWN;
		return;
	}
	for (size_t i = 0; i < count; i++)
		draft.keys[i] =
			i >= first && i < end ? key_from_wire(keys[i - first]) : key_at(before, i);
	subnet->ports[port].pkeys = finish_draft(subnet, &draft, count);
}

static void read_tables(struct subnet *subnet)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SM_ATTR_PKEY_TABLE,
		.done = on_block_read,
	};

	for (size_t i = 0; i < subnet->dirty_count; i++) {
		uint32_t port = subnet->dirty[i];
		uint32_t *flags = &subnet->port_work[port].flags;

		if (!has_table(subnet, port)) {
			*flags &= ~(uint32_t)PORT_PKEYS_KNOWN;
			subnet->ports[port].pkeys = NULL;
		} else if (!(*flags & PORT_PKEYS_KNOWN)) {
			*flags |= PORT_PKEYS_KNOWN;
			subnet->ports[port].pkeys = NULL;
			smp_submit_run(subnet, &op, port, first_modifier(subnet, port),
				       DIV_ROUND_UP(capacity_of(subnet, port), IB_PKEY_BLOCK));
		}
	}
	smp_drain(subnet);
}

static size_t add_keys(const struct subnet *subnet, const struct sm_partition *partition,
		       uint32_t end_port, uint16_t *keys)
{
	const struct topo_port *port = &subnet->topo->ports[end_port];
	enum sm_membership membership =
		sm_partition_membership(partition, port->guid, subnet->topo->nodes[port->node].type,
					end_port == subnet->local_port);
	size_t count = 0;

	if (membership & SM_MEMBER_FULL)
		keys[count++] = partition->pkey | IB_PKEY_FULL;
	if (membership == SM_MEMBER_LIMITED ||
	    (membership == SM_MEMBER_BOTH && subnet->config->allow_both_pkeys))
		keys[count++] = partition->pkey;
	return count;
}

static int compare_keys(const void *first, const void *second)
{
	uint16_t a = *(const uint16_t *)first, b = *(const uint16_t *)second;

	return ib_pkey_rank(a) != ib_pkey_rank(b) ? ib_pkey_rank(a) - ib_pkey_rank(b) : b - a;
}

/* An end port's keys: an indx0 partition's first, then the default's, then the others by rank. */
static struct pkey_layout list_keys(const struct subnet *subnet, uint32_t end_port, uint16_t *keys)
{
	const struct sm_partitions *partitions = &subnet->policy->partitions;
	struct pkey_layout layout = { .keys = keys };
	size_t fixed = 0;

	for (int index0 = 1; index0 >= 0; index0--) {
		for (size_t i = 0; i < partitions->count; i++) {
			if (partitions->items[i].index0 == index0)
				layout.key_count += add_keys(subnet, &partitions->items[i],
							     end_port, keys + layout.key_count);
			if (index0 || !i)
				fixed = layout.key_count;
		}
		if (index0)
			layout.pin_first = layout.key_count;
	}
	qsort(keys + fixed, layout.key_count - fixed, sizeof(*keys), compare_keys);
	return layout;
}

static const struct sm_pkeys *wanted_table(struct subnet *subnet, uint32_t port, uint16_t *scratch)
{
	const struct sm_pkeys *held = subnet->ports[port].pkeys;
	bool is_end = subnet_is_end_port(subnet, port);
	struct pkey_layout layout =
		list_keys(subnet, is_end ? port : subnet->ports[port].peer, scratch);
	size_t capacity = capacity_of(subnet, port), lost;
	struct draft draft;

	if (held && subnet->config->keep_pkey_indexes) {
		layout.held = held->keys;
		layout.held_count = held->count;
	}
	lost = pkey_table_lay_out(&layout, draft.keys, capacity);
	if (lost)
		subnet_report(subnet, SM_EVENT_PROBLEM, port,
			      "%s has room for %zu P_Keys, so %zu of its partitions will "
			      "not work there",
			      subnet_name(subnet, port).text, capacity, lost);
	return finish_draft(subnet, &draft, capacity);
}

static void fill_block(struct subnet *subnet, uint32_t port, uint32_t modifier, void *data)
{
	size_t first = (size_t)(uint16_t)modifier * IB_PKEY_BLOCK;
	__be16 *keys = data;

	for (size_t i = 0; i < IB_PKEY_BLOCK; i++)
		keys[i] = htobe16(key_at(subnet->ports[port].pkeys, first + i));
}

static void on_block_written(struct subnet *subnet, uint32_t port, uint32_t modifier,
			     const void *data)
{
	size_t first = (size_t)(uint16_t)modifier * IB_PKEY_BLOCK;
	size_t end = MIN(first + IB_PKEY_BLOCK, capacity_of(subnet, port));
	uint32_t *flags = &subnet->port_work[port].flags;
	const __be16 *keys = data;
	bool taken = keys;

	for (size_t i = first; taken && i < end; i++)
		taken = key_from_wire(keys[i - first]) == key_at(subnet->ports[port].pkeys, i);
	if (taken || (*flags & PORT_HELD))
		return;
	*flags = (*flags & ~(uint32_t)PORT_PKEYS_KNOWN) | PORT_HELD;
	subnet_report(subnet, SM_EVENT_PROBLEM, port,
		      "%s did not take its P_Key table, and is not activated until it does",
		      subnet_name(subnet, port).text);
}

static void format_table(const struct sm_pkeys *table, char *out, size_t size)
{
	size_t used = 0;

	snprintf(out, size, "none");
	for (size_t i = 0; table && i < table->count && used < size; i++)
		used += (size_t)snprintf(out + used, size - used, "%s0x%04x", i ? "," : "",
					 table->keys[i]);
}

static void describe(struct subnet *subnet, uint32_t port, const struct sm_pkeys *held)
{
	char before[256], after[256];

	format_table(held, before, sizeof(before));
	format_table(subnet->ports[port].pkeys, after, sizeof(after));
	subnet_would(subnet, CHANGE_PKEYS, port, "P_Keys %s become %s", before, after);
}

static void write_table(struct subnet *subnet, uint32_t port, const struct sm_pkeys *wanted)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_SET,
		.attribute = UMAD_SM_ATTR_PKEY_TABLE,
		.fill = fill_block,
		.done = on_block_written,
	};
	const struct sm_pkeys *held = subnet->ports[port].pkeys;
	bool known = subnet->port_work[port].flags & PORT_PKEYS_KNOWN;

	if (known && wanted == held)
		return;
	subnet->ports[port].pkeys = wanted;
	subnet->port_work[port].flags |= PORT_PKEYS_KNOWN;
	if (subnet_is_dry(subnet))
		describe(subnet, port, held);
	for (size_t first = 0; first < capacity_of(subnet, port); first += IB_PKEY_BLOCK) {
		bool same = known;

		for (size_t i = first; same && i < first + IB_PKEY_BLOCK; i++)
			same = key_at(held, i) == key_at(wanted, i);
		if (!same)
			smp_submit(subnet, &op, port,
				   first_modifier(subnet, port) + (uint32_t)first / IB_PKEY_BLOCK);
	}
}

void pkeys_program(struct subnet *subnet)
{
	uint16_t *scratch = calloc(2 * subnet->policy->partitions.count, sizeof(*scratch));

	if (!scratch) {
		subnet_check(subnet, -ENOMEM);
		return;
	}
	read_tables(subnet);
	for (size_t i = 0; i < subnet->dirty_count && !subnet->fault; i++) {
		uint32_t port = subnet->dirty[i];

		if (has_table(subnet, port))
			write_table(subnet, port, wanted_table(subnet, port, scratch));
	}
	free(scratch);
	smp_drain(subnet);
}
