/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Building a configuration, from calls or from a file. */
#include "lnet/config/config.h"

#include "base/array.h"
#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct lnet_config *lnet_config_new(void)
{
	struct lnet_config *config = calloc(1, sizeof(*config));

	for (enum module module = 0; config && module < MODULE_COUNT; module++)
		tunables_unset(&config->modules[module]);
	return config;
}

void lnet_config_free(struct lnet_config *config)
{
	if (!config)
		return;
	free(config->routes);
	free(config->peers);
	free(config);
}

int config_add_interface(struct lnet_config *config, uint32_t net, const char *name,
			 uint32_t address, struct error *error)
{
	struct config_interface added = { .net = net, .address = address };
	enum module module = module_of_net(net);

	if (module == MODULE_COUNT || module == MODULE_LNET)
		return error_set(error, -EINVAL,
				 "there is no driver for %s; a local network is tcp, o2ib or mx",
				 NET_TEXT(net));
	if (name && snprintf(added.name, sizeof(added.name), "%s", name) >= IFNAMSIZ)
		return error_set(error, -EINVAL, "the interface name '%s' is too long", name);
	for (unsigned i = 0; i < config->interface_count; i++) {
		const struct config_interface *other = &config->interfaces[i];

		if (other->net == net && other->address == address &&
		    strcmp(other->name, added.name) == 0)
			return (int)i;
	}
	if (config->interface_count == CONFIG_INTERFACES_MAX)
		return error_set(error, -E2BIG, "a node has at most %d interfaces",
				 CONFIG_INTERFACES_MAX);
	tunables_unset(&added.tunables);
	config->interfaces[config->interface_count] = added;
	return (int)config->interface_count++;
}

int lnet_config_add_nid(struct lnet_config *config, lnet_nid_t nid)
{
	int rc;

	if (!nid_address(nid) && net_type(nid_net(nid)) != NET_LO)
		return error_set(lnet_thread_error(), -EINVAL,
				 "%s names no interface; a NID needs one of this host's addresses",
				 NID_TEXT(nid));
	rc = config_add_interface(config, nid_net(nid), NULL, nid_address(nid),
				  lnet_thread_error());
	return MIN(rc, 0);
}

int config_add_route(struct lnet_config *config, const struct config_route *route,
		     struct error *error)
{
	struct config_route *added;

	if (route->net == nid_net(route->gateway))
		return error_set(
			error, -EINVAL,
			"the gateway to %s must be named by its NID on our side, not as %s",
			NET_TEXT(route->net), NID_TEXT(route->gateway));
	if (config->route_count == CONFIG_ROUTES_MAX)
		return error_set(error, -E2BIG, "a node has at most %d routes", CONFIG_ROUTES_MAX);
	if (array_reserve(config->routes, config->route_capacity, config->route_count + 1))
		return error_set(error, -ENOMEM, "out of memory");
	added = &config->routes[config->route_count++];
	*added = *route;
	/* -1 stands for the default, and must not win over it. */
	added->hops = route->hops < 0 ? 1 : route->hops;
	added->priority = MAX(route->priority, 0);
	return 0;
}

int config_add_peer(struct lnet_config *config, const struct config_peer *peer, struct error *error)
{
	if (array_reserve(config->peers, config->peer_capacity, config->peer_count + 1))
		return error_set(error, -ENOMEM, "out of memory");
	config->peers[config->peer_count++] = *peer;
	return 0;
}

static int set_syntax(struct lnet_config *config, const char *value,
		      int (*parse)(struct lnet_config *, char *, struct error *),
		      struct error *error)
{
	char *copy = strdup(value);
	int rc;

	if (!copy)
		return error_set(error, -ENOMEM, "out of memory");
	rc = parse(config, copy, error);
	free(copy);
	return rc;
}

/* It also overrides what an earlier file gave single interfaces. */
static int set_for_driver(struct lnet_config *config, enum module module, const char *name,
			  const char *value, struct error *error)
{
	int rc = tunables_set(&config->modules[module], module, name, value, error);

	for (unsigned i = 0; !rc && i < config->interface_count; i++) {
		if (module_of_net(config->interfaces[i].net) == module)
			tunables_unset_one(&config->interfaces[i].tunables, module, name);
	}
	return rc;
}

int config_set(struct lnet_config *config, enum module module, const char *name, const char *value,
	       struct error *error)
{
	bool networks = strcmp(name, "networks") == 0, ip2nets = strcmp(name, "ip2nets") == 0;
	struct tunables *tunables = &config->modules[module];
	int disabled;

	if (module != MODULE_LNET)
		return set_for_driver(config, module, name, value, error);
	if ((networks && config->has_ip2nets) || (ip2nets && config->has_networks))
		return error_set(error, -EINVAL, "give either networks or ip2nets, not both");
	if (networks) {
		config->has_networks = true;
		return set_syntax(config, value, config_parse_networks, error);
	}
	if (ip2nets) {
		config->has_ip2nets = true;
		return set_syntax(config, value, config_parse_ip2nets, error);
	}
	if (strcmp(name, "routes") == 0)
		return set_syntax(config, value, config_parse_routes, error);
	if (strcmp(name, "lnet_peer_discovery_disabled") != 0)
		return tunables_set(tunables, module, name, value, error);
	if (config_parse_number(value, 0, 1, &disabled))
		return error_set(error, -EINVAL, "%s must be 0 or 1, not '%s'", name, value);
	tunables->discovery = !disabled;
	return 0;
}

int lnet_config_set(struct lnet_config *config, const char *module, const char *name,
		    const char *value)
{
	if (module_named(module) == MODULE_COUNT)
		return error_set(lnet_thread_error(), -EINVAL,
				 "unknown module '%s'; expected lnet, ksocklnd, ko2iblnd or kmxlnd",
				 module);
	return config_set(config, module_named(module), name, value, lnet_thread_error());
}

int config_judge(struct lnet_config *config, int rc, const struct error *cause, const char *file,
		 unsigned line, struct error *error)
{
	if (rc != -ENOENT && rc != -ENOTSUP)
		return rc ? error_at(error, rc, file, line, "%s", cause->message) : 0;
	/* Each release of Lustre adds options, so an unknown one is no reason to stop. */
	if (rc == -ENOENT)
		log_warning("%s:%u: ignored: %s", file, line, cause->message);
	config->ignored++;
	return 0;
}

/* Whether any line, after its indentation, starts with one of `starts`. */
static bool has_line(const char *text, const char *const *starts, size_t count)
{
	for (const char *line = text; *line; line += strcspn(line, "\r\n")) {
		line += strspn(line, " \t\r\n");
		for (size_t i = 0; i < count; i++) {
			if (strncmp(line, starts[i], strlen(starts[i])) == 0)
				return true;
		}
	}
	return false;
}

static bool is_yaml(const char *text)
{
	static const char *const keys[] = { "net:",    "route:",   "peer:",   "routing:",
					    "global:", "buffers:", "ip2nets:" };

	return has_line(text, keys, ARRAY_SIZE(keys));
}

bool config_recognizes(const char *text)
{
	static const char *const keywords[] = { "options ", "options\t" };

	return is_yaml(text) || has_line(text, keywords, ARRAY_SIZE(keywords));
}

int config_read(struct lnet_config *config, struct text *text, struct error *error)
{
	if (is_yaml(text->cursor))
		return config_read_yaml(config, text, error);
	return config_read_modprobe(config, text, error);
}

int lnet_config_read(struct lnet_config *config, const char *path)
{
	struct text text;
	int rc = text_open(&text, path, lnet_thread_error());

	if (rc)
		return rc;
	rc = config_read(config, &text, lnet_thread_error());
	text_close(&text);
	return rc;
}
