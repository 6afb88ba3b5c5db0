/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/nid.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Those without a driver here can still lie behind a router, or appear in a ping. */
static const struct {
	const char *name;
	unsigned type;
} types[] = {
	{ "tcp", NET_TCP }, { "o2ib", NET_O2IB }, { "lo", NET_LO }, { "mx", NET_MX },
	{ "gni", 13 },	    { "gip", 14 },	  { "kfi", 16 },    { "efa", 18 },
};

struct error *lnet_thread_error(void)
{
	static _Thread_local struct error error;

	return &error;
}

const char *lnet_error(void)
{
	return lnet_thread_error()->message;
}

static bool has_ip_addresses(unsigned type)
{
	return type == NET_TCP || type == NET_O2IB || type == NET_MX || type == 14;
}

static bool is_number(const char *text)
{
	return !text[strspn(text, "0123456789")];
}

int net_parse(const char *text, uint32_t *net, struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		size_t length = strlen(types[i].name);
		unsigned long number;

		if (strncasecmp(text, types[i].name, length) != 0 || !is_number(text + length))
			continue;
		number = strtoul(text + length, NULL, 10);
		if (number > UINT16_MAX)
			return error_set(error, -EINVAL, "the number of network '%s' is over %u",
					 text, UINT16_MAX);
		*net = types[i].type << 16 | number;
		return 0;
	}
	return error_set(error, -EINVAL,
			 "unknown network '%s'; expected tcp, o2ib or mx, with an optional number",
			 text);
}

static int parse_host(const char *host, uint32_t *address, struct error *error)
{
	const struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	struct in_addr parsed;
	int rc;

	if (inet_pton(AF_INET, host, &parsed) == 1) {
		*address = ntohl(parsed.s_addr);
		return 0;
	}
	if (strchr(host, ':'))
		return error_set(error, -EINVAL, "'%s': IPv6 NIDs are not supported", host);
	/* The resolver would take "10.1" for 10.0.0.1. */
	if (!host[strspn(host, "0123456789.")] || strpbrk(host, " \t,*[]"))
		return error_set(error, -EINVAL, "'%s' is not an IPv4 address", host);
	rc = getaddrinfo(host, NULL, &hints, &found);
	if (rc)
		return error_set(error, -EINVAL, "cannot resolve '%s': %s", host, gai_strerror(rc));
	*address = ntohl(((struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr);
	freeaddrinfo(found);
	return 0;
}

int nid_parse(const char *text, lnet_nid_t *nid, struct error *error)
{
	const char *at = strchrnul(text, '@');
	uint32_t net = NET_TCP << 16, address = 0;
	char host[256];
	int rc;

	if (at == text || (size_t)(at - text) >= sizeof(host))
		return error_set(error, -EINVAL, "'%.60s' is not a NID such as 10.0.0.1@tcp", text);
	snprintf(host, sizeof(host), "%.*s", (int)(at - text), text);
	rc = *at ? net_parse(at + 1, &net, error) : 0;
	if (rc)
		return rc;
	if (has_ip_addresses(net_type(net)))
		rc = parse_host(host, &address, error);
	else if (is_number(host) && strtoull(host, NULL, 10) <= UINT32_MAX)
		address = strtoul(host, NULL, 10);
	else
		rc = error_set(error, -EINVAL, "an address on %s is a number, not '%s'", at + 1,
			       host);
	if (!rc)
		*nid = nid_make(net, address);
	return rc;
}

int lnet_nid_parse(const char *text, lnet_nid_t *nid)
{
	return nid_parse(text, nid, lnet_thread_error());
}

const char *net_format(uint32_t net, char text[LNET_NID_TEXT_MAX])
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (types[i].type == net_type(net)) {
			/* A precision of 0 prints nothing for network 0. */
			snprintf(text, LNET_NID_TEXT_MAX, "%s%.0u", types[i].name, net & 0xffff);
			return text;
		}
	}
	snprintf(text, LNET_NID_TEXT_MAX, "<%u:%u>", net_type(net), net & 0xffff);
	return text;
}

const char *address_format(uint32_t address, char text[LNET_NID_TEXT_MAX])
{
	const struct in_addr wire = { htonl(address) };

	return inet_ntop(AF_INET, &wire, text, LNET_NID_TEXT_MAX);
}

const char *lnet_nid_format(lnet_nid_t nid, char text[LNET_NID_TEXT_MAX])
{
	const char *net = NET_TEXT(nid_net(nid));

	if (nid == LNET_NID_ANY)
		snprintf(text, LNET_NID_TEXT_MAX, "<any>");
	else if (has_ip_addresses(net_type(nid_net(nid))))
		snprintf(text, LNET_NID_TEXT_MAX, "%.15s@%.15s", ADDRESS_TEXT(nid), net);
	else
		snprintf(text, LNET_NID_TEXT_MAX, "%u@%.15s", nid_address(nid), net);
	return text;
}
