# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

install_man(
  'dat.conf.5',
  'mpxyd.conf.5',
  'weft.1',
  'weft-dat.3',
  'weft-lnet.1',
  'weft-lnet.3',
  'weft-lnet-config.5',
  'weft-route.1',
  'weft-scenario.5',
  'weft-sm.8',
  'weft-sm-files.5',
  'weft-topology.5',
)

meson.add_install_script('from_help.py', weft_exe, get_option('mandir') / 'man1')
