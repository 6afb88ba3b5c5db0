/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/monitor/dumps.h"

#include "base/thread.h"
#include "route/dump.h"
#include "sm/control/files.h"
#include "topo/reach.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
	HOPS_MAX = 64
};

struct dumper {
	struct sm *sm;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t wake;
	bool wanted, stopping;
};

/* Braces delimit a description, so none may stay inside it. */
static const char *plain_description(const struct topo_node *node, char *out, size_t size)
{
	text_escape(out, size, node->description);
	for (char *brace = out; (brace = strpbrk(brace, "{}"));)
		*brace = *brace == '{' ? '(' : ')';
	return out;
}

static void write_end(FILE *out, const struct sm_snapshot *snapshot, uint32_t port,
		      int vendor_width)
{
	static const char *const types[] = { "**", "CA", "SW", "Rt" };
	const struct topo *topo = snapshot->topo;
	const struct topo_node *node = &topo->nodes[topo->ports[port].node];
	uint32_t end = topo_end_port(topo, port);
	char description[4 * IB_DESCRIPTION_SIZE + 1];

	fprintf(out,
		"{ %s%s Ports:%02X SystemGUID:%016" PRIx64 " NodeGUID:%016" PRIx64
		" PortGUID:%016" PRIx64 " VenID:%0*X DevID:%04X Rev:%08X {%s} LID:%04X PN:%02X } ",
		types[node->type], end == snapshot->local_port ? "-SM" : "", node->port_count,
		node->system_guid, node->guid, topo->ports[end].guid, vendor_width, node->vendor_id,
		node->device_id, be32toh(snapshot->nodes[topo->ports[port].node].info.revision),
		plain_description(node, description, sizeof(description)), topo->ports[end].lid,
		topo->ports[port].number);
}

static int write_links(FILE *out, const void *argument)
{
	static const char *const states[] = { "DWN", "DWN", "INI", "ARM", "ACT" };
	static const char *const speeds[IB_SPEED_COUNT] = { "2.5", "5",	 "10",	"FDR10", "14",
							    "25",  "50", "100", "200" };
	const struct sm_snapshot *snapshot = argument;

	for (uint32_t port = 0; port < snapshot->topo->port_count; port++) {
		const struct sm_port *own = sm_snapshot_port(snapshot, port);

		if (own->peer == TOPO_NONE)
			continue;
		write_end(out, snapshot, port, 6);
		write_end(out, snapshot, own->peer, 8);
		fprintf(out, "PHY=%ux LOG=%s SPD=%s\n", ib_width_to_lanes(own->info.width_active),
			states[MIN(ib_get(&own->info, IB_PI_STATE), IB_PORT_ACTIVE)],
			speeds[sm_snapshot_speed(snapshot, port)]);
	}
	return 0;
}

static bool has_switch(const struct sm_snapshot *snapshot, uint32_t node)
{
	return snapshot->nodes[node].present && topo_is_switch(snapshot->topo, node);
}

static int write_lfts(FILE *out, const void *argument)
{
	const struct sm_snapshot *snapshot = argument;
	struct route_tables tables = { 0 };
	int rc = route_tables_fit(&tables, snapshot->topo, snapshot->lid_top);

	for (uint32_t node = 0; !rc && node < snapshot->topo->node_count; node++) {
		const struct sm_row *row = snapshot->nodes[node].unicast;

		if (row && has_switch(snapshot, node))
			memcpy(route_tables_row(&tables, node), row->bytes,
			       MIN(row->size, tables.stride));
	}
	if (!rc)
		rc = route_dump_write(out, snapshot->topo, &tables, ROUTE_DUMP_OPENSM);
	route_tables_free(&tables);
	return rc;
}

static unsigned count_hops(const struct sm_snapshot *snapshot, uint32_t node, uint16_t lid)
{
	const struct topo *topo = snapshot->topo;
	unsigned hops = 0;

	for (; hops < HOPS_MAX && topo_is_switch(topo, node); hops++) {
		unsigned number = sm_node_route(&snapshot->nodes[node], lid);
		uint32_t peer = number <= topo->nodes[node].port_count
					? topo->ports[topo_port_index(topo, node, number)].peer
					: TOPO_NONE;

		if (peer == TOPO_NONE)
			break;
		node = topo->ports[peer].node;
	}
	return hops;
}

static int write_switch_routes(FILE *out, const struct sm_snapshot *snapshot, uint32_t node)
{
	uint32_t *distances = topo_distances(snapshot->topo, node);

	if (!distances)
		return -ENOMEM;
	fprintf(out, "dump_ucast_routes: Switch 0x%016" PRIx64 "\nLID    : Port : Hops : Optimal\n",
		snapshot->topo->nodes[node].guid);
	for (uint16_t lid = 1; lid <= snapshot->lid_top; lid++) {
		uint32_t port = sm_snapshot_find_lid(snapshot, lid);
		unsigned number = sm_node_route(&snapshot->nodes[node], lid);
		unsigned hops = count_hops(snapshot, node, lid);

		if (port == TOPO_NONE || number == IB_PORT_NONE)
			fprintf(out, "0x%04X : UNREACHABLE\n", lid);
		else
			fprintf(out, "0x%04X : %03u  : %02u   : %s\n", lid, number, hops,
				hops <= distances[snapshot->topo->ports[port].node] ? "yes" : "no");
	}
	free(distances);
	return 0;
}

static int write_routes(FILE *out, const void *argument)
{
	const struct sm_snapshot *snapshot = argument;
	int rc = 0;

	for (uint32_t node = 0; !rc && node < snapshot->topo->node_count; node++) {
		if (has_switch(snapshot, node))
			rc = write_switch_routes(out, snapshot, node);
	}
	return rc;
}

static void write_group(FILE *out, const struct sm_node *node, uint16_t mlid)
{
	bool any = false;

	for (unsigned port = 0; port <= node->info.port_count; port++) {
		if (!(sm_node_multicast_mask(node, mlid, port / 16) >> port % 16 & 1))
			continue;
		if (!any)
			fprintf(out, "0x%04X :", mlid);
		fprintf(out, " 0x%03X ", port);
		any = true;
	}
	fputs(any ? "\n" : "", out);
}

static int write_multicast(FILE *out, const void *argument)
{
	const struct sm_snapshot *snapshot = argument;

	for (uint32_t index = 0; index < snapshot->topo->node_count; index++) {
		const struct sm_node *node = &snapshot->nodes[index];
		size_t count;

		if (!node->multicast || !has_switch(snapshot, index))
			continue;
		count = node->multicast->size / sizeof(uint16_t) /
			sm_node_multicast_positions(node);
		fprintf(out, "\nSwitch 0x%016" PRIx64 "\nLID    : Out Port(s)\n",
			snapshot->topo->nodes[index].guid);
		for (size_t i = 0; i < count; i++)
			write_group(out, node, (uint16_t)(IB_LID_MULTICAST_BASE + i));
	}
	return 0;
}

static void write_dumps(const struct sm_snapshot *snapshot)
{
	static const struct {
		const char *name;
		int (*write)(FILE *out, const void *snapshot);
	} dumps[] = {
		{ "opensm-subnet.lst", write_links },
		{ "opensm-lfts.dump", write_lfts },
		{ "opensm.fdbs", write_routes },
		{ "opensm.mcfdbs", write_multicast },
	};
	const struct sm_config *config = &snapshot->policy->config;
	const char *folder =
		config->dump_files_dir ? config->dump_files_dir : getenv("OSM_TMP_DIR");
	bool tables = config->log_flags & SM_LOG_ROUTING;

	if (!folder || !*folder)
		folder = tables ? "/var/log" : NULL;
	for (size_t i = 0; folder && i < (tables ? ARRAY_SIZE(dumps) : 1); i++) {
		int rc = files_replace(folder, dumps[i].name, dumps[i].write, snapshot);

		if (rc)
			log_warning("cannot write %s/%s: %s", folder, dumps[i].name, strerror(-rc));
	}
}

/* Returns false when it is time to stop, and nothing is left to write. */
static bool wait_for_work(struct dumper *dumper)
{
	bool wanted;

	pthread_mutex_lock(&dumper->lock);
	while (!dumper->wanted && !dumper->stopping)
		pthread_cond_wait(&dumper->wake, &dumper->lock);
	wanted = dumper->wanted;
	dumper->wanted = false;
	pthread_mutex_unlock(&dumper->lock);
	return wanted;
}

static void *run(void *argument)
{
	struct dumper *dumper = argument;

	while (wait_for_work(dumper)) {
		struct sm_snapshot *snapshot = sm_get_snapshot(dumper->sm);

		write_dumps(snapshot);
		sm_snapshot_release(snapshot);
	}
	return NULL;
}

static void raise_flag(struct dumper *dumper, bool *flag)
{
	pthread_mutex_lock(&dumper->lock);
	*flag = true;
	pthread_cond_signal(&dumper->wake);
	pthread_mutex_unlock(&dumper->lock);
}

static int start(struct sm *sm, void **state, struct error *error)
{
	struct dumper *dumper = malloc(sizeof(*dumper));

	if (dumper)
		*dumper = (struct dumper){ sm, .lock = PTHREAD_MUTEX_INITIALIZER,
					   .wake = PTHREAD_COND_INITIALIZER };
	if (!dumper || thread_start(&dumper->thread, "dumps", run, dumper)) {
		free(dumper);
		return error_set(error, -ENOMEM, "out of memory");
	}
	*state = dumper;
	return 0;
}

static void on_event(void *state, const struct sm_event *event)
{
	struct dumper *dumper = state;

	if (event->kind == SM_EVENT_SUBNET_UP)
		raise_flag(dumper, &dumper->wanted);
}

static void stop(void *state)
{
	struct dumper *dumper = state;

	raise_flag(dumper, &dumper->stopping);
	pthread_join(dumper->thread, NULL);
	free(dumper);
}

const struct sm_service sm_dump_service = { start, on_event, stop };
