/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/route/rehearsal.h"
#include "topo/hosts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
	ODDITIES_SHOWN = 5, /* of each kind */
	TEXT_SIZE = 512,
};

static const char *plural(uint64_t count, const char *ending)
{
	return count == 1 ? "" : ending;
}

/* As --fail takes it. A name that several nodes share gives way to the GUID. */
static void print_place(const struct topo *topo, uint32_t port)
{
	char name[IB_DESCRIPTION_SIZE + 1], other[sizeof(name)], safe[TEXT_SIZE];
	uint32_t node = topo->ports[port].node, namesakes = 0;

	topo_node_name(topo, node, name);
	for (uint32_t i = 0; i < topo->node_count; i++)
		namesakes += !strcmp(name, topo_node_name(topo, i, other));
	if (namesakes > 1)
		printf("0x%016" PRIx64, topo->nodes[node].guid);
	else
		fputs(text_escape(safe, sizeof(safe), name), stdout);
	if (topo->ports[port].number)
		printf(":%u", topo->ports[port].number);
	if (namesakes > 1)
		printf(" (%s)", text_escape(safe, sizeof(safe), name));
}

static void print_cable(const struct topo *topo, uint32_t port)
{
	print_place(topo, port);
	fputs(" to ", stdout);
	print_place(topo, topo->ports[port].peer);
}

static void print_oddity(const struct topo *topo, const struct route_oddity *oddity)
{
	uint32_t found = oddity->found, usual = oddity->usual;

	fputs("  ", stdout);
	if (topo->ports[oddity->port].number)
		print_cable(topo, oddity->port);
	else
		print_place(topo, oddity->port);
	switch (oddity->kind) {
	case ROUTE_ODD_ISLAND:
		printf(" is in a part of %u switch%s that no cable joins to the rest\n", found,
		       plural(found, "es"));
		break;
	case ROUTE_ODD_SLOW_CABLE:
		printf(" runs at %g Gb/s, and most at %g\n", found / 1e3, usual / 1e3);
		break;
	case ROUTE_ODD_FEW_UPLINKS:
		printf(" has %u uplink%s, and most on its level %u\n", found, plural(found, "s"),
		       usual);
		break;
	case ROUTE_ODD_UNEVEN_CABLES:
		printf(" has %u cables to one switch above it and %u to another\n", usual, found);
		break;
	case ROUTE_ODD_LEVEL_CABLE:
		puts(" stays within one level");
		break;
	case ROUTE_ODD_LOOPBACK:
		puts(" is a loopback");
		break;
	default:
		printf(" is above the leaves but has %u adapter%s\n", found, plural(found, "s"));
	}
}

static void print_oddities(const struct rehearsal *rehearsal)
{
	const struct route_outline *outline = &rehearsal->outline;

	printf("Cabling oddities: %zu\n", outline->oddity_count);
	for (enum route_oddity_kind kind = 0; kind < ROUTE_ODD_COUNT; kind++) {
		size_t count = 0;

		for (size_t i = 0; i < outline->oddity_count; i++)
			if (outline->oddities[i].kind == kind && count++ < ODDITIES_SHOWN)
				print_oddity(rehearsal->topo, &outline->oddities[i]);
		if (count > ODDITIES_SHOWN)
			printf("    and %zu more of that kind, which --json lists\n",
			       count - ODDITIES_SHOWN);
	}
}

static void print_outline(const struct route_outline *outline)
{
	printf("Fabric: %u switch%s with %u adapter port%s, and %u cable%s between switches\n",
	       outline->switches, plural(outline->switches, "es"), outline->adapters,
	       plural(outline->adapters, "s"), outline->cables, plural(outline->cables, "s"));
	if (!outline->cables)
		return;
	if (outline->kind == ROUTE_SHAPE_MESH) {
		puts("Shape: not a tree");
		return;
	}
	printf("Shape: %s tree, with",
	       outline->kind == ROUTE_SHAPE_PERFECT_TREE ? "a perfect" : "an irregular");
	for (uint32_t level = 0; level < outline->level_count; level++)
		printf("%s %u", level ? " +" : "", outline->level_sizes[level]);
	puts(" switches from the leaves up");
}

static void print_hops(const struct route_quality *quality)
{
	printf("  Hops:       %.2f on average, %.3f times the shortest\n", quality->mean_hops,
	       quality->stretch);
	for (unsigned hops = 0; hops < ROUTE_HOPS_COUNTED; hops++)
		if (quality->pairs_by_hops[hops])
			printf("    %2u%s %12" PRIu64 " pairs\n", hops,
			       hops + 1 == ROUTE_HOPS_COUNTED ? "+" : " ",
			       quality->pairs_by_hops[hops]);
}

static void print_assessment(const struct topo *topo, const struct assessment *assessment)
{
	const struct route_quality *quality = &assessment->quality;
	char text[TEXT_SIZE];

	printf("  Check:      %s\n",
	       route_verdict_format(&assessment->verdict, topo, text, sizeof(text)));
	if (quality->pairs_lost)
		printf("  Unrouted:   %" PRIu64 " pairs of adapter ports\n", quality->pairs_lost);
	if (quality->pairs_apart)
		printf("  Cut off:    %" PRIu64 " pairs of adapter ports, which no cables join\n",
		       quality->pairs_apart);
	if (!quality->bandwidth)
		return;
	printf("  Bandwidth:  %.3f of a link, or %.1f Gb/s, for a flow of a random permutation\n",
	       quality->bandwidth, quality->gbps);
	print_hops(quality);
	if (quality->busiest_count)
		puts("  Busiest links:");
	for (unsigned i = 0; i < quality->busiest_count; i++) {
		printf("    %16" PRIu64 " routes from ", quality->busiest[i].routes);
		print_cable(topo, quality->busiest[i].port);
		putchar('\n');
	}
}

static void print_site(const struct rehearsal *rehearsal)
{
	char name[TEXT_SIZE];

	printf("\nRoutes in %s (%" PRIu64 " entries differ from ours)\n",
	       text_escape(name, sizeof(name), rehearsal->site_file),
	       rehearsal->site_entries_differing);
	print_assessment(rehearsal->topo, &rehearsal->site);
}

static void print_failure(const struct rehearsal *rehearsal)
{
	const struct route_plan *plan = &rehearsal->plan;
	const struct route_result *result = &rehearsal->repaired.result;

	if (result->outcome == ROUTE_COMPUTED)
		printf("\nAfter the failure, routed afresh by %s",
		       route_engine_name(result->engine));
	else
		fputs("\nAfter the failure, repaired in place", stdout);
	printf(" and verified in %.1f ms\n", rehearsal->repair_seconds * 1e3);
	printf("  Changes:    %" PRIu64
	       " entries in %u switch%s, sent as %zu block%s in %zu wave%s\n",
	       plan->entries_changed, rehearsal->switches_changed,
	       plural(rehearsal->switches_changed, "es"), plan->write_count,
	       plural(plan->write_count, "s"), plan->wave_count, plural(plan->wave_count, "s"));
	print_assessment(rehearsal->damaged, &rehearsal->repaired);
}

void rehearsal_print(const struct rehearsal *rehearsal)
{
	const struct route_result *result = &rehearsal->ours.result;

	print_outline(&rehearsal->outline);
	print_oddities(rehearsal);
	printf("\nRoutes by %s, computed in %.1f ms and verified in %.1f ms\n",
	       route_engine_name(result->engine), result->route_seconds * 1e3,
	       result->verify_seconds * 1e3);
	print_assessment(rehearsal->topo, &rehearsal->ours);
	if (rehearsal->site_file)
		print_site(rehearsal);
	if (rehearsal->damaged)
		print_failure(rehearsal);
}
