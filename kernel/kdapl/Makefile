# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# `make CONFIG_KDAPL_TEST=m` also builds the test consumer.

KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules modules_install clean

modules modules_install clean:
	$(MAKE) -C $(KDIR) M=$(CURDIR) $@
