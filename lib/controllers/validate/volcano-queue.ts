import { isDeepStrictEqual } from "node:util";
import { keyedWebhook } from "../../clients/lambda/keyed-webhook.ts";
import type { Webhook } from "../../clients/lambda/on-review.ts";
import { listServedQueues } from "../../clients/manager/volcano.ts";
import { kubeObject } from "../../model/api/meta.ts";
import { describeProblems } from "../../model/api/problems.ts";
import { DEFAULT_QUEUE, type Queue, volcanoQueues } from "../../model/api/volcano.ts";
import { type AdmissionRequest, type Answer, allow, deny } from "../../model/webhooks/review.ts";
import { QUOTA_FIELDS, writtenQuota } from "../../scheduling/volcano/quota-fields.ts";
import { builtInQueue, nameOf, parentNameOf, QueueTree } from "../../scheduling/volcano/tree.ts";
import {
  deletionProblem,
  hierarchyOf,
  hierarchyProblems,
  ignoredFieldWarnings,
  nestingProblems,
  placeProblems,
  quotaProblems,
  rootProblems,
} from "./volcano-problems.ts";

const MAX_PROBLEMS_SHOWN = 5;

const quotasOf = (queue: Queue) => QUOTA_FIELDS.map((field) => writtenQuota(queue, field));

/** An update answers only for what it changes, so that a Queue can always be closed or repaired. */
function problemsOf(tree: QueueTree, queue: Queue, before: Queue | undefined): string[] {
  const changes = (part: (queue: Queue) => unknown) => !before || !isDeepStrictEqual(part(before), part(queue));
  const [moves, resizes] = [changes(parentNameOf), changes(quotasOf)];
  const own = [
    ...rootProblems(queue),
    ...(resizes ? quotaProblems(queue) : []),
    ...(changes(hierarchyOf) ? hierarchyProblems(queue, tree.queues) : []),
    ...(moves && queue !== tree.root ? placeProblems(tree, queue) : []),
  ];
  return own.length || !(moves || resizes) ? own : nestingProblems(tree, queue);
}

function closureWarnings(tree: QueueTree, queue: Queue): string[] {
  const closer = tree.closerOf(queue);
  return closer && closer !== queue ? [`Queue ${nameOf(queue)} stays closed while ${nameOf(closer)} is.`] : [];
}

/** The status is Berth's own, so it is never a reason to refuse. */
const withoutStatus = (object: AdmissionRequest["object"]) =>
  volcanoQueues.schema.safeParse(object && { ...object, status: undefined });

/** Judges a write against the Queues that are stored. */
export function validateQueue(request: AdmissionRequest, stored: readonly Queue[]): Answer {
  if (request.operation === "CONNECT") return deny("Invalid operation CONNECT: expected CREATE, UPDATE or DELETE.");
  if (request.operation === "DELETE") {
    const name = request.name || kubeObject.safeParse(request.oldObject).data?.metadata.name;
    const problem = name ? deletionProblem(new QueueTree(stored), name) : "The request names no Queue.";
    return problem ? deny(problem) : allow;
  }
  const parsed = withoutStatus(request.object);
  if (!parsed.success) return deny(`Invalid Queue: ${describeProblems(parsed.error)}`);
  const queue = parsed.data;
  const tree = new QueueTree([builtInQueue(DEFAULT_QUEUE), ...stored, queue]);
  const problems = problemsOf(tree, queue, withoutStatus(request.oldObject).data);
  if (problems.length) return deny(`Queue ${nameOf(queue)}: ${problems.slice(0, MAX_PROBLEMS_SHOWN).join(" ")}`);
  return { allowed: true, warnings: [...ignoredFieldWarnings(queue), ...closureWarnings(tree, queue)] };
}

export const validateQueueWebhook: Webhook = keyedWebhook("validateQueue", async ({ manager }, request) => {
  const stored = await listServedQueues(manager);
  return stored ? validateQueue(request, stored.items) : allow;
});
