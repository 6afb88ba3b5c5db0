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
	const char *name;
	unsigned line;
	const struct topo *topo;
	struct route_tables tables;
	struct map port_by_guid;
	bool *listed;	    /* by row */
	uint8_t *row;	    /* NULL while the switch is one that the graph lacks */
	unsigned open_line; /* of the heading whose table has not ended, or 0 */
	bool tables_end;    /* files that people write often have no closing lines at all */
	unsigned known, unknown;
	struct error *error;
};

static int refuse(const struct reader *reader, const char *problem)
{
	return error_at(reader->error, -EINVAL, reader->name, reader->line, "%s", problem);
}

static int check_table_ended(const struct reader *reader)
{
	if (!reader->open_line || !reader->tables_end)
		return 0;
	return error_at(reader->error, -EINVAL, reader->name, reader->line,
			"the table that starts on line %u is cut short", reader->open_line);
}

static int read_heading(struct reader *reader, const char *line)
{
	const char *guid = strstr(line, " guid 0x");
	uint32_t node;

	if (check_table_ended(reader))
		return -EINVAL;
	if (!guid)
		return refuse(reader, "this heading names no switch GUID");
	node = topo_find_node(reader->topo, strtoull(guid + strlen(" guid "), NULL, 16));
	reader->row = route_tables_row(&reader->tables, node);
	reader->open_line = reader->line;
	if (!reader->row) {
		reader->unknown++;
		return 0;
	}
	if (reader->listed[reader->tables.row_of_node[node]])
		return refuse(reader, "this switch has a table already; give one dump at a time");
	reader->listed[reader->tables.row_of_node[node]] = true;
	reader->known++;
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
	lid = port->lid + (lid & ((1U << port->lmc) - 1));

	/* Where the file's LMC is the greater, a port keeps the routes to its lowest LIDs. */
	return lid < reader->tables.stride && reader->row[lid] == IB_PORT_NONE ? lid : 0;
}

static int read_entry(struct reader *reader, const char *line)
{
	char *after_lid, *after_port;
	unsigned long lid = strtoul(line, &after_lid, 16);
	unsigned long port = strtoul(after_lid, &after_port, 10);

	if (!reader->open_line)
		return refuse(reader, "an entry stands outside any 'Unicast lids' table");
	if (after_port == after_lid || !isspace((unsigned char)*after_lid) ||
	    (*after_port && !strchr(" \t:#", *after_port)))
		return refuse(reader, "expected a LID and a port, such as '0x0001 017'");
	if (lid > IB_LID_UNICAST_MAX)
		return refuse(reader, "this is not a unicast LID");
	if (port > IB_PORT_NONE)
		return refuse(reader, "a port cannot be above 255");

	lid = reader->row ? translate(reader, (uint32_t)lid, after_port) : 0;
	if (lid && lid < reader->tables.stride)
		reader->row[lid] = (uint8_t)port;
	return 0;
}

static int read_lines(void *context, struct text *text)
{
	struct reader *reader = context;
	char *line;
	int rc = 0;

	reader->name = text->name;
	text_tidy(text, false);
	while (!rc && (line = text_next_line(text))) {
		reader->line = text->line;
		line = text_trim(line);
		if (line[0] == '0' && tolower((unsigned char)line[1]) == 'x') {
			rc = read_entry(reader, line);
		} else if (!strncmp(line, "Unicast lids", strlen("Unicast lids"))) {
			rc = read_heading(reader, line);
		} else if (isdigit((unsigned char)line[0]) && strstr(line, "lids dumped")) {
			reader->open_line = 0;
			reader->tables_end = true;
		}
	}
	return rc;
}

static int check_whole(struct reader *reader)
{
	const struct topo *topo = reader->topo;
	unsigned switches = 0;

	if (check_table_ended(reader))
		return -EINVAL;
	reader->line = 0;
	if (!reader->known && reader->unknown)
		return refuse(reader, "none of its switches is in this fabric");
	if (!reader->known)
		return refuse(reader,
			      "holds no tables; give the output of dump_fts, or opensm-lfts.dump");
	for (uint32_t node = 0; node < topo->node_count; node++)
		switches +=
			topo_is_switch(topo, node) && topo->ports[topo->nodes[node].first_port].lid;
	if (reader->unknown)
		log_warning("%s: %u of its switches are not in this fabric", reader->name,
			    reader->unknown);
	if (reader->known < switches)
		log_warning("%s: has tables for only %u of the fabric's %u switches", reader->name,
			    reader->known, switches);
	return 0;
}

static int reader_start(struct reader *reader)
{
	const struct topo *topo = reader->topo;
	int rc = route_tables_fit(&reader->tables, topo, 0);

	for (uint32_t i = 0; !rc && i < topo->port_count; i++)
		if (topo->ports[i].lid)
			rc = map_put(&reader->port_by_guid, topo->ports[i].guid, i);
	reader->listed = calloc(reader->tables.row_count + 1, sizeof(*reader->listed));
	return rc || !reader->listed ? error_set(reader->error, -ENOMEM, "out of memory") : 0;
}

int route_dump_read(const char *path, const struct topo *topo, struct route_tables *tables,
		    struct error *error)
{
	struct reader reader = { .name = path, .topo = topo, .error = error };
	int rc = reader_start(&reader);

	if (!rc)
		rc = text_scan(path, read_lines, &reader, error);
	if (!rc)
		rc = check_whole(&reader);
	if (!rc) {
		route_tables_free(tables);
		*tables = reader.tables;
	} else {
		route_tables_free(&reader.tables);
	}
	free(reader.listed);
	map_clear(&reader.port_by_guid);
	return rc;
}
