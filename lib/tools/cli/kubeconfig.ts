import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { CORE_SCHEMA, loadAll, mergeTag, YAMLException } from "js-yaml";
import * as z from "zod";
import { describeProblems, messageOf } from "../../model/api/problems.ts";
import { decode, withBracketsIndented } from "../insight/plan/files.ts";
import type { ConnectOptions } from "./options.ts";

const user = z.looseObject({
  token: z.string().nullish(),
  tokenFile: z.string().nullish(),
  exec: z.looseObject({ command: z.string() }).nullish(),
});
const entries = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.array(z.looseObject({ name: z.string().nullish(), ...shape })).nullish();

const document = z.object({
  "current-context": z.string().nullish(),
  clusters: entries({}),
  contexts: entries({}),
  users: entries({ user: user.nullish() }),
});

function filesFor({ kubeconfig }: ConnectOptions): string[] {
  if (kubeconfig !== undefined && !existsSync(kubeconfig))
    throw new Error(`The kubeconfig ${kubeconfig} does not exist.`);
  if (kubeconfig !== undefined) return [kubeconfig];
  const listed = process.env.KUBECONFIG
    ? process.env.KUBECONFIG.split(delimiter)
    : [join(homedir(), ".kube", "config")];
  const found = listed.filter((file) => existsSync(file));
  if (!found.length) throw new Error(`There is no kubeconfig at ${listed.join(" or ")}. Pass --kubeconfig FILE.`);
  return found;
}

/** As in kubectl, only the first document counts. A message never quotes the file, which holds credentials. */
function parse(text: string): z.infer<typeof document> {
  let first: unknown;
  try {
    [first] = loadAll(withBracketsIndented(text), { schema: CORE_SCHEMA.withTags(mergeTag), json: true });
  } catch (error) {
    const line = error instanceof YAMLException ? (error.mark?.line ?? 0) : 0;
    throw new Error(`line ${line + 1} is not valid YAML or JSON.`);
  }
  const parsed = document.safeParse(first ?? {});
  if (!parsed.success) throw new Error(describeProblems(parsed.error));
  return parsed.data;
}

/** The library knows no `tokenFile`, and looks for a plugin's relative path in the working folder. */
function forLibrary({ token, tokenFile, exec, ...rest }: z.infer<typeof user>, folder: string) {
  const command = exec && /[/\\]/.test(exec.command) ? resolve(folder, exec.command) : exec?.command;
  const fromFile = tokenFile && { "auth-provider": { config: { tokenFile: resolve(folder, tokenFile) } } };
  return { ...rest, token: token?.trim(), ...(!token && fromFile), ...(exec && { exec: { ...exec, command } }) };
}

/** An unfinished entry, such as `kubectl config set-context` leaves, does no harm to the others. */
function read(file: string): KubeConfig {
  const [config, folder] = [new KubeConfig(), resolve(dirname(file))];
  try {
    const found = parse(decode(readFileSync(file)));
    const users = found.users?.map(({ name, user }) => ({ name, user: user && forLibrary(user, folder) }));
    config.loadFromString(JSON.stringify({ ...found, users }), { onInvalidEntry: "filter" });
  } catch (error) {
    throw new Error(`The kubeconfig ${file} cannot be read: ${messageOf(error)}`);
  }
  config.makePathsAbsolute(folder);
  return config;
}

/** The first file to define a name, or the current context, wins. */
function merge(options: ConnectOptions): KubeConfig {
  const parts = filesFor(options).map(read);
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap(({ clusters }) => clusters),
    users: parts.flatMap(({ users }) => users),
    contexts: parts.flatMap(({ contexts }) => contexts),
    currentContext: options.context ?? parts.find(({ currentContext }) => currentContext)?.currentContext ?? "",
  });
  return config;
}

export const contextNames = (options: ConnectOptions): string[] => merge(options).contexts.map(({ name }) => name);

/** Finds and merges the user's files as kubectl does. The current context of the result can be used. */
export function loadKubeconfig(options: ConnectOptions): KubeConfig {
  const config = merge(options);
  const { currentContext: name, contexts } = config;
  const context = config.getContextObject(name);
  if (!context) {
    const known = contexts.map((each) => each.name).join(", ");
    const choice = known ? `Its contexts are ${known}.` : "It defines none.";
    throw new Error(`The kubeconfig has no ${name ? `context ${name}` : "current context. Pass --context"}. ${choice}`);
  }
  if (!config.getCurrentCluster()?.server.startsWith("https://"))
    throw new Error(`The context ${name} needs a cluster whose server starts with https://.`);
  if (context.user && !config.getCurrentUser())
    throw new Error(`The context ${name} names the user ${context.user}, which the kubeconfig does not define.`);
  return config;
}
