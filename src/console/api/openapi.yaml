# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Served as /api/v1/openapi.json. The tests check every answer that they get against it.
openapi: 3.1.0
info:
  title: Weft console
  version: "1"
  description: >-
    What the subnet manager knows of its subnet. A POST needs the token. So does every request to a
    console that other machines can reach. In strings that come from the subnet, control characters
    and invalid UTF-8 are written as \xNN. Later versions may add members.
servers: [{url: /api/v1}]
security: [{}, {bearer: []}, {basic: []}]

x-shorthand:
  - &string {type: string}
  - &integer {type: integer}
  - &number {type: number}
  - &boolean {type: boolean}
  - &nothing {type: "null"}
  - &guid {$ref: "#/components/schemas/Guid"}
  - &pkey {type: string, pattern: "^0x[0-9a-f]{4}$"}
  - &place {$ref: "#/components/schemas/Place"}
  - &place_or_null {oneOf: [*place, *nothing]}
  - &link {$ref: "#/components/schemas/Link"}
  - &link_state {enum: [active, waiting, down, missing, drained, disabled, flapping]}
  - &node_type {enum: [switch, adapter, router]}
  - &membership {enum: [none, limited, full, both]}
  - &manager_state {enum: [not-active, discovering, standby, master]}
  - &failure {$ref: "#/components/responses/Failure"}
  - &accepted {$ref: "#/components/responses/Accepted"}
  - &done {description: Done., content: {application/json: {schema: {type: object}}}}
  - &token [{bearer: []}, {basic: []}]
  - &offset {$ref: "#/components/parameters/offset"}
  - &limit {$ref: "#/components/parameters/limit"}
  - &port {$ref: "#/components/parameters/port"}
  - &after {name: after, in: query, schema: *integer, description: Only events with a greater ID.}

paths:
  /openapi.json:
    get:
      summary: This description
      responses: {"200": *done, default: *failure}
  /status:
    get:
      summary: The subnet's health, and the manager's state
      responses:
        "200":
          description: A standby answers this too.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: *failure
  /problems:
    get:
      summary: What is wrong now
      parameters: [*offset, *limit]
      responses:
        "200":
          description: The worst come first.
          content:
            application/json:
              schema:
                properties:
                  total: *integer
                  problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
        default: *failure
  /nodes:
    get:
      summary: List or search nodes
      parameters:
        - {name: q, in: query, schema: *string, description: "A LID, or part of a name, a description or a GUID."}
        - {name: type, in: query, schema: *node_type}
        - *offset
        - *limit
      responses:
        "200":
          description: Whole names and LIDs come first.
          content:
            application/json:
              schema:
                properties:
                  total: *integer
                  nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        default: *failure
  /nodes/{node}:
    get:
      summary: One node
      parameters:
        - {name: node, in: path, required: true, schema: *string, description: "A name, a description, a node GUID or a LID."}
      responses:
        "200":
          description: With its ports.
          content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}
        default: *failure
  /ports:
    get:
      summary: List physical ports
      parameters: [*offset, *limit]
      responses:
        "200":
          description: Those without a cable too.
          content:
            application/json:
              schema:
                properties:
                  total: *integer
                  ports: {type: array, items: {$ref: "#/components/schemas/Port"}}
        default: *failure
  /ports/{port}:
    get:
      summary: One port
      parameters: [*port]
      responses:
        "200":
          description: With its link.
          content: {application/json: {schema: {$ref: "#/components/schemas/Port"}}}
        default: *failure
  /ports/{port}/counters:
    get:
      summary: A port's counters and their history
      parameters:
        - *port
        - {name: span, in: query, schema: {enum: [fine, coarse]}, description: "A sample for each round, or for each four minutes."}
      responses:
        "200":
          description: The oldest sample comes first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Counters"}}}
        default: *failure
  /links:
    get:
      summary: List links
      parameters: [{name: state, in: query, schema: *link_state}, *offset, *limit]
      responses:
        "200":
          description: Each is seen from its end in the higher tier.
          content:
            application/json:
              schema: {properties: {total: *integer, links: {type: array, items: *link}}}
        default: *failure
  /path:
    get:
      summary: Follow the installed tables from one port to another
      parameters:
        - {name: from, in: query, required: true, schema: *string, description: "A name, NODE:PORT, a GUID or a LID."}
        - {name: to, in: query, required: true, schema: *string}
      responses:
        "200":
          description: As far as a packet gets.
          content: {application/json: {schema: {$ref: "#/components/schemas/Path"}}}
        default: *failure
  /map:
    get:
      summary: The whole subnet in few bytes
      responses:
        "200":
          description: It changes when the status's generation does.
          content:
            application/json:
              schema:
                properties:
                  generation: *integer
                  nodes:
                    type: array
                    items:
                      properties: {guid: *guid, name: *string, tier: *integer, present: *boolean, hidden: *boolean}
                  links:
                    type: array
                    items:
                      description: Each end's index in nodes and its port, the state, and whether it is narrow or slow.
                      prefixItems: [*integer, *integer, *integer, *integer, *link_state, *boolean]
        default: *failure
  /traffic:
    get:
      summary: The links of the map that have load or errors
      responses:
        "200":
          description: Its indexes hold for the map of the same generation.
          content:
            application/json:
              schema:
                properties:
                  generation: *integer
                  links:
                    type: array
                    items:
                      description: The index in the map's links, load, errors, and whether they are rising.
                      prefixItems: [*integer, *number, *integer, *boolean]
        default: *failure
  /partitions:
    get:
      summary: List partitions
      parameters: [*offset, *limit]
      responses:
        "200":
          description: One answer lists 100,000 members at most.
          content:
            application/json:
              schema:
                properties:
                  total: *integer
                  partitions:
                    type: array
                    items:
                      properties:
                        name: *string
                        pkey: *pkey
                        sl: *integer
                        member_count: *integer
                        members: {type: array, items: *place}
        default: *failure
  /multicast:
    get:
      summary: List multicast groups
      parameters: [*offset, *limit]
      responses:
        "200":
          description: One answer lists 100,000 members at most.
          content:
            application/json:
              schema:
                properties:
                  total: *integer
                  groups:
                    type: array
                    items:
                      properties:
                        mgid: *string
                        mlid: *integer
                        pkey: *pkey
                        qkey: *string
                        mtu: *integer
                        gbps: *number
                        sl: *integer
                        member_count: *integer
                        members: {type: array, items: *place}
        default: *failure
  /services:
    get:
      summary: List the services that are registered with the SA
      parameters: [*offset, *limit]
      responses:
        "200":
          description: Without their keys.
          content:
            application/json:
              schema:
                properties:
                  total: *integer
                  services:
                    type: array
                    items:
                      properties:
                        id: *guid
                        name: *string
                        gid: *string
                        pkey: *pkey
                        lease_s: {type: [integer, "null"]}
                        provider: *place
        default: *failure
  /events:
    get:
      summary: List events
      parameters: [*after, {name: limit, in: query, schema: {type: integer, default: 100}}]
      responses:
        "200":
          description: The oldest comes first. Without `after` they are the newest ones.
          content:
            application/json:
              schema: {properties: {events: {type: array, items: {$ref: "#/components/schemas/Event"}}}}
        default: *failure
  /events/stream:
    get:
      summary: Follow events
      parameters: [*after, {name: Last-Event-ID, in: header, schema: *integer}]
      responses:
        "200":
          description: >-
            Server-sent events. One named `event` holds an Event. One named `status` holds a Status,
            and comes after each change and every five seconds.
          content: {text/event-stream: {schema: *string}}
        default: *failure
  /sweep:
    post:
      summary: Start a full sweep
      security: *token
      responses: {"202": *accepted, default: *failure}
  /reload:
    post:
      summary: Read the policy and the expected topology again
      description: A fault in a file gives 422, with the file and line.
      security: *token
      responses: {"202": *accepted, default: *failure}
  /ports/{port}/mode:
    post:
      summary: Drain or disable a port, or undo that
      security: *token
      parameters: [*port]
      requestBody:
        required: true
        content:
          application/json:
            schema: {required: [mode], properties: {mode: {enum: [normal, drained, disabled]}}}
      responses: {"202": *accepted, default: *failure}
  /ports/{port}/cable:
    post:
      summary: Pull or restore a cable, by the manager's --cable-command
      security: *token
      parameters: [*port]
      requestBody:
        required: true
        content:
          application/json:
            schema: {required: [action], properties: {action: {enum: [pull, restore]}}}
      responses: {"200": *done, default: *failure}
  /ports/{port}/forget:
    post:
      summary: Accept that a link which is down is gone
      description: A link of the expected topology gives 409.
      security: *token
      parameters: [*port]
      responses: {"200": *done, default: *failure}
  /storage:
    get:
      summary: Storage targets, and which hosts may use them
      responses:
        "200":
          description: With `controllers`.
          content: &storage {application/json: {schema: {$ref: "#/components/schemas/Storage"}}}
        default: *failure
    post:
      summary: Change associations, all or none
      security: *token
      requestBody: {$ref: "#/components/requestBodies/StorageChange"}
      responses:
        "202": {description: "Stored, and being enforced. With `changes` and `sweeps`.", content: *storage}
        default: *failure
  /storage/preview:
    post:
      summary: Say what that change would do
      security: *token
      requestBody: {$ref: "#/components/requestBodies/StorageChange"}
      responses:
        "200": {description: With `changes`., content: *storage}
        default: *failure

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: The token is the password of any user.}
  parameters:
    offset: {name: offset, in: query, schema: {type: integer, default: 0}}
    limit: {name: limit, in: query, schema: {type: integer, default: 1000, maximum: 10000}}
    port: {name: port, in: path, required: true, schema: *string, description: "NODE:NUMBER, such as leaf0:5."}
  requestBodies:
    StorageChange:
      required: true
      content:
        application/json:
          schema:
            properties:
              allow: &entries
                type: array
                items:
                  description: A host or an adapter stands for all its ports.
                  required: [target, host]
                  properties: {target: *string, host: *string, label: {type: string, maxLength: 127}}
              deny: *entries
  responses:
    Failure:
      description: The cause. A manager that is not master gives 503.
      content: {application/json: {schema: {required: [error], properties: {error: *string}}}}
    Accepted:
      description: It is in force once the status counts more sweeps than this, and is not sweeping.
      content: {application/json: {schema: {properties: {sweeps: *integer}}}}
  schemas:
    Guid: {type: string, pattern: "^0x[0-9a-f]{16}$"}
    Place:
      description: A port. One that has never been seen has only its GUID.
      type: object
      properties:
        node: *guid
        name: *string
        port: *integer
        guid: *guid
        lid: *integer
        membership: *membership
        join_state: *integer
        priority: *integer
        state: *manager_state
    Status:
      required: [health, problems, manager, subnet]
      properties:
        health: {enum: [healthy, degraded, critical, unknown]}
        problems: {properties: {critical: *integer, warning: *integer, notice: *integer}}
        manager:
          properties:
            state: *manager_state
            port_guid: *guid
            version: *string
            engine: {type: [string, "null"]}
            sweeping: *boolean
            sweeps: *integer
            repairs: *integer
            last_sweep_s: *number
            last_repair_s: *number
            uptime_s: *number
        subnet:
          type: [object, "null"]
          properties:
            hosts: *integer
            adapters: *integer
            switches: *integer
            links: {description: The total and a count for each state., additionalProperties: *integer}
            managers: {type: array, items: *place}
        generation: {type: integer, description: Grows when the subnet changes.}
        counter_round: *integer
        counter_interval_ms: *integer
        last_event: *integer
        cable_actions: *boolean
        has_token: {type: boolean, description: Whether this request came with the token.}
    Problem:
      required: [kind, severity, text]
      properties:
        kind:
          enum: [manager, node-down, link-down, duplicate-guid, silent, refused, flapping, errors, narrow, slow,
                 miswired, missing-node, missing-link, unexpected-node, unexpected-link, drained, disabled]
        severity: {enum: [critical, warning, notice]}
        text: *string
        node: {oneOf: [*guid, *nothing]}
        at: *place_or_null
        peer: *place_or_null
    Node:
      required: [guid, name, type]
      properties:
        guid: *guid
        name: *string
        description: *string
        type: *node_type
        tier: {type: integer, description: "0 for an adapter, 1 for a leaf, and so on."}
        present: *boolean
        lid: *integer
        port_count: *integer
        system_guid: *guid
        vendor_id: *integer
        device_id: *integer
        ports: {type: array, items: {$ref: "#/components/schemas/Port"}}
    Port:
      required: [node, port, state]
      properties:
        node: *guid
        name: *string
        port: *integer
        guid: *guid
        lid: *integer
        lmc: *integer
        state: {enum: [down, init, armed, active]}
        mode: {enum: [normal, drained, disabled]}
        mtu: *integer
        link_downs: *integer
        pkeys: {type: array, items: *pkey}
        link: {oneOf: [*link, *nothing]}
    Link:
      type: object
      required: [from, to, state]
      properties:
        from: *place
        to: *place
        state: *link_state
        rate: &rate {type: [object, "null"], properties: {width: *integer, speed: *string, gbps: *number}}
        due_rate: *rate
        load: {type: number, description: The share of the rate that the busier direction uses.}
        errors: {type: integer, description: The counters of both ends that point at a bad cable.}
    Counters:
      properties:
        totals: {type: [object, "null"], additionalProperties: *integer, description: Data counts in words of four bytes.}
        saturated: {type: array, items: *string, description: The totals that may have missed some.}
        history:
          type: array
          items:
            properties:
              time_ms: *integer
              sent_bytes_per_s: *number
              received_bytes_per_s: *number
              wait_ticks_per_s: *number
              errors: *number
    Path:
      required: [reachable, links]
      properties:
        from: *place
        to: *place
        reachable: *boolean
        fault: {type: [string, "null"]}
        gbps: {type: [number, "null"]}
        mtu: {type: [integer, "null"]}
        partitions: {type: array, items: *pkey}
        links: {type: array, items: *link}
    Event:
      required: [id, time_ms, kind, text]
      properties:
        id: *integer
        time_ms: {type: integer, description: Since 1970.}
        kind: *string
        text: *string
        node: {oneOf: [*guid, *nothing]}
        port: *integer
    PortSet:
      description: A change of membership, or a target's exposure. It lists its first 32 ports.
      properties:
        partition: *string
        pkey: *pkey
        port_count: *integer
        ports: {type: array, items: *place}
        before: *membership
        after: *membership
        target: *place
    Storage:
      required: [associations, exposures, rules]
      properties:
        associations:
          type: array
          items: {properties: {target: *place, host: *place, pkey: *pkey, label: *string, created_ms: *integer}}
        exposures:
          description: The adapters that reach a target without an association.
          type: array
          items: {$ref: "#/components/schemas/PortSet"}
        changes: {type: array, items: {$ref: "#/components/schemas/PortSet"}}
        rules: {type: string, description: "The associations, as in partitions.conf."}
        sweeps: *integer
        controllers:
          type: array
          items:
            properties:
              target: *place
              slot: *integer
              guid: *guid
              name: *string
              srp: *boolean
              services: {type: array, items: {properties: {name: *string, id: *guid}}}
