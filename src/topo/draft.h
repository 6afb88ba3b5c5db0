/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a file says, before it is believed. The readers add nodes and the ends of cables; every
 * format lists each cable from both of its ends, so draft_finish() can tell a whole file from one
 * that is cut short or contradicts itself. Private to this folder.
 */
#pragma once

#include "base/text.h"
#include "topo/graph.h"

#include <errno.h>

struct place {
	const char *file;
	unsigned line;
};

struct draft_node {
	struct place place;
	const char *id; /* what other lines call it; NULL if they give its GUID */
};

/* One end's account of a cable. */
struct draft_end {
	struct place place;
	const char *peer_id; /* NULL if peer_guid names the node */
	uint64_t peer_guid;
	uint64_t port_guid, peer_port_guid; /* 0 if not given */
	uint32_t node, number, peer_number;
	uint32_t lid, lmc;
	uint8_t lanes;	   /* 0 if not given */
	uint8_t speed;	   /* IB_SPEED_COUNT if not given */
	bool unterminated; /* its line is the last, and may be cut short */
};

/* Strings are borrowed from the texts, which outlive the draft. */
struct draft {
	struct topo *topo;
	struct error *error;
	struct draft_node *nodes; /* indexed like topo->nodes */
	size_t node_capacity;
	struct draft_end *ends;
	size_t end_count, end_capacity;
	struct map node_by_id;
	struct map end_by_port;
	struct included *included; /* texts that the first one pulled in */
	unsigned stale_lids;
};

struct included {
	struct included *next;
	struct text text;
	char path[];
};

int draft_init(struct draft *draft, struct error *error);
void draft_free(struct draft *draft);

/* Returns -EINVAL. */
#define draft_fail(draft, place, ...)                                                              \
	error_at((draft)->error, -EINVAL, (place).file, (place).line, __VA_ARGS__)
int draft_out_of_memory(struct draft *draft);

/* Returns the node's index, or a negative errno. */
int draft_add_node(struct draft *draft, struct draft_node node, enum ib_node_type type,
		   uint64_t guid, uint32_t port_count, const char *description);
int draft_add_end(struct draft *draft, const struct draft_end *end);

/* Records the LID as the file has it, unless it cannot be one. */
void draft_set_lid(struct draft *draft, uint32_t port, uint32_t lid, uint32_t lmc);

/* Lays the cables and settles GUIDs and LIDs in draft->topo. */
int draft_finish(struct draft *draft, const char *file);

/* Undoes a terminal's control sequences, a web page's no-break spaces and curled quotes. */
void draft_tidy(struct text *text);

/* ibnetdiscover's usual output, with or without -g, and ibsim's net files. */
int read_net(struct draft *draft, struct text *text);

/* ibnetdiscover -p */
bool read_ports_recognizes(const struct text *text);
int read_ports(struct draft *draft, struct text *text);
