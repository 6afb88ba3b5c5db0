/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which port an IP address stands on depends on the order in which a program sees its adapters.
 * Looking at the daemon's tables takes the place of ARP.
 */
#include "fabric/cm/cm.h"

#include "fabric/server.h"
#include "fabric/shared/address.h"

#include <arpa/inet.h>

enum {
	EPHEMERAL_FIRST = 32768,
	EPHEMERAL_COUNT = 28232,
	BACKLOG_MAX = 1024,
	PORT_BITS = 16, /* a service ID is a port space, and then a port */
};

static bool ipv4_of(const union cm_address *address, uint32_t *ipv4)
{
	if (address->any.sa_family == AF_INET)
		*ipv4 = ntohl(address->v4.sin_addr.s_addr);
	else if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
		*ipv4 = ntohl(address->v6.sin6_addr.s6_addr32[3]);
	else
		return false;
	return true;
}

/* FABRIC_NONE if it is no host's. */
static uint32_t host_at(const struct cm *cm, const union cm_address *address)
{
	uint32_t ipv4, interface;

	return ipv4_of(address, &ipv4) ? fabric_host_at(cm->fabric->state, ipv4, &interface)
				       : FABRIC_NONE;
}

/* The port that an IP address stands on for a view, or FABRIC_NONE if it is not that host's. */
static uint32_t port_at(const struct cm *cm, const struct fabric_view *view,
			const union cm_address *address)
{
	struct fabric_interfaces list = fabric_view_interfaces(cm->fabric->state, view);
	uint32_t ipv4, interface;

	if (!ipv4_of(address, &ipv4) ||
	    fabric_host_at(cm->fabric->state, ipv4, &interface) != view->host)
		return FABRIC_NONE;
	return interface < list.count ? list.ports[interface] : FABRIC_NONE;
}

/* A wildcard or a loopback address, which names this host but none of its adapters. */
static bool is_unspecific(const struct cm *cm, const union cm_address *address)
{
	struct in6_addr bytes = address->v6.sin6_addr;
	uint32_t ipv4;

	if (ipv4_of(address, &ipv4))
		return !ipv4 || (ipv4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET &&
				 ipv4 >> IN_CLASSB_NSHIFT == INADDR_LOOPBACK >> IN_CLASSB_NSHIFT &&
				 host_at(cm, address) == FABRIC_NONE);
	if (address->any.sa_family == AF_IB)
		memcpy(&bytes, &address->ib.sib_addr, sizeof(bytes));
	return IN6_IS_ADDR_UNSPECIFIED(&bytes) || IN6_IS_ADDR_LOOPBACK(&bytes);
}

/* Whether two addresses of one host name different adapter ports, of which each is sure. */
static bool are_apart(const struct cm *cm, const union cm_address *a, const union cm_address *b)
{
	uint32_t first, second;

	if (is_unspecific(cm, a) || is_unspecific(cm, b))
		return false;
	if (a->any.sa_family == AF_IB && b->any.sa_family == AF_IB)
		return memcmp(&a->ib.sib_addr, &b->ib.sib_addr, sizeof(a->ib.sib_addr)) != 0;
	return ipv4_of(a, &first) && ipv4_of(b, &second) && first != second;
}

static uint32_t ib0_port(const struct cm_id *id)
{
	return fabric_ib0_port(id->cm->fabric->state, id->file->opener.adapters[0]);
}

/* The port of the id's host that has a GID, or FABRIC_NONE. */
static uint32_t own_port_with_gid(const struct cm_id *id, const void *gid)
{
	const struct fabric_view *view = &id->file->opener;
	const struct fabric *fabric = id->cm->fabric;

	for (uint32_t i = 0; i < view->adapter_count; i++) {
		fabric_for_each_port (port, fabric, view->adapters[i]) {
			uint8_t own[16];

			fabric_first_gid(&fabric->ports[port], own);
			if (!memcmp(own, gid, sizeof(own)))
				return port;
		}
	}
	return FABRIC_NONE;
}

/* The port that a specific address of this host stands on, or FABRIC_NONE. */
static uint32_t own_port_at(const struct cm_id *id, const union cm_address *address)
{
	if (address->any.sa_family == AF_IB)
		return own_port_with_gid(id, &address->ib.sib_addr);
	return port_at(id->cm, &id->file->opener, address);
}

uint64_t cm_service_id(const struct cm_id *id, const union cm_address *address)
{
	if (address->any.sa_family == AF_IB)
		return be64toh(address->ib.sib_sid);
	return (uint64_t)id->port_space << PORT_BITS | ntohs(address->v4.sin_port);
}

/* The service that an AF_IB address asks for. Its mask may leave the port space open. */
static int ib_service_id(const struct cm_id *id, const struct sockaddr_ib *address,
			 uint64_t *service_id)
{
	static const uint16_t spaces[] = { RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_UDP };
	uint64_t mask = be64toh(address->sib_sid_mask), wanted = be64toh(address->sib_sid) & mask;

	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		*service_id = (uint64_t)spaces[i] << PORT_BITS | (uint16_t)wanted;
		if ((id->port_space == RDMA_PS_IB || id->port_space == spaces[i]) &&
		    (*service_id & mask) == wanted)
			return 0;
	}
	return -EPROTONOSUPPORT;
}

static uint64_t binding_key(uint32_t host, uint64_t service_id)
{
	return (uint64_t)host << 32 | service_id;
}

static struct cm_id *next_sharer(const struct cm_id *id)
{
	return container_of(id->sharers.next, struct cm_id, sharers);
}

static bool conflicts(const struct cm_id *id, const struct cm_id *other)
{
	if (id == other || are_apart(id->cm, &id->shown.source, &other->shown.source))
		return false;
	if (id->reuse_address && other->reuse_address)
		return false;
	return !id->family_only || !other->family_only ||
	       id->shown.source.any.sa_family == other->shown.source.any.sa_family;
}

static struct cm_id *find_conflict(const struct cm_id *id, uint64_t key)
{
	struct cm_id *first = map_get_pointer(&id->cm->bindings, key), *other = first;

	while (other && !conflicts(id, other))
		other = next_sharer(other) == first ? NULL : next_sharer(other);
	return other;
}

static bool is_taken(const struct cm_id *id, uint64_t key)
{
	struct cm_id *other;

	/* A port is free as soon as its holder's close() has returned. */
	while ((other = find_conflict(id, key)) && other->file != id->file &&
	       cm_file_hung_up(other->file))
		cm_file_close(other->file);
	return other;
}

static int pick_port(struct cm_id *id, uint64_t *service_id)
{
	struct cm *cm = id->cm;

	for (unsigned tries = 0; tries < EPHEMERAL_COUNT; tries++) {
		uint64_t candidate;

		cm->last_ip_port = (cm->last_ip_port + 1) % EPHEMERAL_COUNT;
		candidate = *service_id | (EPHEMERAL_FIRST + cm->last_ip_port);
		if (!map_get_pointer(&cm->bindings,
				     binding_key(id->file->opener.host, candidate))) {
			*service_id = candidate;
			return 0;
		}
	}
	return -EADDRNOTAVAIL;
}

static int hold_port(struct cm_id *id, uint64_t service_id)
{
	uint64_t key = binding_key(id->file->opener.host, service_id);
	union cm_address *source = &id->shown.source;
	struct cm_id *sharer;

	if (is_taken(id, key))
		return -EADDRINUSE;
	sharer = map_get_pointer(&id->cm->bindings, key);
	if (sharer)
		list_append(&sharer->sharers, &id->sharers);
	else if (map_put_pointer(&id->cm->bindings, key, id))
		return -ENOMEM;
	id->binding_key = key;
	if (source->any.sa_family == AF_IB) {
		source->ib.sib_sid = htobe64(service_id);
		source->ib.sib_sid_mask = UINT64_MAX;
	} else {
		source->v4.sin_port = htons((uint16_t)service_id);
	}
	return 0;
}

void cm_unbind(struct cm_id *id)
{
	if (!id->binding_key)
		return;
	if (list_empty(&id->sharers))
		map_remove(&id->cm->bindings, id->binding_key);
	else
		map_put_pointer(&id->cm->bindings, id->binding_key, next_sharer(id));
	list_remove(&id->sharers);
	id->binding_key = 0;
}

int cm_bind(struct cm_id *id, const union cm_address *address)
{
	uint64_t service_id = cm_service_id(id, address);
	uint32_t port = FABRIC_NONE;
	int rc = 0;

	if (!cm_address_size(address))
		return -EAFNOSUPPORT;
	if (id->state != CM_ID_NEW)
		return -EINVAL;
	if (!is_unspecific(id->cm, address)) {
		port = own_port_at(id, address);
		if (port == FABRIC_NONE)
			return -EADDRNOTAVAIL;
	}
	if (address->any.sa_family == AF_IB)
		rc = ib_service_id(id, &address->ib, &service_id);
	if (!rc && !(uint16_t)service_id)
		rc = pick_port(id, &service_id);
	if (rc)
		return rc;
	if (!id->has_family_only)
		id->family_only = address->any.sa_family == AF_INET;
	memcpy(&id->shown.source, address, cm_address_size(address));
	rc = hold_port(id, service_id);
	if (!rc && port != FABRIC_NONE)
		rc = cm_id_attach(id, port);
	if (rc) {
		cm_unbind(id);
		memset(&id->shown.source, 0, sizeof(id->shown.source));
		return rc;
	}
	id->state = CM_ID_BOUND;
	return 0;
}

int cm_listen(struct cm_id *id, uint32_t backlog)
{
	bool reuse_address = id->reuse_address;
	int rc = 0;

	if (id->state == CM_ID_NEW)
		rc = cm_bind(id, &(union cm_address){ .any.sa_family = AF_INET });
	if (rc || id->state != CM_ID_BOUND)
		return rc ? rc : -EINVAL;
	/* A listener shares its port with nobody. */
	id->reuse_address = false;
	if (is_taken(id, id->binding_key)) {
		id->reuse_address = reuse_address;
		return -EADDRINUSE;
	}
	id->backlog = backlog && backlog < BACKLOG_MAX ? backlog : BACKLOG_MAX;
	id->state = CM_ID_LISTENING;
	cm_deliver_early(id);
	return 0;
}

static bool hears(const struct cm_id *id, const union cm_address *called, uint32_t port)
{
	sa_family_t family = id->shown.source.any.sa_family;

	if (id->state != CM_ID_LISTENING)
		return false;
	if (family == AF_IB)
		return !id->port || port == FABRIC_NONE || port == id->port->index;
	if (!called->any.sa_family || are_apart(id->cm, &id->shown.source, called))
		return false;
	return family == called->any.sa_family || (!id->family_only && !id->port);
}

struct cm_id *cm_find_listener(struct cm *cm, uint32_t host, uint64_t service_id,
			       const union cm_address *called, uint32_t port)
{
	struct cm_id *first, *id;

	if (service_id > UINT32_MAX)
		return NULL;
	first = map_get_pointer(&cm->bindings, binding_key(host, service_id));
	for (id = first; id && !hears(id, called, port);)
		id = next_sharer(id) == first ? NULL : next_sharer(id);
	return id;
}

/* The port behind an IP address, as its listener sees the host if there is a listener yet. */
static uint32_t destination_port(struct cm_id *id, uint32_t host)
{
	const union cm_address *destination = &id->shown.destination;
	const struct cm_id *listener = cm_find_listener(
		id->cm, host, cm_service_id(id, destination), destination, FABRIC_NONE);
	uint32_t port = FABRIC_NONE;
	struct fabric_view usual;

	if (listener)
		port = listener->port ? listener->port->index
				      : port_at(id->cm, &listener->file->opener, destination);
	if (port != FABRIC_NONE)
		return port;
	server_fill_view(id->cm->fabric, id->cm->fabric->hosts[host].first_adapter, &usual);
	return port_at(id->cm, &usual, destination);
}

static bool is_group(const union cm_address *address)
{
	uint32_t ipv4;

	if (ipv4_of(address, &ipv4))
		return IN_MULTICAST(ipv4) || ipv4 == INADDR_BROADCAST;
	return address->any.sa_family == AF_INET6 && IN6_IS_ADDR_MULTICAST(&address->v6.sin6_addr);
}

static int find_destination_gid(struct cm_id *id)
{
	const union cm_address *destination = &id->shown.destination;
	const struct fabric *fabric = id->cm->fabric;
	uint32_t host = host_at(id->cm, destination), port;
	union ibv_gid *gid = &id->shown.path.dgid;

	if (id->port->state->state != IB_PORT_ACTIVE) {
		cm_explain(id, "cannot resolve an address, because port %u is not active",
			   id->port->state->number);
		return -ENETUNREACH;
	}
	if (is_unspecific(id->cm, destination)) {
		*gid = id->shown.path.sgid;
	} else if (destination->any.sa_family == AF_IB) {
		memcpy(gid, &destination->ib.sib_addr, sizeof(*gid));
	} else if (host != FABRIC_NONE) {
		port = destination_port(id, host);
		if (fabric->ports[port].state != IB_PORT_ACTIVE) {
			cm_explain(id, "cannot resolve the address of %s, whose port is not active",
				   fabric->hosts[host].name);
			return -EHOSTUNREACH;
		}
		fabric_first_gid(&fabric->ports[port], gid->raw);
	} else if (!is_group(destination)) {
		cm_explain(id, "cannot resolve an address that belongs to no host of this fabric");
		return -EHOSTUNREACH;
	}
	return 0;
}

/* Replaces a wildcard source with the address that the peer will see. */
static void name_source(struct cm_id *id)
{
	const union cm_address *destination = &id->shown.destination;
	uint32_t own = htonl(id->cm->fabric->hosts[id->file->opener.host].address);
	bool to_self = is_unspecific(id->cm, destination);
	union cm_address *source = &id->shown.source;

	if (source->any.sa_family == AF_IB) {
		memcpy(&source->ib.sib_addr, &id->shown.path.sgid, sizeof(source->ib.sib_addr));
	} else if (!is_unspecific(id->cm, source)) {
		return;
	} else if (source->any.sa_family == AF_INET) {
		source->v4.sin_addr.s_addr = to_self ? htonl(INADDR_LOOPBACK) : own;
	} else {
		const struct in6_addr mapped = { .s6_addr32 = { 0, 0, htonl(UINT16_MAX), own } };

		source->v6.sin6_addr = to_self ? in6addr_loopback : mapped;
	}
}

int cm_resolve_address(struct cm_id *id, const union cm_address *source,
		       const union cm_address *destination)
{
	union cm_address wildcard = { .ib = { .sib_family = destination->any.sa_family } };
	int rc = 0;

	if (!cm_address_size(destination))
		return -EINVAL;
	if (id->state == CM_ID_NEW)
		rc = cm_bind(id, source->any.sa_family ? source : &wildcard);
	if (rc)
		return rc;
	if (id->state != CM_ID_BOUND ||
	    id->shown.source.any.sa_family != destination->any.sa_family)
		return -EINVAL;
	rc = id->port ? 0 : cm_id_attach(id, ib0_port(id));
	if (rc)
		return rc;
	memcpy(&id->shown.destination, destination, cm_address_size(destination));
	rc = find_destination_gid(id);
	if (!rc) {
		name_source(id);
		id->state = CM_ID_ADDRESS_RESOLVED;
	}
	cm_event_post(id, rc ? CM_EVENT_ADDR_ERROR : CM_EVENT_ADDR_RESOLVED, rc);
	return 0;
}
