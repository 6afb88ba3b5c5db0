/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The subnet management agents: what they accept, what they refuse, and their traps. */
#include "base/random.h"
#include "fabric/counters.h"
#include "rig.h"

static enum ib_port_state state_of(const char *port)
{
	return fabric->ports[port_named(port)].state;
}

static uint32_t switch_port(unsigned number)
{
	return fabric->ports[port_named("h0:1")].peer - 1 + number;
}

static void test_ports_rise_one_state_at_a_time(void **state UNUSED)
{
	assert_int_equal(set_state(TO_H1, 1, IB_PORT_ACTIVE), REFUSED);
	assert_int_equal(set_state(TO_H1, 1, IB_PORT_INIT), REFUSED);
	assert_int_equal(set_state(TO_H1, 1, IB_PORT_ARMED), 0);
	assert_int_equal(set_state(TO_H1, 1, IB_PORT_ARMED), REFUSED);
	assert_int_equal(set_state(TO_H1, 1, IB_PORT_ACTIVE), REFUSED);
	assert_int_equal(set_state(TO_SWITCH, 2, IB_PORT_ARMED), 0);
	assert_int_equal(set_state(TO_H1, 1, IB_PORT_ACTIVE), 0);
	assert_int_equal(set_state(TO_H1, 1, IB_PORT_ACTIVE), REFUSED);
	assert_int_equal(state_of("h1:1"), IB_PORT_ACTIVE);
}

static void test_down_is_answered_and_then_retrains_both_ends(void **state UNUSED)
{
	assert_int_equal(set_state(TO_H1, 1, IB_PORT_DOWN), 0);
	assert_int_equal(state_of("h1:1"), IB_PORT_INIT);
	assert_int_equal(fabric->ports[switch_port(2)].state, IB_PORT_INIT);
	assert_int_equal(fabric->active_ports, 2);
}

static void test_disabled_port_stays_down(void **state UNUSED)
{
	struct ib_port_info info = port_info(TO_SWITCH, 2);
	struct ib_node_info node;

	ib_set(&info, IB_PI_PHYS_STATE, IB_PHYS_DISABLED);
	assert_int_equal(set(TO_SWITCH, PORT_INFO, 2, &info), 0);
	inject("link down h1:1");
	inject("link up h1:1");
	assert_int_equal(get(TO_H1, NODE_INFO, 0, &node), NO_ANSWER);
	info = port_info(TO_SWITCH, 2);
	ib_set(&info, IB_PI_PHYS_STATE, IB_PHYS_POLLING);
	assert_int_equal(set(TO_SWITCH, PORT_INFO, 2, &info), 0);
	assert_int_equal(get(TO_H1, NODE_INFO, 0, &node), 0);
}

static void assert_refused(struct ib_port_info wanted)
{
	struct ib_port_info before = port_info(TO_H1, 1), after;

	wanted.gid_prefix = htobe64(0x1234);
	assert_int_equal(set(TO_H1, PORT_INFO, 1, &wanted), REFUSED);
	after = port_info(TO_H1, 1);
	assert_memory_equal(&before, &after, sizeof(before));
}

#define ASSERT_REFUSED(change)                                                                     \
	do {                                                                                       \
		struct ib_port_info info = port_info(TO_H1, 1);                                    \
		change;                                                                            \
		assert_refused(info);                                                              \
	} while (0)

static void test_a_refused_set_changes_nothing(void **state UNUSED)
{
	ASSERT_REFUSED(info.lid = htobe16(IB_LID_MULTICAST_BASE));
	ASSERT_REFUSED(info.lid = 0);
	ASSERT_REFUSED(info.sm_lid = htobe16(IB_LID_PERMISSIVE));
	ASSERT_REFUSED(ib_set(&info, IB_PI_LMC, 2));
	ASSERT_REFUSED(ib_set(&info, IB_PI_NEIGHBOR_MTU, 6));
	ASSERT_REFUSED(ib_set(&info, IB_PI_OPERATIONAL_VLS, 5));
	ASSERT_REFUSED(ib_set(&info, IB_PI_PHYS_STATE, IB_PHYS_LINK_UP));
	ASSERT_REFUSED(ib_set(&info, IB_PI_EXT_ENABLED, 4));
	ASSERT_REFUSED(info.width_enabled = ib_width_from_lanes(12));
}

static void test_tables_have_ends(void **state UNUSED)
{
	struct ib_switch_info info = { .linear_top = htobe16(IB_LID_UNICAST_MAX + 1) };
	uint8_t block[64] = { 0 };

	assert_int_equal(set(TO_SWITCH, SWITCH_INFO, 0, &info), REFUSED);
	assert_int_equal(set(TO_SWITCH, LINEAR_FT, 767, &block), 0);
	assert_int_equal(set(TO_SWITCH, LINEAR_FT, 768, &block), REFUSED);
	assert_int_equal(set(TO_SWITCH, MCAST_FT, 127, &block), 0);
	assert_int_equal(set(TO_SWITCH, MCAST_FT, 128, &block), REFUSED);
	assert_int_equal(set(TO_SWITCH, MCAST_FT, 15U << 28, &block), REFUSED);
	assert_int_equal(set(TO_H1, PKEY_TABLE, 2, &block), REFUSED);
	assert_int_equal(get(TO_SWITCH, PORT_INFO, 200, &block), REFUSED);
	assert_int_equal(set(TO_H1, LINEAR_FT, 0, &block), UMAD_STATUS_ATTR_NOT_SUPPORTED);
	assert_int_equal(set(TO_H1, NODE_INFO, 0, &block), UMAD_STATUS_ATTR_NOT_SUPPORTED);
	assert_int_equal(get(TO_SWITCH, LINEAR_FT, 5, &block), 0);
	assert_int_equal(block[9], IB_PORT_NONE);
}

static void test_the_highest_lid_is_routed(void **state UNUSED)
{
	struct ib_switch_info info = { .linear_top = htobe16(IB_LID_UNICAST_MAX) };
	uint8_t block[64] = { [IB_LID_UNICAST_MAX % 64] = 2 };
	struct ib_port_info port = port_info(TO_H1, 1);
	struct fabric_walk walk;

	port.lid = htobe16(IB_LID_UNICAST_MAX);
	assert_int_equal(set(TO_H1, PORT_INFO, 1, &port), 0);
	assert_int_equal(set(TO_SWITCH, LINEAR_FT, 767, &block), 0);
	fabric_walk(fabric->state, port_named("h0:1"), IB_LID_UNICAST_MAX, IB_PKEY_DEFAULT, false,
		    &walk);
	assert_int_equal(walk.verdict, FABRIC_NO_ROUTE);
	assert_int_equal(set(TO_SWITCH, SWITCH_INFO, 0, &info), 0);
	fabric_walk(fabric->state, port_named("h0:1"), IB_LID_UNICAST_MAX, IB_PKEY_DEFAULT, false,
		    &walk);
	assert_int_equal(walk.verdict, FABRIC_ARRIVES);
	assert_int_equal(walk.port, port_named("h1:1"));
}

static void test_only_switches_forward_directed_routes(void **state UNUSED)
{
	struct ib_node_info info;

	assert_int_equal(get(TO_H1 "\1", NODE_INFO, 0, &info), NO_ANSWER);
	assert_int_equal(get(TO_SWITCH "\77", NODE_INFO, 0, &info), NO_ANSWER);
	assert_int_equal(get(TO_SWITCH "\1", NODE_INFO, 0, &info), 0);
	assert_int_equal(be64toh(info.node_guid),
			 fabric->nodes[fabric->hosts[0].first_adapter].guid);
}

static void protect(unsigned level, uint16_t lease_s)
{
	struct ib_port_info info;

	m_key = 0x5ec;
	info = port_info(TO_H1, 1);
	info.m_key = htobe64(m_key);
	info.m_key_lease_s = htobe16(lease_s);
	ib_set(&info, IB_PI_M_KEY_PROTECT, level);
	assert_int_equal(set(TO_H1, PORT_INFO, 1, &info), 0);
	m_key = 0;
}

static uint16_t trap_number(void)
{
	assert_int_equal(manager.smp.method, UMAD_METHOD_TRAP);
	return be16toh(((struct ib_notice *)manager.smp.data)->trap);
}

static void test_m_key_levels(void **state UNUSED)
{
	struct ib_port_info info;

	protect(0, 0);
	info = port_info(TO_H1, 1);
	assert_int_equal(be64toh(info.m_key), 0x5ec);
	assert_int_equal(set(TO_H1, PORT_INFO, 1, &info), NO_ANSWER);
	protect(1, 0);
	assert_int_equal(port_info(TO_H1, 1).m_key, 0);
	protect(2, 0);
	assert_int_equal(get(TO_H1, PORT_INFO, 1, &info), NO_ANSWER);
	run_until(&manager.received, manager.received + 1);
	assert_int_equal(trap_number(), UMAD_SM_BAD_MKEY_TRAP);
	m_key = 0x5ec;
	assert_int_equal(be16toh(port_info(TO_H1, 1).m_key_violations), 2);
}

static void test_m_key_lapses_when_its_lease_runs_out(void **state UNUSED)
{
	struct device_port *port = &fabric->device_ports[port_named("h1:1")];
	struct ib_port_info info;

	protect(2, 600);
	assert_int_equal(get(TO_H1, PORT_INFO, 1, &info), NO_ANSWER);
	assert_int_not_equal(port->lease_expiry_ms, 0);
	port->lease_expiry_ms = 1;
	assert_int_equal(be64toh(port_info(TO_H1, 1).m_key), 0x5ec);
}

static void test_a_trap_repeats_until_it_is_repressed(void **state UNUSED)
{
	struct ib_switch_info info;
	struct umad_smp repress;
	int timers;

	fabric->ports[switch_port(0)].subnet_timeout = 0;
	inject("link down h1:1");
	run_until(&manager.received, manager.received + 2);
	assert_int_equal(trap_number(), UMAD_SM_LINK_STATE_CHANGED_TRAP);
	assert_int_equal(manager.from.lid, SWITCH_LID);
	timers = event_base_get_num_events(fabric->events, EVENT_BASE_COUNT_ADDED);
	repress = manager.smp;
	repress.method = UMAD_METHOD_TRAP_REPRESS;
	mad_send(manager.agent, &(struct mad_send){ .mad = &repress,
						    .size = sizeof(repress),
						    .address = manager.from });
	deliver();
	assert_int_equal(event_base_get_num_events(fabric->events, EVENT_BASE_COUNT_ADDED),
			 timers - 1);

	assert_int_equal(get(TO_SWITCH, SWITCH_INFO, 0, &info), 0);
	assert_true(ib_get(&info, IB_SWITCH_STATE_CHANGE));
	assert_int_equal(set(TO_SWITCH, SWITCH_INFO, 0, &info), 0);
	assert_false(ib_get(&info, IB_SWITCH_STATE_CHANGE));
}

static unsigned answers_to_burst(const char *path, unsigned count)
{
	unsigned before = manager.received;

	while (count--)
		post_smp(path, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0, "", 0);
	deliver();
	return manager.received - before;
}

static void test_a_switch_drops_what_it_cannot_queue(void **state UNUSED)
{
	assert_int_equal(answers_to_burst(TO_SWITCH, DEVICE_SMP_QUEUE), DEVICE_SMP_QUEUE);
	assert_int_equal(answers_to_burst(TO_SWITCH, 30), DEVICE_SMP_QUEUE + 1);
	assert_int_equal(fabric->counters[switch_port(1)].values[FABRIC_VL15_DROPPED],
			 30 - DEVICE_SMP_QUEUE - 1);
	assert_int_equal(answers_to_burst(TO_H1, 30), 30);
	inject("smp-queue all 2");
	assert_int_equal(answers_to_burst(TO_SWITCH, 30), 3);
	assert_int_equal(answers_to_burst(TO_H1, 30), 3);
}

static void test_a_switch_comes_back_empty(void **state UNUSED)
{
	uint32_t node = fabric->ports[switch_port(0)].node;
	uint8_t block[64];

	device_power(fabric, node, false);
	assert_int_equal(state_of("h0:1"), IB_PORT_DOWN);
	device_power(fabric, node, true);
	assert_int_equal(state_of("h0:1"), IB_PORT_INIT);
	assert_int_equal(port_info(TO_SWITCH, 0).lid, 0);
	assert_int_equal(get(TO_SWITCH, LINEAR_FT, 0, &block), 0);
	assert_int_equal(block[H1_LID], IB_PORT_NONE);
	assert_int_equal(fabric->active_ports, 0);
}

static void check_links(void)
{
	uint32_t active = 0;

	for (uint32_t i = 0; i < fabric->topo->port_count; i++) {
		const struct fabric_port *port = &fabric->ports[i];

		assert_in_range(port->state, IB_PORT_DOWN, IB_PORT_ACTIVE);
		assert_in_range(port->lid, 0, IB_LID_UNICAST_MAX);
		if (port->peer == FABRIC_NONE)
			continue;
		active += port->state == IB_PORT_ACTIVE;
		assert_int_equal(port->state == IB_PORT_DOWN,
				 fabric->ports[port->peer].state == IB_PORT_DOWN);
	}
	assert_int_equal(active, fabric->active_ports);
}

/* What a port says, with a few bytes changed, gets much further than noise would. */
static void test_random_sets_keep_links_consistent(void **state)
{
	static const char *const paths[] = { TO_H0, TO_SWITCH, TO_H1 };
	uint64_t seed = 1;

	for (int round = 0; round < 30000; round++) {
		const char *path = paths[random_below(&seed, 3)];
		uint16_t attribute = (uint16_t)(round % 2 ? UMAD_SM_ATTR_PORT_INFO
							  : 0x10 + random_below(&seed, 0x24));
		uint32_t modifier = random_below(&seed, 4)
				    << (random_below(&seed, 4) ? 0 : random_below(&seed, 31));
		union {
			struct ib_port_info info;
			uint8_t bytes[64];
		} data = { 0 };

		exchange_smp(path, UMAD_METHOD_GET, attribute, modifier, &data, sizeof(data));
		ib_set(&data.info, IB_PI_STATE, random_below(&seed, 5));
		ib_set(&data.info, IB_PI_PHYS_STATE, 0);
		data.bytes[random_below(&seed, 64)] = (uint8_t)random_next(&seed);
		exchange_smp(path, UMAD_METHOD_SET, attribute, modifier, &data, sizeof(data));
		check_links();
		if (round % 100 == 99) {
			rig_stop(state);
			rig_start_active(state);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_ports_rise_one_state_at_a_time),
		RIG_ACTIVE_TEST(test_down_is_answered_and_then_retrains_both_ends),
		RIG_TEST(test_disabled_port_stays_down),
		RIG_ACTIVE_TEST(test_a_refused_set_changes_nothing),
		RIG_TEST(test_tables_have_ends),
		RIG_ACTIVE_TEST(test_the_highest_lid_is_routed),
		RIG_TEST(test_only_switches_forward_directed_routes),
		RIG_ACTIVE_TEST(test_m_key_levels),
		RIG_TEST(test_m_key_lapses_when_its_lease_runs_out),
		RIG_ACTIVE_TEST(test_a_trap_repeats_until_it_is_repressed),
		RIG_TEST(test_a_switch_drops_what_it_cannot_queue),
		RIG_ACTIVE_TEST(test_a_switch_comes_back_empty),
		RIG_ACTIVE_TEST(test_random_sets_keep_links_consistent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
