import { groupOf, toTimestamp } from "../../../model/api/meta.ts";
import { unpackManifest } from "../../../model/history/manifest.ts";
import type { Dimension } from "../../../model/history/questions.ts";
import type { RunOutcome } from "../../../model/history/run.ts";
import { dayOf } from "../../../model/history/totals.ts";
import { valueAt } from "../../../model/jobs/field-path.ts";
import { kindName } from "../../../model/jobs/job-kind.ts";
import { jobObject, kindNamed, resourceOf } from "../../../model/jobs/kinds.ts";
import { askHistory, HistoryDenied, readRuns } from "../../insight/history.ts";
import { connect, openManager } from "../connect.ts";
import { parsePeriod } from "../dates.ts";
import type { ChangeOptions } from "../options.ts";
import { isForPrograms, print } from "../output/format.ts";
import { FOCUS_GROUPS, focusCsv, runColumns, runsCsv, usageColumns, usageCsv } from "../output/history-tables.ts";
import { table, warn } from "../output/text.ts";
import { changeEach, outcome } from "./changes.ts";
import { splitName } from "./find-jobs.ts";

interface FilterOptions extends ChangeOptions {
  readonly allNamespaces?: boolean;
  readonly queue?: string;
  readonly user?: string;
  readonly cluster?: string;
  readonly outcome?: RunOutcome[];
  readonly since?: string;
  readonly until?: string;
}

const RUNS_IN_A_TABLE = 100;
const RUNS_FOR_PROGRAMS = 100_000;
/** Leaves room in a label's 63 characters for the API server's suffix. */
const MAX_NAME_PREFIX = 52;

const filterIn = ({ queue, user, cluster, outcome: outcomes }: FilterOptions) => ({ queue, user, cluster, outcomes });

function periodIn({ since, until }: FilterOptions) {
  const fromMs = since === undefined ? undefined : parsePeriod(since, Date.now()).fromMs;
  const untilMs = until === undefined ? undefined : parsePeriod(until, Date.now()).untilMs;
  if (fromMs !== undefined && fromMs >= (untilMs ?? Date.now() + 1000))
    throw new Error(`--since (${toTimestamp(fromMs)}) must come before ${until ? "--until" : "now"}.`);
  return { fromMs, untilMs };
}

/** A user who may not read all namespaces is given the context's, and told so. */
async function inScope<T>(options: FilterOptions, usual: string, read: (scope: string | undefined) => Promise<T>) {
  if (!options.allNamespaces) return read(usual);
  return read(undefined).catch((error: unknown) => {
    if (!(error instanceof HistoryDenied)) throw error;
    warn(`You may not read the history of all namespaces, so this is that of ${usual} alone. -n chooses another.`);
    return read(usual);
  });
}

export async function runHistory(name: string | undefined, options: FilterOptions & { readonly limit?: number }) {
  const { fromMs, untilMs } = periodIn(options);
  const [since, until] = [fromMs, untilMs].map((atMs) => (atMs === undefined ? atMs : toTimestamp(atMs)));
  const { client, namespace } = connect(options);
  const isTable = !isForPrograms(options) && options.output !== "csv";
  const { limit = isTable ? RUNS_IN_A_TABLE : RUNS_FOR_PROGRAMS } = options;
  const filter = { ...filterIn(options), job: name && splitName(name).name, since, until };
  const { runs, hasMore } = await inScope(options, namespace, (scope) => readRuns(client, scope, filter, limit));
  const columns = runColumns({ wide: options.output === "wide", namespaces: options.allNamespaces });
  await print(options, { runs }, () => (isTable ? (runs.length ? table(columns, runs) : "") : runsCsv(runs)));
  if (hasMore) warn(`These are the newest ${limit}. --limit lists more.`);
  else if (!runs.length && isTable) warn(`No runs found${options.allNamespaces ? "" : ` in namespace ${namespace}`}.`);
}

export async function runUsage(options: FilterOptions & { readonly by?: Dimension[]; readonly resource?: string }) {
  const { fromMs, untilMs = Date.now() } = periodIn(options);
  const lastDay = dayOf(Math.min(untilMs, Date.now()) - 1);
  const firstDay = fromMs === undefined ? lastDay.replace(/\d\d$/, "01") : dayOf(fromMs);
  const isFocus = options.output === "focus";
  if (isFocus && options.by) throw new Error("FOCUS has its own rows. Leave out --by.");
  const by: Dimension[] = isFocus ? [...FOCUS_GROUPS] : (options.by ?? ["queue"]);
  const { client, namespace } = connect(options);
  const question = { want: "usage", ...filterIn(options), firstDay, lastDay, by, resource: options.resource } as const;
  const report = await inScope(options, namespace, (scope) => askHistory(client, scope, question));
  await print(options, report, () => {
    if (isFocus) return focusCsv(report, client.connection.name);
    if (options.output === "csv") return usageCsv(by, report.rows);
    const lines = report.rows.length ? table(usageColumns(by, report.currency), report.rows) : "Nothing ran.";
    return `From ${firstDay} to ${lastDay}, in UTC\n${lines}`;
  });
}

interface RerunOptions extends ChangeOptions {
  readonly name?: string;
  readonly env?: readonly (readonly [string, string])[];
}

export async function rerun(written: string, options: RerunOptions): Promise<void> {
  const { manager, namespace } = openManager(options);
  await changeEach(options, [splitName(written).name], async (job) => {
    // The request has to be stored, even in a dry run.
    const { manifest } = await askHistory(connect(options).client, namespace, { want: "manifest", job });
    if (!manifest)
      throw new Error(`The history of ${namespace} has no manifest of ${job}. \`berth history\` lists its runs.`);
    const read = unpackManifest(manifest, new Map(options.env));
    const [apiVersion = "", named = ""] = ["apiVersion", "kind"].map((field) => String(valueAt(read, [field])));
    const kind = kindNamed(kindName({ group: groupOf(apiVersion), kind: named }));
    if (!kind) throw new Error(`This command has no adapter for ${named}.`);
    const {
      metadata: { labels, annotations },
      spec,
    } = jobObject.parse(read);
    const naming = options.name ? { name: options.name } : { generateName: `${job.slice(0, MAX_NAME_PREFIX)}-` };
    const made = await manager.create(resourceOf(kind), {
      metadata: { namespace, labels, annotations, ...naming },
      spec,
    });
    return outcome(kind, made.metadata, "submitted");
  });
}
