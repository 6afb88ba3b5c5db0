# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Alert rules for Prometheus: name this file under rule_files. They suppose one job for each subnet.
groups:
  - name: weft
    rules:
      - alert: WeftNoMaster
        expr: max by (job) (weft_sm_master) == 0 or absent(weft_sm_master)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No manager that Prometheus scrapes is master of the subnet
      - alert: WeftSwitchDown
        expr: weft_problems{kind="node-down"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Unreachable switches: {{ $value }}"
      - alert: WeftPortDown
        expr: weft_port_state < 4
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }}:{{ $labels.port }} is not active"
      - alert: WeftLinkFlapping
        expr: increase(weft_port_link_downs_total[10m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "The link at {{ $labels.node }}:{{ $labels.port }} keeps going down"
      - alert: WeftCableErrors
        expr: increase(weft_port_cable_errors_total[10m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "Errors are rising at {{ $labels.node }}:{{ $labels.port }}"
      - alert: WeftLinkDegraded
        expr: weft_problems{kind=~"narrow|slow"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Links that are {{ $labels.kind }}: {{ $value }}"
      - alert: WeftSaOverloaded
        expr: rate(weft_sa_overflows_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The subnet administrator is dropping requests
      - alert: WeftDatabaseFailing
        expr: weft_sm_database_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The manager cannot write its database
