/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "topo/draft.h"

#include "base/array.h"
#include "base/log.h"
#include "base/random.h"
#include "topo/load.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	LMC_MAX = 7,
	WARNINGS_MAX = 5, /* of one kind */
	LABEL_SIZE = 160,
};

#define GUID_LOCAL_BIT (UINT64_C(2) << 56)

int draft_out_of_memory(struct draft *draft)
{
	return error_set(draft->error, -ENOMEM, "out of memory");
}

int draft_init(struct draft *draft, struct error *error)
{
	*draft = (struct draft){ .topo = topo_create(), .error = error };
	return draft->topo ? 0 : draft_out_of_memory(draft);
}

void draft_free(struct draft *draft)
{
	while (draft->included) {
		struct included *included = draft->included;

		draft->included = included->next;
		text_close(&included->text);
		free(included);
	}
	map_clear(&draft->end_by_port);
	map_clear(&draft->node_by_id);
	free(draft->ends);
	free(draft->nodes);
	topo_destroy(draft->topo);
}

void draft_tidy(struct text *text)
{
	/* Where the quotes of the format survived, any others are part of a description. */
	text_tidy(text, !strstr(text->cursor, "\"[") && !strstr(text->cursor, "' - '"));
}

/* The node called `id`, or TOPO_NONE and the free key to file it under. */
static uint32_t find_id(const struct draft *draft, const char *id, uint64_t *key)
{
	uintptr_t node;

	*key = 0;
	for (const char *c = id; *c; c++)
		*key = random_mix(*key + (uint8_t)*c);
	for (; map_get(&draft->node_by_id, *key, &node); ++*key) {
		if (strcmp(draft->nodes[node].id, id) == 0)
			return (uint32_t)node;
	}
	return TOPO_NONE;
}

static const char *label(const struct draft *draft, uint32_t index, char out[LABEL_SIZE])
{
	const struct topo_node *node = &draft->topo->nodes[index];
	const char *id = draft->nodes[index].id;

	if (!id)
		snprintf(out, LABEL_SIZE, "0x%016" PRIx64 " (%s)", node->guid, node->description);
	else if (strcmp(id, node->description) == 0)
		snprintf(out, LABEL_SIZE, "\"%.64s\"", id);
	else
		snprintf(out, LABEL_SIZE, "\"%.64s\" (%s)", id, node->description);
	return out;
}

/* A name map can give longer descriptions than a node holds. Cuts between characters. */
static void set_description(struct topo_node *node, const char *description)
{
	size_t length = strnlen(description, IB_DESCRIPTION_SIZE);

	while (length > IB_DESCRIPTION_SIZE - 3 && (description[length] & 0xc0) == 0x80)
		length--;
	memcpy(node->description, description, length);
}

int draft_add_node(struct draft *draft, struct draft_node node, enum ib_node_type type,
		   uint64_t guid, uint32_t port_count, const char *description)
{
	uint64_t key = 0;
	uint32_t twin = node.id ? find_id(draft, node.id, &key) : TOPO_NONE;
	char name[LABEL_SIZE];
	int index;

	if (twin != TOPO_NONE)
		return draft_fail(draft, node.place,
				  "%s is described twice, first on line %u; keep one of the two",
				  label(draft, twin, name), draft->nodes[twin].place.line);
	twin = topo_find_node(draft->topo, guid);
	if (twin != TOPO_NONE)
		return draft_fail(draft, node.place,
				  "node GUID 0x%016" PRIx64 " already belongs to %s on line %u",
				  guid, label(draft, twin, name), draft->nodes[twin].place.line);
	if (!guid)
		return draft_fail(draft, node.place, "a node's GUID cannot be 0");
	if (port_count < 1 || port_count > IB_PORTS_MAX)
		return draft_fail(draft, node.place, "a node has from 1 to %d ports, not %u",
				  IB_PORTS_MAX, port_count);
	if (draft->topo->node_count == TOPO_NODES_MAX)
		return draft_fail(draft, node.place, "more nodes than a subnet's limit of %d",
				  TOPO_NODES_MAX);
	index = topo_add_node(draft->topo, type, guid, (uint8_t)port_count);
	if (index < 0 || array_reserve(draft->nodes, draft->node_capacity, (size_t)index + 1) ||
	    (node.id && map_put(&draft->node_by_id, key, (uintptr_t)index)))
		return draft_out_of_memory(draft);
	draft->nodes[index] = node;
	set_description(&draft->topo->nodes[index], description);
	return index;
}

static const struct draft_end *find_end(const struct draft *draft, uint32_t port)
{
	uintptr_t index;

	return map_get(&draft->end_by_port, port, &index) ? &draft->ends[index] : NULL;
}

static int check_port_number(struct draft *draft, struct place place, uint32_t node,
			     uint32_t number)
{
	unsigned count = draft->topo->nodes[node].port_count;
	char name[LABEL_SIZE];

	if (number >= 1 && number <= count)
		return 0;
	return draft_fail(draft, place, "%s has no port %u: line %u gives it ports 1 to %u",
			  label(draft, node, name), number, draft->nodes[node].place.line, count);
}

void draft_set_lid(struct draft *draft, uint32_t port, uint32_t lid, uint32_t lmc)
{
	if (!lid)
		return;
	if (lid > IB_LID_UNICAST_MAX || lmc > LMC_MAX || lid % (1U << lmc)) {
		draft->stale_lids++;
		return;
	}
	draft->topo->ports[port].lid = (uint16_t)lid;
	draft->topo->ports[port].lmc = (uint8_t)lmc;
}

int draft_add_end(struct draft *draft, const struct draft_end *end)
{
	int rc = check_port_number(draft, end->place, end->node, end->number);
	const struct draft_end *twin;
	char name[LABEL_SIZE];
	uint32_t port;

	if (rc)
		return rc;
	port = topo_port_index(draft->topo, end->node, end->number);
	twin = find_end(draft, port);
	if (twin)
		return draft_fail(draft, end->place,
				  "port %u of %s is listed twice, first on line %u", end->number,
				  label(draft, end->node, name), twin->place.line);
	if (draft->end_count == 2 * (size_t)TOPO_CABLES_MAX)
		return draft_fail(draft, end->place, "more cables than the limit of %d",
				  TOPO_CABLES_MAX);
	if (array_reserve(draft->ends, draft->end_capacity, draft->end_count + 1) ||
	    map_put(&draft->end_by_port, port, draft->end_count))
		return draft_out_of_memory(draft);
	draft->ends[draft->end_count++] = *end;
	if (!topo_is_switch(draft->topo, end->node)) {
		draft->topo->ports[port].guid = end->port_guid;
		draft_set_lid(draft, port, end->lid, end->lmc);
	}
	return 0;
}

static uint32_t find_peer(const struct draft *draft, const struct draft_end *end)
{
	uint64_t key;

	return end->peer_id ? find_id(draft, end->peer_id, &key)
			    : topo_find_node(draft->topo, end->peer_guid);
}

static int fail_unknown_peer(struct draft *draft, const struct draft_end *end)
{
	char peer[LABEL_SIZE];

	if (end->peer_id)
		snprintf(peer, sizeof(peer), "\"%.64s\"", end->peer_id);
	else
		snprintf(peer, sizeof(peer), "0x%016" PRIx64, end->peer_guid);
	return draft_fail(draft, end->place,
			  "this cable leads to %s, which the file never describes; "
			  "the file may be truncated",
			  peer);
}

/* Finds the other end's account of the cable, and checks that the two agree. */
static int match_end(struct draft *draft, const struct draft_end *end, const struct draft_end **far)
{
	uint32_t peer = find_peer(draft, end);
	char name[LABEL_SIZE];
	int rc;

	if (peer == TOPO_NONE)
		return fail_unknown_peer(draft, end);
	rc = check_port_number(draft, end->place, peer, end->peer_number);
	if (rc)
		return rc;
	*far = find_end(draft, topo_port_index(draft->topo, peer, end->peer_number));
	if (!*far)
		return draft_fail(draft, end->place,
				  "this cable leads to port %u of %s, which lists no cable there "
				  "(line %u); the file may be truncated",
				  end->peer_number, label(draft, peer, name),
				  draft->nodes[peer].place.line);
	if (find_peer(draft, *far) != end->node || (*far)->peer_number != end->number)
		return draft_fail(draft, end->place,
				  "this cable leads to port %u of %s, but line %u cables that port "
				  "elsewhere",
				  end->peer_number, label(draft, peer, name), (*far)->place.line);
	if (end->peer_port_guid && (*far)->port_guid && end->peer_port_guid != (*far)->port_guid)
		return draft_fail(draft, end->place,
				  "port %u of %s has GUID 0x%016" PRIx64 " here, but 0x%016" PRIx64
				  " on line %u",
				  end->peer_number, label(draft, peer, name), end->peer_port_guid,
				  (*far)->port_guid, (*far)->place.line);
	return 0;
}

static bool links_differ(const struct draft_end *a, const struct draft_end *b)
{
	return (a->lanes && b->lanes && a->lanes != b->lanes) ||
	       (a->speed != b->speed && MAX(a->speed, b->speed) < IB_SPEED_COUNT);
}

/* As in link training, the lesser end decides. */
static void lay_cable(struct topo *topo, const struct draft_end *a, const struct draft_end *b)
{
	uint8_t lanes = a->lanes && b->lanes ? MIN(a->lanes, b->lanes) : MAX(a->lanes, b->lanes);
	uint8_t speed = MIN(a->speed, b->speed);

	topo_connect(topo, topo_port_index(topo, a->node, a->number),
		     topo_port_index(topo, b->node, b->number), lanes ? lanes : 4,
		     speed < IB_SPEED_COUNT ? speed : IB_SDR);
}

static int lay_cables(struct draft *draft)
{
	unsigned plugs = 0, disputes = 0;

	for (size_t i = 0; i < draft->end_count; i++) {
		const struct draft_end *end = &draft->ends[i], *far = end;
		int rc = match_end(draft, end, &far);
		struct topo_port *port;

		if (rc)
			return rc;
		port = &draft->topo->ports[topo_port_index(draft->topo, end->node, end->number)];
		if (!port->guid && !topo_is_switch(draft->topo, end->node))
			port->guid = far->peer_port_guid;
		if (far == end && plugs++ < WARNINGS_MAX)
			log_warning("%s:%u: port %u loops back into itself; leaving it uncabled",
				    end->place.file, end->place.line, end->number);
		if (far <= end)
			continue;
		if (links_differ(end, far) && far->unterminated)
			return draft_fail(draft, far->place,
					  "line %u gives this cable another width or speed; this "
					  "line may be truncated",
					  end->place.line);
		lay_cable(draft->topo, end, far);
		if (links_differ(end, far) && disputes++ < WARNINGS_MAX)
			log_warning("%s:%u: line %u gives this cable another width or speed; "
				    "taking the lesser",
				    end->place.file, end->place.line, far->place.line);
	}
	return 0;
}

static struct place place_of_port(const struct draft *draft, uint32_t port)
{
	const struct draft_end *end = find_end(draft, port);

	return end ? end->place : draft->nodes[draft->topo->ports[port].node].place;
}

static int claim_given_guids(struct draft *draft, struct map *owners)
{
	for (uint32_t index = 0; index < draft->topo->port_count; index++) {
		struct topo_port *port = &draft->topo->ports[index];
		uintptr_t owner;

		if (!port->guid && !port->number && topo_is_switch(draft->topo, port->node))
			port->guid = draft->topo->nodes[port->node].guid;
		if (!port->guid)
			continue;
		if (map_get(owners, port->guid, &owner))
			return draft_fail(draft, place_of_port(draft, index),
					  "port GUID 0x%016" PRIx64 " is also used on line %u",
					  port->guid, place_of_port(draft, (uint32_t)owner).line);
		if (map_put(owners, port->guid, index))
			return draft_out_of_memory(draft);
	}
	return 0;
}

/* By custom a port's GUID is its node's plus its number, but that may be a neighbour's. */
static int invent_missing_guids(struct draft *draft, struct map *owners)
{
	for (uint32_t index = 0; index < draft->topo->port_count; index++) {
		struct topo_port *port = &draft->topo->ports[index];
		uint64_t guid = draft->topo->nodes[port->node].guid + port->number;
		uintptr_t owner;

		if (port->guid || !port->number || topo_is_switch(draft->topo, port->node))
			continue;
		while (!guid || map_get(owners, guid, &owner))
			guid = random_mix(guid + index) | GUID_LOCAL_BIT;
		port->guid = guid;
		if (map_put(owners, guid, index))
			return draft_out_of_memory(draft);
	}
	return 0;
}

static int settle_guids(struct draft *draft)
{
	struct map owners = { 0 };
	int rc = claim_given_guids(draft, &owners);

	if (!rc)
		rc = invent_missing_guids(draft, &owners);
	map_clear(&owners);
	return rc;
}

/* The first port to claim a LID keeps it. */
static int settle_lids(struct draft *draft, const char *file)
{
	uint8_t taken[IB_LID_UNICAST_MAX + 1] = { 0 };
	unsigned repeated = 0, wanted = 0;

	for (uint32_t index = 0; index < draft->topo->port_count; index++) {
		struct topo_port *port = &draft->topo->ports[index];
		size_t span = (size_t)1 << port->lmc;

		wanted += topo_is_switch(draft->topo, port->node) ? !port->number
								  : port->peer != TOPO_NONE;
		if (wanted > IB_LID_UNICAST_MAX)
			return draft_fail(draft, place_of_port(draft, index),
					  "more switches and adapter ports than a subnet's %d LIDs",
					  IB_LID_UNICAST_MAX);
		if (!port->lid)
			continue;
		if (memchr(taken + port->lid, 1, span)) {
			port->lid = 0;
			port->lmc = 0;
			repeated++;
		} else {
			memset(taken + port->lid, 1, span);
		}
	}
	if (draft->stale_lids || repeated)
		log_warning("%s: ignoring %u invalid and %u repeated LIDs; the manager will assign "
			    "new ones",
			    file, draft->stale_lids, repeated);
	return 0;
}

static bool has_cable(const struct topo *topo)
{
	for (uint32_t port = 0; port < topo->port_count; port++) {
		if (topo->ports[port].peer != TOPO_NONE)
			return true;
	}
	return false;
}

int draft_finish(struct draft *draft, const char *file)
{
	int rc;

	if (!draft->topo->node_count)
		return error_at(draft->error, -ENOMSG, file, 0,
				"no topology here; expected the output of ibnetdiscover (plain, -g "
				"or -p) or an ibsim net file");
	if (!draft->end_count)
		return draft_fail(draft, draft->nodes[draft->topo->node_count - 1].place,
				  "the file lists no cable; it may be truncated");
	rc = lay_cables(draft);
	if (!rc && draft->topo->node_count == 1 && topo_is_switch(draft->topo, 0))
		return draft_fail(draft, draft->nodes[0].place,
				  "the file has nothing but this switch; it may be truncated");
	if (!rc && !has_cable(draft->topo))
		return draft_fail(draft, draft->ends[0].place,
				  "no cable leads to another port; the file may be truncated");
	if (!rc)
		rc = settle_guids(draft);
	return rc ? rc : settle_lids(draft, file);
}
