/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads the output of `ibnetdiscover -p`, which has a row for each port:
 *
 *   SW 19 6 0x20 4x QDR - CA 196 1 0x11 ( 'switch' - 'host HCA-1' )
 *   SW 19 7 0x20 4x SDR                   'switch'
 *
 * The GUIDs are those of ports, so an adapter's node GUID has to be worked out.
 */
#include "base/array.h"
#include "base/log.h"
#include "topo/draft.h"
#include "topo/scan.h"

#include <stdlib.h>
#include <string.h>

struct row_port {
	uint64_t guid;
	uint32_t lid, number;
	enum ib_node_type type;
};

struct row {
	struct place place;
	struct row_port near, far; /* far.type is 0 without a cable */
	const char *description;
	uint64_t node_guid;
	uint8_t lanes, speed;
};

struct reader {
	struct draft *draft;
	struct row *rows;
	size_t count, capacity;
	struct map row_by_guid;	 /* the first row with each port GUID */
	struct map traced_ports; /* from the progress lines of -s: node GUID -> a port number */
	struct map port_counts;	 /* node GUID -> highest port number */
};

static bool scan_row_start(char **cursor, struct row_port *port)
{
	if (scan_literal(cursor, "SW"))
		port->type = IB_NODE_SWITCH;
	else if (scan_literal(cursor, "CA"))
		port->type = IB_NODE_ADAPTER;
	else if (scan_literal(cursor, "RT"))
		port->type = IB_NODE_ROUTER;
	else
		return false;
	return scan_decimal(cursor, &port->lid);
}

static bool scan_row_rest(char **cursor, struct row_port *port)
{
	return scan_decimal(cursor, &port->number) && scan_literal(cursor, "0x") &&
	       scan_hex(cursor, &port->guid);
}

bool read_ports_recognizes(const struct text *text)
{
	for (char *line = text->cursor; *line; line += strspn(line, "\r\n")) {
		struct row_port port;
		char *at;

		scan_blanks(&line);
		at = line;
		if (scan_row_start(&at, &port) && scan_row_rest(&at, &port))
			return true;
		line += strcspn(line, "\r\n");
	}
	return false;
}

/* Either may be question marks on a port that is down. */
static bool scan_link(char **cursor, struct row *row)
{
	row->speed = IB_SPEED_COUNT;
	return (scan_width(cursor, &row->lanes) || scan_any(cursor)) &&
	       (scan_speed(cursor, &row->speed) || scan_any(cursor));
}

static bool scan_row(char *at, struct row *row)
{
	char *end;

	if (!scan_row_rest(&at, &row->near) || !scan_link(&at, row))
		return false;
	if (!scan_literal(&at, "-")) {
		end = scan_literal(&at, "'") ? strrchr(at, '\'') : NULL;
	} else {
		if (!scan_row_start(&at, &row->far) || !scan_row_rest(&at, &row->far) ||
		    !scan_literal(&at, "(") || !scan_literal(&at, "'"))
			return false;
		end = strstr(at, "' - '");
		if (end && !strstr(end + 5, "' )"))
			return false;
	}
	if (!end)
		return false;
	*end = '\0';
	row->description = at;
	return true;
}

/* "DR path ... -> new Channel Adapter {0011750000790cd4} portnum 1 ..." */
static int read_trace(struct reader *reader, char *line)
{
	char *at = strstr(line, "Adapter {");
	uint32_t number;
	uint64_t guid;

	if (at && scan_literal(&at, "Adapter {") && scan_hex(&at, &guid) &&
	    scan_literal(&at, "} portnum") && scan_decimal(&at, &number) &&
	    map_put(&reader->traced_ports, guid, number))
		return draft_out_of_memory(reader->draft);
	return 0;
}

static int read_line(struct reader *reader, char *line, struct place place)
{
	struct row row = { .place = place };
	char *at = line;
	uintptr_t first;

	if (!scan_row_start(&at, &row.near))
		return read_trace(reader, line);
	if (!scan_row(at, &row))
		return draft_fail(reader->draft, place,
				  "expected a row of ibnetdiscover -p; the line may be truncated");
	if (row.near.number < 1 || row.near.number > IB_PORTS_MAX)
		return draft_fail(reader->draft, place, "ports are numbered from 1 to %d, not %u",
				  IB_PORTS_MAX, row.near.number);
	if (array_reserve(reader->rows, reader->capacity, reader->count + 1) ||
	    (!map_get(&reader->row_by_guid, row.near.guid, &first) &&
	     map_put(&reader->row_by_guid, row.near.guid, reader->count)))
		return draft_out_of_memory(reader->draft);
	reader->rows[reader->count++] = row;
	return 0;
}

static const struct row *find_row(const struct reader *reader, uint64_t port_guid)
{
	uintptr_t index;

	return map_get(&reader->row_by_guid, port_guid, &index) ? &reader->rows[index] : NULL;
}

/*
 * Newer adapters have one port with the node's GUID. Older ones number their ports' GUIDs up from
 * the node's, which shows when the trace names that node or a sibling port is listed.
 */
static uint64_t infer_node_guid(const struct reader *reader, const struct row *row)
{
	uint64_t guid = row->near.guid, base = guid - row->near.number;
	uintptr_t traced;

	if (row->near.type == IB_NODE_SWITCH || map_get(&reader->traced_ports, guid, &traced) ||
	    find_row(reader, base))
		return guid;
	if (map_get(&reader->traced_ports, base, &traced))
		return base;
	for (uint32_t number = 1; number <= 4; number++) {
		const struct row *sibling = find_row(reader, base + number);

		if (sibling && number != row->near.number && sibling->near.number == number &&
		    sibling->near.type == row->near.type &&
		    strcmp(sibling->description, row->description) == 0)
			return base;
	}
	return guid;
}

static int count_port(struct reader *reader, uint64_t node_guid, uint32_t number)
{
	uintptr_t highest = 0;

	map_get(&reader->port_counts, node_guid, &highest);
	if (map_put(&reader->port_counts, node_guid, MAX(highest, number)))
		return draft_out_of_memory(reader->draft);
	return 0;
}

/* Returns the index of the row's node, which it adds if this is its first row. */
static int node_of_row(struct reader *reader, const struct row *row)
{
	struct topo *topo = reader->draft->topo;
	uint32_t known = topo_find_node(topo, row->node_guid);
	uintptr_t port_count = 0;
	int node;

	if (known != TOPO_NONE && topo->nodes[known].type == row->near.type)
		return (int)known;
	map_get(&reader->port_counts, row->node_guid, &port_count);
	node = draft_add_node(reader->draft, (struct draft_node){ .place = row->place },
			      row->near.type, row->node_guid, (uint32_t)port_count,
			      row->description);
	if (node < 0)
		return node;
	topo->nodes[node].vendor_id = (uint32_t)(row->node_guid >> 40);
	if (row->near.type == IB_NODE_SWITCH)
		draft_set_lid(reader->draft, topo->nodes[node].first_port, row->near.lid, 0);
	return node;
}

static int add_row(struct reader *reader, const struct row *row)
{
	const struct row *peer = find_row(reader, row->far.guid);
	int node = node_of_row(reader, row);

	if (node < 0 || !row->far.type)
		return MIN(node, 0);
	if (peer && peer->near.type != row->far.type)
		return draft_fail(reader->draft, row->place,
				  "line %u gives this cable's far end as another kind of node",
				  peer->place.line);
	return draft_add_end(reader->draft,
			     &(struct draft_end){
				     .place = row->place,
				     .peer_guid = peer ? peer->node_guid : row->far.guid,
				     .port_guid = row->near.guid,
				     .peer_port_guid = row->far.guid,
				     .node = (uint32_t)node,
				     .number = row->near.number,
				     .peer_number = row->far.number,
				     .lid = row->near.lid,
				     .lanes = row->lanes,
				     .speed = row->speed,
			     });
}

/* A loopback cable has both its rows on one switch, so losing them leaves no loose end. */
static void warn_if_cut_short(const struct reader *reader)
{
	const struct row *last = &reader->rows[reader->count - 1];
	bool lists_idle_ports = false;

	if (last->near.type != IB_NODE_SWITCH)
		return;
	for (const struct row *row = reader->rows; row <= last; row++) {
		if (row->near.guid == last->near.guid && row->near.number == 1)
			return;
		lists_idle_ports |= !row->far.type;
	}
	if (lists_idle_ports)
		log_warning(
			"%s:%u: this switch's rows stop before port 1; the file may be truncated",
			last->place.file, last->place.line);
}

int read_ports(struct draft *draft, struct text *text)
{
	struct reader reader = { .draft = draft };
	char *line;
	int rc = 0;

	while (!rc && (line = text_next_line(text)))
		rc = read_line(&reader, line, (struct place){ text->name, text->line });
	for (size_t i = 0; !rc && i < reader.count; i++) {
		struct row *row = &reader.rows[i];

		row->node_guid = infer_node_guid(&reader, row);
		rc = count_port(&reader, row->node_guid, row->near.number);
	}
	for (size_t i = 0; !rc && i < reader.count; i++)
		rc = add_row(&reader, &reader.rows[i]);
	if (!rc && reader.count)
		warn_if_cut_short(&reader);
	map_clear(&reader.port_counts);
	map_clear(&reader.traced_ports);
	map_clear(&reader.row_by_guid);
	free(reader.rows);
	return rc;
}
