/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "rig.h"

#include "base/clock.h"
#include "fabric/daemon.h"
#include "fabric/faults.h"
#include "topo/load.h"

enum {
	FOREVER_MS = 1000000,
	PATIENCE_MS = 30000,
};

struct fabric *fabric;
struct inbox manager;
uint64_t m_key;

static void on_receive(void *context, const struct mad_message *message)
{
	struct inbox *inbox = context;

	assert_in_range(message->size, IB_MAD_COMMON_SIZE, sizeof(inbox->bytes));
	inbox->received++;
	inbox->from = message->address;
	inbox->size = message->size;
	memcpy(inbox->bytes, message->mad, message->size);
}

static void on_timeout(void *context, const struct mad_send *send UNUSED)
{
	((struct inbox *)context)->timeouts++;
}

static struct inbox *inboxes[8];
static unsigned inbox_count;

void open_inbox(struct inbox *inbox, struct mad_registration registration)
{
	memset(inbox, 0, sizeof(*inbox));
	registration.context = inbox;
	registration.receive = on_receive;
	registration.timed_out = on_timeout;
	assert_int_equal(mad_register(fabric, &registration, &inbox->agent), 0);
	assert_true(inbox_count < ARRAY_SIZE(inboxes));
	inboxes[inbox_count++] = inbox;
}

uint32_t port_named(const char *name)
{
	uint32_t port;

	assert_int_equal(topo_resolve_port(fabric->topo, &fabric->topo_hosts, name, &port, NULL),
			 0);
	return port;
}

int rig_start(void **state UNUSED)
{
	struct topo *topo;

	log_set_level(LOG_LEVEL_ERROR);
	assert_int_equal(topo_load("pair", &topo, NULL), 0);
	assert_int_equal(fabric_create(topo, &fabric, NULL), 0);
	m_key = 0;
	open_inbox(&manager, (struct mad_registration){ .port = port_named("h0:1"),
							.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
							.class_version = 1,
							.methods = { 1 << UMAD_METHOD_TRAP } });
	return 0;
}

static void give_lid(const char *path, uint16_t lid)
{
	struct ib_port_info info = port_info(path, 0);

	info.lid = htobe16(lid);
	info.sm_lid = htobe16(H0_LID);
	assert_int_equal(set(path, PORT_INFO, 0, &info), 0);
}

int rig_start_active(void **state)
{
	uint8_t table[IB_LFT_BLOCK] = { IB_PORT_NONE, [H0_LID] = 1, [H1_LID] = 2 };
	struct ib_switch_info info = { .linear_top = htobe16(SWITCH_LID) };

	rig_start(state);
	give_lid(TO_H0, H0_LID);
	give_lid(TO_H1, H1_LID);
	give_lid(TO_SWITCH, SWITCH_LID);
	assert_int_equal(set(TO_SWITCH, LINEAR_FT, 0, &table), 0);
	assert_int_equal(set(TO_SWITCH, SWITCH_INFO, 0, &info), 0);
	for (int next = IB_PORT_ARMED; next <= IB_PORT_ACTIVE; next++) {
		assert_int_equal(set_state(TO_H0, 1, next), 0);
		assert_int_equal(set_state(TO_H1, 1, next), 0);
		assert_int_equal(set_state(TO_SWITCH, 1, next), 0);
		assert_int_equal(set_state(TO_SWITCH, 2, next), 0);
	}
	return 0;
}

int rig_stop(void **state UNUSED)
{
	while (inbox_count)
		mad_unregister(inboxes[--inbox_count]->agent);
	fabric_destroy(fabric);
	return 0;
}

void deliver(void)
{
	while (fabric_turn(fabric))
		;
}

void run_until(const unsigned *counter, unsigned wanted)
{
	uint64_t deadline_ms = clock_now_ms() + PATIENCE_MS;

	for (deliver(); *counter < wanted; deliver()) {
		assert_true(clock_now_ms() < deadline_ms);
		event_base_loopexit(fabric->events, &(struct timeval){ .tv_usec = 1000 });
		event_base_loop(fabric->events, EVLOOP_ONCE);
	}
}

int try_fault(const char *text, struct error *error)
{
	const char *words[FAULT_WORDS_MAX + 1] = { 0 };
	char copy[256], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", text);
	for (int i = 0; rest && i < FAULT_WORDS_MAX; i++)
		words[i] = strsep(&rest, " ");
	return faults_inject(fabric, words, false, error);
}

void inject(const char *text)
{
	struct error error;

	if (try_fault(text, &error))
		fail_msg("%s: %s", text, error.message);
}

void post_smp(const char *path, uint8_t method, uint16_t attribute, uint32_t modifier,
	      const void *data, size_t size)
{
	static uint32_t sequence;
	struct umad_smp smp = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = 1,
		.method = method,
		.hop_cnt = (uint8_t)strlen(path),
		.tid = htobe64((uint64_t)mad_agent_tid_high(manager.agent) << 32 | ++sequence),
		.attr_id = htobe16(attribute),
		.attr_mod = htobe32(modifier),
		.mkey = htobe64(m_key),
		.dr_slid = htobe16(IB_LID_PERMISSIVE),
		.dr_dlid = htobe16(IB_LID_PERMISSIVE),
	};

	memcpy(smp.initial_path + 1, path, smp.hop_cnt);
	memcpy(smp.data, data, size);
	assert_int_equal(
		mad_send(manager.agent, &(struct mad_send){ .mad = &smp,
							    .size = sizeof(smp),
							    .address.lid = IB_LID_PERMISSIVE,
							    .timeout_ms = FOREVER_MS }),
		0);
}

int exchange_smp(const char *path, uint8_t method, uint16_t attribute, uint32_t modifier,
		 void *data, size_t size)
{
	unsigned before = manager.received;

	post_smp(path, method, attribute, modifier, data, method == UMAD_METHOD_SET ? size : 0);
	deliver();
	if (manager.received == before)
		return NO_ANSWER;
	memcpy(data, manager.smp.data, size);
	return be16toh(manager.smp.status) & ~UMAD_SMP_DIRECTION;
}

struct ib_port_info port_info(const char *path, unsigned number)
{
	struct ib_port_info info = { 0 };

	assert_int_equal(get(path, PORT_INFO, number, &info), 0);
	ib_set(&info, IB_PI_STATE, IB_PORT_NO_CHANGE);
	ib_set(&info, IB_PI_PHYS_STATE, IB_PHYS_NO_CHANGE);
	return info;
}

int set_state(const char *path, unsigned number, enum ib_port_state state)
{
	struct ib_port_info info = port_info(path, number);

	ib_set(&info, IB_PI_STATE, state);
	return set(path, PORT_INFO, number, &info);
}
