import { load } from "js-yaml";
import * as z from "zod";
import { GROUP_LABELS } from "../../model/api/autoscalers.ts";
import { CAPACITY_TYPES, NODE_LABEL, type Pool } from "../../model/api/capacity.ts";
import { conditionOf } from "../../model/api/conditions.ts";
import type { Node } from "../../model/api/core.ts";
import { toTimestamp } from "../../model/api/meta.ts";
import { describeProblems } from "../../model/api/problems.ts";
import { lastingTaints, takesPods } from "../nodes/capacity.ts";
import {
  capacityTypeOf,
  causeOf,
  changedAtMs,
  countLaunching,
  createdMs,
  type Failure,
  type Launch,
  unknownPool,
} from "./launch.ts";

// Cluster Autoscaler says how far each group may grow. What its nodes are like is known only from those that were seen.

/** It writes its status in every loop, which takes seconds. */
const STALE_AFTER_MS = 10 * 60_000;
/** Stands for groups whose names are not known. */
export const ALL_GROUPS = { name: "cluster-autoscaler", autoscaler: "ClusterAutoscaler" } as const;

const status = z.object({ time: z.unknown(), nodeGroups: z.array(z.looseObject({ name: z.string() })).nullish() });

const amount = z.int().nonnegative().default(0);
const group = z.object({
  health: z.object({
    status: z.string().optional(),
    minSize: amount,
    maxSize: z.int().nonnegative(),
    cloudProviderTarget: amount,
    nodeCounts: z
      .object({
        registered: z.object({ ready: amount, unready: z.object({ total: amount }).prefault({}) }).prefault({}),
      })
      .prefault({}),
  }),
  scaleUp: z
    .object({
      status: z.string().optional(),
      backoffInfo: z.object({ errorCode: z.string().optional(), errorMessage: z.string().optional() }).optional(),
    })
    .optional(),
});

/** The names that EKS and eksctl give a group's Auto Scaling group. */
const GROUP_IN_NAME =
  /^eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$|^eksctl-.+?-nodegroup-(.+)-NodeGroup-\w+$/;
/** One node does not tell which values the group's next may have. */
const OF_ONE_NODE = /\/(hostname|zone|zone-id|instance-type|instance-id)$|network-node-layer/;

function nodesOf(name: string, nodes: readonly Node[]): Node[] {
  const [, managed, unmanaged] = GROUP_IN_NAME.exec(name) ?? [];
  const label = managed ?? unmanaged ?? name;
  return nodes.filter(({ metadata }) => GROUP_LABELS.some((key) => metadata.labels?.[key] === label));
}

function likenessOf(members: readonly Node[], before: Pool | undefined) {
  const [first] = members;
  if (!first) {
    const { labels, taints, instanceTypes, capacityTypes = ["on-demand" as const] } = before ?? {};
    return { labels, taints, instanceTypes, capacityTypes };
  }
  const shared = Object.entries(first.metadata.labels ?? {}).filter(
    ([key, value]) => !OF_ONE_NODE.test(key) && members.every(({ metadata }) => metadata.labels?.[key] === value),
  );
  const types = members.flatMap(({ metadata }) => metadata.labels?.[NODE_LABEL.instanceType] ?? []);
  const instanceTypes = [...new Set([...(before?.instanceTypes ?? []), ...types])].sort();
  return {
    labels: Object.fromEntries(shared),
    taints: lastingTaints(first).filter(({ key }) =>
      members.every(({ spec }) => spec.taints?.some((each) => each.key === key)),
    ),
    instanceTypes: instanceTypes.length ? instanceTypes : undefined,
    capacityTypes: CAPACITY_TYPES.filter((type) =>
      members.some((node) => (capacityTypeOf(node) ?? "on-demand") === type),
    ),
  };
}

export interface NodeGroups {
  readonly pools: readonly Pool[];
  readonly launches: readonly Launch[];
  /** One for each group that it will not scale up for now. */
  readonly backoffs: readonly Failure[];
}

const only = (pools: readonly Pool[]): NodeGroups => ({ pools, launches: [], backoffs: [] });

function readGroup(raw: { name: string }, nodes: readonly Node[], before: Pool | undefined, nowMs: number): NodeGroups {
  const { name } = raw;
  const members = nodesOf(name, nodes).filter(takesPods);
  const known = { name, autoscaler: ALL_GROUPS.autoscaler, ...likenessOf(members, before) };
  const parsed = group.safeParse(raw);
  if (!parsed.success) return only([unknownPool(known, describeProblems(parsed.error))]);
  const { health, scaleUp } = parsed.data;
  if (health.minSize >= health.maxSize) return only([]);
  const { ready, unready } = health.nodeCounts.registered;
  const size = Math.max(health.cloudProviderTarget, members.length);
  const isBackingOff = scaleUp?.status === "Backoff";
  const awaited = isBackingOff ? 0 : Math.max(0, size - Math.max(ready + unready.total, members.length));
  const kind = { pool: name, instanceType: known.instanceTypes?.[0], capacityType: known.capacityTypes[0] };
  const launches = [
    ...Array.from({ length: awaited }, (): Launch => ({ ...kind, stage: "Launched", sinceMs: 0 })),
    ...members.map(
      (node): Launch => ({
        ...kind,
        stage: "Joined",
        sinceMs: createdMs(node),
        joined: { node: node.metadata.name, atMs: changedAtMs(conditionOf(node, "Ready")) },
      }),
    ),
  ];
  const isUnhealthy = health.status === "Unhealthy";
  const pool: Pool = {
    ...known,
    state: isUnhealthy ? "NotReady" : "Ready",
    problem: isUnhealthy ? "Too many of its nodes are not ready." : undefined,
    limits: { nodes: health.maxSize },
    headroom: { nodes: Math.max(0, health.maxSize - size) },
    launching: countLaunching(launches),
  };
  const message = Object.values(scaleUp?.backoffInfo ?? {}).join(": ") || "Its last scale-up failed.";
  return {
    pools: [pool],
    launches,
    backoffs: isBackingOff ? [{ pool: name, cause: causeOf(message), message, atMs: nowMs }] : [],
  };
}

function parseStatus(text: string) {
  try {
    const read = status.parse(load(text));
    // Go writes `2026-01-02 15:04:05.999999999 +0000 UTC`.
    const atMs = Date.parse(String(read.time).replace(/^(\S+) (\S+) ([+-]\d\d)(\d\d).*/, "$1T$2$3:$4"));
    return Number.isNaN(atMs) ? undefined : { atMs, groups: read.nodeGroups ?? [] };
  } catch {
    return undefined;
  }
}

/** Groups that cannot be read now, with what was last known of them. */
export const unknownGroups = (before: readonly Pool[], problem: string): NodeGroups =>
  only(before.map((pool) => unknownPool(pool, problem)));

/** `text` is Cluster Autoscaler's status, and `before` its groups at the last look. */
export function nodeGroupsOf(text: string, nodes: readonly Node[], before: readonly Pool[], nowMs: number): NodeGroups {
  const read = parseStatus(text);
  if (!read) {
    const problem = "Cluster Autoscaler's status is not the YAML that it writes from version 1.30 on.";
    return only((before.length ? before : [ALL_GROUPS]).map((pool) => unknownPool(pool, problem)));
  }
  // It lists no groups while it starts.
  const groups = read.groups.length
    ? read.groups.map((raw) =>
        readGroup(
          raw,
          nodes,
          before.find(({ name }) => name === raw.name),
          nowMs,
        ),
      )
    : [only(before)];
  const pools = groups.flatMap((each) => each.pools);
  if (nowMs - read.atMs < STALE_AFTER_MS)
    return {
      pools,
      launches: groups.flatMap((each) => each.launches),
      backoffs: groups.flatMap((each) => each.backoffs),
    };
  const problem = `Cluster Autoscaler has not written its status since ${toTimestamp(read.atMs)}.`;
  return only(pools.map((pool) => ({ ...pool, state: "NotReady", problem, launching: undefined })));
}
