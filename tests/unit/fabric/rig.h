/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A fabric in this process, with a manager's agent on h0 that the test drives by hand. */
#pragma once

#include "fabric/device/device.h"
#include "fabric/mad/agent.h"
#include "harness/unit.h"
#include "ib/mad.h"

enum {
	NO_ANSWER = -1,
	REFUSED = UMAD_STATUS_INVALID_ATTR_VALUE,
	H0_LID = 1,
	H1_LID = 2,
	SWITCH_LID = 3,
};

/* Directed routes from h0 on `pair`. */
#define TO_H0	  ""
#define TO_SWITCH "\1"
#define TO_H1	  "\1\2"

/* What an agent has been given. */
struct inbox {
	struct mad_agent *agent;
	unsigned received, timeouts;
	struct mad_address from;
	size_t size;
	union {
		uint8_t bytes[1 << 17];
		struct umad_smp smp;
	};
};

extern struct fabric *fabric;
extern struct inbox manager;
extern uint64_t m_key; /* of the SMPs that follow */

/* cmocka's set-up and tear-down: `pair`, with every port in Init, or active and routed. */
int rig_start(void **state);
int rig_start_active(void **state);
int rig_stop(void **state);

#define RIG_TEST(test)	      cmocka_unit_test_setup_teardown(test, rig_start, rig_stop)
#define RIG_ACTIVE_TEST(test) cmocka_unit_test_setup_teardown(test, rig_start_active, rig_stop)

uint32_t port_named(const char *name);
void open_inbox(struct inbox *inbox, struct mad_registration registration);

/* Moves MADs until none is waiting, without letting a timer fire. */
void deliver(void);

/* Runs the loop, timers included, until the counter reaches `wanted`. */
void run_until(const unsigned *counter, unsigned wanted);

/* Takes words between spaces. inject() also checks that it worked. */
int try_fault(const char *text, struct error *error);
void inject(const char *text);

void post_smp(const char *path, uint8_t method, uint16_t attribute, uint32_t modifier,
	      const void *data, size_t size);

/* These return the status or NO_ANSWER, and leave the answer in `data`. */
int exchange_smp(const char *path, uint8_t method, uint16_t attribute, uint32_t modifier,
		 void *data, size_t size);
#define get(path, attribute, modifier, data)                                                       \
	exchange_smp(path, UMAD_METHOD_GET, UMAD_SM_ATTR_##attribute, modifier, data,              \
		     sizeof(*(data)))
#define set(path, attribute, modifier, data)                                                       \
	exchange_smp(path, UMAD_METHOD_SET, UMAD_SM_ATTR_##attribute, modifier, data,              \
		     sizeof(*(data)))

/* A port's PortInfo, ready to be set again without changing anything. */
struct ib_port_info port_info(const char *path, unsigned number);
int set_state(const char *path, unsigned number, enum ib_port_state state);
