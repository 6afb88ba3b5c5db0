# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

foreach unit : ['weft-sm@.service', 'weft-proxy.service']
  configure_file(
    input: unit + '.in',
    output: unit,
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: 'lib/systemd/system',
  )
endforeach

install_data('weft-alerts.yml', install_dir: get_option('datadir') / 'weft')
install_data(
  'weft.bash',
  rename: 'weft',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
