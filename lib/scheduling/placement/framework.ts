import { messageOf } from "../../model/api/problems.ts";
import type { Cluster, Cycle, Plugin, Point } from "./plugin.ts";
import type { Profile } from "./profile.ts";
import { type FilterStatus, success, unschedulable } from "./status.ts";

/** A plugin that has been set up. It is the same object at every point of its profile. */
export interface Step {
  readonly plugin: Plugin;
  readonly settings: unknown;
}

export type Framework = Readonly<Record<Point, readonly Step[]>>;

/** What one cycle made of one cluster. */
export interface Verdict {
  readonly cluster: Cluster;
  status: FilterStatus;
  /** The plugin that gave a status other than success. */
  plugin: string | undefined;
  /** Also true where `status` is `noRoom`. */
  isLastResort: boolean;
  /** One for each scorer, once it has been scored. */
  scores: number[];
}

const failure = (plugin: Plugin, error: unknown): string => `plugin ${plugin.name} failed: ${messageOf(error)}`;

function guarded<T>(plugin: Plugin, hook: () => T): T {
  try {
    return hook();
  } catch (error) {
    throw new Error(failure(plugin, error), { cause: error });
  }
}

function wrongAnswer(point: Point, answer: unknown): Error {
  if (!(answer instanceof Promise)) return new Error(`${point} may not return ${JSON.stringify(answer)}`);
  answer.catch(() => undefined); // Left unhandled, its rejection would end the function for every job.
  return new Error(`${point} may not be async`);
}

/** Sets up each of the profile's plugins once. Throws if one refuses its arguments. */
export function createFramework(profile: Profile): Framework {
  const steps = new Map<Plugin, Step>();
  const setUp = (plugin: Plugin): Step => {
    const step = steps.get(plugin) ?? {
      plugin,
      settings: guarded(plugin, () => plugin.setUp?.(profile.argumentsOf(plugin.name))),
    };
    steps.set(plugin, step);
    return step;
  };
  const at = (point: Point) => profile.pluginsAt(point).map(setUp);
  return {
    postBatch: at("postBatch"),
    preFilter: at("preFilter"),
    filter: at("filter"),
    preScore: at("preScore"),
    score: at("score"),
  };
}

export function batchLimit(framework: Framework, cycle: Cycle): number {
  const limits = framework.postBatch.map(({ plugin, settings }) =>
    guarded(plugin, () => {
      const answer = plugin.postBatch?.(cycle, settings);
      if (typeof answer === "number" && Number.isInteger(answer)) return answer < 0 ? Infinity : answer;
      if (typeof answer === "object" && answer.kind === "skip") return Infinity;
      throw wrongAnswer("postBatch", answer);
    }),
  );
  return Math.min(...limits);
}

/** Runs the step before `point`, and gives the plugins at `point` that did not ask to be skipped. */
export function prepare(framework: Framework, point: "filter" | "score", cycle: Cycle): Step[] {
  const before = point === "filter" ? "preFilter" : "preScore";
  const skipped = framework[before].filter(({ plugin, settings }) =>
    guarded(plugin, () => {
      const answer = plugin[before]?.(cycle, settings);
      if (answer?.kind !== "skip" && answer?.kind !== "success") throw wrongAnswer(before, answer);
      return answer.kind === "skip";
    }),
  );
  return framework[point].filter((step) => !skipped.includes(step));
}

function settle(verdict: Verdict, plugin: Plugin, status: FilterStatus): Verdict {
  verdict.status = status;
  verdict.plugin = plugin.name;
  return verdict;
}

/** Lack of room does not end the chain, since a later filter may show that room would not help. */
export function filterCluster(filters: readonly Step[], cycle: Cycle, cluster: Cluster): Verdict {
  const verdict: Verdict = { cluster, status: success, plugin: undefined, isLastResort: false, scores: [] };
  for (const { plugin, settings } of filters) {
    try {
      const status = plugin.filter?.(cycle, cluster, settings);
      switch (status?.kind) {
        case "success":
          break;
        case "unschedulable":
        case "alreadySelected":
          return settle(verdict, plugin, status);
        case "noRoom":
        case "lastResort":
          verdict.isLastResort ||= status.kind === "lastResort";
          if (verdict.status.kind !== "noRoom") settle(verdict, plugin, status);
          break;
        default:
          throw wrongAnswer("filter", status);
      }
    } catch (error) {
      return settle(verdict, plugin, unschedulable(failure(plugin, error)));
    }
  }
  return verdict;
}

/** Fills in the verdict's scores, or rules its cluster out. */
export function scoreCluster(scorers: readonly Step[], cycle: Cycle, verdict: Verdict): Verdict {
  for (const { plugin, settings } of scorers) {
    try {
      const answer = plugin.score?.(cycle, verdict.cluster, settings);
      if (typeof answer === "object" && answer.kind === "unschedulable") return settle(verdict, plugin, answer);
      if (typeof answer !== "number") throw wrongAnswer("score", answer);
      if (!Number.isFinite(answer)) throw new Error(`score may not return ${answer}`);
      verdict.scores.push(answer + 0); // Turns -0 into 0.
    } catch (error) {
      return settle(verdict, plugin, unschedulable(failure(plugin, error)));
    }
  }
  return verdict;
}
