/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Writes a graph in ibnetdiscover's format, which ibsim and topo_load() both read. */
#pragma once

#include "topo/graph.h"

#include <stdio.h>

/* Keeps the order of the nodes. Returns 0, or -EIO if the stream reports an error. */
int topo_write(const struct topo *topo, FILE *out);
