/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Frames that no relay would send, from a machine that has joined. */
#include "fabric/shared/address.h"
#include "fabric/shared/dial.h"
#include "fabric/shared/umad.h"
#include "harness/unit.h"
#include "ib/smp.h"
#include "relay_rig.h"

#include <errno.h>
#include <unistd.h>

enum table {
	LAYOUT,
	NODE,
	PORT,
	HOST
};

#define FIELD(table, type, field)                                                                  \
	table, offsetof(struct type, field), sizeof(((struct type *)NULL)->field)

/* To the layout, or to h1's record in a table. */
static const struct edit {
	enum table table;
	uint32_t offset, size;
	uint64_t value;
	bool sound; /* in itself, though not as a change */
} edits[] = {
	{ FIELD(LAYOUT, fabric_state, ports_offset), 1 << 19 | 4097, false },
	{ FIELD(LAYOUT, fabric_state, hosts_offset), 64, false },
	{ FIELD(LAYOUT, fabric_state, port_count), 1, false },
	{ FIELD(NODE, fabric_node, first_port), 1 << 30, false },
	{ FIELD(NODE, fabric_node, port_count), 255, false },
	{ FIELD(NODE, fabric_node, host), 2, false },
	{ FIELD(NODE, fabric_node, host), 0, true },
	{ FIELD(NODE, fabric_node, lft_offset), 1ULL << 40, false },
	{ FIELD(NODE, fabric_node, description[IB_DESCRIPTION_SIZE]), 'x', false },
	{ FIELD(PORT, fabric_port, node), 1 << 30, false },
	{ FIELD(PORT, fabric_port, peer), 1 << 30, false },
	{ FIELD(PORT, fabric_port, number), 2, false },
	{ FIELD(PORT, fabric_port, state), IB_PORT_ACTIVE + 1, false },
	{ FIELD(PORT, fabric_port, phys_state), IB_PHYS_LINK_UP + 1, false },
	{ FIELD(PORT, fabric_port, speed), IB_SPEED_COUNT, false },
	{ FIELD(HOST, fabric_host, name[IB_DESCRIPTION_SIZE]), 'x', false },
	{ FIELD(HOST, fabric_host, address), 0xc0000201, false },
	{ FIELD(HOST, fabric_host, interface_count), FABRIC_INTERFACES_MAX + 1, false },
	{ FIELD(HOST, fabric_host, first_adapter), 3, false },
}, *edit;

static struct fabric_node *h1(void)
{
	return &rig.fabric->nodes[rig.view.adapters[0]];
}

static char *edited_field(void)
{
	void *records[] = { rig.fabric->state, h1(), &rig.fabric->ports[h1()->first_port + 1],
			    &rig.fabric->hosts[1] };

	return (char *)records[edit->table] + edit->offset;
}

static void load_edited_state(void)
{
	uint64_t before;

	memcpy(&before, edited_field(), edit->size);
	memcpy(edited_field(), &edit->value, edit->size);
	if (rig_send_state(rig_send) != edit->sound)
		fail_msg("edit %td", edit - edits);
	memcpy(edited_field(), &before, edit->size);
}

static void test_state_that_leads_out_of_bounds_is_refused(void **state UNUSED)
{
	for (edit = edits; edit < edits + ARRAY_SIZE(edits); edit++)
		rig_run_member(load_edited_state);
}

static void send_edit(void)
{
	struct frame frame = { FRAME_STATE, 0,
			       (uint32_t)(edited_field() - (char *)rig.fabric->state), edit->size };

	assert_true(rig_send_state(rig_send));
	assert_true(rig_send(0, frame, edited_field()));
	if (rig_send(0, frame, &edit->value))
		fail_msg("edit %td", edit - edits);
}

static void test_change_that_leads_out_of_bounds_is_refused(void **state UNUSED)
{
	for (edit = edits; edit < edits + ARRAY_SIZE(edits); edit++) {
		if (edit->table != LAYOUT)
			rig_run_member(send_edit);
	}
}

static void load_state(void)
{
	assert_true(rig_send_state(rig_send));
}

static void test_active_port_without_a_cable_leads_nowhere(void **state UNUSED)
{
	struct fabric_port *port = &rig.fabric->ports[h1()->first_port + 1], before = *port;

	port->state = IB_PORT_ACTIVE;
	port->peer = FABRIC_NONE;
	rig_run_member(load_state);
	*port = before;
}

/* Returns the status that the program gets. */
static int reply(int program, uint8_t op, const struct fabric_view *view)
{
	struct {
		struct fabric_header header;
		struct fabric_view view;
	} message = { { FABRIC_CORE, op, 0, 0 }, *view };

	rig_write(program, &message.header, sizeof(message.header));
	assert_true(rig_send(0, (struct frame){ FRAME_REPLY, RIG_PROGRAM, 0, sizeof(message) },
			     &message));
	assert_true(read(program, &message, sizeof(message)) > 0);
	return message.header.status;
}

static void send_views(void)
{
	struct fabric_view view = rig.view;
	int program = rig_connect(FABRIC_SOCKET_NAME);

	load_state();
	view.adapters[0] = rig.fabric->ports[rig.fabric->ports[h1()->first_port + 1].peer].node;
	assert_int_equal(reply(program, FABRIC_HELLO, &view), -EPROTO);
	view = rig.view;
	assert_int_equal(reply(program, FABRIC_HELLO, &view), 0);
	view.adapters[view.adapter_count++] = rig.fabric->hosts[0].first_adapter;
	assert_int_equal(reply(program, FABRIC_HELLO, &view), -EPROTO);
	assert_int_equal(reply(program, FABRIC_SHOW_COUNTERS, &view), 0);
}

static void test_view_of_a_switch_or_with_other_adapters_than_before_is_refused(void **state UNUSED)
{
	uint32_t *host = &rig.fabric->nodes[rig.fabric->hosts[0].first_adapter].host;

	*host = 1;
	rig_run_member(send_views);
	*host = 0;
}

static void open_channel_twice(void)
{
	struct fabric_header header = { FABRIC_MAD, FABRIC_UMAD_OPEN, 0, 0 };
	const struct frame frame = { FRAME_REPLY, RIG_PROGRAM, 2, sizeof(header) };
	int program = rig_connect(FABRIC_SOCKET_NAME);

	load_state();
	/* Until the program reads it, the first reply holds the channel open. */
	rig_send(0, frame, &header);
	rig_send(0, frame, &header);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(read(program, &header, sizeof(header)), sizeof(header));
		assert_int_equal(header.status, i ? -EPROTO : 0);
	}
}

static void test_channel_id_is_taken_once(void **state UNUSED)
{
	rig_run_member(open_channel_twice);
}

static void claim_another_machine(void)
{
	struct {
		struct fabric_header header;
		struct fabric_stand_in program;
	} request = { { FABRIC_CORE, FABRIC_STAND_IN, FABRIC_NO_REPLY, 0 },
		      { .machine = 1 << 30 } };

	rig_send(0, (struct frame){ FRAME_OPEN, RIG_PROGRAM, 0, sizeof(request.program) },
		 &request.program);
	assert_true(rig_send(0, (struct frame){ FRAME_REQUEST, RIG_PROGRAM, 0, sizeof(request) },
			     &request));
	assert_int_equal(rig.claimed_machine, 2);
	assert_int_equal(rig.sent[FRAME_CLOSE], 1);
}

static void test_program_cannot_name_its_machine(void **state UNUSED)
{
	rig_run_head(claim_another_machine);
}

static void dial_with_the_heads_id(void)
{
	struct fabric_dial dial = { rig.fabric->hosts[1].address, rig.fabric->hosts[0].address, 1,
				    0 };

	assert_true(rig_send(0, (struct frame){ FRAME_DIAL, 3, 0, sizeof(dial) }, &dial));
	assert_false(rig_send(0, (struct frame){ FRAME_DIAL, 2, 0, sizeof(dial) }, &dial));
}

static void test_dial_cannot_take_an_id_of_the_other_end(void **state UNUSED)
{
	rig_run_head(dial_with_the_heads_id);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_state_that_leads_out_of_bounds_is_refused),
		cmocka_unit_test(test_change_that_leads_out_of_bounds_is_refused),
		cmocka_unit_test(test_active_port_without_a_cable_leads_nowhere),
		cmocka_unit_test(
			test_view_of_a_switch_or_with_other_adapters_than_before_is_refused),
		cmocka_unit_test(test_channel_id_is_taken_once),
		cmocka_unit_test(test_program_cannot_name_its_machine),
		cmocka_unit_test(test_dial_cannot_take_an_id_of_the_other_end),
	};

	rig_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
