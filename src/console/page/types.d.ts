// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// For the type checker. api/openapi.yaml describes the answers in full.
declare const d3: any;
interface CanvasRenderingContext2D {
  roundRect(x: number, y: number, width: number, height: number, radius: number): void;
}

interface Place { node: string; name: string; port: number; guid?: string; lid?: number }
interface Rate { width: number; speed: string; gbps: number }
interface Link {
  from: Place; to: Place; state: string; rate: Rate | null; due_rate: Rate | null;
  load: number; errors: number;
}
interface Port extends Place {
  state: string; mode: string; mtu: number; link_downs: number; pkeys: string[]; link: Link | null;
}
interface SubnetNode {
  guid: string; name: string; description: string; type: string; present: boolean; lid: number;
  ports: Port[];
}
interface Path {
  from: Place; to: Place; reachable: boolean; fault: string | null; gbps: number | null;
  mtu: number | null; links: Link[];
}
interface Problem { severity: string; kind: string; text: string; node: string | null; at: Place | null }
interface SubnetEvent { id: number; time_ms: number; kind: string; text: string; node: string | null; port: number }
interface Sample { time_ms: number; sent_bytes_per_s: number; received_bytes_per_s: number; errors: number }
interface Status {
  health: string; problems: Record<string, number>; generation: number; counter_round: number;
  cable_actions: boolean;
  manager: { state: string; engine: string | null; repairs: number; last_repair_s: number };
  subnet: { hosts: number; switches: number; links: Record<string, number> } | null;
}
interface PortSet {
  partition: string; pkey: string; port_count: number; ports: Place[];
  before: string; after: string; target: Place;
}
interface StorageState {
  controllers: { target: Place; name: string }[];
  associations: { target: Place; host: Place; pkey: string; label: string }[];
  exposures: PortSet[]; changes: PortSet[];
}
interface MapAnswer {
  generation: number;
  nodes: { guid: string; name: string; tier: number; present: boolean; hidden: boolean }[];
  links: [number, number, number, number, string, boolean][];
}

interface Point { x: number; y: number }
/** A node of the map. `share` is a switch's place in its row, from 0 to 1. */
interface Vertex extends Point {
  guid: string; name: string; tier: number; present: boolean; share: number; width: number;
  edges: Edge[]; hosts: Edge[]; row: number;
}
/** A link of the map. One that leads to a host has a `cell`, where that host is drawn. */
interface Edge {
  a: Vertex; b: Vertex; portA: number; portB: number; state: string; degraded: boolean;
  load: number; errors: number; rising: boolean; cell: Point | null;
}
interface Graph {
  generation: number; rows: Vertex[][]; edges: (Edge | null)[]; trunks: Edge[];
  byGuid: Map<string, Vertex>;
}
/** A node, or one of its ports if `port` is not 0. */
interface Choice { node: string; port: number }
