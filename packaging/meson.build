# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

configure_file(
  input: 'weft-sm@.service.in',
  output: 'weft-sm@.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)

install_data('weft-alerts.yml', install_dir: get_option('datadir') / 'weft')
install_data(
  'weft.bash',
  rename: 'weft',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
