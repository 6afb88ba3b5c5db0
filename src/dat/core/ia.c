/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Opening and closing an adapter. */
#include "base/clock.h"
#include "dat/core/counters.h"
#include "dat/core/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	LINGER_MS = 1000,
	LINGER_STEP_US = 100,
};

struct dapl_ia *dapl_ia_find(DAT_IA_HANDLE handle)
{
	struct dapl_ia *ia = dapl_find(IA, handle);

	return ia && !ia->query_only ? ia : NULL;
}

DAT_IA_HANDLE dapl_ia_number(const struct dapl_ia *ia)
{
	DAT_IA_HANDLE number;

	return dats_get_ia_handle(ia->object.handle, &number) ? ia->object.handle : number;
}

int dapl_ia_open_port(struct dapl_ia *ia, const char *device, unsigned port, struct error *error)
{
	struct rdma_port_choice choice = { device, port, ia->settings.gid_index,
					   ia->settings.pkey };

	return rdma_port_open(&ia->port, &choice, error);
}

static void alerted(struct dapl_loop *loop)
{
	struct dapl_ia *ia = container_of(loop, struct dapl_ia, loop);

	if (atomic_exchange(&ia->alarmed, false))
		dapl_for_each (struct dapl_ep, ep, ia, EP)
			dapl_ep_handle_alarms(ep);
	dapl_cno_run_agents(ia);
}

/* The parameters are a device, and then a port unless any will do. */
static int open_manager(struct dapl_ia *ia, struct error *error)
{
	char device[DAT_NAME_MAX_LENGTH], port[5] = "0", extra;
	const char *parameters = ia->entry->parameters;
	int length = 0, fields;

	if (sscanf(parameters, " %255s %n", device, &length) != 1)
		return error_set(error, -EINVAL, "its line in dat.conf names no device");
	fields = sscanf(parameters + length, "%4[0-9] %c", port, &extra);
	if ((fields != EOF && fields != 1) || strtoul(port, NULL, 10) > UINT8_MAX)
		return error_set(error, -EINVAL, "\"%s\" in dat.conf is not \"DEVICE PORT\"",
				 parameters);
	return dapl_manager.open(ia, device, strtoul(port, NULL, 10), error);
}

static int start(struct dapl_ia *ia, struct error *error)
{
	int rc = ia->query_only ? 0 : dapl_loop_open(&ia->loop, &ia->lock, alerted);

	if (rc)
		return error_set(error, rc, "cannot make an event loop: %s", strerror(-rc));
	rc = open_manager(ia, error);
	if (rc || ia->query_only)
		return rc;
	rc = dapl_async_start(ia);
	if (!rc)
		rc = dapl_loop_start(&ia->loop);
	return rc ? error_set(error, rc, "cannot start a thread: %s", strerror(-rc)) : 0;
}

/* Users go before what they use. */
static void destroy_objects(struct dapl_ia *ia)
{
	dapl_for_each (struct dapl_cr, cr, ia, CR)
		dapl_cr_destroy(cr);
	dapl_for_each (struct dapl_sp, sp, ia, PSP)
		dapl_sp_destroy(sp);
	dapl_for_each (struct dapl_sp, sp, ia, RSP)
		dapl_sp_destroy(sp);
	dapl_for_each (struct dapl_sp, sp, ia, CSP)
		dapl_sp_destroy(sp);
	dapl_for_each (struct dapl_ep, ep, ia, EP)
		dapl_ep_destroy(ep);
	dapl_for_each (struct dapl_rmr, rmr, ia, RMR)
		dapl_rmr_destroy(rmr);
	dapl_for_each (struct dapl_lmr, lmr, ia, LMR)
		dapl_lmr_destroy(lmr);
	dapl_for_each (struct dapl_srq, srq, ia, SRQ)
		dapl_srq_destroy(srq);
	dapl_for_each (struct dapl_evd, evd, ia, EVD)
		dapl_evd_destroy(evd);
	while (!list_empty(&ia->objects[DAT_HANDLE_TYPE_CNO]))
		dapl_cno_destroy((struct dapl_cno *)list_first(&ia->objects[DAT_HANDLE_TYPE_CNO],
							       struct dapl_object, link));
	dapl_for_each (struct dapl_pz, pz, ia, PZ)
		dapl_pz_destroy(pz);
}

static void pause_unlocked(struct dapl_ia *ia)
{
	dapl_unlock(&ia->lock);
	usleep(LINGER_STEP_US);
	dapl_lock(&ia->lock);
}

/* Gives peers the time to hear that their connections have ended. */
static void linger(struct dapl_ia *ia)
{
	uint64_t deadline_ms = clock_now_ms() + LINGER_MS;

	while (ia->loop.running && dapl_manager.is_busy && dapl_manager.is_busy(ia) &&
	       clock_now_ms() < deadline_ms)
		pause_unlocked(ia);
}

/* Takes the lock held. */
static void destroy(struct dapl_ia *ia)
{
	while (ia->in_agent)
		pause_unlocked(ia);
	if (ia->object.handle)
		dapl_handle_retire(&ia->object);
	destroy_objects(ia);
	linger(ia);
	dapl_loop_stop(&ia->loop);
	if (dapl_manager.close)
		dapl_manager.close(ia);
	dapl_loop_close(&ia->loop);
	ia->device->close_port(&ia->port);
	map_clear(&ia->service_points);
	map_clear(&ia->lmr_keys);
	map_clear(&ia->rmr_keys);
	dapl_unlock(&ia->lock);
	free(ia);
}

static void announce(const struct dapl_ia *ia)
{
	dapl_log(DAPL_LOG_PACKAGE, "package: Weft " WEFT_VERSION ", DAT 2.0, provider %s",
		 dapl_manager.name);
	dapl_log(DAPL_LOG_ADAPTER, "%s: opened %s port %u, which is %s, with LID %#x",
		 ia->entry->info.ia_name, ia->port.device, ia->port.number,
		 ibv_port_state_str(ia->port.attr.state), ia->port.attr.lid);
	dapl_log_low_memory(ia->settings.low_memory_percent);
}

/* Returns with the new adapter's lock held. */
static DAT_RETURN create(const char *name, bool query_only, struct dapl_ia **out)
{
	const struct dapl_entry *entry = dapl_entry_find(name);
	struct dapl_ia *ia = entry ? calloc(1, sizeof(*ia)) : NULL;
	struct error error = { "there are too many handles" };
	int rc;

	if (!ia)
		return entry ? OUT_OF(MEMORY) : BAD_ARGUMENT(1);
	ia->object.ia = ia;
	ia->entry = entry;
	ia->query_only = query_only;
	ia->device = &dapl_verbs;
	for (size_t type = 0; type < ARRAY_SIZE(ia->objects); type++)
		list_init(&ia->objects[type]);
	list_init(&ia->draining);
	dapl_settings_read(&ia->settings);
	if (ia->settings.inline_bytes == DAPL_UNSET)
		ia->settings.inline_bytes = dapl_manager.inline_bytes;
	dapl_lock(&ia->lock);
	rc = start(ia, &error);
	if (!rc)
		rc = dapl_handle_issue(&ia->object, DAT_HANDLE_TYPE_IA, &entry->table);
	if (!rc) {
		announce(ia);
		*out = ia;
		return DAT_SUCCESS;
	}
	dapl_log(DAPL_LOG_ERROR, "%s: %s", name, error.message);
	destroy(ia);
	if (rc == -EADDRNOTAVAIL)
		return FAILURE(INVALID_ADDRESS, INVALID_ADDRESS_UNREACHABLE);
	if (rc == -EINVAL)
		return BAD_ARGUMENT(1);
	return rc == -ENOMEM ? OUT_OF(MEMORY) : OUT_OF(DEVICE);
}

DAT_RETURN dapl_ia_open_query(const char *name, DAT_IA_HANDLE *handle)
{
	struct dapl_ia *ia;
	DAT_RETURN status = create(name, true, &ia);

	if (status)
		return status;
	*handle = ia->object.handle;
	dapl_unlock(&ia->lock);
	return DAT_SUCCESS;
}

static DAT_RETURN check_async_evd(DAT_COUNT qlen, const DAT_EVD_HANDLE *handle)
{
	const struct dapl_evd *evd;

	if (!handle)
		return BAD_ARGUMENT(3);
	if (!*handle)
		return qlen > 0 ? DAT_SUCCESS : BAD_ARGUMENT(2);
	evd = dapl_find(EVD, *handle);
	if (*handle == DAT_EVD_ASYNC_EXISTS || (evd && evd->flags & DAT_EVD_ASYNC_FLAG))
		return DAT_SUCCESS;
	return BAD_HANDLE(EVD_ASYNC);
}

DAT_RETURN dapl_ia_open(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE *async_evd,
			DAT_IA_HANDLE *handle)
{
	DAT_RETURN status = handle ? check_async_evd(async_qlen, async_evd) : BAD_ARGUMENT(4);
	struct dapl_ia *ia;

	if (status || (status = create(name, false, &ia)))
		return status;
	if (!*async_evd) {
		status = dapl_evd_make(ia, async_qlen, DAT_EVD_ASYNC_FLAG, &ia->own_async_evd);
		if (status) {
			destroy(ia);
			return status;
		}
		*async_evd = ia->own_async_evd->object.handle;
	}
	ia->async_evd = *async_evd == DAT_EVD_ASYNC_EXISTS ? DAT_EVD_OUT_OF_SCOPE : *async_evd;
	dapl_counters_opened(ia);
	*handle = ia->object.handle;
	dapl_unlock(&ia->lock);
	return DAT_SUCCESS;
}

/* Whether anything is left that the consumer made. */
static bool is_in_use(struct dapl_ia *ia)
{
	for (size_t type = 0; type < ARRAY_SIZE(ia->objects); type++)
		list_for_each (struct dapl_object, object, &ia->objects[type], link) {
			const struct dapl_ep *ep = (struct dapl_ep *)object;

			if (type == DAT_HANDLE_TYPE_EP &&
			    ep->state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING)
				continue;
			if (type != DAT_HANDLE_TYPE_CR && object != (void *)ia->own_async_evd &&
			    object != (void *)ia->spare_evd)
				return true;
		}
	return false;
}

DAT_RETURN dapl_ia_close(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags)
{
	struct dapl_ia *ia = dapl_find(IA, handle);

	if (!ia)
		return BAD_HANDLE(IA);
	if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG)
		return BAD_ARGUMENT(2);
	dapl_lock(&ia->lock);
	/* An agent runs on the thread that closing must wait for. */
	if ((ia->loop.running && pthread_equal(pthread_self(), ia->loop.thread)) ||
	    (flags == DAT_CLOSE_GRACEFUL_FLAG && is_in_use(ia))) {
		dapl_unlock(&ia->lock);
		return BAD_STATE(IA_IN_USE);
	}
	dapl_counters_closing(ia);
	destroy(ia);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_ia_ha_related(DAT_IA_HANDLE handle, DAT_NAME_PTR other, DAT_BOOLEAN *related)
{
	if (!dapl_find(IA, handle))
		return BAD_HANDLE(IA);
	if (!other || !related)
		return other ? BAD_ARGUMENT(3) : BAD_ARGUMENT(2);
	*related = DAT_FALSE; /* no adapter takes over from another */
	return DAT_SUCCESS;
}
