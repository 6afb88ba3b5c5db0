/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/json.h"
#include "cli/route/rehearsal.h"
#include "topo/hosts.h"

static json_t *place_json(const struct topo *topo, uint32_t port)
{
	uint32_t node = topo->ports[port].node;
	char name[IB_DESCRIPTION_SIZE + 1];

	return json_pack("{so so si}", "guid", json_guid(topo->nodes[node].guid), "name",
			 cli_json_text(topo_node_name(topo, node, name)), "port",
			 topo->ports[port].number);
}

static json_t *oddities_json(const struct rehearsal *rehearsal)
{
	static const char *const kinds[ROUTE_ODD_COUNT] = {
		[ROUTE_ODD_ISLAND] = "island",
		[ROUTE_ODD_SLOW_CABLE] = "slow_cable",
		[ROUTE_ODD_FEW_UPLINKS] = "few_uplinks",
		[ROUTE_ODD_UNEVEN_CABLES] = "uneven_cables",
		[ROUTE_ODD_LEVEL_CABLE] = "level_cable",
		[ROUTE_ODD_LOOPBACK] = "loopback",
		[ROUTE_ODD_SPINE_HOSTS] = "spine_hosts",
	};
	json_t *list = json_array();

	for (size_t i = 0; i < rehearsal->outline.oddity_count; i++) {
		const struct route_oddity *oddity = &rehearsal->outline.oddities[i];

		json_array_append_new(list,
				      json_pack("{ss so sI sI}", "kind", kinds[oddity->kind], "at",
						place_json(rehearsal->topo, oddity->port), "found",
						(json_int_t)oddity->found, "usual",
						(json_int_t)oddity->usual));
	}
	return list;
}

static json_t *outline_json(const struct rehearsal *rehearsal)
{
	static const char *const kinds[] = {
		[ROUTE_SHAPE_MESH] = "mesh",
		[ROUTE_SHAPE_TREE] = "tree",
		[ROUTE_SHAPE_PERFECT_TREE] = "perfect_tree",
	};
	const struct route_outline *outline = &rehearsal->outline;
	json_t *levels = json_array();

	for (uint32_t level = 0; level < outline->level_count; level++)
		json_array_append_new(levels, json_integer(outline->level_sizes[level]));
	return json_pack("{ss sI sI sI so so}", "shape", kinds[outline->kind], "switches",
			 (json_int_t)outline->switches, "adapter_ports",
			 (json_int_t)outline->adapters, "switch_cables",
			 (json_int_t)outline->cables, "levels", levels, "oddities",
			 oddities_json(rehearsal));
}

static json_t *hops_json(const struct route_quality *quality)
{
	json_t *list = json_array();
	size_t end = ROUTE_HOPS_COUNTED;

	while (end && !quality->pairs_by_hops[end - 1])
		end--;
	for (size_t hops = 0; hops < end; hops++)
		json_array_append_new(list, json_integer((json_int_t)quality->pairs_by_hops[hops]));
	return list;
}

static json_t *busiest_json(const struct topo *topo, const struct route_quality *quality)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < quality->busiest_count; i++) {
		uint32_t port = quality->busiest[i].port;

		json_array_append_new(list,
				      json_pack("{so so sI}", "from", place_json(topo, port), "to",
						place_json(topo, topo->ports[port].peer), "routes",
						(json_int_t)quality->busiest[i].routes));
	}
	return list;
}

static json_t *assessment_json(const struct topo *topo, const struct assessment *assessment)
{
	const struct route_quality *quality = &assessment->quality;
	const struct route_verdict *verdict = &assessment->verdict;

	return json_pack(
		"{sI sI sI sI sb so sf sf sI so sf sf}", "unreachable",
		(json_int_t)quality->pairs_lost, "disconnected", (json_int_t)quality->pairs_apart,
		"lost_routes", (json_int_t)verdict->unreachable, "forwarding_loops",
		(json_int_t)verdict->forwarding_loops, "credit_loop", verdict->credit_loop,
		"pairs_by_hops", hops_json(quality), "mean_hops", quality->mean_hops, "stretch",
		quality->stretch, "busiest_link", (json_int_t)quality->busiest[0].routes,
		"busiest_links", busiest_json(topo, quality), "bandwidth", quality->bandwidth,
		"flow_gbps", quality->gbps);
}

static json_t *routing_json(const struct topo *topo, const struct assessment *assessment)
{
	const struct route_result *result = &assessment->result;
	json_t *json = json_pack("{ss sf sf}", "engine", route_engine_name(result->engine),
				 "route_seconds", result->route_seconds, "verify_seconds",
				 result->verify_seconds);

	json_object_update_new(json, assessment_json(topo, assessment));
	return json;
}

static json_t *failure_json(const struct rehearsal *rehearsal)
{
	const struct route_plan *plan = &rehearsal->plan;
	json_t *json =
		json_pack("{sb sI sI sI sI sf}", "in_place",
			  rehearsal->repaired.result.outcome != ROUTE_COMPUTED, "entries_changed",
			  (json_int_t)plan->entries_changed, "switches_changed",
			  (json_int_t)rehearsal->switches_changed, "blocks_written",
			  (json_int_t)plan->write_count, "waves", (json_int_t)plan->wave_count,
			  "repair_seconds", rehearsal->repair_seconds);

	json_object_update_new(json, routing_json(rehearsal->damaged, &rehearsal->repaired));
	return json;
}

json_t *rehearsal_json(const struct rehearsal *rehearsal)
{
	json_t *json = outline_json(rehearsal);

	json_object_update_new(json, routing_json(rehearsal->topo, &rehearsal->ours));
	if (rehearsal->site_file) {
		json_t *site = assessment_json(rehearsal->topo, &rehearsal->site);

		json_object_set_new(site, "entries_differing",
				    json_integer((json_int_t)rehearsal->site_entries_differing));
		json_object_set_new(json, "tables", site);
	}
	if (rehearsal->damaged)
		json_object_set_new(json, "failure", failure_json(rehearsal));
	return json;
}
