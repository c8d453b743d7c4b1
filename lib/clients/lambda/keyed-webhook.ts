import type { Context } from "aws-lambda";
import { MANAGER } from "../../model/api/names.ts";
import type { RouteName } from "../../model/webhooks/registration.ts";
import type { AdmissionRequest, Answer } from "../../model/webhooks/review.ts";
import { isValidKey } from "../manager/path-keys.ts";
import { type ManagerAccess, settings } from "../services.ts";
import { managerClient } from "./manager.ts";
import { HttpError } from "./on-request.ts";
import { answerReview, type Webhook } from "./on-review.ts";

// Apart from `on-review.ts`, so that a function with only open webhooks loads no client of AWS or Kubernetes.

export interface Caller extends ManagerAccess {
  /** The cluster whose key the request carried. */
  readonly cluster: string;
  readonly context: Context;
}

const READ_DEADLINE_MS = 4000;

/** A webhook that may read the manager. The key is checked before the body is looked at. */
export function keyedWebhook(
  route: RouteName,
  answer: (caller: Caller, request: AdmissionRequest) => Promise<Answer>,
): Webhook {
  return {
    route,
    async serve(event, context) {
      const { cluster = MANAGER, key = "" } = event.pathParameters ?? {};
      const manager = (await managerClient()).with({ deadlineMs: READ_DEADLINE_MS });
      const caller = { manager, parameters: settings().parameters, cluster, context };
      if (!(await isValidKey(caller, route, cluster, key))) throw new HttpError(403, "Wrong path key.");
      return answerReview(event, (request) => answer(caller, request));
    },
  };
}
