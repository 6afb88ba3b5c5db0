# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

install_man(
  'weft.1',
  'weft-lnet.1',
  'weft-lnet.3',
  'weft-route.1',
  'weft-sm.8',
  'weft-sm-files.5',
)
