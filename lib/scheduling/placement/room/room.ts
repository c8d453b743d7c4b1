import { perObject, remembered } from "../../../model/memo.ts";
import type { PodNeed, Resources } from "../plugin.ts";

/** Amounts by slot. Fit reads these for every kind of node in the fleet, and a Map there is several times slower. */
export type Room = readonly number[];

export interface Ask {
  readonly resource: string;
  readonly slot: number;
  readonly amount: number;
}

const slots = new Map([["pods", 0]]);

const slotOf = (resource: string): number => remembered(slots, resource, () => slots.size);

export const amountAt = (room: Room, slot: number): number => (slot < room.length ? (room[slot] ?? 0) : 0);

export const spareAt = (room: Room, slot: number): number => Math.max(0, amountAt(room, slot));

export function plus(room: Room, other: Room, times: number): Room {
  const sum = room.slice();
  for (let slot = 0; slot < other.length; slot++) sum[slot] = amountAt(room, slot) + times * amountAt(other, slot);
  return sum;
}

/** How many pods the room holds. */
export const podsIn = (room: Room): number => amountAt(room, 0);

/** A node that states no limit on pods has none. */
export function toRoom(resources: Resources): Room {
  const length = Math.max(0, ...[...resources.keys()].map(slotOf)) + 1;
  const room = [Infinity];
  while (room.length < length) room.push(0);
  for (const [resource, amount] of resources) room[slotOf(resource)] = amount;
  return room;
}

/** Leaves out `pods` if they have no limit, and any other resource of which there is none. */
export function toResources(room: Room): Resources {
  const amounts = [...slots].map(([resource, slot]) => [resource, amountAt(room, slot)] as const);
  return new Map(amounts.filter(([resource, amount]) => (resource === "pods" ? amount < Infinity : amount > 0)));
}

/** Devices come first, since most nodes that fail a pod lack those. */
export const asksOf = perObject(({ requests }: PodNeed): readonly Ask[] =>
  [...requests]
    .map(([resource, amount]) => ({ resource, slot: slotOf(resource), amount }))
    .sort((a, b) => Number(b.resource.includes("/")) - Number(a.resource.includes("/"))),
);

export const roomFor = perObject(({ requests }: PodNeed): Room => toRoom(requests));
