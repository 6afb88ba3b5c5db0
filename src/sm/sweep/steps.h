/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The steps of a sweep after discovery, in the order in which sweep.c takes them. */
#pragma once

#include "sm/sweep/subnet.h"

/* Gives every end port a LID in the graph, and takes it from those that left. Sends nothing. */
void lids_assign(struct subnet *subnet);

/* Reads the tables of a subnet that is running, for routes_update() to start from. */
void routes_adopt(struct subnet *subnet);

/* Repairs or computes the tables. Sends nothing. False if there are none to install. */
bool routes_update(struct subnet *subnet);

/* Sets each switch's SwitchInfo, with this highest multicast LID. */
void switches_configure(struct subnet *subnet, uint16_t multicast_top);

/* Writes the blocks that hold nothing known, and so carry no traffic yet. */
void routes_fill_blanks(struct subnet *subnet);

/* Lists the ports that the next steps work on, in `dirty`. */
void ports_collect(struct subnet *subnet);

void pkeys_program(struct subnet *subnet);
void qos_program(struct subnet *subnet);

/* Sets all but working adapters' ports, and arms those that are in Init. */
void ports_arm(struct subnet *subnet);

/* Activates the links between switches. */
void ports_activate_trunks(struct subnet *subnet);

/* Moves routes that are in use, wave by wave. */
void routes_follow_plan(struct subnet *subnet);

/* Activates the other links, and sets working adapters' ports. */
void ports_activate_hosts(struct subnet *subnet);

/* Switches the ports with PORT_POWER_DUE off or on. One that needs a discovery first stays due. */
void ports_set_power(struct subnet *subnet);

/* The OperationalVLs code that a port has or is about to get. */
uint8_t ports_operational_vls(const struct subnet *subnet, uint32_t port);

/* Whether a switch's port faces an end port whose partitions it is to enforce. */
bool pkeys_are_enforced(const struct subnet *subnet, uint32_t port);

uint8_t qos_high_limit(const struct subnet *subnet, uint32_t port);
