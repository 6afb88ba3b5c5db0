/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a node is told: options, interfaces, routes and peers. */
#pragma once

#include "base/text.h"
#include "lnet/nid.h"
#include "rdma/host.h"

enum {
	CONFIG_INTERFACES_MAX = 32,
	CONFIG_ROUTES_MAX = 4096,
	CONFIG_RAILS_MAX = 32, /* NIDs of one peer that carry traffic */
	CONFIG_UNSET = -1,
	PRIVILEGED_PORT_MIN = 512,
	PRIVILEGED_PORT_MAX = 1023,
};

enum module {
	MODULE_LNET,
	MODULE_TCP,
	MODULE_O2IB,
	MODULE_MX,
	MODULE_COUNT
};

enum accept_mode {
	ACCEPT_SECURE, /* from privileged ports only */
	ACCEPT_ALL,    /* from other ports too, as clients named by their port */
	ACCEPT_NONE,
	ACCEPT_TRUSTING, /* callers are who they say; the default on a port that anyone may take */
};

/* Every option with a number for its value. Each module has some of them: see options.c. */
struct tunables {
	/* The node's */
	int accept, accept_port, forwarding, discovery, retry_count, health_sensitivity;
	int transaction_timeout_s, router_check_s, router_ping_timeout_s;
	int tiny_buffers, small_buffers, large_buffers;
	int warnings;
	/* An interface's */
	int port, max_peers, timeout_s, connect_timeout_s, keepalive_s, checksum;
	int credits, peer_credits, peer_credits_high_water, peer_buffer_credits, descriptors;
	int threads, polling;
	int use_privileged_port, require_privileged_port;
	int typed_connections, min_bulk;
	int max_fragments, ib_retry_count, rnr_retry_count;
	int board, endpoint, eager_size;
};

struct config_interface {
	uint32_t net;
	uint32_t address;	  /* 0 until config_resolve(), unless given */
	char name[IFNAMSIZ];	  /* may be empty */
	struct tunables tunables; /* CONFIG_UNSET, until then, where the module's apply */
};

struct config_route {
	uint32_t net;
	lnet_nid_t gateway;
	int hops, priority; /* the lowest priority wins, then the fewest hops */
};

struct config_peer {
	unsigned count;
	lnet_nid_t nids[CONFIG_RAILS_MAX];
};

struct lnet_config {
	struct tunables modules[MODULE_COUNT];
	struct config_interface interfaces[CONFIG_INTERFACES_MAX];
	unsigned interface_count;
	bool has_networks, has_ip2nets;
	struct config_route *routes;
	size_t route_count, route_capacity;
	struct config_peer *peers;
	size_t peer_count, peer_capacity;
	unsigned ignored; /* options in files that have no effect here */
};

/* options.c */

/* MODULE_COUNT for another name, or a network without a driver. */
enum module module_named(const char *name);
enum module module_of_net(uint32_t net);
const char *module_name(enum module module);

void tunables_unset(struct tunables *tunables);
void tunables_unset_one(struct tunables *tunables, enum module module, const char *name);

/* Gives each unset option of the module its value in `general`, or else its default. */
void tunables_complete(struct tunables *tunables, enum module module,
		       const struct tunables *general);

/* -ENOENT for an unknown name, and -ENOTSUP for one of Lustre's that has no effect here. */
int tunables_set(struct tunables *tunables, enum module module, const char *name, const char *value,
		 struct error *error);

/* Calls `visit` with each option of the module that is set. */
void tunables_list(const struct tunables *tunables, enum module module,
		   void (*visit)(void *context, const char *name, int value), void *context);

int config_parse_number(const char *text, int min, int max, int *value);

/* config.c */

/* Like tunables_set(), but also for `networks`, `ip2nets` and `routes`. */
int config_set(struct lnet_config *config, enum module module, const char *name, const char *value,
	       struct error *error);

/* Turns what config_set() said of an option in a file into 0, a warning, or an error at its line.
 */
int config_judge(struct lnet_config *config, int rc, const struct error *cause, const char *file,
		 unsigned line, struct error *error);

/* Takes one or neither of `name` and `address`. Returns the interface's index, or an error. */
int config_add_interface(struct lnet_config *config, uint32_t net, const char *name,
			 uint32_t address, struct error *error);
int config_add_route(struct lnet_config *config, const struct config_route *route,
		     struct error *error);
int config_add_peer(struct lnet_config *config, const struct config_peer *peer,
		    struct error *error);
int config_read(struct lnet_config *config, struct text *text, struct error *error);

/* Whether the text looks like either kind of file. */
bool config_recognizes(const char *text);

/* syntax.c: the values of the lnet module's three string options, which they change in place. */
int config_parse_networks(struct lnet_config *config, char *text, struct error *error);
int config_parse_ip2nets(struct lnet_config *config, char *text, struct error *error);
int config_parse_routes(struct lnet_config *config, char *text, struct error *error);

/* Whether one of the first `count` interfaces is on the network. */
bool config_has_net(const struct lnet_config *config, unsigned count, uint32_t net);

/* 1 if an address of this host fits a pattern such as 10.0.[1-8/2].*, which it gives; 0; an error.
 */
int config_match_host(const char *pattern, uint32_t *address, struct error *error);

typedef int config_nid_visitor(void *context, lnet_nid_t nid, struct error *error);

/* Visits a NID, or all that fit a pattern such as 10.0.0.[1-4]@o2ib, until a visit fails. */
int config_each_nid(const char *text, config_nid_visitor *visit, void *context,
		    struct error *error);

/* Adds the route once for each NID of `text`. */
int config_add_gateways(struct lnet_config *config, struct config_route route, const char *text,
			struct error *error);

/* modprobe.c and yaml.c */
int config_read_modprobe(struct lnet_config *config, struct text *text, struct error *error);
int config_read_yaml(struct lnet_config *config, struct text *text, struct error *error);

/* host.c */

/* Completes an interface: its address on this host and all of its options. */
int config_resolve(const struct lnet_config *config, unsigned index,
		   struct config_interface *resolved, struct error *error);

/* Adds the interface from which this host would reach `nid` or its gateway, unless it has one. */
int config_add_interface_towards(struct lnet_config *config, lnet_nid_t nid, struct error *error);
