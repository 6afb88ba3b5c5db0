/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which ports are damped, between two switches whose cable is moved. */
#include "harness/unit.h"
#include "sm/sweep/links.h"

enum {
	PORTS = 4,
	NEAR = 1,
	FAR = PORTS + 2,
	SPARE = FAR + 1,
};

static struct subnet subnet;

static void ignore_event(UNUSED void *context, UNUSED const struct sm_event *event)
{
}

static int set_up(UNUSED void **state)
{
	const struct sm_override at_once = { "flap_threshold", "1" };
	const struct sm_policy_source source = { "/dev/null", .overrides = &at_once,
						 .override_count = 1 };
	struct sm_policy *policy;

	log_set_level(LOG_LEVEL_ERROR);
	assert_false(sm_policy_load(&source, &policy, NULL));
	assert_false(subnet_init(&subnet, &(struct subnet_hooks){ .event = ignore_event }, policy,
				 NULL));
	sm_policy_release(policy);
	for (uint64_t guid = 1; guid <= 2; guid++)
		subnet_add_node(&subnet, &(struct ib_node_info){ .node_type = IB_NODE_SWITCH,
								 .port_count = PORTS,
								 .node_guid = htobe64(guid) });
	subnet_connect(&subnet, NEAR, FAR);
	links_count_down(&subnet, NEAR);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	subnet_free(&subnet);
	return 0;
}

static bool is_damped(uint32_t port)
{
	return subnet.ports[port].flags & SM_PORT_DAMPED;
}

static void a_port_that_a_damped_cable_has_left_is_released(UNUSED void **state)
{
	assert_true(is_damped(NEAR) && is_damped(FAR));
	subnet_disconnect(&subnet, NEAR);
	subnet_connect(&subnet, NEAR, SPARE);
	assert_int_equal(links_release_damped(&subnet, UINT64_MAX), UINT64_MAX);
	assert_false(is_damped(NEAR) || is_damped(FAR) || is_damped(SPARE));
}

/* A discovery as a guest clears the ports' flags. */
static void a_link_that_flaps_on_after_an_election_is_damped_again(UNUSED void **state)
{
	subnet.ports[NEAR].flags = subnet.ports[FAR].flags = 0;
	links_count_down(&subnet, FAR);
	assert_true(is_damped(NEAR) && is_damped(FAR));
}

#define once_damped(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		once_damped(a_port_that_a_damped_cable_has_left_is_released),
		once_damped(a_link_that_flaps_on_after_an_election_is_damped_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
