/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/tcp_ports.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	STATE_LISTEN = 0x0a,
	WORD_DIGITS = 8,
};

/* A row is "N: ADDRESS:PORT PEER:PORT STATE ...", in hexadecimal. An IPv4 address comes last. */
static bool row_listens(const char *row, uint32_t address, uint16_t wanted)
{
	char local[33], port[5], state[3];
	size_t length;

	if (sscanf(row, "%*s %32[0-9A-F]:%4s %*s %2s", local, port, state) != 3 ||
	    strtoul(state, NULL, 16) != STATE_LISTEN ||
	    (wanted && strtoul(port, NULL, 16) != wanted))
		return false;
	length = strlen(local);
	/* A wildcard listener serves the host's address too, but may be anybody's. */
	if (strspn(local, "0") == length)
		return wanted;
	return length >= WORD_DIGITS &&
	       strtoul(local + length - WORD_DIGITS, NULL, 16) == htonl(address);
}

static bool table_listens(const char *path, uint32_t address, uint16_t wanted)
{
	FILE *table = fopen(path, "re");
	bool found = false;
	char row[256];

	if (!table)
		return false;
	while (!found && fgets(row, sizeof(row), table))
		found = row_listens(row, address, wanted);
	fclose(table);
	return found;
}

bool tcp_port_listens(uint32_t address, uint16_t port)
{
	return table_listens("/proc/net/tcp", address, port) ||
	       table_listens("/proc/net/tcp6", address, port);
}
