/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What `lnetctl export` writes and `lnetctl import` reads. Statistics and the like are skipped. */
#include "lnet/config/config.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <yaml.h>

enum {
	/* libyaml's time grows with the square of the depth. */
	NESTING_MAX = 64
};

struct reader {
	struct lnet_config *config;
	const char *file;
	yaml_document_t document;
	struct error *error;
	struct error cause;
	unsigned long visits_left; /* aliases can make a short file stand for an endless one */
};

/* `context` is what the enclosing node knows. */
typedef int visitor(struct reader *reader, yaml_node_t *node, void *context);

static unsigned line_of(const yaml_node_t *node)
{
	return node->start_mark.line + 1;
}

static const char *scalar(const yaml_node_t *node)
{
	return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value
						      : NULL;
}

static yaml_node_t *node_at(struct reader *reader, int index)
{
	return yaml_document_get_node(&reader->document, index);
}

static size_t pair_count(const yaml_node_t *node)
{
	if (!node || node->type != YAML_MAPPING_NODE)
		return 0;
	return node->data.mapping.pairs.top - node->data.mapping.pairs.start;
}

static const char *key_at(struct reader *reader, const yaml_node_t *node, size_t index)
{
	const char *key = scalar(node_at(reader, node->data.mapping.pairs.start[index].key));

	return key ? key : "";
}

static yaml_node_t *value_at(struct reader *reader, const yaml_node_t *node, size_t index)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the index is below pair_count() */
	return node_at(reader, node->data.mapping.pairs.start[index].value);
}

static yaml_node_t *member(struct reader *reader, const yaml_node_t *node, const char *key)
{
	for (size_t i = 0; i < pair_count(node); i++) {
		if (strcmp(key_at(reader, node, i), key) == 0)
			return value_at(reader, node, i);
	}
	return NULL;
}

/* Puts the node's line in front of reader->cause, if `rc` is an error. */
static int at_node(struct reader *reader, const yaml_node_t *node, int rc)
{
	if (rc >= 0)
		return rc;
	return error_at(reader->error, rc, reader->file, line_of(node), "%s",
			reader->cause.message);
}

static int require(struct reader *reader, const yaml_node_t *node, const char *key,
		   const char **value)
{
	*value = scalar(member(reader, node, key));
	if (*value)
		return 0;
	return at_node(reader, node, error_set(&reader->cause, -EINVAL, "'%s' is missing", key));
}

/* Visits a list's items. Anything else counts as a list of one, and an empty value of none. */
static int each(struct reader *reader, yaml_node_t *list, visitor *visit, void *context)
{
	int rc = 0;

	if (!list || (scalar(list) && !*scalar(list)))
		return 0;
	if (list->type != YAML_SEQUENCE_NODE)
		return visit(reader, list, context);
	for (yaml_node_item_t *item = list->data.sequence.items.start;
	     !rc && item < list->data.sequence.items.top; item++) {
		if (!reader->visits_left--)
			return at_node(reader, list,
				       error_set(&reader->cause, -E2BIG, "too many aliases"));
		rc = visit(reader, node_at(reader, *item), context);
	}
	return rc;
}

static int read_tunables(struct reader *reader, yaml_node_t *owner, const char *key,
			 struct config_interface *interface)
{
	enum module module = module_of_net(interface->net);
	yaml_node_t *node = member(reader, owner, key);
	int rc = 0;

	for (size_t i = 0; !rc && i < pair_count(node); i++) {
		yaml_node_t *value = value_at(reader, node, i);
		const char *name = key_at(reader, node, i);

		/* Here `credits` is for the whole interface, which mx calls ntx. */
		if (module == MODULE_MX && strcmp(key, "tunables") == 0 &&
		    strcmp(name, "credits") == 0)
			name = "ntx";
		if (module == MODULE_TCP && strcmp(name, "timeout") == 0)
			name = "sock_timeout";
		/* lnetctl writes -1 for a default. */
		if (!scalar(value) || strcmp(scalar(value), "-1") == 0)
			continue;
		rc = tunables_set(&interface->tunables, module, name, scalar(value),
				  &reader->cause);
		rc = config_judge(reader->config, rc, &reader->cause, reader->file, line_of(value),
				  reader->error);
	}
	return rc;
}

static int add_interface(struct reader *reader, yaml_node_t *node, uint32_t net, const char *name,
			 uint32_t address)
{
	int rc = config_add_interface(reader->config, net, name, address, &reader->cause);
	struct config_interface *interface;

	if (rc < 0)
		return at_node(reader, node, rc);
	interface = &reader->config->interfaces[rc];
	rc = read_tunables(reader, node, "tunables", interface);
	return rc ? rc : read_tunables(reader, node, "lnd tunables", interface);
}

/* Interfaces' names come before a NID, so that one exported file serves many hosts. */
static int add_interfaces(struct reader *reader, yaml_node_t *node, uint32_t net, uint32_t address)
{
	yaml_node_t *names = member(reader, node, "interfaces");
	int rc = 0;

	if (names && !pair_count(names) && !(scalar(names) && !*scalar(names)))
		return at_node(reader, names,
			       error_set(&reader->cause, -EINVAL,
					 "interfaces are listed as '0: eth0', '1: eth1'"));
	if (!pair_count(names))
		return add_interface(reader, node, net, NULL, address);
	for (size_t i = 0; !rc && i < pair_count(names); i++)
		rc = add_interface(reader, node, net, scalar(value_at(reader, names, i)), 0);
	return rc;
}

static int read_local_ni(struct reader *reader, yaml_node_t *node, void *context)
{
	yaml_node_t *given = member(reader, node, "nid");
	uint32_t net = *(uint32_t *)context;
	lnet_nid_t nid = nid_make(net, 0);
	int rc = scalar(given) ? nid_parse(scalar(given), &nid, &reader->cause) : 0;

	if (!rc && nid_net(nid) != net)
		rc = error_set(&reader->cause, -EINVAL, "%s is not on %s", NID_TEXT(nid),
			       NET_TEXT(net));
	return rc ? at_node(reader, given, rc)
		  : add_interfaces(reader, node, net, nid_address(nid));
}

static int read_net_name(struct reader *reader, yaml_node_t *node, const char *key, uint32_t *net)
{
	const char *name;
	int rc = require(reader, node, key, &name);

	return rc ? rc : at_node(reader, node, net_parse(name, net, &reader->cause));
}

static int read_nid(struct reader *reader, yaml_node_t *node, const char *key, lnet_nid_t *nid)
{
	const char *text;
	int rc = require(reader, node, key, &text);

	return rc ? rc
		  : at_node(reader, member(reader, node, key),
			    nid_parse(text, nid, &reader->cause));
}

static int read_net(struct reader *reader, yaml_node_t *node, void *context UNUSED)
{
	yaml_node_t *list = member(reader, node, "local NI(s)");
	uint32_t net;
	/* Before Lustre 2.10 a network was its one interface, under the key `net`. */
	int rc =
		read_net_name(reader, node, member(reader, node, "net") ? "net" : "net type", &net);

	if (rc || net_type(net) == NET_LO)
		return rc;
	return each(reader, list ? list : node, read_local_ni, &net);
}

static int read_ip2nets(struct reader *reader, yaml_node_t *node, void *context UNUSED)
{
	yaml_node_t *ranges = member(reader, node, "ip-range");
	uint32_t net, address = 0;
	int rc = read_net_name(reader, node, "net-spec", &net), fits = !pair_count(ranges);

	for (size_t i = 0; !rc && !fits && i < pair_count(ranges); i++) {
		const char *pattern = scalar(value_at(reader, ranges, i));

		fits = at_node(reader, value_at(reader, ranges, i),
			       config_match_host(pattern ? pattern : "", &address, &reader->cause));
	}
	if (rc || fits <= 0)
		return rc ? rc : fits;
	return add_interfaces(reader, node, net, address);
}

static int read_number(struct reader *reader, yaml_node_t *node, const char *key, int *value)
{
	yaml_node_t *given = member(reader, node, key);

	if (!scalar(given) || !config_parse_number(scalar(given), -1, INT_MAX, value))
		return 0;
	return at_node(reader, given,
		       error_set(&reader->cause, -EINVAL, "%s must be a number", key));
}

static int read_route(struct reader *reader, yaml_node_t *node, void *context UNUSED)
{
	struct config_route route = { .hops = 1 };
	int rc = read_net_name(reader, node, "net", &route.net);
	const char *gateways = NULL;

	if (!rc)
		rc = require(reader, node, "gateway", &gateways);
	if (!rc)
		rc = read_number(reader, node, "hop", &route.hops);
	if (!rc)
		rc = read_number(reader, node, "priority", &route.priority);
	return rc ? rc
		  : at_node(reader, member(reader, node, "gateway"),
			    config_add_gateways(reader->config, route, gateways, &reader->cause));
}

static int add_rail(void *context, lnet_nid_t nid, struct error *error)
{
	struct config_peer *peer = context;

	for (unsigned i = 0; i < peer->count; i++) {
		if (peer->nids[i] == nid)
			return 0;
	}
	if (peer->count == CONFIG_RAILS_MAX)
		return error_set(error, -E2BIG, "a peer has at most %d NIDs", CONFIG_RAILS_MAX);
	peer->nids[peer->count++] = nid;
	return 0;
}

static int read_peer_ni(struct reader *reader, yaml_node_t *node, void *peer)
{
	const char *nids;
	int rc = require(reader, node, "nid", &nids);

	return rc ? rc
		  : at_node(reader, node, config_each_nid(nids, add_rail, peer, &reader->cause));
}

static int read_peer(struct reader *reader, yaml_node_t *node, void *context UNUSED)
{
	const char *multi_rail = scalar(member(reader, node, "Multi-Rail"));
	struct config_peer peer = { .count = 1 };
	int rc = read_nid(reader, node, "primary nid", &peer.nids[0]);

	if (!rc)
		rc = each(reader, member(reader, node, "peer ni"), read_peer_ni, &peer);
	if (rc || (multi_rail && strcasecmp(multi_rail, "false") == 0))
		return rc;
	return at_node(reader, node, config_add_peer(reader->config, &peer, &reader->cause));
}

/* For the sections whose keys are options of the lnet module under other names. */
static int read_settings(struct reader *reader, yaml_node_t *node, void *context UNUSED)
{
	static const char *const names[][2] = {
		{ "enable", "forwarding" },
		{ "tiny", "tiny_router_buffers" },
		{ "small", "small_router_buffers" },
		{ "large", "large_router_buffers" },
		{ "discovery", "discovery" },
		{ "retry_count", "lnet_retry_count" },
		{ "transaction_timeout", "lnet_transaction_timeout" },
		{ "health_sensitivity", "lnet_health_sensitivity" },
		{ "accept", "accept" },
		{ "accept_port", "accept_port" },
	};
	int rc = 0;

	for (size_t i = 0; !rc && i < ARRAY_SIZE(names); i++) {
		yaml_node_t *value = member(reader, node, names[i][0]);

		if (scalar(value))
			rc = at_node(reader, value,
				     config_set(reader->config, MODULE_LNET, names[i][1],
						scalar(value), &reader->cause));
	}
	return rc;
}

static int read_document(struct reader *reader, yaml_node_t *root)
{
	static const struct {
		const char *key;
		visitor *visit;
	} sections[] = {
		{ "net", read_net },	      { "ip2nets", read_ip2nets },
		{ "route", read_route },      { "peer", read_peer },
		{ "routing", read_settings }, { "buffers", read_settings },
		{ "global", read_settings },
	};
	int rc = 0;

	if (root->type != YAML_MAPPING_NODE && !(scalar(root) && !*scalar(root)))
		return error_at(reader->error, -EINVAL, reader->file, line_of(root),
				"expected sections such as 'net:' and 'route:'");
	/* A section may come twice, where exports were appended to one file. */
	for (size_t i = 0; i < pair_count(root); i++) {
		for (size_t j = 0; !rc && j < ARRAY_SIZE(sections); j++) {
			if (strcmp(key_at(reader, root, i), sections[j].key) == 0)
				rc = each(reader, value_at(reader, root, i), sections[j].visit,
					  NULL);
		}
	}
	return rc;
}

static bool nests_too_deeply(const char *text)
{
	int depth = 0;

	for (; *text && depth <= NESTING_MAX; text++) {
		if (*text == '[' || *text == '{')
			depth++;
		else if (depth && (*text == ']' || *text == '}'))
			depth--;
	}
	return depth > NESTING_MAX;
}

int config_read_yaml(struct lnet_config *config, struct text *text, struct error *error)
{
	size_t size = strlen(text->cursor);
	struct reader reader = {
		.config = config, .file = text->name, .error = error, .visits_left = size
	};
	yaml_parser_t parser;
	int rc = 0;

	if (nests_too_deeply(text->cursor))
		return error_at(error, -E2BIG, text->name, 0, "brackets nest more than %d deep",
				NESTING_MAX);
	if (!yaml_parser_initialize(&parser))
		return error_set(error, -ENOMEM, "out of memory");
	yaml_parser_set_input_string(&parser, (const unsigned char *)text->cursor, size);
	for (bool more = true; more && !rc;) {
		yaml_node_t *root;

		if (!yaml_parser_load(&parser, &reader.document)) {
			rc = error_at(error, -EINVAL, text->name, parser.problem_mark.line + 1,
				      "not valid YAML: %s%s", parser.problem ? parser.problem : "",
				      strchr(text->cursor, '\t') ? " (indent with spaces, not tabs)"
								 : "");
			break;
		}
		root = yaml_document_get_root_node(&reader.document);
		more = root != NULL;
		if (root)
			rc = read_document(&reader, root);
		yaml_document_delete(&reader.document);
	}
	yaml_parser_delete(&parser);
	return rc;
}
