/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads ibnetdiscover's usual output and ibsim's net files, which share a grammar:
 *
 *   caguid=0x10                                       settings for the next node
 *   Ca 2 "H-10"  # "description"                      a node
 *   [1](11) "S-20"[7]  # lid 3 lmc 0 "..." lid 1 4xQDR  one of its cables
 *
 * Any other line is noise: a prompt, a banner, a warning, a heading of -g. Skipping those is safe
 * because a lost line leaves a cable with only one end.
 */
#include "base/log.h"
#include "topo/draft.h"
#include "topo/scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	INCLUDES_MAX = 256
};

enum setting {
	SET_VENDOR,
	SET_DEVICE,
	SET_SYSTEM_GUID,
	SET_WIDTH,
	SET_SPEED,
	SET_EXTENDED_SPEED,
	/* In the order of enum ib_node_type. */
	SET_ADAPTER_GUID,
	SET_SWITCH_GUID,
	SET_ROUTER_GUID,
	SET_COUNT,
};

static const struct {
	const char *name;
	enum setting setting;
	uint64_t max;
} settings[] = {
	{ "vendid", SET_VENDOR, 0xffffff },
	{ "devid", SET_DEVICE, 0xffff },
	{ "sysimgguid", SET_SYSTEM_GUID, UINT64_MAX },
	{ "width", SET_WIDTH, 31 },
	{ "speed", SET_SPEED, 7 },
	{ "extspeed", SET_EXTENDED_SPEED, 31 },
	{ "caguid", SET_ADAPTER_GUID, UINT64_MAX },
	{ "hcaguid", SET_ADAPTER_GUID, UINT64_MAX },
	{ "switchguid", SET_SWITCH_GUID, UINT64_MAX },
	{ "rtguid", SET_ROUTER_GUID, UINT64_MAX },
};

static const struct {
	const char *name;
	enum ib_node_type type;
} node_types[] = {
	{ "Switch", IB_NODE_SWITCH },
	{ "Ca", IB_NODE_ADAPTER },
	{ "Hca", IB_NODE_ADAPTER },
	{ "Rt", IB_NODE_ROUTER },
};

struct reader {
	struct draft *draft;
	struct place place;
	uint32_t node; /* whose cables are being listed, or TOPO_NONE */
	uint64_t values[SET_COUNT];
	uint64_t guid_bases[SET_COUNT]; /* what ibsim's "caguid+N" counts from */
	uint64_t switch_port_guid;
	unsigned fresh;		  /* a bit for each setting made since the last node */
	struct place first_fresh; /* where the first of those was */
	unsigned includes;
	size_t included_bytes;
	bool remarks; /* cables' lines have ended in a width and a speed */
};

static int read_text(struct reader *reader, struct text *text);

#define fail(reader, ...) draft_fail((reader)->draft, (reader)->place, __VA_ARGS__)

static bool scan_guid_in_parentheses(char **cursor, uint64_t *guid)
{
	return !scan_literal(cursor, "(") || (scan_hex(cursor, guid) && scan_literal(cursor, ")"));
}

static int read_setting(struct reader *reader, size_t index, char *at)
{
	enum setting setting = settings[index].setting;
	bool relative = setting >= SET_ADAPTER_GUID && scan_literal(&at, "+");
	uint64_t value, port_guid = 0;

	if (!relative && !scan_literal(&at, "="))
		return scan_at_end(at) ? fail(reader, "%s has no value", settings[index].name) : 0;
	if (!scan_number(&at, &value) || value > settings[index].max ||
	    !scan_guid_in_parentheses(&at, &port_guid) ||
	    !(scan_at_end(at) || scan_literal(&at, "#")))
		return fail(reader, "%s needs a number, at most 0x%llx", settings[index].name,
			    (unsigned long long)settings[index].max);
	if (!relative)
		reader->guid_bases[setting] = value;
	reader->values[setting] = reader->guid_bases[setting] + (relative ? value : 0);
	if (setting == SET_SWITCH_GUID)
		reader->switch_port_guid = port_guid;
	if (!reader->fresh)
		reader->first_fresh = reader->place;
	reader->fresh |= 1U << setting;
	reader->node = TOPO_NONE;
	return 0;
}

/* A GUID set just before the node; else the one in its "H-..." name; else ibsim's next. */
static uint64_t take_guid(struct reader *reader, enum ib_node_type type, char *id, uint32_t ports)
{
	enum setting setting = SET_ADAPTER_GUID + type - IB_NODE_ADAPTER;
	uint64_t guid = reader->values[setting], named;

	if (!(reader->fresh & 1U << setting) && strlen(id) == 18 && id[1] == '-') {
		id += 2;
		if (scan_hex(&id, &named) && !*id)
			return named;
	}
	reader->values[setting] = guid + (type == IB_NODE_SWITCH ? 1 : ports + 1);
	return guid;
}

/* Descriptions are not escaped, so one ends at the line's last quote. */
static bool scan_description(char **cursor, char **description)
{
	char *end;

	if (!scan_literal(cursor, "\""))
		return true;
	end = strrchr(*cursor, '"');
	if (!end)
		return false;
	*end = '\0';
	*description = *cursor;
	*cursor = end + 1;
	return true;
}

static void scan_lid(char **cursor, uint32_t *lid, uint32_t *lmc)
{
	if (scan_word(cursor, "lid") && scan_decimal(cursor, lid) && scan_word(cursor, "lmc"))
		scan_decimal(cursor, lmc);
}

/* "enhanced port 0 lid 9 lmc 0" */
static void read_switch_remark(struct reader *reader, char *at)
{
	struct topo *topo = reader->draft->topo;
	struct topo_node *node = &topo->nodes[reader->node];
	uint32_t lid = 0, lmc = 0;

	node->enhanced_port0 = scan_word(&at, "enhanced");
	at = strstr(at, "lid");
	if (at)
		scan_lid(&at, &lid, &lmc);
	draft_set_lid(reader->draft, node->first_port, lid, lmc);
	topo->ports[node->first_port].guid = reader->switch_port_guid;
}

static int read_node(struct reader *reader, enum ib_node_type type, uint32_t ports, char *at)
{
	struct topo_node *node;
	char *id, *description;
	int index;

	if (!scan_quoted(&at, &id) || !*id)
		return fail(reader, "expected the node's name in quotes after its number of ports");
	description = id;
	if (scan_literal(&at, "#") && !scan_description(&at, &description))
		return fail(reader, "the description has no closing quote");
	index = draft_add_node(reader->draft, (struct draft_node){ reader->place, id }, type,
			       take_guid(reader, type, id, ports), ports, description);
	if (index < 0)
		return index;
	reader->node = (uint32_t)index;
	node = &reader->draft->topo->nodes[index];
	node->vendor_id = (uint32_t)reader->values[SET_VENDOR];
	node->device_id = (uint16_t)reader->values[SET_DEVICE];
	if (reader->values[SET_SYSTEM_GUID])
		node->system_guid = reader->values[SET_SYSTEM_GUID];
	if (type == IB_NODE_SWITCH)
		read_switch_remark(reader, at);
	reader->values[SET_SYSTEM_GUID] = 0;
	reader->switch_port_guid = 0;
	reader->fresh = 0;
	return 0;
}

/* "[7]", then "[ext 3]" from -g and "(guid)" for an adapter, if they are there. */
static bool scan_port(char **cursor, uint32_t *number, uint64_t *guid)
{
	uint32_t external;

	if (!scan_literal(cursor, "[") || !scan_decimal(cursor, number) ||
	    !scan_literal(cursor, "]"))
		return false;
	if (scan_literal(cursor, "[ext") &&
	    !(scan_decimal(cursor, &external) && scan_literal(cursor, "]")))
		return false;
	return scan_guid_in_parentheses(cursor, guid);
}

/* ibsim's options are PortInfo's masks of what is enabled; a link takes the best of each. */
static int read_options(struct reader *reader, char **cursor, struct draft_end *end)
{
	uint64_t widths = reader->values[SET_WIDTH], speeds = reader->values[SET_SPEED];
	uint64_t extended = reader->values[SET_EXTENDED_SPEED];

	while (!scan_at_end(*cursor) && !scan_literal(cursor, "#")) {
		uint64_t *mask = scan_literal(cursor, "w=")   ? &widths
				 : scan_literal(cursor, "s=") ? &speeds
				 : scan_literal(cursor, "e=") ? &extended
							      : NULL;

		if (!mask || !scan_number(cursor, mask) || *mask > (mask == &speeds ? 7U : 31U))
			return fail(reader, "after a cable, expected a # comment or ibsim's "
					    "options w=1..31, s=1..7 and e=1..31");
	}
	for (unsigned bit = 0; bit < 5; bit++) {
		unsigned lanes = ib_width_to_lanes((uint8_t)(widths & 1U << bit));

		end->lanes = (uint8_t)MAX(end->lanes, lanes);
	}
	if (extended)
		end->speed = (uint8_t)(IB_FDR + 63 - __builtin_clzll(extended));
	else if (speeds)
		end->speed = (uint8_t)(IB_SDR + 63 - __builtin_clzll(speeds));
	return 0;
}

/* 'lid 17 lmc 0 "peer" lid 7 4xQDR'. Returns whether it got as far as the speed. */
static bool read_cable_remark(char *at, struct draft_end *end)
{
	char *last_quote = strrchr(at, '"');

	scan_lid(&at, &end->lid, &end->lmc);
	if (last_quote)
		at = last_quote + 1;
	do {
		char *link = at;
		uint8_t lanes;

		if (!scan_width(&link, &lanes))
			continue;
		/* An old ibnetdiscover prints a speed that it does not know as question marks. */
		if (scan_speed(&link, &end->speed) || scan_literal(&link, "?")) {
			end->lanes = lanes;
			return true;
		}
	} while (scan_any(&at));
	return false;
}

static int read_cable(struct reader *reader, char *at, bool unterminated)
{
	struct draft_end end = {
		.place = reader->place,
		.node = reader->node,
		.peer_number = 1,
		.speed = IB_SPEED_COUNT,
		.unterminated = unterminated,
	};
	char *peer;
	int rc;

	if (reader->node == TOPO_NONE)
		return fail(reader, "a cable with no Switch or Ca line before it; the start of the "
				    "file or that line may be missing");
	if (!scan_port(&at, &end.number, &end.port_guid) || !scan_quoted(&at, &peer))
		goto err_malformed;
	scan_blanks(&at);
	if (*at == '[' && !scan_port(&at, &end.peer_number, &end.peer_port_guid))
		goto err_malformed;
	end.peer_id = peer;
	rc = read_options(reader, &at, &end);
	if (rc)
		return rc;
	if (read_cable_remark(at, &end))
		reader->remarks = true;
	else if (reader->remarks && unterminated)
		return fail(reader, "the file is truncated in the middle of this line");
	return draft_add_end(reader->draft, &end);

err_malformed:
	return fail(reader,
		    "expected a cable, as [PORT] \"NODE\"[PORT]; the line may be truncated");
}

/* Tells "[3] ..." from a prompt such as "[root@login ~]#" or a shell's "[1]+ Done". */
static bool is_cable(char *at)
{
	uint32_t number;

	if (!scan_literal(&at, "[") || !scan_decimal(&at, &number))
		return false;
	if (!scan_literal(&at, "]"))
		return scan_at_end(at);
	scan_blanks(&at);
	return !*at || strchr("\"([", *at);
}

/* Looks beside the including file first, and then, as ibsim does, in the current folder. */
static int read_include(struct reader *reader, const char *name)
{
	const char *slash = *name == '/' ? NULL : strrchr(reader->place.file, '/');
	int folder = slash ? (int)(slash + 1 - reader->place.file) : 0;
	size_t size = (size_t)folder + strlen(name) + 1;
	struct included *included;
	struct error cause;
	int rc;

	if (reader->includes++ == INCLUDES_MAX)
		return fail(reader, "more than %d includes; does a file include itself?",
			    INCLUDES_MAX);
	included = calloc(1, sizeof(*included) + size);
	if (!included)
		return draft_out_of_memory(reader->draft);
	included->next = reader->draft->included;
	reader->draft->included = included;
	snprintf(included->path, size, "%.*s%s", folder, reader->place.file, name);
	rc = text_open(&included->text, included->path, &cause);
	if (rc == -ENOENT && folder)
		rc = text_open(&included->text, name, &cause);
	if (rc)
		return fail(reader, "cannot include %s", cause.message);
	reader->included_bytes += strlen(included->text.cursor);
	if (reader->included_bytes > TEXT_SIZE_MAX)
		return fail(reader,
			    "the included files hold more than %d MiB; does one include itself?",
			    TEXT_SIZE_MAX >> 20);
	draft_tidy(&included->text);
	return read_text(reader, &included->text);
}

static int read_other(struct reader *reader, char *line)
{
	char *at = line, *name;
	uint32_t ports;

	if (scan_word(&at, "include") && scan_quoted(&at, &name))
		return read_include(reader, name);
	at = line;
	if (scan_literal(&at, "@[") || (scan_word(&at, "module") && scan_literal(&at, "=")))
		return fail(reader, "ibsim's modules and aliases are not supported; load the file "
				    "in ibsim and save what ibnetdiscover prints");
	if (strncmp(line, "do ", 3) == 0 || strncmp(line, "do\t", 3) == 0) {
		log_warning("%s:%u: ignoring a command for ibsim's console", reader->place.file,
			    reader->place.line);
		return 0;
	}
	for (at = line; isalpha((unsigned char)*at);)
		at++;
	name = at;
	if (at > line && scan_decimal(&at, &ports) && scan_literal(&at, "\""))
		return fail(reader, "unknown kind of node '%.*s'; expected Switch, Ca, Hca or Rt",
			    (int)MIN(name - line, 32), line);
	return 0;
}

static int read_line(struct reader *reader, char *line, bool unterminated)
{
	scan_blanks(&line);
	if (!*line || *line == '#')
		return 0;
	if (is_cable(line))
		return read_cable(reader, line, unterminated);
	for (size_t i = 0; i < ARRAY_SIZE(node_types); i++) {
		char *at = line;
		uint32_t ports;

		if (scan_word(&at, node_types[i].name) && scan_decimal(&at, &ports) &&
		    (scan_at_end(at) || strchr(at, '"')))
			return read_node(reader, node_types[i].type, ports, at);
	}
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		char *at = line;

		if (scan_word(&at, settings[i].name))
			return read_setting(reader, i, at);
	}
	return read_other(reader, line);
}

static int read_text(struct reader *reader, struct text *text)
{
	size_t size = strlen(text->cursor);
	bool unterminated = size && !strchr("\r\n", text->cursor[size - 1]);
	char *line;
	int rc = 0;

	while (!rc && (line = text_next_line(text))) {
		reader->place = (struct place){ text->name, text->line };
		rc = read_line(reader, line, unterminated && !*text->cursor);
	}
	return rc;
}

int read_net(struct draft *draft, struct text *text)
{
	/* ibsim's first GUIDs, so that a net file gives the same ones here as there. */
	struct reader reader = {
		.draft = draft,
		.node = TOPO_NONE,
		.values = { [SET_ADAPTER_GUID] = 0x100000,
			    [SET_SWITCH_GUID] = 0x200000,
			    [SET_ROUTER_GUID] = 0x300000 },
	};
	int rc;

	memcpy(reader.guid_bases, reader.values, sizeof(reader.values));
	rc = read_text(&reader, text);
	if (!rc && reader.fresh)
		return draft_fail(
			draft, reader.first_fresh,
			"the file ends inside the node that starts here; it is truncated");
	return rc;
}
