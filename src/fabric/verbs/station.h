/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The segments of one machine, and which process has a ring in which. */
#pragma once

#include "base/map.h"
#include "fabric/shared/segment.h"

#include <sys/types.h>

struct station {
	struct map *all; /* the machine's stations, by process */
	uint32_t process;
	pid_t pid;
	struct segment *segment; /* mapped whole */
	int fd;
	struct map slots; /* from each process that it sends to, to its slot there */
};

/* Makes a new segment. Returns 0 or a negative errno. */
int station_open(struct station *station, struct map *all, uint32_t process, pid_t pid);

/* Marks the process as dead, and tells those that it has rings with. */
void station_close(struct station *station);

/* Gives `producer` a ring in the segment. Returns its slot, or -ENOSPC. */
int station_take_slot(struct station *station, uint32_t producer, pid_t pid);

/* The same, once for each pair, and given back when either closes. */
int station_connect(struct station *from, struct station *to);

/* Whether any open station has a ring with this one, either way. */
bool station_is_connected(const struct station *station);

/* Has its progress thread look at its ports and peers. */
void station_notify(struct station *station);
