/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/sysfs.h"

#include "base/log.h"
#include "base/mkdirs.h"
#include "fabric/counters.h"
#include "fabric/folder.h"
#include "fabric/shared/address.h"
#include "fabric/shared/umad.h"
#include "ib/smp.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	NAME_SIZE = 128,
};

/* One view's folder for one port, and what its files hold. */
struct shown_port {
	struct shown_port *next; /* the same port in another view */
	char path[NAME_SIZE];
	uint32_t view; /* its first adapter */
	bool has_counters;
	struct fabric_port port;
	struct fabric_counters counters;
};

struct sysfs {
	struct map views; /* by first adapter */
	struct map ports; /* to a chain of shown_port */
};

/* Writes files into one folder at a time, and remembers the first failure. */
struct writer {
	int base_fd, fd;
	int rc;
};

static void note_failure(struct writer *writer)
{
	if (!writer->rc)
		writer->rc = -errno;
}

PRINTF_LIKE(2, 3) static void enter(struct writer *writer, const char *format, ...)
{
	char path[2 * NAME_SIZE];
	va_list args;
	int rc;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (writer->fd >= 0)
		close(writer->fd);
	rc = mkdirs(writer->base_fd, path, 0700);
	writer->rc = writer->rc ?: rc;
	writer->fd = openat(writer->base_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (writer->fd < 0)
		note_failure(writer);
}

static int finish(struct writer *writer)
{
	if (writer->fd >= 0)
		close(writer->fd);
	return writer->rc;
}

/* Overwrites in place and then trims, so that a reader never finds the file empty. */
PRINTF_LIKE(3, 4) static void put(struct writer *writer, const char *name, const char *format, ...)
{
	int fd = openat(writer->fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	char text[NAME_SIZE];
	va_list args;
	size_t length;

	va_start(args, format);
	vsnprintf(text, sizeof(text) - 1, format, args);
	va_end(args);
	length = strlen(text);
	text[length++] = '\n';
	if (fd < 0 || write(fd, text, length) != (ssize_t)length ||
	    (lseek(fd, 0, SEEK_END) > (off_t)length && ftruncate(fd, (off_t)length)))
		note_failure(writer);
	if (fd >= 0)
		close(fd);
}

static const char *numbered(char name[NAME_SIZE], const char *prefix, unsigned number)
{
	snprintf(name, NAME_SIZE, "%s%u", prefix, number);
	return name;
}

static const char *guid_text(char text[20], uint64_t guid)
{
	snprintf(text, 20, "%04x:%04x:%04x:%04x", (uint16_t)(guid >> 48), (uint16_t)(guid >> 32),
		 (uint16_t)(guid >> 16), (uint16_t)guid);
	return text;
}

static void put_rate(struct writer *writer, const struct fabric_port *port)
{
	uint32_t mbps = ib_link_mbps(port->lanes, port->speed);

	put(writer, "rate", "%u%s Gb/sec (%uX %s)", mbps / 1000, mbps % 1000 ? ".5" : "",
	    port->lanes, ib_speed_name(port->speed));
}

/* `old` is what the files hold, or NULL if there are none yet. */
static void put_port(struct writer *writer, const struct fabric_port *port,
		     const struct fabric_port *old)
{
	static const char *const states[] = { "NOP", "DOWN", "INIT", "ARMED", "ACTIVE" };
	static const char *const phys_states[] = {
		"", "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp"
	};
	char name[NAME_SIZE], prefix[20], guid[20];

#define DIFFERS(member) (old->member != port->member)
#define CHANGED(member) (!old || DIFFERS(member))
	for (unsigned i = 0; i < FABRIC_PKEYS; i++) {
		if (CHANGED(pkeys[i]))
			put(writer, numbered(name, "pkeys/", i), "0x%04x", port->pkeys[i]);
	}
	for (unsigned i = 0; i < FABRIC_GUIDS; i++) {
		if (CHANGED(guids[i]) || DIFFERS(gid_prefix))
			put(writer, numbered(name, "gids/", i), "%s:%s",
			    guid_text(prefix, port->guids[i] ? port->gid_prefix : 0),
			    guid_text(guid, port->guids[i]));
	}
	if (CHANGED(lid))
		put(writer, "lid", "0x%x", port->lid);
	if (CHANGED(lmc))
		put(writer, "lid_mask_count", "%u", port->lmc);
	if (CHANGED(sm_lid))
		put(writer, "sm_lid", "0x%x", port->sm_lid);
	if (CHANGED(sm_sl))
		put(writer, "sm_sl", "%u", port->sm_sl);
	if (CHANGED(capabilities))
		put(writer, "cap_mask", "0x%08x", port->capabilities);
	if (CHANGED(lanes) || DIFFERS(speed))
		put_rate(writer, port);
	if (CHANGED(phys_state))
		put(writer, "phys_state", "%u: %s", port->phys_state,
		    phys_states[port->phys_state]);
	if (CHANGED(state))
		put(writer, "state", "%u: %s", port->state, states[port->state]);
#undef CHANGED
#undef DIFFERS
}

static struct shown_port *find_shown(const struct sysfs *sysfs, uint32_t port, uint32_t view)
{
	struct shown_port *shown = map_get_pointer(&sysfs->ports, port);

	while (shown && shown->view != view)
		shown = shown->next;
	return shown;
}

static struct shown_port *add_shown(struct sysfs *sysfs, uint32_t port, uint32_t view)
{
	struct shown_port *shown = calloc(1, sizeof(*shown));

	if (!shown)
		return NULL;
	shown->view = view;
	shown->next = map_get_pointer(&sysfs->ports, port);
	if (map_put_pointer(&sysfs->ports, port, shown)) {
		free(shown);
		return NULL;
	}
	return shown;
}

static void show_port(struct fabric *fabric, struct writer *writer, const struct fabric_view *view,
		      unsigned adapter, uint32_t port)
{
	struct shown_port *shown = find_shown(fabric->sysfs, port, view->adapters[0])
					   ?: add_shown(fabric->sysfs, port, view->adapters[0]);
	char name[NAME_SIZE];

	if (!shown) {
		writer->rc = -ENOMEM;
		return;
	}
	shown->port = fabric->ports[port];
	snprintf(shown->path, sizeof(shown->path), "%s/sys/class/infiniband/weft%u/ports/%u",
		 view->root, adapter, shown->port.number);
	enter(writer, "%s/gid_attrs/types", shown->path);
	for (unsigned i = 0; i < FABRIC_GUIDS; i++)
		put(writer, numbered(name, "", i), "IB/RoCE v1");
	enter(writer, "%s/gids", shown->path);
	enter(writer, "%s/pkeys", shown->path);
	enter(writer, "%s/counters", shown->path);
	enter(writer, "%s", shown->path);
	put(writer, "link_layer", "InfiniBand");
	put_port(writer, &shown->port, NULL);
}

static void show_mad_device(struct writer *writer, const char *root, const char *name,
			    unsigned minor, unsigned adapter, unsigned port_number)
{
	enter(writer, "%s/sys/class/infiniband_mad/%s", root, name);
	put(writer, "ibdev", "weft%u", adapter);
	put(writer, "port", "%u", port_number);
	put(writer, "dev", "%d:%u", FABRIC_DEVICE_MAJOR, minor);
	enter(writer, "%s/dev/infiniband", root);
	put(writer, name, "%s", "");
}

static void show_adapter(struct fabric *fabric, struct writer *writer,
			 const struct fabric_view *view, unsigned adapter)
{
	const struct fabric_node *node = &fabric->nodes[view->adapters[adapter]];
	char name[NAME_SIZE], guid[20];

	enter(writer, "%s/sys/class/infiniband/weft%u", view->root, adapter);
	put(writer, "node_type", "1: CA");
	put(writer, "node_guid", "%s", guid_text(guid, node->guid));
	put(writer, "sys_image_guid", "%s", guid_text(guid, node->system_guid));
	put(writer, "node_desc", "%s", node->description);
	put(writer, "fw_ver", WEFT_VERSION);
	put(writer, "hca_type", "Weft");
	put(writer, "hw_rev", "0");
	put(writer, "board_id", "WEFT");
	enter(writer, "%s/sys/class/infiniband/weft%u/device", view->root, adapter);
	/* This is what makes libibverbs choose its rxe provider. */
	put(writer, "modalias", "rdma_device:Nrxe");
	put(writer, "numa_node", "-1");
	enter(writer, "%s/sys/class/infiniband/weft%u/device/infiniband_verbs/uverbs%u", view->root,
	      adapter, adapter);
	enter(writer, "%s/sys/class/infiniband_verbs/uverbs%u", view->root, adapter);
	put(writer, "ibdev", "weft%u", adapter);
	put(writer, "dev", "%d:%u", FABRIC_DEVICE_MAJOR, FABRIC_UVERBS_MINOR + adapter);
	put(writer, "abi_version", "2");
	enter(writer, "%s/dev/infiniband", view->root);
	put(writer, numbered(name, "uverbs", adapter), "%s", "");
}

static void show_interfaces(const struct fabric *fabric, struct writer *writer,
			    const struct fabric_view *view)
{
	const struct fabric_interfaces list = fabric_view_interfaces(fabric->state, view);

	for (unsigned i = 0, adapter = 0; i < list.count; i++) {
		const struct fabric_port *port = &fabric->ports[list.ports[i]];

		while (view->adapters[adapter] != port->node)
			adapter++;
		enter(writer, "%s/sys/class/infiniband/weft%u/device/net/ib%u", view->root, adapter,
		      i);
		put(writer, "dev_port", "%u", port->number - 1);
		enter(writer, "%s/sys/class/net/ib%u/device/infiniband/weft%u", view->root, i,
		      adapter);
		enter(writer, "%s/sys/class/net/ib%u", view->root, i);
		put(writer, "dev_port", "%u", port->number - 1);
		put(writer, "ifindex", "%u", FABRIC_IB0_INDEX + i);
		put(writer, "mtu", "%d", FABRIC_IB0_MTU);
		put(writer, "type", "32");
		put(writer, "operstate", "up");
	}
}

static void show_classes(struct writer *writer, const char *root)
{
	enter(writer, "%s/sys/class/infiniband_verbs", root);
	put(writer, "abi_version", "6");
	enter(writer, "%s/sys/class/infiniband_mad", root);
	put(writer, "abi_version", "5");
	enter(writer, "%s/sys/class/misc/rdma_cm", root);
	put(writer, "abi_version", "4");
	put(writer, "dev", "%d:%d", FABRIC_CM_MAJOR, FABRIC_CM_MINOR);
	enter(writer, "%s/dev/infiniband", root);
	put(writer, "rdma_cm", "%s", "");
}

int sysfs_show_view(struct fabric *fabric, struct fabric_view *view)
{
	struct writer writer = { .base_fd = fabric->folder_fd, .fd = -1 };
	char name[NAME_SIZE];
	unsigned device = 0;
	int rc;

	snprintf(view->root, sizeof(view->root), FOLDER_VIEWS "/%u", view->adapters[0]);
	if (map_get_pointer(&fabric->sysfs->views, view->adapters[0]))
		return 0;
	show_classes(&writer, view->root);
	show_interfaces(fabric, &writer, view);
	for (unsigned adapter = 0; adapter < view->adapter_count; adapter++) {
		show_adapter(fabric, &writer, view, adapter);
		fabric_for_each_port (port, fabric, view->adapters[adapter]) {
			unsigned number = fabric->ports[port].number;

			show_port(fabric, &writer, view, adapter, port);
			show_mad_device(&writer, view->root, numbered(name, "umad", device), device,
					adapter, number);
			show_mad_device(&writer, view->root, numbered(name, "issm", device),
					FABRIC_ISSM_MINOR + device, adapter, number);
			device++;
		}
	}
	rc = finish(&writer) ?: map_put(&fabric->sysfs->views, view->adapters[0], true);
	if (rc)
		log_error("cannot write the sysfs of %s: %s", fabric->hosts[view->host].name,
			  strerror(-rc));
	return rc;
}

void sysfs_update_port(struct fabric *fabric, uint32_t port)
{
	struct shown_port *shown =
		fabric->sysfs ? map_get_pointer(&fabric->sysfs->ports, port) : NULL;

	for (; shown; shown = shown->next) {
		struct writer writer = { .base_fd = fabric->folder_fd, .fd = -1 };

		if (!memcmp(&shown->port, &fabric->ports[port], sizeof(shown->port)))
			continue;
		enter(&writer, "%s", shown->path);
		put_port(&writer, &fabric->ports[port], &shown->port);
		if (finish(&writer))
			log_error("cannot update %s: %s", shown->path, strerror(-writer.rc));
		else
			shown->port = fabric->ports[port];
	}
}

void sysfs_update_ports(struct fabric *fabric)
{
	map_for_each (entry, &fabric->sysfs->ports)
		sysfs_update_port(fabric, (uint32_t)entry->key);
}

static void put_counters(struct writer *writer, struct shown_port *shown,
			 const struct fabric_counters *counters)
{
	enter(writer, "%s/counters", shown->path);
	for (int i = 0; i < FABRIC_COUNTER_COUNT; i++) {
		if (!shown->has_counters || shown->counters.values[i] != counters->values[i])
			put(writer, fabric_counter_name(i), "%" PRIu64,
			    fabric_counter_read(counters, i));
	}
	shown->counters = *counters;
	shown->has_counters = !writer->rc;
}

int sysfs_show_counters(struct fabric *fabric, const struct fabric_view *view)
{
	struct writer writer = { .base_fd = fabric->folder_fd, .fd = -1 };

	for (unsigned adapter = 0; adapter < view->adapter_count; adapter++) {
		fabric_for_each_port (port, fabric, view->adapters[adapter])
			put_counters(&writer, find_shown(fabric->sysfs, port, view->adapters[0]),
				     &fabric->counters[port]);
	}
	return finish(&writer);
}

int sysfs_start(struct fabric *fabric)
{
	if (mkdirat(fabric->folder_fd, FOLDER_VIEWS, 0700) && errno != EEXIST)
		return -errno;
	fabric->sysfs = calloc(1, sizeof(*fabric->sysfs));
	return fabric->sysfs ? 0 : -ENOMEM;
}

void sysfs_stop(struct fabric *fabric)
{
	if (!fabric->sysfs)
		return;
	map_for_each (entry, &fabric->sysfs->ports) {
		for (struct shown_port *shown = (void *)entry->value, *next; shown; shown = next) {
			next = shown->next;
			free(shown);
		}
	}
	map_clear(&fabric->sysfs->ports);
	map_clear(&fabric->sysfs->views);
	free(fabric->sysfs);
	fabric->sysfs = NULL;
}
