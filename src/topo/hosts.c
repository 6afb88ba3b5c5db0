/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "topo/hosts.h"

#include "topo/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct member {
	char host[IB_DESCRIPTION_SIZE + 1]; /* empty if the description names none */
	const char *description;
	uint32_t node;
	uint32_t leader; /* its host's earliest adapter in the graph */
};

static int by_host_name(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	int order = strcasecmp(a->host, b->host);

	return order ? order : COMPARE(a->node, b->node);
}

static int by_final_order(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	int order = !*a->host - !*b->host;

	if (!order)
		order = COMPARE(a->leader, b->leader);
	if (!order)
		order = strverscmp(a->description, b->description);
	return order ? order : COMPARE(a->node, b->node);
}

/* Lists the adapters host by host, and returns their number. */
static uint32_t sort_members(const struct topo *topo, struct member *members)
{
	uint32_t count = 0;

	for (uint32_t node = 0; node < topo->node_count; node++) {
		if (topo->nodes[node].type != IB_NODE_ADAPTER)
			continue;
		members[count].description = topo->nodes[node].description;
		members[count].node = node;
		members[count].leader = node;
		names_host(members[count].description, members[count].host);
		count++;
	}
	qsort(members, count, sizeof(*members), by_host_name);
	for (uint32_t i = 1; i < count; i++) {
		if (*members[i].host && strcasecmp(members[i].host, members[i - 1].host) == 0)
			members[i].leader = members[i - 1].leader;
	}
	qsort(members, count, sizeof(*members), by_final_order);
	return count;
}

const char *topo_node_name(const struct topo *topo, uint32_t node,
			   char out[IB_DESCRIPTION_SIZE + 1])
{
	const char *description = topo->nodes[node].description;

	if (!(topo_is_switch(topo, node) ? names_switch : names_host)(description, out))
		snprintf(out, IB_DESCRIPTION_SIZE + 1, "0x%016" PRIx64, topo->nodes[node].guid);
	return out;
}

int topo_hosts_build(const struct topo *topo, struct topo_hosts *hosts)
{
	size_t room = (size_t)topo->node_count + 1;
	struct member *members = calloc(room, sizeof(*members));
	uint32_t count;

	*hosts = (struct topo_hosts){
		.hosts = calloc(room, sizeof(*hosts->hosts)),
		.host_of_node = malloc(room * sizeof(uint32_t)),
		.adapter_storage = malloc(room * sizeof(uint32_t)),
	};
	if (!members || !hosts->hosts || !hosts->host_of_node || !hosts->adapter_storage) {
		free(members);
		topo_hosts_free(hosts);
		return -ENOMEM;
	}
	for (uint32_t node = 0; node < topo->node_count; node++)
		hosts->host_of_node[node] = TOPO_NONE;
	count = sort_members(topo, members);
	for (uint32_t i = 0; i < count; i++) {
		if (!i || members[i].leader != members[i - 1].leader) {
			struct topo_host *host = &hosts->hosts[hosts->count++];

			topo_node_name(topo, members[i].node, host->name);
			host->named = *members[i].host;
			host->adapters = &hosts->adapter_storage[i];
		}
		hosts->adapter_storage[i] = members[i].node;
		hosts->hosts[hosts->count - 1].adapter_count++;
		hosts->host_of_node[members[i].node] = hosts->count - 1;
	}
	free(members);
	return 0;
}

void topo_hosts_free(struct topo_hosts *hosts)
{
	free(hosts->adapter_storage);
	free(hosts->host_of_node);
	free(hosts->hosts);
	*hosts = (struct topo_hosts){ 0 };
}
