/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* ibsim intercepts open(), but not open64(). */
#undef _FILE_OFFSET_BITS

#include "sm/mad/port.h"

#include "ib/smp.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
	SLICE_MAX_MS = 16,
	LONG_BITS = sizeof(long) * CHAR_BIT,
};

struct buffer {
	void *umad;
	size_t room; /* for the MAD, after libibumad's header */
};

struct mad_port {
	int fd;
	int wake_fd; /* -1 where the descriptor cannot be polled beside another */
	atomic_bool woken;
	int agents[UINT8_MAX + 1]; /* by class */
	struct buffer in, out;
};

static bool is_infiniband(const umad_port_t *port)
{
	return !strcmp(port->link_layer, "InfiniBand") || !strcmp(port->link_layer, "IB");
}

/* The best port seen so far, and a list of them all for the error message. */
struct search {
	uint64_t guid;
	int rank; /* 0: none; 1: its link is down; 2: it will do */
	struct mad_device *device;
	char seen[256];
};

static void consider_port(struct search *search, const umad_port_t *port)
{
	uint64_t guid = be64toh(port->port_guid);
	size_t used = strlen(search->seen);
	int rank = search->guid || !port->portnum || port->phys_state == IB_PHYS_LINK_UP ? 2 : 1;

	snprintf(search->seen + used, sizeof(search->seen) - used, "%s%s/%d (0x%016" PRIx64 "%s)",
		 used ? ", " : "", port->ca_name, port->portnum, guid,
		 is_infiniband(port) ? "" : ", Ethernet");
	if (!is_infiniband(port) || (search->guid && search->guid != guid) || rank <= search->rank)
		return;
	search->rank = rank;
	search->device->number = port->portnum;
	search->device->guid = guid;
	snprintf(search->device->name, sizeof(search->device->name), "%s", port->ca_name);
}

int mad_device_find(uint64_t guid, struct mad_device *device, struct error *error)
{
	char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN];
	struct search search = { .guid = guid, .device = device };
	int count = umad_init() < 0 ? 0 : umad_get_cas_names(names, UMAD_MAX_DEVICES);

	for (int i = 0; i < count && search.rank < 2; i++) {
		umad_ca_t ca;

		if (umad_get_ca(names[i], &ca) < 0)
			continue;
		for (int number = 0; number < UMAD_CA_MAX_PORTS; number++) {
			if (ca.ports[number])
				consider_port(&search, ca.ports[number]);
		}
		umad_release_ca(&ca);
	}
	if (search.rank)
		return 0;
	if (!search.seen[0])
		return error_set(
			error, -ENODEV,
			"this host has no InfiniBand device; load the adapter's driver and "
			"ib_umad, or try the manager on a fabric from `weft up --no-sm`");
	if (guid)
		return error_set(error, -ENODEV,
				 "no InfiniBand port has GUID 0x%016" PRIx64 "; give -g one of: %s",
				 guid, search.seen);
	return error_set(error, -ENODEV, "no port runs InfiniBand; switch one of these to it: %s",
			 search.seen);
}

static int explain(const struct mad_device *device, const char *action, int code,
		   struct error *error)
{
	const char *cure =
		"check that ib_umad is loaded and that the port is not a virtual function";

	if (code == EACCES || code == EPERM)
		cure = "run as root, or as a user who may write to /dev/infiniband/umad* and issm*";
	if (code == EAGAIN || code == EBUSY || code == EINVAL)
		cure = "another subnet manager is probably running on this port; stop it, or "
		       "choose "
		       "another port with -g";
	return error_set(error, -code, "cannot %s on %s port %d (%s): %s", action, device->name,
			 device->number, strerror(code), cure);
}

int mad_device_claim(const struct mad_device *device, struct error *error)
{
	char path[PATH_MAX];
	int fd;

	if (umad_get_issm_path(device->name, device->number, path, sizeof(path)) < 0)
		return explain(device, "find the issm device", ENOENT, error);
	fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? explain(device, "announce a subnet manager", errno, error) : fd;
}

static int buffer_fit(struct buffer *buffer, size_t room)
{
	void *umad;

	if (room <= buffer->room)
		return 0;
	umad = calloc(1, sizeof(ib_user_mad_t) + room);
	if (!umad)
		return -ENOMEM;
	free(buffer->umad);
	*buffer = (struct buffer){ umad, room };
	return 0;
}

/* Gives back what one long transfer took. */
static void buffer_shrink(struct buffer *buffer)
{
	struct buffer small = { 0 };

	if (buffer->room <= MAD_RECEIVE_MAX || buffer_fit(&small, IB_MAD_SIZE))
		return;
	free(buffer->umad);
	*buffer = small;
}

static int register_class(struct mad_port *port, const struct mad_class *class)
{
	long mask[16 / sizeof(long)] = { 0 };

	for (size_t i = 0; i < sizeof(class->methods) && class->methods[i]; i++)
		mask[class->methods[i] / LONG_BITS] |= (long)(1UL << class->methods[i] % LONG_BITS);
	errno = 0;
	port->agents[class->number] =
		umad_register(port->fd, class->number, class->version,
			      class->rmpp ? UMAD_RMPP_VERSION : 0, class->methods[0] ? mask : NULL);
	if (port->agents[class->number] >= 0)
		return 0;
	return errno ? -errno : -EINVAL;
}

static int port_start(struct mad_port *port, const struct mad_device *device,
		      const struct mad_class *classes, size_t count, struct error *error)
{
	errno = 0;
	port->fd = umad_open_port(device->name, device->number);
	if (port->fd < 0)
		return explain(device, "open the MAD device", errno == EACCES ? EACCES : ENODEV,
			       error);
	for (size_t i = 0; i < count; i++) {
		int rc = register_class(port, &classes[i]);

		if (rc)
			return explain(device, "receive management packets", -rc, error);
	}
	/* Under ibsim the descriptor is only a number that its preloaded library knows. */
	if (fcntl(port->fd, F_GETFD) >= 0) {
		port->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
		if (port->wake_fd < 0)
			return error_set(error, -errno, "eventfd: %s", strerror(errno));
	}
	if (buffer_fit(&port->in, IB_MAD_SIZE) || buffer_fit(&port->out, IB_MAD_SIZE))
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}

int mad_port_open(const struct mad_device *device, const struct mad_class *classes, size_t count,
		  struct mad_port **out, struct error *error)
{
	struct mad_port *port = calloc(1, sizeof(*port));
	int rc;

	if (!port)
		return error_set(error, -ENOMEM, "out of memory");
	port->wake_fd = -1;
	memset(port->agents, -1, sizeof(port->agents));
	rc = port_start(port, device, classes, count, error);
	if (rc) {
		mad_port_close(port);
		return rc;
	}
	*out = port;
	return 0;
}

void mad_port_close(struct mad_port *port)
{
	if (!port)
		return;
	if (port->wake_fd >= 0)
		close(port->wake_fd);
	if (port->fd >= 0)
		umad_close_port(port->fd);
	free(port->in.umad);
	free(port->out.umad);
	free(port);
}

int mad_port_send(struct mad_port *port, const ib_mad_addr_t *to, const void *mad, size_t size,
		  unsigned timeout_ms, unsigned retries)
{
	int agent = port->agents[((const struct umad_hdr *)mad)->mgmt_class];
	int rc;

	if (agent < 0 || size > INT_MAX)
		return -EINVAL;
	if (buffer_fit(&port->out, size))
		return -ENOMEM;
	/* The oldest ABI has no P_Key index, and the MAD starts where that would be. */
	*umad_get_mad_addr(port->out.umad) = *to;
	memcpy(umad_get_mad(port->out.umad), mad, size);
	rc = umad_send(port->fd, agent, port->out.umad, (int)size, (int)timeout_ms, (int)retries);
	buffer_shrink(&port->out);
	return rc < 0 ? -EIO : 0;
}

static int read_mad(struct mad_port *port, struct mad_received *received)
{
	int length, rc;

	buffer_shrink(&port->in);
	for (;;) {
		length = (int)port->in.room;
		rc = umad_recv(port->fd, port->in.umad, &length, 0);
		if (rc != -ENOSPC || length <= (int)port->in.room)
			break;
		if (buffer_fit(&port->in, (size_t)length))
			return -ENOMEM;
	}
	if (rc < 0)
		return rc == -EAGAIN || rc == -EINTR ? -EAGAIN : -EIO;
	if (length < (int)sizeof(struct umad_hdr) || length > MAD_RECEIVE_MAX)
		return -EBADMSG;
	if (length < IB_MAD_SIZE)
		memset((char *)umad_get_mad(port->in.umad) + length, 0, IB_MAD_SIZE - length);
	*received = (struct mad_received){
		.mad = umad_get_mad(port->in.umad),
		.size = (size_t)length,
		.from = *umad_get_mad_addr(port->in.umad),
		.undelivered = umad_status(port->in.umad) != 0,
	};
	return 0;
}

static int wait_together(struct mad_port *port, int timeout_ms)
{
	struct pollfd fds[] = { { port->fd, POLLIN, 0 }, { port->wake_fd, POLLIN, 0 } };
	eventfd_t count;

	if (poll(fds, ARRAY_SIZE(fds), timeout_ms) <= 0)
		return -EAGAIN;
	if (fds[1].revents) {
		eventfd_read(port->wake_fd, &count);
		return -EAGAIN;
	}
	return fds[0].revents & POLLIN ? 0 : -EIO;
}

/* Looks for a wake-up between waits that grow longer as the port stays quiet. */
static int wait_in_slices(struct mad_port *port, int timeout_ms)
{
	int waited_ms = 0;

	while (!atomic_exchange(&port->woken, false) && waited_ms != timeout_ms) {
		int slice_ms = MIN(1 + waited_ms / 32, SLICE_MAX_MS);

		if (timeout_ms > 0)
			slice_ms = MIN(slice_ms, timeout_ms - waited_ms);
		if (umad_poll(port->fd, slice_ms) == 0)
			return 0;
		waited_ms = MIN(waited_ms + slice_ms, INT_MAX / 2);
	}
	return -EAGAIN;
}

int mad_port_receive(struct mad_port *port, struct mad_received *received, int timeout_ms)
{
	int rc = read_mad(port, received);

	if (rc != -EAGAIN || !timeout_ms)
		return rc;
	rc = port->wake_fd >= 0 ? wait_together(port, timeout_ms)
				: wait_in_slices(port, timeout_ms);
	return rc ? rc : read_mad(port, received);
}

void mad_port_wake(struct mad_port *port)
{
	if (port->wake_fd >= 0)
		eventfd_write(port->wake_fd, 1);
	else
		atomic_store(&port->woken, true);
}
