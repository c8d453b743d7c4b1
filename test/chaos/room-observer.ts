export const GPU = "example.com/gpu";
export const GPUS_PER_NODE = 4;
export const RACK = "example.com/rack";
export const HOSTNAME = "kubernetes.io/hostname";

const rackOf = (node) => node.split(".")[0];
const countOf = (list, wanted) => list.filter((each) => each === wanted).length;

/** The node of each rank. */
const ranksIn = ({ slices }) =>
  slices.flatMap(({ domainCount, valuesPerLevel: [{ universal, individual: each }], podCounts }) =>
    Array.from({ length: domainCount }, (_, at) =>
      Array(podCounts.universal ?? podCounts.individual[at]).fill(
        universal ?? `${each.prefix ?? ""}${each.roots[at]}${each.suffix ?? ""}`,
      ),
    ).flat(),
  );

/** How many consecutive ranks must share a rack. */
function ranksPerRack({ count, template }) {
  const asked = template.metadata.annotations;
  if (asked["kueue.x-k8s.io/podset-required-topology"] === RACK) return count;
  return Number(asked["kueue.x-k8s.io/podset-slice-size"] ?? 1);
}

/** The observer's checks of gangs, which are the jobs that ask for GPUs. `found` has a Set for each kind of violation. */
export function observeRoom(found) {
  /** By a Workload's UID: the node of each GPU that it holds. */
  const booked = new Map();
  /** By gang: for each reservation, the most places that it had on each node; and for each copy, the most pods. */
  const gangs = new Map();
  const seen = { gangReservations: 0, nodesReplaced: 0, podsPinned: 0, peakGpus: 0 };

  function gangNamed(name) {
    if (!gangs.has(name)) gangs.set(name, { places: new Map(), peaks: new Map(), pods: new Map() });
    return gangs.get(name);
  }

  const raise = (most, nodes) => {
    for (const node of nodes) most.set(node, Math.max(most.get(node) ?? 0, countOf(nodes, node)));
  };

  return {
    figures: () => seen,

    /** `reservation` is undefined unless it holds quota. A listing may have skipped versions. */
    onWorkload({ metadata, spec, status }, reservation, isListed = false) {
      const [podSet] = spec.podSets;
      const gpus = Number(podSet.template.spec.containers[0].resources.requests[GPU] ?? 0);
      if (!gpus) return;
      const { name } = metadata.ownerReferences[0];
      const { places } = gangNamed(name);
      booked.delete(metadata.uid);
      if (reservation) {
        const { topologyAssignment } = status.admission.podSetAssignments[0];
        const ranks = topologyAssignment ? ranksIn(topologyAssignment) : [];
        booked.set(
          metadata.uid,
          ranks.flatMap((node) => Array(gpus).fill(node)),
        );
        if (ranks.length !== podSet.count)
          found.misplacedPods.add(`${name} held quota with places for ${ranks.length} of ${podSet.count} pods`);
        const size = ranksPerRack(podSet);
        if ([...Map.groupBy(ranks, rackOf).values()].some(({ length }) => length % size))
          found.misplacedPods.add(`${name} had places that split ${size} pods over racks`);
        const most = places.get(reservation)?.most ?? new Map();
        if (!most.size) seen.gangReservations++;
        else if (ranks.some((node) => countOf(ranks, node) > (most.get(node) ?? 0))) seen.nodesReplaced++;
        raise(most, ranks);
        places.set(reservation, { ...places.get(reservation), most });
      }
      for (const [id, each] of places) {
        each.hasGaps ||= isListed && !each.isOver;
        each.isOver = id !== reservation;
      }
    },

    /** After each change of Workloads. They come from one watch, so this is exact. */
    checkRoom() {
      const all = [...booked.values()].flat();
      seen.peakGpus = Math.max(seen.peakGpus, all.length);
      for (const [node, { length }] of Map.groupBy(all, (each) => each))
        if (length > GPUS_PER_NODE)
          found.doubleBookings.add(`${length} of ${node}'s ${GPUS_PER_NODE} GPUs were given out`);
    },

    onPod(name, copyUid, { metadata, spec }, isLive) {
      if (!spec.containers[0].resources?.requests?.[GPU]) return;
      const { pods, peaks } = gangNamed(name);
      const isUngated = isLive && !metadata.deletionTimestamp && !spec.schedulingGates?.length;
      if (!isUngated) return void pods.delete(metadata.uid);
      if (!pods.has(metadata.uid)) seen.podsPinned++;
      pods.set(metadata.uid, { copyUid, node: spec.nodeSelector?.[HOSTNAME] ?? "no node" });
      if (!peaks.has(copyUid)) peaks.set(copyUid, new Map());
      raise(
        peaks.get(copyUid),
        [...pods.values()].flatMap((each) => (each.copyUid === copyUid ? each.node : [])),
      );
    },

    /** Pods are judged once their reservation is over, when all its assignments are known whichever watch is ahead. */
    checkPods(name, reservationOfCopy) {
      const { places, peaks } = gangs.get(name) ?? {};
      for (const [copyUid, pinned] of peaks ?? []) {
        const { most, isOver, hasGaps } = places.get(reservationOfCopy(copyUid)) ?? {};
        if (!isOver || hasGaps) continue;
        for (const [node, pods] of pinned) {
          const given = most.get(node) ?? 0;
          if (pods > given)
            found.misplacedPods.add(`${name} had ${pods} pods pinned to ${node}, and ${given} places there`);
        }
      }
    },
  };
}
