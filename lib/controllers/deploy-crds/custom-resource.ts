import * as z from "zod";
import { RESPONSE_MS, type ResourceResponse, respond } from "../../clients/aws/cloudformation-response.ts";
import { isRefusal } from "../../clients/kube/errors.ts";
import { withBackoff } from "../../clients/kube/retry.ts";
import { readControl } from "../../clients/manager/control.ts";
import { log, type ManagerAccess } from "../../clients/services.ts";
import { stringMap } from "../../model/api/meta.ts";
import { functionParameters, type Parameters } from "../../model/api/parameters.ts";
import { describeProblems, messageOf } from "../../model/api/problems.ts";
import { MANAGER_BUNDLES } from "./bundles.ts";
import { deployManager, prepareManager } from "./manager.ts";
import { clusterUid, type Installer, patchControl } from "./ownership.ts";
import { checkRemoval, REMOVE_BY_HAND, removeFromManager, undoFirstDeploy } from "./remove.ts";

/** Where the parameter `manager` pointed before this deploy. */
interface FormerManager {
  readonly place: string;
  connect(): Promise<Installer>;
}

const notCleared = ({ place }: FormerManager, error: unknown): string =>
  `Berth could not be taken off ${place} (${messageOf(error)}). If that is another cluster and still exists, run there: ${REMOVE_BY_HAND}`;

/**
 * Throws while jobs of the former manager are on workers. Otherwise gives the step that takes Berth off it, which
 * answers with what is left to do by hand. A cluster that has gone must not keep a stack from moving.
 */
async function planLeaving(current: Installer, former: FormerManager): Promise<() => Promise<string[]>> {
  const here = await clusterUid(current.manager);
  const look = async () => {
    const installer = await former.connect();
    if ((await clusterUid(installer.manager)) === here) return undefined;
    return { installer, verdict: await checkRemoval(installer) };
  };
  const found = await look().catch((error: unknown) => notCleared(former, error));
  if (typeof found !== "object") return async () => (found ? [found] : []);
  if (!found.verdict.allowed) throw new Error(`The stack cannot leave ${former.place}. ${found.verdict.message}`);
  return () =>
    removeFromManager(found.installer).then(
      ({ warnings = [] }) => warnings,
      (error: unknown) => [notCleared(former, error)],
    );
}

/** `serverless deploy` shows no reason of a resource that succeeded, so these wait on the manager for its last step. */
async function keepWarnings(access: ManagerAccess, warnings: readonly string[]) {
  if (warnings.length) await patchControl(access, { data: { leftBehind: warnings.join("\n") } });
}

/** Gives them once. */
export async function takeWarnings(access: ManagerAccess): Promise<{ warnings?: string[] }> {
  const text = (await readControl(access))?.data?.leftBehind;
  if (!text) return {};
  await patchControl(access, { data: { leftBehind: null } });
  return { warnings: [text] };
}

/**
 * The answer to a Create gives the resource its id, and the Delete of a rollback brings it back. No Update changes it,
 * since CloudFormation would then send a Delete for the old one.
 */
const PHYSICAL_ID = {
  installed: "berth-install",
  failed: "berth-install-failed",
  /** The manager never answered, so its rollback need not either. */
  untouched: "berth-install-untouched",
};

const FIRST_PAUSE_MS = 250;

const text = z.string().catch("");

/** Enough of a request to answer it, however wrong the rest is. */
export const answerable = z.looseObject({
  ResponseURL: z.url({ protocol: /^https?$/ }),
  StackId: text,
  RequestId: text,
  LogicalResourceId: text,
  PhysicalResourceId: text,
});

// The function's environment has the parameters in force. Those in the properties only show what has changed.
const properties = z
  .object({
    /** Marks the resource that runs before the other functions' code changes. */
    Phase: z.literal("Prepare").optional(),
    Parameters: z.string().default("{}"),
    /** Where this function finds the manager, if not at the parameter `manager`. */
    Manager: z.string().optional(),
  })
  .prefault({});

const request = z.object({
  RequestType: z.enum(["Create", "Update", "Delete"]),
  StackId: z.string().min(1),
  PhysicalResourceId: text,
  ResourceProperties: properties,
  OldResourceProperties: properties,
});
type Request = z.infer<typeof request>;

type Connect = (stop: AbortSignal, parameters?: Parameters) => Promise<Installer>;

interface Attempt {
  connect(parameters?: Parameters): Promise<Installer>;
  readonly probeMs: number;
  onAnswer(): void;
}

function formerManager({ ResourceProperties: now, OldResourceProperties: old }: Request, { connect }: Attempt) {
  const [given, before] = [now, old].map(({ Parameters }) => stringMap.parse(JSON.parse(Parameters)));
  if (!before?.manager || before.manager === given?.manager) return undefined;
  // Another version of Berth may have recorded parameters that this one does not know.
  const parameters = () => functionParameters.strip().parse({ ...before, manager: old.Manager ?? before.manager });
  return { place: before.manager, connect: async () => connect(parameters()) };
}

async function remove({ PhysicalResourceId: id, ResourceProperties }: Request, { connect }: Attempt): Promise<string> {
  if (ResourceProperties.Phase || id === PHYSICAL_ID.untouched) return "There is nothing to remove.";
  if (id !== PHYSICAL_ID.failed) return (await removeFromManager(await connect())).message;
  return ["The failed install is taken back.", ...(await undoFirstDeploy(await connect()))].join(" ");
}

async function carryOut(event: unknown, attempt: Attempt): Promise<string> {
  const { data, error } = request.safeParse(event);
  if (error) throw new Error(`Malformed event: ${describeProblems(error)}`);
  if (data.RequestType === "Delete") return remove(data, attempt);
  const installer = await attempt.connect();
  await readControl(installer);
  attempt.onAnswer();
  const former = formerManager(data, attempt);
  const leaveFormer = former && (await planLeaving(installer, former));
  if (data.ResourceProperties.Phase) {
    await prepareManager(installer, MANAGER_BUNDLES);
    return "The manager is ready for the new functions.";
  }
  const { crds } = await deployManager(installer, MANAGER_BUNDLES, attempt);
  const warnings = (await leaveFormer?.()) ?? [];
  await keepWarnings(installer, warnings);
  const notes = crds.flatMap(({ name, why }) => (why ? [`CRD ${name} ${why}.`] : []));
  return ["Berth is installed.", ...warnings, ...notes].join(" ");
}

const isDenial = (error: unknown): boolean => isRefusal(error, 401, 403) || /AccessDenied/.test(messageOf(error));

/** The roles and access entries that the same deploy has just made take a while to come into force. */
const onceAllowed = <T>(withinMs: number, work: () => Promise<T>): Promise<T> =>
  withBackoff(work, { retries: Number.POSITIVE_INFINITY, firstPauseMs: FIRST_PAUSE_MS, withinMs, isWorthIt: isDenial });

/** Answers whatever happens, in time: CloudFormation would otherwise hold the stack until its own timeout. */
export async function serveCustomResource(event: z.infer<typeof answerable>, remainingMs: number, connect: Connect) {
  const stop = new AbortController();
  const outOfTime = Promise.withResolvers<never>();
  const timer = setTimeout(
    () =>
      outOfTime.reject(new Error("deploy-crds ran out of time. Check that it can reach the manager, and try again.")),
    Math.max(remainingMs - RESPONSE_MS, remainingMs / 2),
  );
  let idIfFailed = PHYSICAL_ID.untouched;
  const attempt: Attempt = {
    connect: async (parameters) => ({ ...(await connect(stop.signal, parameters)), stack: event.StackId }),
    probeMs: remainingMs / 4,
    onAnswer: () => {
      idIfFailed = PHYSICAL_ID.failed;
    },
  };
  const outcome: Pick<ResourceResponse, "Status" | "Reason"> = await Promise.race([
    onceAllowed(remainingMs / 4, () => carryOut(event, attempt)),
    outOfTime.promise,
  ]).then(
    (message) => ({ Status: "SUCCESS", Reason: message }),
    (error) => ({ Status: "FAILED", Reason: messageOf(error) }),
  );
  clearTimeout(timer);
  stop.abort();
  log[outcome.Status === "FAILED" ? "error" : "info"]("Answering CloudFormation", { reason: outcome.Reason });
  const { StackId, RequestId, LogicalResourceId } = event;
  const PhysicalResourceId =
    event.PhysicalResourceId || (outcome.Status === "SUCCESS" ? PHYSICAL_ID.installed : idIfFailed);
  await respond(event.ResponseURL, { ...outcome, PhysicalResourceId, StackId, RequestId, LogicalResourceId });
  return outcome;
}
