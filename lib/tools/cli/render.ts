import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Argument, type Command, Option } from "commander";
import { BUNDLE_NAMES } from "../../controllers/deploy-crds/bundle-names.ts";

interface Options {
  readonly out: string;
  readonly namespace?: string;
  readonly worker?: boolean;
  readonly grant?: readonly string[];
  readonly apiUrl?: string;
}

const GRANTS = {
  carry: "carry",
  "create-namespaces": "createNamespaces",
  crds: "crds",
};

function misuseIn(bundles: readonly string[], { worker, grant = [], apiUrl }: Options): string | undefined {
  if (!bundles.length && !worker) return `Name a bundle (${BUNDLE_NAMES.join(", ")}), or pass --worker.`;
  if (!worker && grant.some((name) => name !== "carry"))
    return "A manager takes only --grant carry. The others need --worker.";
  if (apiUrl !== undefined && !/^https:\/\/[^\s?#@]+$/.test(apiUrl)) return "--api-url must be a plain https address.";
  return undefined;
}

async function render(bundles: string[], options: Options, command: Command): Promise<void> {
  const misuse = misuseIn(bundles, options);
  if (misuse) command.error(misuse);
  const { parseParameters } = await import("../../model/api/parameters.ts");
  const { renderFiles } = await import("../../controllers/deploy-crds/render.ts");
  const { namespace } = parseParameters(options.namespace === undefined ? {} : { namespace: options.namespace });
  const grants = Object.fromEntries(
    Object.entries(GRANTS).map(([flag, name]) => [name, options.grant?.includes(flag)]),
  );
  const apiUrl = options.apiUrl?.replace(/\/+$/, "");
  const files = renderFiles(bundles, { namespace, worker: options.worker, grants, apiUrl });
  await mkdir(options.out, { recursive: true });
  for (const [name, text] of files) {
    await writeFile(join(options.out, name), text);
    console.log(join(options.out, name));
  }
}

export function register(program: Command): void {
  program
    .command("render")
    .description("write CRDs, RBAC, policies and webhooks to files for GitOps, touching no cluster")
    .addArgument(new Argument("[bundles...]", "the CRD bundles").choices(BUNDLE_NAMES))
    .requiredOption("--out <directory>", "where the files go")
    .option("--namespace <name>", "Berth's namespace, if it is not kueue-system")
    .option("--worker", "write a worker's RBAC in place of the manager's files")
    .addOption(new Option("--grant <rights...>", "rights that Berth gets only on request").choices(Object.keys(GRANTS)))
    .addOption(
      new Option("--api-url <url>", "the stack's address, to write the webhooks that take no key").conflicts("worker"),
    )
    .action(render);
}
