/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The names under which uDAPL's own dat.conf would offer the adapters of this host. */
#include "dat/registry/conf.h"
#include "mix/protocol.h"

#include <errno.h>
#include <ifaddrs.h>
#include <infiniband/verbs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	INFINIBAND = 1 << 0,
	ROCE = 1 << 1,
	IWARP = 1 << 2,
};

/* A format takes the device and the port, or the interface. */
static const struct usual_name {
	const char *format, *library;
	unsigned transports;
} port_names[] = {
	{ "ofa-v2-%s-%u", DAT_LIBRARY_SCM, INFINIBAND | ROCE },
	{ "ofa-v2-%s-%us", DAT_LIBRARY_SCM, INFINIBAND | ROCE },
	{ "ofa-v2-%s-%uu", DAT_LIBRARY_UCM, INFINIBAND | ROCE },
	{ "ofa-v2-%s-%um", DAT_LIBRARY_MCM, INFINIBAND | ROCE },
	{ "ofa-v2-scm-roe-%s-%u", DAT_LIBRARY_SCM, ROCE },
}, interface_names[] = {
	{ "ofa-v2-%s", DAT_LIBRARY_CMA, INFINIBAND },
	{ "ofa-v2-cma-roe-%s", DAT_LIBRARY_CMA, ROCE },
	{ "ofa-v2-iwarp", DAT_LIBRARY_CMA, IWARP },
	{ "ofa-v2-iwarp-%s", DAT_LIBRARY_CMA, IWARP },
};

static int offer(struct dat_conf *conf, const struct usual_name *name, const char *device,
		 unsigned port)
{
	char parameters[IBV_SYSFS_NAME_MAX + 16];
	struct dat_conf_line line = {
		.info = { .dapl_version_major = 2, .is_thread_safe = DAT_FALSE },
		.library = (char *)name->library,
		.parameters = parameters,
	};

	snprintf(line.info.ia_name, sizeof(line.info.ia_name), name->format, device, port);
	snprintf(parameters, sizeof(parameters), "%s %u", device, port);
	for (size_t index = 0; index < conf->count; index++)
		if (!strcmp(conf->lines[index].info.ia_name, line.info.ia_name))
			return 0;
	return dat_conf_add(conf, &line);
}

static int offer_interface(struct dat_conf *conf, const char *interface, unsigned transport)
{
	int rc = 0;

	for (size_t index = 0; !rc && index < ARRAY_SIZE(interface_names); index++)
		if (interface_names[index].transports & transport)
			rc = offer(conf, &interface_names[index], interface, 0);
	return rc;
}

static int offer_port(struct dat_conf *conf, struct ibv_context *context, unsigned port)
{
	struct ibv_port_attr attr;
	struct ibv_gid_entry gid;
	char interface[IF_NAMESIZE];
	unsigned transport;
	int rc = 0;

	if (ibv_query_port(context, port, &attr))
		return 0;
	if (context->device->transport_type == IBV_TRANSPORT_IWARP)
		transport = IWARP;
	else
		transport = attr.link_layer == IBV_LINK_LAYER_ETHERNET ? ROCE : INFINIBAND;
	for (size_t index = 0; !rc && index < ARRAY_SIZE(port_names); index++)
		if (port_names[index].transports & transport)
			rc = offer(conf, &port_names[index], ibv_get_device_name(context->device),
				   port);
	if (!rc && transport != INFINIBAND && !ibv_query_gid_ex(context, port, 0, &gid, 0) &&
	    if_indextoname(gid.ndev_ifindex, interface))
		rc = offer_interface(conf, interface, transport);
	return rc;
}

static int offer_device(struct dat_conf *conf, struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_device_attr attr;
	int rc = 0;

	if (!context)
		return 0;
	if (!ibv_query_device(context, &attr))
		for (unsigned port = 1; !rc && port <= attr.phys_port_cnt; port++)
			rc = offer_port(conf, context, port);
	ibv_close_device(context);
	return rc;
}

static int offer_ipoib(struct dat_conf *conf)
{
	struct ifaddrs *interfaces;
	int rc = 0;

	if (getifaddrs(&interfaces))
		return 0;
	for (struct ifaddrs *each = interfaces; each && !rc; each = each->ifa_next)
		if (!strncmp(each->ifa_name, "ib", 2))
			rc = offer_interface(conf, each->ifa_name, INFINIBAND);
	freeifaddrs(interfaces);
	return rc;
}

int dat_conf_add_present(struct dat_conf *conf)
{
	static const struct usual_name by_proxy = { "ofa-v2-mcm-1", DAT_LIBRARY_MCM, 0 };
	struct ibv_device **devices;
	int rc = 0;

	if (conf->exclusive)
		return 0;
	devices = ibv_get_device_list(NULL);
	for (struct ibv_device **device = devices; device && *device && !rc; device++)
		rc = offer_device(conf, *device);
	if (!rc && devices && *devices)
		rc = offer_ipoib(conf);
	if (!rc &&
	    ((devices && *devices) || getenv("WEFT_PROXY") || !access(MIX_DEFAULT_SOCKET, F_OK)))
		rc = offer(conf, &by_proxy, "any", 0);
	if (devices)
		ibv_free_device_list(devices);
	return rc;
}
