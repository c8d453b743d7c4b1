import type { Queue } from "../../model/api/volcano.ts";
import { quotaOf } from "./quota-fields.ts";
import { nameOf, type QueueTree } from "./tree.ts";

/** A queue's part of one resource, with that of the queues below it. `guarantee` is part of `deserved`. */
export interface Share {
  readonly deserved: bigint;
  readonly guarantee: bigint;
}

const least = (a: bigint, b: bigint) => (a < b ? a : b);
const greatest = (a: bigint, b: bigint) => (a > b ? a : b);
export const sum = (amounts: readonly bigint[]): bigint => amounts.reduce((a, b) => a + b, 0n);

/** Meets the smallest claims first and splits the rest evenly, so that an outsized claim cuts only its equals. */
function ration(budget: bigint, claims: readonly bigint[]): bigint[] {
  const granted = claims.map(() => 0n);
  const ascending = [...claims.entries()].sort(([, a], [, b]) => Number(a - b));
  let left = budget;
  for (const [served, [index, claim]] of ascending.entries()) {
    const part = least(claim, left / BigInt(claims.length - served));
    granted[index] = part;
    left -= part;
  }
  return granted;
}

function claimOf(queue: Queue, resource: string): Share {
  const guarantee = quotaOf(queue, "guarantee")[resource] ?? 0n;
  const deserved = greatest(quotaOf(queue, "deserved")[resource] ?? 0n, guarantee);
  const capability = quotaOf(queue, "capability")[resource] ?? deserved;
  return { deserved: least(deserved, capability), guarantee: least(guarantee, capability) };
}

/** Hands `pool` down the tree, guarantees first. Siblings never get more than their parent has. */
export function shareOut(tree: QueueTree, resource: string, pool: bigint): ReadonlyMap<string, Share> {
  const shares = new Map<string, Share>();
  const grant = (queue: Queue, share: Share) => {
    shares.set(nameOf(queue), share);
    const children = tree.childrenOf(queue);
    const claims = children.map((child) => claimOf(child, resource));
    const floors = claims.map((claim) => claim.guarantee);
    const guarantees = ration(share.guarantee, floors);
    const beyondFloors = claims.map((claim) => claim.deserved - claim.guarantee);
    const extras = ration(share.deserved - sum(guarantees), beyondFloors);
    for (const [index, child] of children.entries()) {
      const guarantee = guarantees[index] ?? 0n;
      grant(child, { guarantee, deserved: guarantee + (extras[index] ?? 0n) });
    }
  };
  grant(tree.root, { deserved: pool, guarantee: pool });
  return shares;
}
