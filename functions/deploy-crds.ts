import * as z from "zod";
import { onInvocation } from "../lib/clients/lambda/on-event.ts";
import { action, connectInstaller, runAction } from "../lib/controllers/deploy-crds/actions.ts";
import { answerable, serveCustomResource } from "../lib/controllers/deploy-crds/custom-resource.ts";

const onCustomResource = onInvocation(answerable, (event, context) =>
  serveCustomResource(event, context.getRemainingTimeInMillis(), connectInstaller),
);

const onAction = onInvocation(action, (request) => runAction(request, connectInstaller));

const fromCloudFormation = z.object({ ResponseURL: z.string() });

export const handler: typeof onAction = (event, context) =>
  (fromCloudFormation.safeParse(event).success ? onCustomResource : onAction)(event, context);
