/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Resolves the HOST, NODE and NODE:PORT that a user typed; declared in hosts.h. */
#include "base/suggest.h"
#include "topo/hosts.h"
#include "topo/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first two nodes that a name fits, and how many do. */
struct matches {
	uint32_t nodes[2];
	uint32_t count;
};

static void add_match(struct matches *matches, uint32_t node)
{
	if (matches->count < ARRAY_SIZE(matches->nodes))
		matches->nodes[matches->count] = node;
	matches->count++;
}

/* A node's GUID, or failing that one of its ports'. Returns whether `name` is a GUID at all. */
static bool match_guid(const struct topo *topo, const char *name, struct matches *matches)
{
	char *at = (char *)name; /* only read */
	uint32_t node;
	uint64_t guid;

	if (strncasecmp(name, "0x", 2) != 0 || !scan_hex(&at, &guid) || *at)
		return false;
	node = topo_find_node(topo, guid);
	for (uint32_t port = 0; guid && node == TOPO_NONE && port < topo->port_count; port++) {
		if (topo->ports[port].guid == guid)
			node = topo->ports[port].node;
	}
	if (node != TOPO_NONE)
		add_match(matches, node);
	return true;
}

/* Whether `full` is `name` with a domain. */
static bool adds_domain(const char *full, const char *name)
{
	size_t length = strlen(name);

	return strncasecmp(full, name, length) == 0 && full[length] == '.';
}

static void match_host(const struct topo_hosts *hosts, const char *name, struct matches *matches)
{
	for (uint32_t i = 0; i < hosts->count; i++) {
		const struct topo_host *host = &hosts->hosts[i];

		if (strcasecmp(host->name, name) == 0) {
			*matches = (struct matches){ { host->adapters[0] }, 1 };
			return;
		}
		if (adds_domain(host->name, name) || adds_domain(name, host->name))
			add_match(matches, host->adapters[0]);
	}
}

static void match_description(const struct topo *topo, const char *name, struct matches *matches)
{
	size_t length = strlen(name);

	for (uint32_t node = 0; length && node < topo->node_count; node++) {
		const char *description = topo->nodes[node].description;

		if (strncmp(description, name, length) == 0 &&
		    scan_at_end((char *)description + length))
			add_match(matches, node);
	}
}

static void match_switch(const struct topo *topo, const char *name, struct matches *matches)
{
	char known[IB_DESCRIPTION_SIZE + 1];

	for (uint32_t node = 0; node < topo->node_count; node++) {
		if (topo_is_switch(topo, node) &&
		    strcasecmp(topo_node_name(topo, node, known), name) == 0)
			add_match(matches, node);
	}
}

static int fail_unknown(const struct topo *topo, const struct topo_hosts *hosts, const char *name,
			bool switches_too, struct error *error)
{
	const char *kind = switches_too ? "node" : "host";
	/* The suggestions borrow their names, so each switch's needs a home. */
	char(*names)[IB_DESCRIPTION_SIZE + 1] =
		switches_too ? calloc((size_t)topo->node_count + 1, sizeof(*names)) : NULL;
	struct suggest nearest = { .typed = name };
	char list[256];

	for (uint32_t i = 0; i < hosts->count; i++)
		suggest_offer(&nearest, hosts->hosts[i].name);
	for (uint32_t node = 0; names && node < topo->node_count; node++) {
		if (topo_is_switch(topo, node))
			suggest_offer(&nearest, topo_node_name(topo, node, names[node]));
	}
	suggest_format(&nearest, list, sizeof(list));
	free(names);
	if (!nearest.count)
		return error_set(error, -ENOENT, "unknown %s '%.100s'; there are none", kind, name);
	return error_set(error, -ENOENT, "unknown %s '%.100s'; did you mean %s?", kind, name, list);
}

static int take_match(const struct topo *topo, const char *name, const struct matches *matches,
		      uint32_t *node, struct error *error)
{
	const struct topo_node *a = &topo->nodes[matches->nodes[0]];
	const struct topo_node *b = &topo->nodes[matches->nodes[1]];

	if (matches->count > 1)
		return error_set(error, -ENOTUNIQ,
				 "'%.100s' fits %u nodes; give a GUID, such as 0x%016" PRIx64
				 " (%s) or 0x%016" PRIx64 " (%s)",
				 name, matches->count, a->guid, a->description, b->guid,
				 b->description);
	*node = matches->nodes[0];
	return 0;
}

int topo_resolve_host(const struct topo *topo, const struct topo_hosts *hosts, const char *name,
		      uint32_t *adapter, struct error *error)
{
	struct matches matches = { 0 };

	if (!match_guid(topo, name, &matches))
		match_host(hosts, name, &matches);
	if (!matches.count)
		match_description(topo, name, &matches);
	if (!matches.count)
		return fail_unknown(topo, hosts, name, false, error);
	if (hosts->host_of_node[matches.nodes[0]] == TOPO_NONE)
		return error_set(error, -EINVAL, "'%.100s' is a %s, not a host", name,
				 topo_is_switch(topo, matches.nodes[0]) ? "switch" : "router");
	return take_match(topo, name, &matches, adapter, error);
}

int topo_resolve_node(const struct topo *topo, const struct topo_hosts *hosts, const char *name,
		      uint32_t *node, bool *whole_host, struct error *error)
{
	struct matches matches = { 0 };

	*whole_host = false;
	if (!match_guid(topo, name, &matches)) {
		match_host(hosts, name, &matches);
		*whole_host = matches.count;
	}
	if (!matches.count)
		match_description(topo, name, &matches);
	if (!matches.count)
		match_switch(topo, name, &matches);
	if (!matches.count)
		return fail_unknown(topo, hosts, name, true, error);
	return take_match(topo, name, &matches, node, error);
}

int topo_resolve_port(const struct topo *topo, const struct topo_hosts *hosts, const char *name,
		      uint32_t *port, struct error *error)
{
	char *colon = strrchr(name, ':'), *at = colon ? colon + 1 : NULL;
	char node_name[2 * IB_DESCRIPTION_SIZE];
	uint32_t node = TOPO_NONE, number;
	bool whole_host;
	int rc;

	if (!at || !scan_decimal(&at, &number) || *at)
		return error_set(error, -EINVAL, "expected NODE:PORT, such as h0:1, not '%.100s'",
				 name);
	snprintf(node_name, sizeof(node_name), "%.*s", (int)(colon - name), name);
	rc = topo_resolve_node(topo, hosts, node_name, &node, &whole_host, error);
	if (rc)
		return rc;
	if (number < 1 || number > topo->nodes[node].port_count)
		return error_set(error, -ERANGE, "%s has no port %u; its ports are 1 to %u",
				 node_name, number, topo->nodes[node].port_count);
	*port = topo_port_index(topo, node, number);
	return 0;
}
