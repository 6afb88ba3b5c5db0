/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Topology files. What is accepted must survive being written and read again. */
#include "fuzz.h"
#include "topo/hosts.h"
#include "topo/load.h"
#include "topo/write.h"

#include <errno.h>

/* What follows a form feed is the one file that the input may include. */
static const uint8_t *included;
static size_t included_size;

WRAPPER(text_open, int, struct text *text, const char *path, struct error *error)
{
	return included ? text_from_bytes(text, path, included, included_size, error)
			: error_at(error, -ENOENT, path, 0, "no such file");
}

static struct topo *read_topology(const void *data, size_t size)
{
	struct error error = { "" };
	struct topo *topo = NULL;
	struct text text;

	if (!fuzz_text(&text, data, size))
		return NULL;
	if (!accepted(topo_read(&text, &topo, &error), &error))
		topo = NULL;
	text_close(&text);
	return topo;
}

static char *written(const struct topo *topo, size_t *size)
{
	char *bytes;
	FILE *out = open_memstream(&bytes, size);

	check(out && !topo_write(topo, out) && !fclose(out));
	return bytes;
}

void fuzz_start(void)
{
	struct topo *topo;
	size_t size;
	char *bytes;

	check(!topo_load("pair", &topo, NULL));
	bytes = written(topo, &size);
	fuzz_seed(bytes, size);
	free(bytes);
	topo_destroy(topo);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	const uint8_t *feed = memchr(data, '\f', size);
	struct topo *topo, *again;
	struct topo_hosts hosts;
	char *bytes;

	included = feed ? feed + 1 : NULL;
	included_size = feed ? size - (size_t)(included - data) : 0;
	topo = read_topology(data, feed ? (size_t)(feed - data) : size);
	if (!topo)
		return;
	check(!topo_hosts_build(topo, &hosts));
	topo_hosts_free(&hosts);
	bytes = written(topo, &size);
	again = read_topology(bytes, size);
	check(again && again->node_count == topo->node_count &&
	      again->port_count == topo->port_count);
	for (uint32_t port = 0; port < topo->port_count; port++)
		check(again->ports[port].peer == topo->ports[port].peer);
	topo_destroy(again);
	topo_destroy(topo);
	free(bytes);
}
