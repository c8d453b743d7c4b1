import { setMaxListeners } from "node:events";
import { all } from "../../clients/async.ts";
import { isAllowed } from "../../clients/kube/access.ts";
import type { KubeClient, ListOptions } from "../../clients/kube/client.ts";
import { ignoring, isRefusal, type Refused } from "../../clients/kube/errors.ts";
import { Mirror } from "../../clients/kube/mirror.ts";
import { readInfo } from "../../clients/manager/info.ts";
import type { ExplainAnswer } from "../../controllers/explain/protocol.ts";
import { historyRequests, nodeSlices, workerClusters } from "../../model/api/berth.ts";
import { budgets } from "../../model/api/budget.ts";
import { configMaps, limitRanges, runtimeClasses } from "../../model/api/core.ts";
import { DEFINITION_KINDS, definitionsFrom, isReadInOwnNamespace } from "../../model/api/definitions.ts";
import { type LocalQueue, localQueues, topologies } from "../../model/api/kueue.ts";
import { displayName, type KubeObject, type Resource } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { workloadOutlines } from "../../model/api/outline.ts";
import { parseParameters } from "../../model/api/parameters.ts";
import { messageOf } from "../../model/api/problems.ts";
import { quotaWindows } from "../../model/api/quota-window.ts";
import type { Workload } from "../../model/api/workload.ts";
import { isIn, UNFINISHED } from "../../model/workload/phase.ts";
import { stored } from "../../model/workload/stored-state.ts";
import { Catalog } from "../../scheduling/admission/catalog.ts";
import { CatalogWithoutNodes, type Past } from "../../scheduling/reports/assessment.ts";
import { askAbout, askHistory, HistoryDenied } from "./history.ts";

export interface Scope {
  /** What is read if the user may not read the whole manager. Undefined is nothing less than that. */
  readonly namespace: string | undefined;
  /** Finished Workloads to read too: all of `namespace`, those that finish there from now on, or the last day's of the whole manager. */
  readonly finished?: "inNamespace" | "fromNow" | "recent" | undefined;
  /** The UIDs of the only jobs whose unfinished Workloads are read. */
  readonly jobUids?: readonly string[] | undefined;
}

/** As much of the manager as the user may read. */
export interface FleetSource {
  /** Undefined if the user may not read all that admission does. */
  readonly catalog: Catalog | undefined;
  /** Their outlines. */
  readonly workloads: readonly Workload[];
  readonly localQueues: readonly LocalQueue[];
  /** What could not be read, and what follows from that. */
  readonly gaps: readonly string[];
  /** How long jobs take, by the history as of the last minute. It is asked only while a job waits. */
  past(): Promise<Past>;
  /**
   * Asks Berth about the namespace's jobs, or about one, for a user who has no catalog. Absent if the user may not.
   * It gives undefined if Berth does not answer, and `gaps` then says so.
   */
  readonly ask?: ((workload?: string) => Promise<ExplainAnswer | undefined>) | undefined;
  /** Whether the user has no catalog, and Berth has made up for that. */
  readonly isHelped: boolean;
  /** Whether the user may list no LocalQueues at all. */
  readonly lacksQueues: boolean;
  /** Rejects unless the manager answers now. A watch does not tell a silent manager from a quiet one. */
  ping(): Promise<void>;
  /** Keeps it current until `stop`, and rejects if it cannot. */
  follow(stop: AbortSignal, onChange: () => void): Promise<void>;
}

/** These only adjust what a job is charged or where a gang fits, so the engine's answers are worth having without them. */
const DISPENSABLE: readonly Resource[] = [limitRanges, runtimeClasses, configMaps, nodeSlices, budgets, quotaWindows];

const PING_DEADLINE_MS = 5000;
const REREAD_DURATIONS_MS = 60_000;
const RECENT_SECONDS = 24 * 3600;
const CLOCK_SKEW_SECONDS = 600;

type Denied = Map<Resource, Refused>;

const valuesOf = <T extends KubeObject>(mirror: Mirror<T> | undefined): T[] => [...(mirror?.objects.values() ?? [])];

/** Undefined if it is forbidden, or one of Berth's own kinds on a manager that has only Kueue's. */
async function load<T extends KubeObject>(mirror: Mirror<T>, denied: Denied): Promise<Mirror<T> | undefined> {
  const { kind, group } = mirror.resource;
  try {
    await mirror.load();
    return mirror;
  } catch (error) {
    if (!isRefusal(error, 403, 404)) throw error;
    if (error.status === 403) denied.set(mirror.resource, error);
    else if (group !== workerClusters.group) {
      const message = `${error.cluster} serves no ${kind}, so it is no manager. Choose another with --context.`;
      throw new Error(message, { cause: error });
    }
    return undefined;
  }
}

function gapsOf(denied: Denied, isWhole: boolean, isHelped: boolean, mirrors: readonly Mirror<KubeObject>[]): string[] {
  const kinds = [...denied.keys()].map(({ plural }) => plural).sort();
  const named = kinds.length > 4 ? "the whole manager" : `${kinds.join(", ")} across the manager`;
  const consequence = isWhole
    ? "so figures may differ from admission's own"
    : isHelped
      ? "so there are no quotas or clusters"
      : "so there are no positions, quotas or clusters, and each reason is the last that admission stored";
  const unreadable = mirrors.flatMap(({ unreadable, resource }) =>
    [...unreadable.values()].map(
      ({ metadata, problem }) => `${resource.kind} ${displayName(metadata)} is unreadable and left out: ${problem}`,
    ),
  );
  return [...(kinds.length ? [`You may not read ${named}, ${consequence}.`] : []), ...unreadable];
}

/** An error that it words itself has the manager's refusal as its cause. */
export async function openFleet(manager: KubeClient, { namespace, finished, jobUids }: Scope): Promise<FleetSource> {
  const info = await ignoring([403], readInfo(manager));
  const parameters = parseParameters(info ? { namespace: info.namespace, origin: info.origin } : {});
  const denied: Denied = new Map();
  const open = <T extends KubeObject>(resource: Resource<T>, options?: ListOptions) =>
    load(new Mirror(manager, resource, options), denied);
  const widest = async (labelSelector: string) =>
    (await open(workloadOutlines, { labelSelector })) ??
    (namespace ? open(workloadOutlines, { namespace, labelSelector }) : undefined);
  async function openFinished() {
    const inLast = (seconds: number) => `${MARK.finished}>${Math.floor(Date.now() / 1000) - seconds}`;
    if (finished === "recent") return widest(inLast(RECENT_SECONDS));
    const labelSelector = finished === "fromNow" ? inLast(CLOCK_SKEW_SECONDS) : MARK.finished;
    return finished && open(workloadOutlines, { namespace, labelSelector });
  }

  const [current, ended, definitions] = await all([
    widest(jobUids ? `${UNFINISHED},${KUEUE.jobUid} in (${jobUids.join()})` : UNFINISHED),
    openFinished(),
    all(
      DEFINITION_KINDS.map((each) => open(each, isReadInOwnNamespace(each) ? { namespace: parameters.namespace } : {})),
    ),
  ]);
  if (!current) {
    const message = namespace
      ? `You may not list Workloads in namespace ${namespace}. Pass -n with your own, or ask for that right.`
      : "You may not list Workloads in all namespaces. Pass -n with your own.";
    throw new Error(message, { cause: denied.get(workloadOutlines) });
  }
  const UsersCatalog = denied.has(nodeSlices) ? CatalogWithoutNodes : Catalog;
  // Roles that were written before there were NodeSlices lack nothing while there is no Topology.
  if (!definitions.some((each) => each?.resource === topologies && each.objects.size)) denied.delete(nodeSlices);
  // The same goes for Budgets and QuotaWindows, until a job is seen to wait for one.
  const codes = new Set(valuesOf(current).map((each) => stored.waiting.read(each).code));
  if (!codes.has("OverBudget")) denied.delete(budgets);
  if (!codes.has("OutlastsWindow")) denied.delete(quotaWindows);
  const isWhole = [...denied.keys()].every((resource) => DISPENSABLE.includes(resource));
  const ownQueues = isWhole ? undefined : await open(localQueues, { namespace });
  const mirrors = [current, ended, ownQueues, ...(isWhole ? definitions : [])].filter((each) => each !== undefined);
  const objectsOf = (resource: Resource) => valuesOf(definitions.find((each) => each?.resource === resource));
  const mayAsk =
    !isWhole &&
    info &&
    namespace &&
    (await isAllowed(manager, {
      verb: "create",
      group: historyRequests.group,
      resource: historyRequests.plural,
      namespace,
    }));
  let unanswered: string | undefined;
  const isHelped = () => Boolean(mayAsk) && !unanswered;
  async function ask(workload?: string): Promise<ExplainAnswer | undefined> {
    try {
      const answer = await askAbout(manager, namespace, "/explain", { workload });
      unanswered = undefined;
      return answer as ExplainAnswer;
    } catch (error) {
      unanswered = `Berth's API gave no positions or advice: ${messageOf(error)}`;
      return undefined;
    }
  }
  let catalog: Catalog | undefined;
  const currentCatalog = () => {
    catalog ??= isWhole ? new UsersCatalog(definitionsFrom(objectsOf), parameters) : undefined;
    return catalog;
  };

  return {
    get catalog() {
      return currentCatalog();
    },
    get workloads() {
      // For a moment, one that has just finished is in both.
      return [...valuesOf(current).filter(({ metadata }) => !ended?.objects.has(metadata.uid)), ...valuesOf(ended)];
    },
    get localQueues() {
      return currentCatalog()?.definitions.localQueues ?? valuesOf(ownQueues);
    },
    get gaps() {
      return [...gapsOf(denied, isWhole, isHelped(), mirrors), ...(unanswered ? [unanswered] : [])];
    },
    ask: mayAsk ? ask : undefined,
    get isHelped() {
      return isHelped();
    },
    lacksQueues: !isWhole && !ownQueues,
    async ping() {
      await manager.with({ deadlineMs: PING_DEADLINE_MS }).json("GET", "/version");
    },
    async past() {
      if (!isWhole || !valuesOf(current).some((each) => isIn(each, "Pending"))) return {};
      const namespaces = [...new Set(valuesOf(current).map(({ metadata }) => metadata.namespace ?? ""))];
      const ask = async (scope?: string) =>
        (await askHistory(manager, scope, { want: "durations", namespaces })).durations;
      const read = () =>
        ask()
          .catch((error: unknown) => (error instanceof HistoryDenied && namespace ? ask(namespace) : undefined))
          .catch(() => undefined);
      return { durations: await manager.cache.get("durations", REREAD_DURATIONS_MS, read) };
    },
    async follow(stop, onChange) {
      const failed = new AbortController();
      const signal = AbortSignal.any([stop, failed.signal]);
      setMaxListeners(0, signal);
      const changed = (resource: Resource) => () => {
        if (resource !== workloadOutlines) catalog = undefined;
        onChange();
      };
      await all(mirrors.map((each) => each.follow(signal, changed(each.resource)).finally(() => failed.abort())));
    },
  };
}
