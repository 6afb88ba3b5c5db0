/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* ucm's adapters and listeners. */
#include "dat/ucm/ucm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	FIRST_FREE_PORT = 49152
};

/* Several processes on a host start apart, since ATS knows a listener by its host and port. */
static uint16_t free_port(const struct ucm *ucm)
{
	const unsigned count = UINT16_MAX + 1 - FIRST_FREE_PORT;
	unsigned start = rdma_mailbox_qpn(ucm->mailbox) * 61;

	for (unsigned step = 0; step < count; step++)
		if (!map_get_pointer(&ucm->listeners, FIRST_FREE_PORT + (start + step) % count))
			return FIRST_FREE_PORT + (start + step) % count;
	return 0;
}

static int ucm_listen(struct dapl_sp *sp, bool any)
{
	struct ucm *ucm = sp->object.ia->state;
	uint16_t port;

	if (any)
		sp->qualifier = free_port(ucm);
	port = sp->qualifier;
	if (!port)
		return any ? -EADDRINUSE : -EINVAL;
	if (map_get_pointer(&ucm->listeners, port))
		return -EADDRINUSE;
	if (map_put_pointer(&ucm->listeners, port, sp))
		return -ENOMEM;
	sp->state = ucm;
	ats_publish(ucm->ats, port);
	return 0;
}

static void ucm_unlisten(struct dapl_sp *sp)
{
	struct ucm *ucm = sp->state;

	map_remove(&ucm->listeners, (uint16_t)sp->qualifier);
	ats_withdraw(ucm->ats, sp->qualifier);
}

static void readable(struct dapl_watch *watch)
{
	struct ucm *ucm = container_of(watch, struct ucm, watch);

	rdma_mailbox_receive(ucm->mailbox, ucm_receive, ucm);
}

static void set_address(struct ucm *ucm)
{
	union dcm_address address = dcm_own_address(ucm->ia);

	address.family = AF_INET6;
	address.qpn = ucm->mailbox ? htonl(rdma_mailbox_qpn(ucm->mailbox)) : 0;
	address.qp_type = IBV_QPT_UD;
	/* The consumer may be reading it. */
	if (memcmp(&ucm->ia->address, &address, sizeof(address)) != 0)
		ucm->ia->address = address.socket;
}

static int start(struct ucm *ucm, struct error *error)
{
	struct dapl_ia *ia = ucm->ia;
	struct rdma_mailbox_config config = { DAPL_UD_QKEY, ia->settings.mailbox_depth,
					      sizeof(struct dcm_message) };
	int rc = rdma_mailbox_open(&ucm->mailbox, &ia->port, &config, error);

	if (rc)
		return rc;
	ucm->watch = (struct dapl_watch){ rdma_mailbox_fd(ucm->mailbox), readable };
	ucm->ats = ats_create(ia, rdma_mailbox_qpn(ucm->mailbox));
	if (!ucm->ats || dapl_watch_start(&ia->loop, &ucm->watch, EPOLLIN))
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}

static int ucm_open(struct dapl_ia *ia, const char *device, unsigned port, struct error *error)
{
	struct ucm *ucm = ia->state = calloc(1, sizeof(*ucm));
	int rc;

	if (!ucm)
		return error_set(error, -ENOMEM, "out of memory");
	ucm->ia = ia;
	ucm_handshakes_init(ucm);
	rc = dcm_open_port(ia, device, port, error);
	if (!rc && !ia->query_only)
		rc = start(ucm, error);
	if (!rc)
		set_address(ucm);
	return rc;
}

static void ucm_port_changed(struct dapl_ia *ia)
{
	set_address(ia->state);
	ats_publish_again(((struct ucm *)ia->state)->ats);
}

static bool ucm_is_busy(struct dapl_ia *ia)
{
	const struct ucm *ucm = ia->state;

	return ucm->closing || ats_is_withdrawing(ucm->ats);
}

static void ucm_close(struct dapl_ia *ia)
{
	struct ucm *ucm = ia->state;

	if (!ucm)
		return;
	ucm_handshakes_clear(ucm);
	ats_destroy(ucm->ats);
	rdma_mailbox_close(ucm->mailbox);
	map_clear(&ucm->listeners);
	free(ucm);
}

const struct dapl_manager dapl_manager = {
	.name = "UCM",
	.inline_bytes = 64,
	.request_data = DCM_DATA_MAX,
	.accept_data = DCM_DATA_MAX,
	.reject_data = DCM_DATA_MAX,
	.datagrams = true,
	.open = ucm_open,
	.is_busy = ucm_is_busy,
	.close = ucm_close,
	.port_changed = ucm_port_changed,
	.listen = ucm_listen,
	.unlisten = ucm_unlisten,
	.connect = ucm_connect,
	.accept = ucm_accept,
	.reject = ucm_reject,
	.release = ucm_release,
};
