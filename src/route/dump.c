/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/dump.h"

#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
	NAME_SIZE = 4 * IB_DESCRIPTION_SIZE + 1
};

/* For each unicast LID, the index of its port or TOPO_NONE. The caller frees it. */
static uint32_t *map_lids(const struct topo *topo)
{
	uint32_t *owners = reallocarray(NULL, IB_LID_MULTICAST_BASE, sizeof(*owners));

	if (!owners)
		return NULL;
	memset(owners, 0xff, IB_LID_MULTICAST_BASE * sizeof(*owners));
	for (uint32_t i = 0; i < topo->port_count; i++) {
		const struct topo_port *port = &topo->ports[i];
		uint32_t end = MIN(port->lid + (1U << port->lmc), IB_LID_MULTICAST_BASE);

		for (uint32_t lid = port->lid; port->lid && lid < end; lid++)
			owners[lid] = i;
	}
	return owners;
}

static void write_owner(FILE *out, const struct topo *topo, uint32_t owner)
{
	static const char *const kinds[] = { "Channel Adapter", "Switch", "Router" };
	const struct topo_node *node;
	char name[NAME_SIZE];

	if (owner == TOPO_NONE) {
		fputs("# unknown node and type", out);
		return;
	}
	node = &topo->nodes[topo->ports[owner].node];
	fprintf(out, "# %s portguid 0x%016" PRIx64 ": '%s'",
		kinds[(unsigned)(node->type - IB_NODE_ADAPTER) % ARRAY_SIZE(kinds)],
		topo->ports[owner].guid, text_escape(name, sizeof(name), node->description));
}

/* There may be hundreds of millions of these, which is too many for printf(). */
static void write_entry(FILE *out, unsigned lid, unsigned port)
{
	static const char digits[] = "0123456789abcdef";
	char entry[] = "0x0000 000 ";

	for (unsigned i = 0; i < 4; i++)
		entry[5 - i] = digits[lid >> (4 * i) & 15];
	entry[7] = digits[port / 100];
	entry[8] = digits[port / 10 % 10];
	entry[9] = digits[port % 10];
	fwrite_unlocked(entry, 1, sizeof(entry) - 1, out);
}

/* With `owners`, in OpenSM's format. */
static void write_switch(FILE *out, const struct topo *topo, const struct route_tables *tables,
			 uint32_t node, const uint32_t *owners)
{
	const struct topo_node *self = &topo->nodes[node];
	const uint8_t *row = route_tables_row(tables, node);
	unsigned lid = topo->ports[self->first_port].lid, count = 0;
	char name[NAME_SIZE];

	text_escape(name, sizeof(name), self->description);
	if (owners)
		fprintf(out, "Unicast lids [0-%u] of switch Lid %u guid 0x%016" PRIx64 " ('%s'):\n",
			tables->lid_top, lid, self->guid, name);
	else
		fprintf(out,
			"Unicast lids [0x0-0x%x] of switch Lid %u guid 0x%016" PRIx64 " (%s):\n"
			"  Lid  Out   Destination\n       Port     Info \n",
			tables->lid_top, lid, self->guid, name);
	for (lid = 1; lid <= tables->lid_top; lid++) {
		if (row[lid] == IB_PORT_NONE)
			continue;
		write_entry(out, lid, row[lid]);
		if (owners)
			write_owner(out, topo, owners[lid]);
		putc_unlocked('\n', out);
		count++;
	}
	if (owners)
		fprintf(out, "%u lids dumped\n", tables->lid_top);
	else
		fprintf(out, "%u valid lids dumped \n", count);
}

int route_dump_write(FILE *out, const struct topo *topo, const struct route_tables *tables,
		     enum route_dump_format format)
{
	uint32_t *owners = format == ROUTE_DUMP_OPENSM ? map_lids(topo) : NULL;

	if (format == ROUTE_DUMP_OPENSM && !owners)
		return -ENOMEM;
	errno = 0;
	for (uint32_t node = 0; node < topo->node_count && !ferror(out); node++)
		if (route_tables_row(tables, node) && topo->ports[topo->nodes[node].first_port].lid)
			write_switch(out, topo, tables, node, owners);
	free(owners);
	if (fflush(out) || ferror(out))
		return errno ? -errno : -EIO;
	return 0;
}

struct reader {
	struct text text;
	const struct topo *topo;
	struct route_tables tables;
	struct map port_by_guid;
	uint8_t *row;	    /* NULL while the switch is one that the graph lacks */
	unsigned open_line; /* of the heading whose table has not ended, or 0 */
	unsigned known, unknown;
	struct error *error;
};

static int read_heading(struct reader *reader, const char *line)
{
	const char *guid = strstr(line, " guid 0x");
	uint32_t node;

	if (!guid)
		return error_at(reader->error, -EINVAL, reader->text.name, reader->text.line,
				"this heading names no switch GUID");
	node = topo_find_node(reader->topo, strtoull(guid + strlen(" guid "), NULL, 16));
	reader->row = route_tables_row(&reader->tables, node);
	reader->open_line = reader->text.line;
	reader->known += reader->row != NULL;
	reader->unknown += reader->row == NULL;
	return 0;
}

/* The LID in the graph that corresponds to the file's, or 0 if its port has gone. */
static uint32_t translate(const struct reader *reader, uint32_t lid, const char *comment)
{
	const char *guid = strstr(comment, "portguid 0x");
	const struct topo_port *port;
	uintptr_t index;

	if (!guid)
		return lid;
	if (!map_get(&reader->port_by_guid, strtoull(guid + strlen("portguid "), NULL, 16), &index))
		return 0;
	port = &reader->topo->ports[index];
	return port->lid + (lid & ((1U << port->lmc) - 1));
}

static int read_entry(struct reader *reader, const char *line)
{
	char *after_lid, *after_port;
	unsigned long lid = strtoul(line, &after_lid, 16);
	unsigned long port = strtoul(after_lid, &after_port, 10);
	const char *problem = NULL;

	if (!reader->open_line)
		problem = "an entry stands outside any 'Unicast lids' table";
	else if (after_port == after_lid || !isspace((unsigned char)*after_lid) ||
		 (*after_port && !strchr(" \t:#", *after_port)))
		problem = "expected a LID and a port, such as '0x0001 017'";
	else if (lid > IB_LID_UNICAST_MAX)
		problem = "this is not a unicast LID";
	else if (port > IB_PORT_NONE)
		problem = "a port cannot be above 255";
	if (problem)
		return error_at(reader->error, -EINVAL, reader->text.name, reader->text.line, "%s",
				problem);

	lid = translate(reader, (uint32_t)lid, after_port);
	if (reader->row && lid && lid < reader->tables.stride)
		reader->row[lid] = (uint8_t)port;
	return 0;
}

static int read_lines(struct reader *reader)
{
	const char *path = reader->text.name;
	bool tables_end = false;
	char *line;
	int rc = 0;

	while (!rc && (line = text_next_line(&reader->text))) {
		line = text_trim(line);
		if (line[0] == '0' && tolower((unsigned char)line[1]) == 'x') {
			rc = read_entry(reader, line);
		} else if (!strncmp(line, "Unicast lids", strlen("Unicast lids"))) {
			rc = read_heading(reader, line);
		} else if (isdigit((unsigned char)line[0]) && strstr(line, "lids dumped")) {
			reader->open_line = 0;
			tables_end = true;
		}
	}
	if (rc)
		return rc;
	/* Files that people write for the file engine often have no closing lines at all. */
	if (reader->open_line && tables_end)
		return error_at(reader->error, -EINVAL, path, reader->text.line,
				"the file is cut short, in the table that starts on line %u",
				reader->open_line);
	if (!reader->known)
		return error_at(reader->error, -EINVAL, path, 0, "%s",
				reader->unknown
					? "none of its switches is in this fabric"
					: "holds no tables; give the output of dump_fts, or "
					  "opensm-lfts.dump");
	if (reader->unknown)
		log_warning("%s: %u of its switches are not in this fabric", path, reader->unknown);
	return 0;
}

int route_dump_read(const char *path, const struct topo *topo, struct route_tables *tables,
		    struct error *error)
{
	struct reader reader = { .topo = topo, .error = error };
	int rc = text_open(&reader.text, path, error);

	if (rc)
		return rc;
	rc = route_tables_fit(&reader.tables, topo, 0);
	for (uint32_t i = 0; !rc && i < topo->port_count; i++)
		if (topo->ports[i].lid)
			rc = map_put(&reader.port_by_guid, topo->ports[i].guid, i);
	rc = rc ? error_set(error, rc, "out of memory") : read_lines(&reader);
	if (!rc) {
		route_tables_free(tables);
		*tables = reader.tables;
	} else {
		route_tables_free(&reader.tables);
	}
	map_clear(&reader.port_by_guid);
	text_close(&reader.text);
	return rc;
}
