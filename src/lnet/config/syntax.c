/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The little languages of `networks`, `ip2nets` and `routes`. */
#include "lnet/config/config.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

enum {
	ROUTE_NETS_MAX = 256
};

/* The values that each byte of an address may have. */
struct address_pattern {
	bool allowed[4][256];
};

/* Cuts off the text up to the next separator that is not inside brackets. NULL at the end. */
static char *next_item(char **cursor, const char *separators)
{
	char *start = *cursor + strspn(*cursor, separators), *end = start;

	if (!*start)
		return NULL;
	for (int depth = 0; *end && (depth > 0 || !strchr(separators, *end)); end++)
		depth += (*end == '(' || *end == '[') - (*end == ')' || *end == ']');
	*cursor = *end ? end + 1 : end;
	*end = '\0';
	return text_trim(start);
}

/* A rule ends at a semicolon or a line's end, and may have a comment. */
static char *next_rule(char **cursor)
{
	char *rule = strsep(cursor, ";\r\n");

	if (rule)
		*strchrnul(rule, '#') = '\0';
	return rule;
}

/* Splits "o2ib1(ib0,ib1)[0,1]". CPU partitions mean nothing here. */
static int split_network(char *text, uint32_t *net, char **names, struct error *error)
{
	char *open = strchr(text, '('), *close = strrchr(text, ')');

	if (!open != !close || close < open)
		return error_set(error, -EINVAL, "unbalanced parentheses in '%s'", text);
	if (close) {
		char after = close[1 + strspn(close + 1, BLANKS)];

		if ((after && after != '[') || strchr(open + 1, '('))
			return error_set(error, -EINVAL, "a comma is missing in '%s'", text);
		*close = '\0';
	}
	*names = open ? open + 1 : text + strlen(text);
	text[strcspn(text, "([")] = '\0';
	return net_parse(text_trim(text), net, error);
}

/* `address` is for a network that names no interface, and may be 0. */
static int add_network(struct lnet_config *config, uint32_t net, char *names, uint32_t address,
		       struct error *error)
{
	char *name = next_item(&names, "," BLANKS);
	int rc = 0;

	if (net_type(net) == NET_LO)
		return 0;
	if (!name)
		rc = config_add_interface(config, net, NULL, address, error);
	for (; name && rc >= 0; name = next_item(&names, "," BLANKS)) {
		*strchrnul(name, '[') = '\0';
		rc = config_add_interface(config, net, name, 0, error);
	}
	return MIN(rc, 0);
}

int config_parse_networks(struct lnet_config *config, char *text, struct error *error)
{
	for (char *item, *names = NULL; (item = next_item(&text, ","));) {
		uint32_t net = 0;
		int rc = *item ? split_network(item, &net, &names, error) : 0;

		if (!rc && *item)
			rc = add_network(config, net, names, 0, error);
		if (rc)
			return rc;
	}
	return 0;
}

static bool take_byte(const char **text, unsigned long *value)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*value = strtoul(*text, &end, 10);
	*text = end;
	return *value <= UINT8_MAX;
}

static bool take(const char **text, char wanted)
{
	if (**text != wanted)
		return false;
	++*text;
	return true;
}

/* "*", "7" or "[1,4-20/2]" */
static bool take_byte_set(const char **text, bool allowed[256])
{
	bool listed = take(text, '[');

	if (!listed && take(text, '*')) {
		memset(allowed, true, 256);
		return true;
	}
	do {
		unsigned long low, high, step = 1;

		if (!take_byte(text, &low))
			return false;
		high = low;
		if (listed && take(text, '-') && (!take_byte(text, &high) || high < low))
			return false;
		if (listed && take(text, '/') && (!take_byte(text, &step) || !step))
			return false;
		for (; low <= high; low += step)
			allowed[low] = true;
	} while (listed && take(text, ','));
	return !listed || take(text, ']');
}

/* "24": widens the pattern to all addresses that share so many bits with one of its own. */
static bool take_prefix(const char **text, struct address_pattern *pattern)
{
	unsigned long length;

	if (!take_byte(text, &length) || length > 32)
		return false;
	for (int byte = 0; byte < 4; byte++) {
		int span = 256 >> MIN(MAX((int)length - 8 * byte, 0), 8);

		for (bool *block = pattern->allowed[byte]; block < pattern->allowed[byte] + 256;
		     block += span)
			memset(block, memchr(block, true, span) != NULL, span);
	}
	return true;
}

static int parse_pattern(const char *text, struct address_pattern *pattern, struct error *error)
{
	const char *at = text;
	bool good = true;

	memset(pattern, 0, sizeof(*pattern));
	for (int i = 0; good && i < 4; i++)
		good = (!i || take(&at, '.')) && take_byte_set(&at, pattern->allowed[i]);
	if (good && (!take(&at, '/') || take_prefix(&at, pattern)) && !*at)
		return 0;
	return error_set(error, -EINVAL,
			 "'%s' is not an address pattern such as 10.0.[1-8].* or 10.0.0.0/20",
			 text);
}

int config_match_host(const char *text, uint32_t *address, struct error *error)
{
	struct rdma_netdev addresses[RDMA_NETDEVS_MAX];
	unsigned count = rdma_netdev_list(addresses);
	struct address_pattern pattern;
	int rc = parse_pattern(text, &pattern, error);

	for (unsigned i = 0; !rc && i < count; i++) {
		*address = addresses[i].address;
		rc = true;
		for (int byte = 0; byte < 4; byte++)
			rc &= pattern.allowed[byte][*address >> (24 - 8 * byte) & 0xff];
	}
	return rc;
}

bool config_has_net(const struct lnet_config *config, unsigned count, uint32_t net)
{
	for (unsigned i = 0; i < count; i++) {
		if (config->interfaces[i].net == net)
			return true;
	}
	return false;
}

/* "tcp0(eth0),o2ib 10.0.0.* 10.0.1.*". The first rule that fits defines a network. */
static int parse_ip2nets_rule(struct lnet_config *config, char *rule, struct error *error)
{
	char *networks = next_item(&rule, BLANKS), *word = next_item(&rule, BLANKS), *names = NULL;
	uint32_t address = 0, found = 0, net = 0;
	unsigned earlier = config->interface_count;

	if (networks && !word)
		return error_set(error, -EINVAL, "ip2nets gives '%s' no address pattern", networks);
	for (; word; word = next_item(&rule, BLANKS)) {
		int rc = config_match_host(word, &found, error);

		if (rc < 0)
			return rc;
		if (rc && !address)
			address = found;
	}
	while (networks && (word = next_item(&networks, ","))) {
		int rc = split_network(word, &net, &names, error);

		if (!rc && address && !config_has_net(config, earlier, net))
			rc = add_network(config, net, names, address, error);
		if (rc)
			return rc;
	}
	return 0;
}

int config_parse_ip2nets(struct lnet_config *config, char *text, struct error *error)
{
	int rc = 0;

	for (char *rule; !rc && (rule = next_rule(&text));)
		rc = parse_ip2nets_rule(config, rule, error);
	return rc;
}

/* Visits each NID that has the leading bytes of `prefix` and fits the rest of the pattern. */
static int expand(const struct address_pattern *pattern, lnet_nid_t prefix, int byte,
		  config_nid_visitor *visit, void *context, struct error *error)
{
	int rc = 0;

	if (byte == 4)
		return visit(context, prefix, error);
	for (uint32_t value = 0; !rc && value <= UINT8_MAX; value++) {
		if (pattern->allowed[byte][value])
			rc = expand(pattern, prefix | value << (24 - 8 * byte), byte + 1, visit,
				    context, error);
	}
	return rc;
}

int config_each_nid(const char *text, config_nid_visitor *visit, void *context, struct error *error)
{
	const char *at = strchrnul(text, '@');
	struct address_pattern pattern;
	uint32_t net = NET_TCP << 16;
	char address[256];
	lnet_nid_t nid;
	int rc;

	if (!strpbrk(text, "[*")) {
		rc = nid_parse(text, &nid, error);
		return rc ? rc : visit(context, nid, error);
	}
	if (snprintf(address, sizeof(address), "%.*s", (int)(at - text), text) >=
	    (int)sizeof(address))
		return error_set(error, -EINVAL, "the pattern '%.40s...' is too long", text);
	rc = *at ? net_parse(at + 1, &net, error) : 0;
	if (!rc)
		rc = parse_pattern(address, &pattern, error);
	return rc ? rc : expand(&pattern, nid_make(net, 0), 0, visit, context, error);
}

struct gateways {
	struct lnet_config *config;
	struct config_route route;
};

static int add_gateway(void *context, lnet_nid_t nid, struct error *error)
{
	struct gateways *gateways = context;

	gateways->route.gateway = nid;
	return config_add_route(gateways->config, &gateways->route, error);
}

int config_add_gateways(struct lnet_config *config, struct config_route route, const char *text,
			struct error *error)
{
	return config_each_nid(text, add_gateway, &(struct gateways){ config, route }, error);
}

/* Cuts the priority off "10.0.0.[1-4]@o2ib:PRIORITY". */
static int take_priority(char *word, int *priority, struct error *error)
{
	char *colon = strchr(strchrnul(word, '@'), ':');

	*priority = 0;
	if (!colon)
		return 0;
	if (config_parse_number(colon + 1, 0, INT_MAX, priority))
		return error_set(error, -EINVAL, "bad priority in '%s'", word);
	*colon = '\0';
	return 0;
}

/* "tcp1" or "[tcp1,o2ib2]". Returns how many. */
static int parse_remote_nets(char *text, uint32_t nets[ROUTE_NETS_MAX], struct error *error)
{
	int count = 0;

	for (char *name; (name = strsep(&text, "[],"));) {
		name = text_trim(name);
		if (!*name)
			continue;
		if (count == ROUTE_NETS_MAX)
			return error_set(error, -E2BIG, "a route has too many networks");
		if (net_parse(name, &nets[count++], error))
			return -EINVAL;
	}
	return count;
}

/* "NETS [HOPS] GATEWAY..." */
static int parse_route(struct lnet_config *config, char *rule, struct error *error)
{
	char *remote = next_item(&rule, BLANKS), *word = next_item(&rule, BLANKS);
	struct config_route route = { .hops = 1 };
	uint32_t nets[ROUTE_NETS_MAX];
	int count, rc;

	if (!remote)
		return 0;
	if (word && !word[strspn(word, "-0123456789")]) {
		if (config_parse_number(word, -1, UINT8_MAX, &route.hops))
			return error_set(error, -EINVAL, "bad hop count '%s'", word);
		word = next_item(&rule, BLANKS);
	}
	if (!word)
		return error_set(error, -EINVAL,
				 "the route '%s' has no gateway; write NET GATEWAY, as in "
				 "\"o2ib 10.0.0.1@tcp\"",
				 remote);
	count = parse_remote_nets(remote, nets, error);
	rc = MIN(count, 0);
	for (; !rc && word; word = next_item(&rule, BLANKS)) {
		rc = take_priority(word, &route.priority, error);
		for (int i = 0; !rc && i < count; i++) {
			route.net = nets[i];
			rc = config_add_gateways(config, route, word, error);
		}
	}
	return rc;
}

int config_parse_routes(struct lnet_config *config, char *text, struct error *error)
{
	int rc = 0;

	for (char *rule; !rc && (rule = next_rule(&text));)
		rc = parse_route(config, rule, error);
	return rc;
}
