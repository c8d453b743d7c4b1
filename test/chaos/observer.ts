import { observeRoom } from "./room-observer.ts";
import { holds, isLive, pathsIn, watch } from "./watch.ts";

/** Whole CPUs, as the test set them up. All the queues are in one cohort. */
export type Quotas = Record<string, { nominal: number; borrowingLimit: number }>;

export const NO_VIOLATIONS = {
  overAdmissions: [],
  doubleRuns: [],
  earlyReleases: [],
  lostWorkers: [],
  doubleBookings: [],
  misplacedPods: [],
};

/** The figures that count evictions, each with its reason. */
const EVICTIONS = { preemptions: "Preempted", shortageEvictions: "CapacityShortage", interruptions: "Interrupted" };

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** From the pods that it asks for, not from what Berth says it has charged. */
export function cpusOf({ spec, status }) {
  const perSet = spec.podSets.map(({ name, count, template }) => {
    const done = status.reclaimablePods?.find((each) => each.name === name)?.count ?? 0;
    return (count - done) * sum(template.spec.containers.map(({ resources }) => Number(resources.requests.cpu ?? 0)));
  });
  return sum(perSet);
}

/**
 * Watches one namespace on the real API servers, and checks the invariants at every event. It shares no code with
 * admission or dispatch.
 *
 * One watch is ordered, so quota is checked exactly. Watches on different clusters are not ordered with each other,
 * so what they suggest together counts only when fresh reads confirm it, or when it holds in any order.
 */
export async function observe({ manager, workers }, namespace: string, quotas: Quotas, signal: AbortSignal) {
  const paths = pathsIn(namespace);
  const found = Object.fromEntries(Object.keys(NO_VIOLATIONS).map((kind) => [kind, new Set()]));
  const room = observeRoom(found);
  const seen = { events: 0, suspicions: 0, preemptions: 0, shortageEvictions: 0, interruptions: 0, peakCpus: 0 };
  const charges = new Map();
  const confirmations = new Set();
  const jobs = new Map();
  const deletedByOthers = new Set();

  function jobNamed(name) {
    // `reservations` is in the order in which they were made, and maps each to whether it still holds.
    if (!jobs.has(name)) jobs.set(name, { name, reservations: new Map(), copies: new Map(), pods: new Map() });
    return jobs.get(name);
  }

  function checkQuota() {
    const byQueue = Map.groupBy(charges.values(), ({ queue }) => queue);
    for (const [queue, { nominal, borrowingLimit }] of Object.entries(quotas)) {
      const used = sum((byQueue.get(queue) ?? []).map(({ cpus }) => cpus));
      if (used > nominal + borrowingLimit) found.overAdmissions.add(`${queue} held ${used} CPUs`);
    }
    const used = sum([...charges.values()].map(({ cpus }) => cpus));
    seen.peakCpus = Math.max(seen.peakCpus, used);
    if (used > sum(Object.values(quotas).map(({ nominal }) => nominal)))
      found.overAdmissions.add(`the cohort held ${used} CPUs`);
  }

  async function stillLives({ worker, name, uid }) {
    const pod = await worker.client.json("GET", `${paths.pods}/${name}`).catch(() => undefined);
    return pod?.metadata.uid === uid && isLive(pod);
  }

  /** Reads the pods one after another, and records `message` if each was live. */
  function confirm(violations, message, pods) {
    if (violations.has(message)) return;
    seen.suspicions++;
    const reading = (async () => {
      for (const pod of pods) if (!(await stillLives(pod))) return;
      violations.add(message);
    })().finally(() => confirmations.delete(reading));
    confirmations.add(reading);
  }

  function checkJob({ name, reservations, copies, pods }) {
    room.checkPods(name, (uid) => copies.get(uid)?.reservation);
    const [first, ...others] = pods.values();
    const rival = others.find(({ copyUid }) => copyUid !== first.copyUid);
    // A pod that lives before and after the read of its rival lived during it.
    if (rival) confirm(found.doubleRuns, `${name} had live pods of two copies`, [first, rival, first]);
    for (const pod of pods.values()) {
      // The release has been seen, so it came before this read.
      if (reservations.get(copies.get(pod.copyUid)?.reservation) === false)
        confirm(found.earlyReleases, `${name} had a live pod after its quota was released`, [pod]);
    }

    // These hold in any order of arrival, so they also catch an overlap that is too short to confirm.
    const order = [...reservations.keys()];
    const started = [...copies.values()].filter(({ hasStarted }) => hasStarted);
    for (const [at, { uid, worker, reservation, hasFinished }] of started.entries()) {
      const rivals = started.filter((each) => each.uid !== uid && each.reservation === reservation);
      // One worker's copies come from one watch, and so in order. Only a copy that someone else deleted may be replaced.
      const isReplaced = started.slice(at + 1).some((each) => each.worker === worker && rivals.includes(each));
      const isRequeued = started.some((each) => order.indexOf(each.reservation) > order.indexOf(reservation));
      if (hasFinished && (isReplaced || (isRequeued && order.includes(reservation))))
        found.doubleRuns.add(`${name} ran again after it had finished`);
      else if ((isReplaced && !deletedByOthers.has(uid)) || rivals.some((each) => each.worker !== worker))
        found.doubleRuns.add(`${name} was started twice on one reservation`);
    }
  }

  function onWorkload(workload, isGone, isListed) {
    const { metadata, status } = workload;
    const job = jobNamed(metadata.ownerReferences[0].name);
    const isHolding = !isGone && status?.admission && !holds(workload, "Finished");
    if (isHolding) charges.set(metadata.uid, { queue: status.admission.clusterQueue, cpus: cpusOf(workload) });
    else charges.delete(metadata.uid);
    for (const id of job.reservations.keys()) job.reservations.set(id, false);
    const reservation = isHolding && status.conditions.find(({ type }) => type === "berth.dev/Reservation").message;
    if (isHolding) job.reservations.set(reservation, true);
    room.onWorkload(workload, reservation || undefined, isListed);
    const counted = status?.schedulingStats?.evictions ?? [];
    const evictions = (reason) => sum(counted.filter((each) => each.reason === reason).map(({ count }) => count));
    if (evictions("WorkerLost")) found.lostWorkers.add(`${job.name} had its worker declared lost`);
    for (const [figure, reason] of Object.entries(EVICTIONS)) {
      seen[figure] += Math.max(0, evictions(reason) - (job[figure] ?? 0));
      job[figure] = evictions(reason);
    }
    return Object.assign(job, { hasEnded: isGone || holds(workload, "Finished") });
  }

  const onCopyOf = (worker) => (copy) => {
    const { name, uid, annotations, deletionTimestamp } = copy.metadata;
    const job = jobNamed(name);
    const before = job.copies.get(uid);
    // A copy that is being deleted makes no pods, and its result comes too late to count.
    job.copies.set(uid, {
      uid,
      worker,
      reservation: annotations?.["berth.dev/reservation"],
      hasStarted: before?.hasStarted || (!copy.spec.suspend && !deletionTimestamp),
      hasFinished: before?.hasFinished || (holds(copy, "Complete") && !deletionTimestamp),
    });
    return job;
  };

  const onPodOf = (worker) => (pod, isGone) => {
    const { name, uid, labels } = pod.metadata;
    const job = jobNamed(labels["batch.kubernetes.io/job-name"]);
    const copyUid = labels["batch.kubernetes.io/controller-uid"];
    if (!isGone && isLive(pod)) job.pods.set(uid, { worker, name, uid, copyUid });
    else job.pods.delete(uid);
    room.onPod(job.name, copyUid, pod, job.pods.has(uid));
    return job;
  };

  const follow = (cluster, path, note) =>
    watch(cluster, path, signal, (changes, isListed) => {
      seen.events += changes.length;
      const touched = changes.map(([object, isGone]) => note(object, isGone, isListed));
      if (note === onWorkload) {
        checkQuota();
        room.checkRoom();
      }
      for (const job of touched) checkJob(job);
    });
  const watches = await Promise.all([
    follow(manager, paths.workloads, onWorkload),
    ...workers.flatMap((worker) => [
      follow(worker, paths.jobs, onCopyOf(worker)),
      follow(worker, paths.pods, onPodOf(worker)),
    ]),
  ]);

  return {
    hasEnded: (name: string): boolean => jobs.get(name)?.hasEnded ?? false,
    hasRun: (name: string): boolean => [...jobNamed(name).copies.values()].some(({ hasStarted }) => hasStarted),
    hasPods: (name: string): boolean => jobNamed(name).pods.size > 0,
    startsOn: (worker): number =>
      [...jobs.values()]
        .flatMap(({ copies }) => [...copies.values()])
        .filter((each) => each.worker === worker && each.hasStarted).length,
    /** Someone other than Berth is about to delete this copy. If it has not finished, another may take its place. */
    expectDeletion: (uid: string) => deletedByOthers.add(uid),
    reservationsOf: (name: string): number => jobNamed(name).reservations.size,
    figures: () => ({ ...seen, ...room.figures(), relists: sum(watches.map(({ relists }) => relists)) }),
    async violations() {
      await Promise.all(confirmations);
      return Object.fromEntries(Object.entries(found).map(([kind, messages]) => [kind, [...messages]]));
    },
  };
}
