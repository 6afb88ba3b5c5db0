/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/http/guard.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	NAME_SIZE = 256,
	CREDENTIALS_SIZE = 512,
};

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

/* Copies the name of NAME:PORT, without an IPv6 address's brackets. Returns the rest, or NULL. */
static const char *split_name(const char *text, char name[NAME_SIZE])
{
	bool bracket = *text == '[';
	size_t length = strcspn(text + bracket, bracket ? "]" : ":");
	const char *end = text + bracket + length;

	if (length >= NAME_SIZE || (bracket && !*end++))
		return NULL;
	memcpy(name, text + bracket, length);
	name[length] = '\0';
	if (!*end)
		return end;
	return *end == ':' && is_number(end + 1) ? end + 1 : NULL;
}

static bool parse_literal(const char *name, union guard_address *address)
{
	*address = (union guard_address){ .v6 = { 0 } };
	if (inet_pton(AF_INET, strcasecmp(name, "localhost") ? name : "127.0.0.1",
		      &address->v4.sin_addr) == 1)
		address->any.sa_family = AF_INET;
	else if (inet_pton(AF_INET6, name, &address->v6.sin6_addr) == 1)
		address->any.sa_family = AF_INET6;
	return address->any.sa_family;
}

int guard_parse_address(const char *text, union guard_address *address, struct error *error)
{
	char name[NAME_SIZE] = "";
	const char *port = is_number(text) ? text : split_name(text, name);
	unsigned long number = port && *port ? strtoul(port, NULL, 10) : UINT16_MAX + 1;

	if (number > UINT16_MAX || !parse_literal(*name ? name : "localhost", address))
		return error_set(error, -EINVAL,
				 "--http takes an IP address and a port, such as 127.0.0.1:8080 or "
				 "[::1]:8080, not '%.100s'",
				 text);
	if (address->any.sa_family == AF_INET)
		address->v4.sin_port = htons((uint16_t)number);
	else
		address->v6.sin6_port = htons((uint16_t)number);
	return 0;
}

bool guard_is_loopback(const union guard_address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

/*
 * Another site's page can reach us under a name of its own that it points at our address, so only
 * addresses and known names pass. The port is free, for tunnels.
 */
bool guard_allows_host(const struct guard *guard, const char *host)
{
	union guard_address address;
	char name[NAME_SIZE];

	if (!host || !split_name(host, name) || !*name)
		return false;
	if (parse_literal(name, &address))
		return guard->exposed || guard_is_loopback(&address);
	for (size_t i = 0; i < guard->host_count; i++) {
		if (!strcasecmp(name, guard->hosts[i]))
			return true;
	}
	return guard->exposed && !strcasecmp(name, guard->own_name);
}

bool guard_allows_origin(const char *origin, const char *host)
{
	static const char *const schemes[] = { "http://", "https://" };

	for (size_t i = 0; origin && i < ARRAY_SIZE(schemes); i++) {
		size_t length = strlen(schemes[i]);

		if (!strncmp(origin, schemes[i], length) && !strcasecmp(origin + length, host))
			return true;
	}
	return !origin;
}

/* Takes as long wherever the first difference is. */
static bool is_token(const struct guard *guard, const char *given)
{
	size_t length = strlen(guard->token), given_length = strlen(given);
	volatile unsigned difference = length != given_length;

	for (size_t i = 0; i < given_length; i++)
		difference |= (unsigned char)(given[i] ^ guard->token[i % length]);
	return !difference;
}

static void decode_base64(const char *text, char out[CREDENTIALS_SIZE])
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	unsigned bits = 0, count = 0;
	size_t length = 0;

	for (const char *digit;
	     *text && (digit = strchr(digits, *text)) && length < CREDENTIALS_SIZE - 1; text++) {
		bits = bits << 6 | (unsigned)(digit - digits);
		count += 6;
		if (count >= 8) {
			count -= 8;
			out[length++] = (char)(bits >> count);
		}
	}
	out[length] = '\0';
}

/* Browsers and WBEM clients know only Basic. There the token is the password of any user. */
bool guard_has_token(const struct guard *guard, const char *authorization)
{
	const char *value = authorization ? strrchr(authorization, ' ') : NULL, *password;
	char credentials[CREDENTIALS_SIZE];

	if (!value)
		return false;
	if (!strncasecmp(authorization, "Bearer ", strlen("Bearer ")))
		return is_token(guard, value + 1);
	if (strncasecmp(authorization, "Basic ", strlen("Basic ")) != 0)
		return false;
	decode_base64(value + 1, credentials);
	password = strchr(credentials, ':');
	return password && is_token(guard, password + 1);
}
