/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* LNet's configuration files, for `weft check`. Nothing here depends on this host but ip2nets. */
#include "cli/check/check.h"

#include "cli/lnet/lnet.h"

#include <errno.h>

static bool recognizes(const struct text *text)
{
	return config_recognizes(text->cursor);
}

static void add_option(void *object, const char *name, int value)
{
	json_object_set_new(object, name, json_integer(value));
}

static json_t *interface_json(const struct config_interface *interface)
{
	lnet_nid_t nid = nid_make(interface->net, interface->address);
	json_t *object = json_pack("{ss ss* so*}", "net", NET_TEXT(interface->net), "nid",
				   interface->address ? NID_TEXT(nid) : NULL, "interface",
				   interface->name[0] ? cli_json_text(interface->name) : NULL);

	tunables_list(&interface->tunables, module_of_net(interface->net), add_option, object);
	return object;
}

static void describe(const struct lnet_config *config, json_t *facts)
{
	json_t *interfaces = json_array(), *routes = json_array();

	for (unsigned i = 0; i < config->interface_count; i++)
		json_array_append_new(interfaces, interface_json(&config->interfaces[i]));
	for (const struct config_route *route = config->routes;
	     route < config->routes + config->route_count; route++)
		json_array_append_new(routes,
				      json_pack("{ss ss si si}", "net", NET_TEXT(route->net),
						"gateway", NID_TEXT(route->gateway), "hops",
						route->hops, "priority", route->priority));
	json_object_set_new(facts, "interfaces", interfaces);
	json_object_set_new(facts, "routes", routes);
	json_object_set_new(facts, "multi_rail_peers",
			    json_integer((json_int_t)config->peer_count));
	for (enum module module = 0; module < MODULE_COUNT; module++) {
		json_t *options = json_object();

		tunables_list(&config->modules[module], module, add_option, options);
		if (json_object_size(options))
			json_object_set(facts, module_name(module), options);
		json_decref(options);
	}
	json_object_set_new(facts, "options_without_effect", json_integer(config->ignored));
}

static int check(struct text *text, json_t *facts, struct error *error)
{
	struct lnet_config *config = lnet_config_new();
	int rc;

	if (!config)
		return error_set(error, -ENOMEM, "out of memory");
	rc = config_read(config, text, error);
	if (!rc)
		describe(config, facts);
	lnet_config_free(config);
	return rc;
}

const struct check_kind check_lnet_config = { .name = "lnet-config",
					      .recognizes = recognizes,
					      .check = check };
