import * as z from "zod";
import { type Condition, conditionOf, type Verdict, withVerdicts } from "../api/conditions.ts";
import type { Workload, WorkloadStatus } from "../api/kueue/workload.ts";
import { MARK } from "../api/names.ts";
import { withValueAt } from "../jobs/field-path.ts";

// The one codec for what Berth keeps on a Workload beyond Kueue's fields. Most of it is in conditions, because only they
// change in the same write as the status that they describe.
//
// Format 2 adds to format 1 and re-encodes nothing: during a deploy, functions of two releases write the same Workloads.

export const OWN_CONDITION = {
  reservation: "berth.dev/Reservation",
  ended: "berth.dev/Ended",
  preempting: "berth.dev/Preempting",
  leftCluster: "berth.dev/LeftCluster",
  refused: "berth.dev/Refused",
  /** Since format 2. */
  declined: "berth.dev/Declined",
} as const;

interface Field<Read, Written = Read> {
  read(workload: Workload): Read | undefined;
  /** Undefined removes it. */
  write(workload: Workload, value: Written | undefined, nowMs: number): Workload;
}

function inCondition<Read, Written = Read>(
  type: string,
  decode: (condition: Condition) => Read | undefined,
  encode: (value: Written) => Omit<Verdict, "type">,
): Field<Read, Written> {
  return {
    read(workload) {
      const condition = conditionOf(workload, type);
      return condition && decode(condition);
    },
    write: (workload, value, nowMs) =>
      value === undefined
        ? withoutConditions(workload, type)
        : withConditions(workload, nowMs, { type, ...encode(value) }),
  };
}

/** For a value whose time is that of its last write. */
const restamped = <Read, Written>(field: Field<Read, Written>): Field<Read, Written> => ({
  read: field.read,
  write: (workload, value, nowMs) => field.write(field.write(workload, undefined, nowMs), value, nowMs),
});

export const withStatus = (workload: Workload, status: WorkloadStatus): Workload => ({
  ...workload,
  status: { ...workload.status, ...status },
});

export function withConditions(workload: Workload, nowMs: number, ...verdicts: readonly Verdict[]): Workload {
  const conditions = withVerdicts(workload.status?.conditions, verdicts, nowMs, workload.metadata.generation);
  return withStatus(workload, { conditions });
}

export function withoutConditions(workload: Workload, ...types: readonly string[]): Workload {
  return withStatus(workload, { conditions: workload.status?.conditions?.filter(({ type }) => !types.includes(type)) });
}

/** By cluster, that cluster's own words. They are shown, never interpreted. */
export type ByCluster = ReadonlyMap<string, string>;

const MAX_WORDS_LENGTH = 350;

const encodeByCluster = (words: ByCluster): string =>
  [...words]
    .map(([cluster, why]) => `${cluster}: ${why.replaceAll(/\s+/g, " ").slice(0, MAX_WORDS_LENGTH)}`)
    .join("\n");

function decodeLine(line: string): [cluster: string, why: string] {
  const at = line.indexOf(": ");
  return at < 0 ? [line, ""] : [line.slice(0, at), line.slice(at + 2)];
}

const decodeByCluster = (text: string): ByCluster => new Map(text.split("\n").map(decodeLine));

/** How a job ended. `reason` is that of the condition `Finished`. */
export interface Ending {
  readonly reason: string;
  readonly message: string;
}

export interface Departure {
  readonly cluster: string;
  readonly reason: string;
  readonly atMs: number;
}

/** Format 1 has declined offers only in the message of the MultiKueue check, a line for each. */
const FORMAT_1_DECLINED = "It waits in the queue of ";

const declined = inCondition<ByCluster>(
  OWN_CONDITION.declined,
  ({ message }) => decodeByCluster(message),
  (words) => ({ holds: true, reason: "OfferStands", message: encodeByCluster(words) }),
);

const missingByCluster = z.record(z.string(), z.array(z.string()));

export const stored = {
  /** The id of its last reservation, which copies are stamped with, and the reason why it ended if it has. */
  reservation: inCondition<{ id: string; endedBy?: string | undefined }>(
    OWN_CONDITION.reservation,
    ({ status, reason, message }) => ({ id: message, endedBy: status === "True" ? undefined : reason }),
    ({ id, endedBy }) => ({ holds: endedBy === undefined, reason: endedBy ?? "Reserved", message: id }),
  ),

  /** Its job has ended, and it keeps its quota only until the last pods are gone. */
  ending: inCondition<Ending & { atMs: number }, Ending>(
    OWN_CONDITION.ended,
    ({ reason, message, lastTransitionTime }) => ({ reason, message, atMs: Date.parse(lastTransitionTime) }),
    ({ reason, message }) => ({ holds: true, reason, message }),
  ),

  /** It has chosen victims, and stays at the head of its queue. */
  preempting: inCondition<{ sinceMs: number }, true>(
    OWN_CONDITION.preempting,
    ({ status, lastTransitionTime }) => (status === "True" ? { sinceMs: Date.parse(lastTransitionTime) } : undefined),
    () => ({ holds: true, reason: "VictimsChosen", message: "It stays first in its queue." }),
  ),

  /** The last cluster that ran it, and why it left. */
  departure: restamped(
    inCondition<Departure, Omit<Departure, "atMs"> & { message: string }>(
      OWN_CONDITION.leftCluster,
      ({ status, reason, message, lastTransitionTime }) =>
        status === "True"
          ? { cluster: decodeLine(message)[0], reason, atMs: Date.parse(lastTransitionTime) }
          : undefined,
      ({ cluster, reason, message }) => ({ holds: true, reason, message: `${cluster}: ${message}` }),
    ),
  ),

  /** The clusters that refused its copy, and when the last did. */
  refusals: restamped(
    inCondition<{ byCluster: ByCluster; atMs: number }, ByCluster>(
      OWN_CONDITION.refused,
      ({ message, lastTransitionTime }) => ({
        byCluster: decodeByCluster(message),
        atMs: Date.parse(lastTransitionTime),
      }),
      (words) => ({ holds: true, reason: "CopyRefused", message: encodeByCluster(words) }),
    ),
  ),

  /** The workers in whose own Kueue it waits, each of which has declined it for now. */
  declined: {
    read(workload: Workload): ByCluster | undefined {
      const shown = workload.status?.admissionChecks?.find(({ message }) => message.startsWith(FORMAT_1_DECLINED));
      return declined.read(workload) ?? (shown && decodeByCluster(shown.message.replaceAll(FORMAT_1_DECLINED, "")));
    },
    write(workload: Workload, offers: { check: string; byCluster: ByCluster } | undefined, nowMs: number): Workload {
      const message = [...(offers?.byCluster ?? [])].map(([cluster, why]) => `${FORMAT_1_DECLINED}${cluster}: ${why}`);
      const admissionChecks = workload.status?.admissionChecks?.map((check) =>
        check.name === offers?.check || check.message.startsWith(FORMAT_1_DECLINED)
          ? { ...check, message: message.join("\n") }
          : check,
      );
      return declined.write(withStatus(workload, { admissionChecks }), offers?.byCluster, nowMs);
    },
  },

  /** For each cluster, the objects that its job needs and that were not there, such as "Secret research/token". */
  missingObjects: {
    read({ metadata }: Workload): Readonly<Record<string, readonly string[]>> {
      const text = metadata.annotations?.[MARK.missing];
      try {
        return text ? missingByCluster.parse(JSON.parse(text)) : {};
      } catch {
        return {}; // Dispatch checks again before it makes a copy.
      }
    },
    write(workload: Workload, missing: Readonly<Record<string, readonly string[]>>): Workload {
      const text = Object.keys(missing).length ? JSON.stringify(missing) : undefined;
      return withValueAt(workload, ["metadata", "annotations", MARK.missing], text);
    },
  },
};

/** The Workload as Kueue would have it. */
export const withoutStoredState = (workload: Workload): Workload =>
  withoutConditions(workload, ...Object.values(OWN_CONDITION));
