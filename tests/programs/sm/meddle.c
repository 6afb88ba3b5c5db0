/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Preloaded into a manager, ours or OpenSM, this records its SMPs and plays faulty devices.
 *
 *   MEDDLE_RECORD=FILE       appends a struct record for each SMP, sent or received
 *   MEDDLE_TWIN="GUID GUID"  the first node claims the GUIDs of the second
 *   MEDDLE_PREFIX=LID        that port keeps the default subnet prefix, and says so to a Get
 *   MEDDLE_ARMED=LID         that adapter port never becomes active
 *   MEDDLE_STOP=N            raises SIGTERM at the Nth response
 *   MEDDLE_GARBLE="SEED N"   damages one in eight of the first N responses
 *   MEDDLE_GONE="LID GUID"   each trap becomes a trap 65 about that port, with that LID as issuer
 */
#include "base/clock.h"
#include "base/random.h"
#include "ib/sa.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As tests/harness/trace.py reads it. */
struct record {
	__be64 time_ns, m_key;
	__be32 tid, modifier;
	__be16 status, attribute;
	uint8_t received, method, directed, hop_count;
	uint8_t path[32], data[64];
};
static_assert(sizeof(struct record) == 128, "a record is 128 bytes");

static typeof(umad_send) *next_send;
static typeof(umad_recv) *next_receive;
static char *twin, *prefix, *damage, *armed, *gone;
static unsigned long responses_left;
static int record_fd = -1;

/* Only one thread of `weft sm` handles directed routes. */
static uint8_t method_by_tid[256];

__attribute__((constructor)) static void start(void)
{
	next_send = dlsym(RTLD_NEXT, "umad_send");
	next_receive = dlsym(RTLD_NEXT, "umad_recv");
	twin = getenv("MEDDLE_TWIN");
	prefix = getenv("MEDDLE_PREFIX");
	damage = getenv("MEDDLE_GARBLE");
	responses_left = strtoul(getenv("MEDDLE_STOP") ?: "0", NULL, 0);
	armed = getenv("MEDDLE_ARMED");
	gone = getenv("MEDDLE_GONE");
	if (getenv("MEDDLE_RECORD"))
		record_fd = open(getenv("MEDDLE_RECORD"), O_WRONLY | O_APPEND | O_CLOEXEC);
}

static void record(const struct umad_smp *smp, bool received)
{
	struct record record = {
		.time_ns = htobe64(clock_now_ns()),
		.m_key = smp->mkey,
		.tid = htobe32((uint32_t)be64toh(smp->tid)),
		.modifier = smp->attr_mod,
		.status = smp->status & htobe16((uint16_t)~UMAD_SMP_DIRECTION),
		.attribute = smp->attr_id,
		.received = received,
		.method = smp->method,
		.directed = smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.hop_count = smp->hop_cnt,
	};

	if (record_fd < 0 || (!record.directed && smp->mgmt_class != UMAD_CLASS_SUBN_LID_ROUTED))
		return;
	memcpy(record.path, smp->initial_path + 1, sizeof(record.path));
	memcpy(record.data, smp->data, sizeof(record.data));
	if (write(record_fd, &record, sizeof(record)) != sizeof(record))
		abort();
}

int umad_send(int fd, int agent, void *umad, int length, int timeout_ms, int retries)
{
	struct umad_smp *smp = umad_get_mad(umad);
	struct ib_port_info *port = (struct ib_port_info *)smp->data;

	if (armed && smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
	    be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO &&
	    be16toh(port->lid) == strtoul(armed, NULL, 0) &&
	    ib_get(port, IB_PI_STATE) == IB_PORT_ACTIVE)
		ib_set(port, IB_PI_STATE, IB_PORT_NO_CHANGE);
	if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE && smp->method <= UMAD_METHOD_SET)
		method_by_tid[(uint8_t)be64toh(smp->tid)] = smp->method;
	record(smp, false);
	return next_send(fd, agent, umad, length, timeout_ms, retries);
}

static void make_twin(struct ib_node_info *info, char *guids)
{
	uint64_t from = strtoull(guids, &guids, 0), to = strtoull(guids, NULL, 0);

	if (be64toh(info->node_guid) != from)
		return;
	info->node_guid = htobe64(to);
	info->port_guid = htobe64(be64toh(info->port_guid) - from + to);
}

static void garble(struct umad_smp *smp, char *setting)
{
	static uint64_t state, seen;
	uint64_t seed = strtoull(setting, &setting, 0);

	if (!seen++)
		state = seed;
	if (seen > strtoull(setting, NULL, 0) || random_below(&state, 8))
		return;
	if (!random_below(&state, 8))
		smp->attr_id ^= htobe16(1);
	else
		smp->data[random_below(&state, sizeof(smp->data))] = (uint8_t)random_next(&state);
}

static void report_gone(struct ib_notice *notice, char *setting)
{
	notice->trap = htobe16(UMAD_SM_GID_OUT_OF_SERVICE_TRAP);
	notice->issuer_lid = htobe16((uint16_t)strtoul(setting, &setting, 0));
	ib_gid_make(notice->gid.gid, IB_SUBNET_PREFIX_DEFAULT, strtoull(setting, NULL, 0));
}

int umad_recv(int fd, void *umad, int *length, int timeout_ms)
{
	int rc = next_receive(fd, umad, length, timeout_ms);
	struct umad_smp *smp = umad_get_mad(umad);
	struct ib_port_info *port = (struct ib_port_info *)smp->data;

	if (rc < 0 || umad_status(umad))
		return rc;
	record(smp, true);
	if (gone && smp->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED &&
	    smp->method == UMAD_METHOD_TRAP)
		report_gone((struct ib_notice *)smp->data, gone);
	if (smp->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
	    smp->method != UMAD_METHOD_GET_RESP)
		return rc;
	if (responses_left && !--responses_left)
		raise(SIGTERM);
	if (twin && be16toh(smp->attr_id) == UMAD_SM_ATTR_NODE_INFO)
		make_twin((struct ib_node_info *)smp->data, twin);
	if (prefix && be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO &&
	    method_by_tid[(uint8_t)be64toh(smp->tid)] == UMAD_METHOD_GET &&
	    be16toh(port->lid) == strtoul(prefix, NULL, 0))
		port->gid_prefix = htobe64(IB_SUBNET_PREFIX_DEFAULT);
	if (damage)
		garble(smp, damage);
	return rc;
}
