import { log, type Services } from "../../clients/services.ts";
import type { Worker } from "../../clients/worker/connect.ts";
import { nodeSlices } from "../../model/api/berth.ts";
import type { InstanceType, Pool } from "../../model/api/capacity.ts";
import type { Node } from "../../model/api/core.ts";
import { AWS_REGION } from "../../model/api/ec2.ts";
import { contentDigestOf } from "../../model/api/meta.ts";
import { messageOf } from "../../model/api/problems.ts";
import { sizeFromEc2 } from "../../scheduling/autoscalers/ec2-sizes.ts";
import { sizesFor } from "../../scheduling/autoscalers/sizes.ts";
import { decodeSlice, firstSliceOf, type StoredSizes } from "../../scheduling/nodes/slices.ts";

const TRUSTED_FOR_MS = 24 * 60 * 60_000;
const RETRY_AFTER_MS = 10 * 60_000;

async function askEc2(region: string): Promise<InstanceType[] | undefined> {
  try {
    const [{ identityThrough }, { describeInstanceTypes }] = await Promise.all([
      import("../../clients/aws/identity.ts"),
      import("../../clients/aws/services/ec2.ts"),
    ]);
    const role = process.env.BERTH_RUNTIME_ROLE;
    const types = await describeInstanceTypes(region, await identityThrough(role ? [role] : [])());
    return types.length ? types.flatMap((type) => sizeFromEc2(type) ?? []) : undefined;
  } catch (error) {
    log.warn("Sizes of node are known only from nodes that were seen", { region, reason: messageOf(error) });
    return undefined;
  }
}

function regionOf({ record }: Worker, nodes: readonly Node[]): string | undefined {
  const labelled = nodes.map(({ metadata }) => metadata.labels?.["topology.kubernetes.io/region"]);
  return [record?.spec.eks?.region, ...labelled, process.env.AWS_REGION].find((each) => AWS_REGION.test(each ?? ""));
}

/** EC2 is asked once a day, and when the pools' requirements change. The answer outlasts a cold start in the NodeSlice. */
export async function readSizes(
  { manager, now }: Services,
  worker: Worker,
  { pools, nodes, isOnEc2 }: { pools: readonly Pool[]; nodes: readonly Node[]; isOnEc2: boolean },
): Promise<StoredSizes> {
  const slice = await manager.get(nodeSlices, { name: firstSliceOf(worker.name) });
  const stored = slice && decodeSlice(slice)?.sizes;
  const region = isOnEc2 ? regionOf(worker, nodes) : undefined;
  const question = contentDigestOf([
    region,
    pools.map(({ requirements, instanceTypes }) => [requirements, instanceTypes]),
  ]);
  const kept = stored?.answered?.question === question ? stored.answered : undefined;
  const lifetimeMs = (found: unknown) => (found ? TRUSTED_FOR_MS / 2 : RETRY_AFTER_MS);
  const isDue = region && !(kept && now() < kept.atMs + TRUSTED_FOR_MS);
  const fromEc2 = isDue
    ? await manager.cache.get(`instance types ${region}`, lifetimeMs, () => askEc2(region))
    : undefined;
  const answered = fromEc2 ? { question, atMs: now() } : kept;
  return { known: sizesFor(pools, nodes, stored?.known ?? [], fromEc2), isComplete: answered !== undefined, answered };
}
