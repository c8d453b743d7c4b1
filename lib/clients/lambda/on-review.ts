import type { Context } from "aws-lambda";
import { ROUTES, type RouteName } from "../../model/webhooks/registration.ts";
import { type AdmissionRequest, type Answer, admissionReview, replyTo } from "../../model/webhooks/review.ts";
import { isRouteProbe, ROUTE_PROBE_WARNING } from "../kube/probe.ts";
import { HttpError, type HttpEvent, type HttpHandler, onRequest, parseBody } from "./on-request.ts";

/** Answers the AdmissionReviews of one route. */
export interface Webhook {
  readonly route: RouteName;
  serve(event: HttpEvent, context: Context): Promise<object>;
}

export async function answerReview(event: HttpEvent, answer: (request: AdmissionRequest) => Answer | Promise<Answer>) {
  const review = parseBody(event, "AdmissionReview", admissionReview);
  if (isRouteProbe(review.request)) return replyTo(review, { allowed: true, warnings: [ROUTE_PROBE_WARNING] });
  return replyTo(review, await answer(review.request));
}

/** A webhook that answers from the request alone, and so needs no key. */
export function openWebhook(route: RouteName, answer: (request: AdmissionRequest) => Answer): Webhook {
  return { route, serve: (event) => answerReview(event, answer) };
}

export function onReview(...webhooks: readonly Webhook[]): HttpHandler {
  return onRequest((event, context) => {
    const webhook = webhooks.find(({ route }) => event.routeKey === `POST ${ROUTES[route].path}`);
    if (!webhook) throw new HttpError(404, "This function does not serve that route.");
    return webhook.serve(event, context);
  });
}
