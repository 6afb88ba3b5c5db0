/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The table of module options, under the names that Lustre's modules give them. */
#include "lnet/config/config.h"

#include "base/suggest.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
	LNET = 1 << MODULE_LNET,
	TCP = 1 << MODULE_TCP,
	O2IB = 1 << MODULE_O2IB,
	MX = 1 << MODULE_MX,
	DAY_S = 24 * 60 * 60,
};

#define FIELD(name) offsetof(struct tunables, name)

static const char *const switch_words[] = { "disabled", "enabled", NULL };
static const char *const accept_words[] = { "secure", "all", "none", "trusting", NULL };

/* A later row for the same field is another name for it. */
static const struct option {
	unsigned modules;
	const char *name;
	size_t offset;
	int initial, min, max;
	const char *const *words; /* names for the values from 0 */
} options[] = {
	{ LNET, "accept", FIELD(accept), CONFIG_UNSET, 0, 3, accept_words },
	{ LNET, "accept_port", FIELD(accept_port), 988, 1, 65535, NULL },
	{ LNET, "forwarding", FIELD(forwarding), 0, 0, 1, switch_words },
	{ LNET, "discovery", FIELD(discovery), 1, 0, 1, switch_words },
	{ LNET, "lnet_retry_count", FIELD(retry_count), 2, 0, 100, NULL },
	{ LNET, "lnet_health_sensitivity", FIELD(health_sensitivity), 100, 0, 1000, NULL },
	{ LNET, "lnet_transaction_timeout", FIELD(transaction_timeout_s), 150, 1, DAY_S, NULL },
	{ LNET, "alive_router_check_interval", FIELD(router_check_s), 60, 0, DAY_S, NULL },
	{ LNET, "live_router_check_interval", FIELD(router_check_s), 60, 0, DAY_S, NULL },
	{ LNET, "router_ping_timeout", FIELD(router_ping_timeout_s), 50, 1, DAY_S, NULL },
	{ LNET, "tiny_router_buffers", FIELD(tiny_buffers), 1024, 0, 1 << 20, NULL },
	{ LNET, "small_router_buffers", FIELD(small_buffers), 1024, 0, 1 << 20, NULL },
	{ LNET, "large_router_buffers", FIELD(large_buffers), 64, 0, 1 << 16, NULL },
	{ LNET, "warnings", FIELD(warnings), 0, 0, 1, switch_words },

	{ TCP | O2IB | MX, "max_peers", FIELD(max_peers), 1024, 1, 1 << 20, NULL },
	{ TCP | O2IB | MX, "connect_timeout", FIELD(connect_timeout_s), 5, 1, DAY_S, NULL },
	{ TCP | O2IB | MX, "n_waitd", FIELD(threads), 1, 1, 64, NULL },
	{ TCP | O2IB | MX, "peer_buffer_credits", FIELD(peer_buffer_credits), 0, 0, 1 << 20, NULL },
	{ TCP | O2IB, "credits", FIELD(credits), 256, 1, 32768, NULL },
	{ TCP | O2IB, "use_privileged_port", FIELD(use_privileged_port), 1, 0, 1, switch_words },
	{ O2IB | MX, "polling", FIELD(polling), 1000, 0, INT_MAX, NULL },
	{ O2IB | MX, "cksum", FIELD(checksum), 0, 0, 1, switch_words },
	{ O2IB | MX, "keepalive", FIELD(keepalive_s), 100, 0, DAY_S, NULL },

	{ TCP, "peer_credits", FIELD(peer_credits), 8, 1, 32768, NULL },
	{ TCP, "sock_timeout", FIELD(timeout_s), 50, 1, DAY_S, NULL },
	{ TCP, "keepalive", FIELD(keepalive_s), 30, 0, DAY_S, NULL },
	{ TCP, "enable_csum", FIELD(checksum), 0, 0, 1, switch_words },
	{ TCP, "typed_conns", FIELD(typed_connections), 1, 0, 1, switch_words },
	{ TCP, "polling", FIELD(polling), 0, 0, INT_MAX, NULL },
	{ TCP, "min_bulk", FIELD(min_bulk), 1024, 0, INT_MAX, NULL },

	{ O2IB, "service", FIELD(port), 987, 1, 65535, NULL },
	{ O2IB, "peer_credits", FIELD(peer_credits), 8, 2, 255, NULL },
	{ O2IB, "peer_credits_hiw", FIELD(peer_credits_high_water), 0, 0, 255, NULL },
	{ O2IB, "peercredits_hiw", FIELD(peer_credits_high_water), 0, 0, 255, NULL },
	{ O2IB, "ntx", FIELD(descriptors), 512, 4, 65536, NULL },
	{ O2IB, "timeout", FIELD(timeout_s), 50, 1, DAY_S, NULL },
	{ O2IB, "max_frags", FIELD(max_fragments), 257, 1, 257, NULL },
	{ O2IB, "retry_count", FIELD(ib_retry_count), 5, 0, 7, NULL },
	{ O2IB, "rnr_retry_count", FIELD(rnr_retry_count), 6, 0, 7, NULL },
	{ O2IB, "require_privileged_port", FIELD(require_privileged_port), 0, 0, 1, switch_words },

	{ MX, "credits", FIELD(peer_credits), 8, 1, 255, NULL },
	{ MX, "peercredits", FIELD(peer_credits), 8, 1, 255, NULL },
	{ MX, "peer_credits", FIELD(peer_credits), 8, 1, 255, NULL },
	{ MX, "ntx", FIELD(descriptors), 256, 4, 65536, NULL },
	{ MX, "board", FIELD(board), CONFIG_UNSET, 0, 255, NULL },
	{ MX, "ep_id", FIELD(endpoint), 0, 0, 255, NULL },
	{ MX, "eager_size", FIELD(eager_size), 4096, 256, 65536, NULL },
	{ MX, "timeout", FIELD(timeout_s), 20, 1, DAY_S, NULL },
	{ MX, "port", FIELD(port), 0, 0, 64512, NULL },
};

/* Options of Lustre's that tune its kernel threads, pools and the like. */
static const char without_effect[] =
	" accept_backlog accept_timeout auto_down avoid_asym_router_failure "
	"check_routers_before_use"
	" concurrent_sends config_on_load conns_per_peer dead_router_check_interval dev_failover"
	" eager_ack enable_irq_affinity fmr_cache fmr_flush_trigger fmr_pool_size hosts ib_mtu"
	" ipif_name keepalive_count keepalive_idle keepalive_intvl lnet_drop_asym_route"
	" lnet_interfaces_max lnet_numa_range lnet_recovery_interval lnet_recovery_limit"
	" lnet_response_tracking local_nid_dist_zero map_on_demand max_reconnectms min_reconnectms"
	" nagle nconnds nconnds_max nonblk_zcack nscheds peer_timeout portal_rotor round_robin"
	" router_sensitivity_percentage rx_buffer_size tos tx_buffer_size use_fastreg_gaps"
	" use_tcp_bonding wrq_sge zc_min_payload zc_recv zc_recv_min_nfrags"
	" backoff_init backoff_max cpu_npartitions cpu_pattern enable_sysctl_setup lock_prim_nid"
	" lnet_max_recovery_ping_interval rnet_htable_size skip_mr_route_setup ";

static const struct {
	const char *name;
	enum net_type type;
} modules[MODULE_COUNT] = {
	[MODULE_LNET] = { "lnet", NET_LO },
	[MODULE_TCP] = { "ksocklnd", NET_TCP },
	[MODULE_O2IB] = { "ko2iblnd", NET_O2IB },
	[MODULE_MX] = { "kmxlnd", NET_MX },
};

enum module module_named(const char *name)
{
	enum module module = 0;

	while (module < MODULE_COUNT && strcmp(modules[module].name, name) != 0)
		module++;
	return module;
}

enum module module_of_net(uint32_t net)
{
	enum module module = 0;

	while (module < MODULE_COUNT && modules[module].type != net_type(net))
		module++;
	return module;
}

const char *module_name(enum module module)
{
	return modules[module].name;
}

static int *field_of(const struct tunables *tunables, const struct option *option)
{
	return (int *)((const char *)tunables + option->offset);
}

void tunables_unset(struct tunables *tunables)
{
	memset(tunables, CONFIG_UNSET, sizeof(*tunables));
}

void tunables_complete(struct tunables *tunables, enum module module,
		       const struct tunables *general)
{
	for (const struct option *option = options; option < options + ARRAY_SIZE(options);
	     option++) {
		int *field = field_of(tunables, option);

		if (!(option->modules & 1 << module))
			continue;
		if (*field == CONFIG_UNSET)
			*field = *field_of(general, option);
		if (*field == CONFIG_UNSET)
			*field = option->initial;
	}
}

void tunables_list(const struct tunables *tunables, enum module module,
		   void (*visit)(void *context, const char *name, int value), void *context)
{
	struct tunables rest = *tunables;

	for (const struct option *option = options; option < options + ARRAY_SIZE(options);
	     option++) {
		if ((option->modules & 1 << module) && *field_of(&rest, option) != CONFIG_UNSET) {
			visit(context, option->name, *field_of(&rest, option));
			*field_of(&rest, option) = CONFIG_UNSET;
		}
	}
}

int config_parse_number(const char *text, int min, int max, int *value)
{
	char *end;
	/* The kernel reads module options in C's notation, so 010 is 8 there too. */
	long long number = strtoll(text, &end, 0);

	if (end == text || *end || number < min || number > max)
		return -EINVAL;
	*value = (int)number;
	return 0;
}

static int parse_value(const struct option *option, const char *text, int *value,
		       struct error *error)
{
	for (int i = 0; option->words && option->words[i]; i++) {
		if (strcasecmp(option->words[i], text) == 0) {
			*value = i;
			return 0;
		}
	}
	if (option->words == accept_words)
		return error_set(error, -EINVAL,
				 "accept must be secure, all, none or trusting, not '%s'", text);
	if (config_parse_number(text, option->min, option->max, value))
		return error_set(error, -EINVAL, "%s must be a number from %d to %d, not '%s'",
				 option->name, option->min, option->max, text);
	return 0;
}

static bool has_no_effect(const char *name)
{
	size_t length = strlen(name);

	for (const char *at = without_effect; length && (at = strstr(at + 1, name));) {
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	}
	return false;
}

void tunables_unset_one(struct tunables *tunables, enum module module, const char *name)
{
	for (const struct option *option = options; option < options + ARRAY_SIZE(options);
	     option++) {
		if ((option->modules & 1 << module) && strcmp(option->name, name) == 0)
			*field_of(tunables, option) = CONFIG_UNSET;
	}
}

int tunables_set(struct tunables *tunables, enum module module, const char *name, const char *value,
		 struct error *error)
{
	struct suggest nearest = { .typed = name };
	char names[128];

	for (const struct option *option = options; option < options + ARRAY_SIZE(options);
	     option++) {
		if (!(option->modules & 1 << module))
			continue;
		if (strcmp(option->name, name) == 0)
			return parse_value(option, value, field_of(tunables, option), error);
		suggest_offer(&nearest, option->name);
	}
	if (has_no_effect(name))
		return error_set(error, -ENOTSUP, "%s has no effect in user space", name);
	return error_set(error, -ENOENT, "%s has no option '%s'; did you mean %s?",
			 module_name(module), name, suggest_format(&nearest, names, sizeof(names)));
}
