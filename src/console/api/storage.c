/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Storage targets, and changes to which hosts may use them. */
#include "console/api/api.h"

#include "base/clock.h"
#include "console/api/preview.h"
#include "console/cfm/cfm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	NAMED_PORTS_MAX = 64
};

struct guids {
	uint64_t items[NAMED_PORTS_MAX];
	size_t count;
};

static json_t *controller_json(const struct view *view, const struct cfm_controller *controller)
{
	const struct ib_controller_profile *profile = &controller->profile;
	json_t *services = json_array();

	for (size_t i = 0; i < controller->service_count; i++) {
		const struct ib_service_entry *entry = &controller->services.entries[i];

		json_array_append_new(services,
				      json_pack("{so so}", "name",
						api_field_text(entry->name, sizeof(entry->name)),
						"id", json_guid(be64toh(entry->id))));
	}
	return json_pack("{so si so so sb so}", "target",
			 api_place_of_guid(view, controller->port_guid), "slot", controller->slot,
			 "guid", json_guid(be64toh(profile->guid)), "name",
			 api_field_text(profile->name, sizeof(profile->name)), "srp",
			 be16toh(profile->protocol) == IB_SRP_PROTOCOL, "services", services);
}

static json_t *plan_json(const struct view *view, const struct cfm_plan *plan,
			 const struct sm_partitions *partitions)
{
	json_t *associations = json_array(), *json;
	char *rules = cfm_plan_rules(plan);

	for (size_t i = 0; i < plan->count; i++) {
		const struct smdb_association *item = &plan->items[i];

		json_array_append_new(associations,
				      json_pack("{so so so so sI}", "target",
						api_place_of_guid(view, item->target_guid), "host",
						api_place_of_guid(view, item->host_guid), "pkey",
						api_pkey(item->pkey), "label",
						json_escaped(item->label), "created_ms",
						(json_int_t)item->created_ms));
	}
	json = json_pack("{so so ss}", "associations", associations, "exposures",
			 preview_exposures(view, partitions, plan), "rules", rules);
	free(rules);
	return json;
}

void api_get_storage(struct http_call *call)
{
	const struct console *console = call->context;
	const struct view *view = console_view(call);
	struct cfm_controller *found;
	json_t *json, *controllers;
	size_t count;

	if (!view)
		return;
	if (cfm_list_controllers(console->cfm, &found, &count)) {
		http_reply_json(call, 503, NULL);
		return;
	}
	controllers = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(controllers, controller_json(view, &found[i]));
	free(found);
	json = plan_json(view, cfm_current(console->cfm), &view->snapshot->policy->partitions);
	json_object_set_new(json, "controllers", controllers);
	http_reply_json(call, 200, json);
}

static void add_adapter(const struct view *view, uint32_t node, struct guids *guids)
{
	topo_for_each_port (port, view->topo, node) {
		if (view->topo->ports[port].guid && guids->count < NAMED_PORTS_MAX)
			guids->items[guids->count++] = view->topo->ports[port].guid;
	}
}

/* A host or an adapter stands for all its ports. A port's GUID need not be on the subnet yet. */
static int resolve(const struct view *view, const char *name, struct guids *guids,
		   struct error *error)
{
	uint64_t guid = view_parse_guid(name);
	uint32_t port, node, host;
	int rc = view_find_end_port(view, name, &port, error);

	*guids = (struct guids){ { guid }, 1 };
	if (rc)
		return guid && strlen(name) == strlen("0x") + 16 ? 0 : rc;
	node = view_node_of(view, port);
	host = view->hosts.host_of_node[node];
	if (host == TOPO_NONE)
		return error_set(error, -EINVAL, "%s is a switch; name an adapter",
				 view->nodes[node].name);
	guids->items[0] = view->topo->ports[port].guid;
	if (!guids->items[0])
		return error_set(error, -ENOENT, "%s has never had a link, so its GUID is unknown",
				 view_port_label(view, port).text);
	if (guid == guids->items[0] || strchr(name, ':') || view_find_lid(view, name) != TOPO_NONE)
		return 0;
	guids->count = 0;
	if (guid || strcmp(name, view->hosts.hosts[host].name) != 0)
		add_adapter(view, node, guids);
	else
		for (uint32_t i = 0; i < view->hosts.hosts[host].adapter_count; i++)
			add_adapter(view, view->hosts.hosts[host].adapters[i], guids);
	return 0;
}

static int edit(const struct view *view, struct cfm_plan *plan, json_t *entry, bool allow,
		struct error *error)
{
	const struct sm_snapshot *snapshot = view->snapshot;
	struct smdb_association item = { .created_ms = clock_wall_ms() };
	const char *target, *host, *label = "";
	struct guids targets, hosts;
	size_t before = plan->count;
	json_error_t fault;
	int rc;

	if (json_unpack_ex(entry, &fault, JSON_STRICT, "{ss ss s?s}", "target", &target, "host",
			   &host, "label", &label))
		return error_set(error, -EINVAL,
				 "an entry has a target, a host and perhaps a label: %s",
				 fault.text);
	if ((size_t)snprintf(item.label, sizeof(item.label), "%s", label) >= sizeof(item.label))
		return error_set(error, -EINVAL, "a label has %zu bytes at most",
				 sizeof(item.label) - 1);
	rc = resolve(view, target, &targets, error) ?: resolve(view, host, &hosts, error);
	for (size_t i = 0; !rc && i < targets.count * hosts.count; i++) {
		item.target_guid = targets.items[i / hosts.count];
		item.host_guid = hosts.items[i % hosts.count];
		if (!allow)
			cfm_plan_deny(plan, item.target_guid, item.host_guid);
		else if (item.target_guid == view->topo->ports[snapshot->local_port].guid)
			rc = error_set(error, -EPERM,
				       "every host must reach the manager's port, so it cannot be "
				       "a target");
		else
			rc = cfm_plan_allow(plan, &item, &snapshot->policy->partitions, error);
	}
	if (!rc && !allow && plan->count == before)
		return error_set(error, -ENOENT, "%.100s has no association with %.100s", host,
				 target);
	return rc;
}

static int make_plan(const struct console *console, json_t *body, struct cfm_plan *plan,
		     struct error *error)
{
	json_t *lists[2] = { 0 };
	int rc = 0;

	if (json_unpack(body, "{s?o s?o !}", "deny", &lists[0], "allow", &lists[1]) ||
	    (lists[0] && !json_is_array(lists[0])) || (lists[1] && !json_is_array(lists[1])))
		return error_set(error, -EINVAL,
				 "the body has the lists \"allow\" and \"deny\", and no more");
	if (cfm_plan_copy(plan, cfm_current(console->cfm)))
		return error_set(error, -ENOMEM, "out of memory");
	for (size_t allow = 0; allow < 2; allow++) {
		for (size_t i = 0; !rc && i < json_array_size(lists[allow]); i++)
			rc = edit(console->view, plan, json_array_get(lists[allow], i), allow,
				  error);
	}
	return rc;
}

static int apply(struct console *console, struct cfm_plan *plan, struct error *error)
{
	char text[128];
	int rc = cfm_apply(console->cfm, plan, error);

	if (rc)
		return rc;
	snprintf(text, sizeof(text), "the storage associations have changed: %zu before, %zu now",
		 plan->count, cfm_current(console->cfm)->count);
	smdb_add_event(console->db, "storage", 0, 0, text);
	return 0;
}

static void change(struct http_call *call, bool in_earnest)
{
	struct console *console = call->context;
	json_t *body = console_view(call) ? http_json_object(call) : NULL, *answer = NULL;
	struct sm_policy *policy = NULL;
	struct cfm_plan plan = { 0 };
	struct error error;
	int rc;

	if (!body)
		return;
	rc = make_plan(console, body, &plan, &error);
	if (rc) {
		api_fail(call, rc, &error);
	} else if (cfm_rehearse(console->cfm, &plan, &policy, &error)) {
		http_fail(call, 422, "%s", error.message);
	} else {
		answer = plan_json(console->view, &plan, &policy->partitions);
		json_object_set_new(answer, "changes",
				    preview_changes(console->view, &policy->partitions));
		json_object_set_new(answer, "sweeps",
				    json_integer((json_int_t)console->stats.sweeps));
		if (in_earnest && apply(console, &plan, &error))
			http_fail(call, 500, "nothing has changed: %s", error.message);
		else
			http_reply_json(call, in_earnest ? 202 : 200, json_incref(answer));
	}
	json_decref(answer);
	sm_policy_release(policy);
	cfm_plan_free(&plan);
	json_decref(body);
}

void api_post_storage_preview(struct http_call *call)
{
	change(call, false);
}

void api_post_storage(struct http_call *call)
{
	change(call, true);
}
