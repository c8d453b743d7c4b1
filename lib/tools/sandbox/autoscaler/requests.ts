import * as z from "zod";
import type { KubeClient } from "../../../clients/kube/client.ts";
import { ignoring } from "../../../clients/kube/errors.ts";
import { holds } from "../../../model/api/conditions.ts";
import { objectMeta } from "../../../model/api/meta.ts";
import { type PodSpec, podTemplate } from "../../../model/api/pod.ts";
import { type ProvisioningRequest, podTemplates, provisioningRequests } from "../../../model/api/provisioning.ts";
import { type Machine, type Plan, planFor } from "./plan.ts";
import type { Offer, Source } from "./sources.ts";
import { conditionsFor, launch } from "./writes.ts";

const templates = { ...podTemplates, schema: z.object({ metadata: objectMeta, template: podTemplate }) };

async function podsOf(
  client: KubeClient,
  { metadata: { namespace }, spec }: ProvisioningRequest,
): Promise<PodSpec[] | undefined> {
  const specs: PodSpec[] = [];
  for (const { podTemplateRef, count } of spec.podSets) {
    const found = await client.get(templates, { namespace, name: podTemplateRef.name });
    if (!found) return undefined;
    specs.push(...Array.from({ length: count }, () => found.template.spec));
  }
  return specs;
}

/** Launches all the nodes that a request lacks, or none. Its room is booked in `machines`. */
export async function answer(
  client: KubeClient,
  request: ProvisioningRequest,
  sources: readonly Source[],
  machines: Machine[],
): Promise<void> {
  const specs = await podsOf(client, request);
  if (!specs) return;
  const trial = machines.map((each) => ({ ...each, pods: [...each.pods] }));
  const usable = request.spec.provisioningClassName.startsWith("check-capacity.") ? [] : sources;
  const lacking = new Set<Offer>();
  const planned = (spec: PodSpec): Plan => {
    const plan = planFor(spec, usable, trial, (_, offer) => lacking.has(offer));
    if (plan.kind !== "failed") return plan;
    for (const offer of plan.offers) lacking.add(offer);
    return planned(spec);
  };
  const plans = specs.map(planned);
  const report = async (type: string, message: string) => {
    const conditions = conditionsFor({ Accepted: true, [type]: true }, message);
    if (!holds(request, type))
      await ignoring([404, 409], client.patchStatus(provisioningRequests, request.metadata, { conditions }));
  };
  const found = plans.flatMap((plan) => ("machine" in plan ? plan.machine : []));
  if (found.length < plans.length) {
    if (!holds(request, "Provisioned")) await report("Failed", "The nodes for all its pods cannot be had.");
    return;
  }
  for (const plan of plans) if (plan.kind === "launch") await launch(client, plan.machine);
  machines.splice(0, machines.length, ...trial);
  await report(found.every(({ node }) => node && holds(node, "Ready")) ? "Provisioned" : "Accepted", "");
}
