# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

CFLAGS = -O2 -g -Wall -Wextra
LDLIBS = -lrdmacm -libverbs

.PHONY: test
test: fetch
	weft up fat-tree:4,2 -- ./run-tests

fetch: fetch.c
