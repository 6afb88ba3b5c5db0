/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Resolves the nodes and ports that a request names; declared in view.h. */
#include "base/text.h"
#include "console/model/view.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint32_t view_find_lid(const struct view *view, const char *decimal)
{
	uint64_t lid;

	return text_to_number(decimal, IB_LID_UNICAST_MAX, &lid)
		       ? sm_snapshot_find_lid(view->snapshot, (uint16_t)lid)
		       : TOPO_NONE;
}

/* Any host can call itself by another's name, or by a GUID, so a name counts only if it is unique.
 */
static uint32_t find_shown_name(const struct view *view, const char *name)
{
	uint32_t found = TOPO_NONE;

	for (uint32_t node = 0; node < view->topo->node_count; node++) {
		if (view->nodes[node].forgotten || strcmp(view->nodes[node].name, name) != 0)
			continue;
		if (found != TOPO_NONE)
			return TOPO_NONE;
		found = node;
	}
	return found;
}

int view_find_node(const struct view *view, const char *name, uint32_t *node, struct error *error)
{
	uint32_t port = view_find_lid(view, name);
	bool whole_host;

	*node = port != TOPO_NONE ? view_node_of(view, port) : TOPO_NONE;
	if (*node == TOPO_NONE && strncasecmp(name, "0x", 2) != 0)
		*node = find_shown_name(view, name);
	if (*node != TOPO_NONE)
		return 0;
	return topo_resolve_node(view->topo, &view->hosts, name, node, &whole_host, error);
}

int view_find_port(const struct view *view, const char *name, uint32_t *port, struct error *error)
{
	const char *colon = strrchr(name, ':');
	struct view_label node_name;
	uint64_t number;
	uint32_t node;
	int rc;

	if (!colon || !text_to_number(colon + 1, UINT64_MAX, &number))
		return error_set(error, -EINVAL, "expected NODE:PORT, such as h0:1, not '%.100s'",
				 name);
	snprintf(node_name.text, sizeof(node_name.text), "%.*s", (int)(colon - name), name);
	rc = view_find_node(view, node_name.text, &node, error);
	if (rc)
		return rc;
	if (!number || number > view->topo->nodes[node].port_count)
		return error_set(error, -ENOENT,
				 "%.100s has no port %" PRIu64 "; its ports are 1 to %u",
				 node_name.text, number, view->topo->nodes[node].port_count);
	*port = topo_port_index(view->topo, node, (unsigned)number);
	return 0;
}

uint32_t view_port_of_guid(const struct view *view, uint64_t guid)
{
	const struct topo *topo = view->topo;
	uint32_t found = sm_snapshot_find_guid(view->snapshot, guid);

	/* The index lacks the ports that have left. */
	for (uint32_t port = 0; guid && found == TOPO_NONE && port < topo->port_count; port++) {
		if (topo->ports[port].guid == guid &&
		    !topo->ports[port].number == topo_is_switch(topo, topo->ports[port].node))
			found = port;
	}
	return found;
}

uint64_t view_parse_guid(const char *text)
{
	char *end;
	uint64_t guid = strncasecmp(text, "0x", 2) ? 0 : strtoull(text, &end, 16);

	return guid && !*end ? guid : 0;
}

int view_find_end_port(const struct view *view, const char *name, uint32_t *port,
		       struct error *error)
{
	const char *colon = strrchr(name, ':');
	uint64_t number;
	uint64_t guid = view_parse_guid(name);
	uint32_t node;
	int rc;

	*port = guid ? view_port_of_guid(view, guid) : view_find_lid(view, name);
	if (*port != TOPO_NONE)
		return 0;
	if (colon && text_to_number(colon + 1, UINT64_MAX, &number)) {
		rc = view_find_port(view, name, port, error);
		if (!rc)
			*port = topo_end_port(view->topo, *port);
		return rc;
	}
	rc = view_find_node(view, name, &node, error);
	if (!rc)
		*port = view_first_port(view, node);
	return rc;
}
