import type { ResourceFlavor } from "../../model/api/kueue.ts";
import { untoleratedTaint } from "../../model/api/pod.ts";
import { meetsRequirement } from "../../model/api/selector.ts";
import { whyLevelsUnsuited } from "../../model/topology/request.ts";
import type { WaitReason } from "../../model/workload/wait-reason.ts";
import type { Assignment, PodSetDemand, Snapshot } from "../admission/model.ts";
import { accountOf } from "./quota.ts";
import type { Account, Claim, Queue } from "./tree.ts";

export interface Option {
  readonly flavor: string;
  readonly claim: Claim;
}

/** What one pod set asks of one resource group. One flavor must serve all of it. */
export interface Need {
  readonly podSet: PodSetDemand;
  /** The flavors that suit its pods, in the queue's order. */
  readonly options: readonly Option[];
}

export interface Request {
  readonly podSets: readonly PodSetDemand[];
  readonly needs: readonly Need[];
  /** Why the queue cannot serve it, whatever its quota. */
  readonly mismatch?: WaitReason;
}

/** Of the pod's selectors, only the keys that the flavor sets are compared. */
function whyUnsuited(podSet: PodSetDemand, flavor: ResourceFlavor | undefined): string | undefined {
  if (!flavor) return "does not exist";
  const { nodeLabels, nodeTaints, tolerations = [] } = flavor.spec;
  const taint = nodeTaints && untoleratedTaint(nodeTaints, [...podSet.tolerations, ...tolerations]);
  if (taint) return `has the taint ${taint.key}, which the pods do not tolerate`;
  if (!nodeLabels) return undefined;
  for (const [key, wanted] of Object.entries(podSet.nodeSelector)) {
    if (Object.hasOwn(nodeLabels, key) && nodeLabels[key] !== wanted) {
      return `has ${key}=${nodeLabels[key]}, but the pods select ${wanted}`;
    }
  }
  const matches = podSet.nodeTerms.some(({ matchExpressions = [] }) =>
    matchExpressions.every((each) => !Object.hasOwn(nodeLabels, each.key) || meetsRequirement(nodeLabels, each)),
  );
  return matches || !podSet.nodeTerms.length ? undefined : "does not match the pods' node affinity";
}

interface Group {
  readonly resources: readonly string[];
  readonly flavors: readonly { readonly name: string; readonly accounts: readonly Account[] }[];
}

const knownGroups = new WeakMap<Queue, readonly Group[]>();

function groupsOf(queue: Queue): readonly Group[] {
  const known = knownGroups.get(queue);
  if (known) return known;
  const covered = new Set<string>();
  const groups = (queue.spec.resourceGroups ?? []).map(({ coveredResources, flavors }) => {
    const resources = [...new Set(coveredResources).difference(covered)];
    for (const resource of resources) covered.add(resource);
    const accountsIn = (flavor: string) => resources.map((resource) => accountOf(queue.node, flavor, resource));
    return { resources, flavors: flavors.map(({ name }) => ({ name, accounts: accountsIn(name) })) };
  });
  knownGroups.set(queue, groups);
  return groups;
}

function chargeOf({ charged, count }: PodSetDemand, resource: string): bigint | undefined {
  const each = resource === "pods" ? 1n : charged[resource];
  if (typeof each !== "bigint") return undefined;
  return count === 1 ? each : each * BigInt(count);
}

export type FlavorCatalog = Pick<Snapshot, "flavors" | "topologies">;

const NO_TOPOLOGY = "has no topologyName, and the pods ask for a topology";

const topologyOf = (flavor: string, { flavors }: FlavorCatalog) => flavors.get(flavor)?.spec.topologyName;

/** Pods that ask for a topology take a flavor without one only in a resource group that has no other kind. */
function whyPassedOver(flavor: string, group: Group, podSet: PodSetDemand, catalog: FlavorCatalog): string | undefined {
  if (podSet.onlyFlavors && !podSet.onlyFlavors.includes(flavor)) return "is not the one that its other pods have";
  if (podSet.isElastic && topologyOf(flavor, catalog)) return "has a topologyName, and the job is elastic";
  const unsuited = whyUnsuited(podSet, catalog.flavors.get(flavor));
  if (unsuited || !podSet.topology) return unsuited;
  const name = topologyOf(flavor, catalog);
  if (name) return whyLevelsUnsuited(podSet.topology, catalog.topologies.get(name) ?? []);
  return group.flavors.some((each) => topologyOf(each.name, catalog)) ? NO_TOPOLOGY : undefined;
}

function optionsIn(group: Group, podSet: PodSetDemand, catalog: FlavorCatalog): Option[] {
  const options: Option[] = [];
  for (const { name, accounts } of group.flavors) {
    if (whyPassedOver(name, group, podSet, catalog)) continue;
    const claim: Claim[number][] = [];
    for (const account of accounts) {
      const amount = chargeOf(podSet, account.resource);
      if (amount !== undefined) claim.push({ account, amount });
    }
    options.push({ flavor: name, claim });
  }
  if (podSet.topology || options.length < 2) return options;
  // Flavors with a topology are kept for the pods that ask for one, unless no other suits.
  const plain = options.filter(({ flavor }) => !topologyOf(flavor, catalog));
  return plain.length ? plain : options;
}

export function requestOf(queue: Queue, podSets: readonly PodSetDemand[], catalog: FlavorCatalog): Request {
  const groups = groupsOf(queue);
  const needs: Need[] = [];
  for (const podSet of podSets) {
    for (const resource of Object.keys(podSet.charged)) {
      if (groups.some(({ resources }) => resources.includes(resource)) || !chargeOf(podSet, resource)) continue;
      if (podSet.incidental?.includes(resource)) continue;
      return { podSets, needs: [], mismatch: { code: "ResourceNotCovered", queue: queue.name, resource } };
    }
    for (const group of groups) {
      if (group.resources.every((resource) => chargeOf(podSet, resource) === undefined)) continue;
      const options = optionsIn(group, podSet, catalog);
      if (!options.length) {
        const problems = group.flavors.map(({ name }) => ({
          name,
          problem: whyPassedOver(name, group, podSet, catalog) ?? "",
        }));
        const mismatch: WaitReason = {
          code: "NoSuitableFlavor",
          queue: queue.name,
          podSet: podSet.name,
          flavors: problems,
        };
        return { podSets, needs: [], mismatch };
      }
      needs.push({ podSet, options });
    }
  }
  return { podSets, needs };
}

/** `chosen` has an option for each need. */
export function assignmentOf({ podSets, needs }: Request, chosen: readonly Option[]): Assignment {
  return podSets.map((podSet) => {
    const flavors: Record<string, string> = {};
    const usage: Record<string, bigint> = {};
    chosen.forEach(({ flavor, claim }, at) => {
      if (needs[at]?.podSet !== podSet) return;
      for (const { account, amount } of claim) {
        flavors[account.resource] = flavor;
        usage[account.resource] = amount;
      }
    });
    return { name: podSet.name, count: podSet.count, flavors, usage };
  });
}
