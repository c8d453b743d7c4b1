import { Argument, type Command } from "commander";
import { BUNDLE_NAMES } from "../../controllers/deploy-crds/bundle-names.ts";
import type { DestroyOptions } from "../../controllers/deploy-crds/destroy.ts";
import type { CrdOutcome, InstallOptions } from "../../controllers/deploy-crds/install.ts";
import { FIELD_MANAGER } from "../../model/api/names.ts";
import { type ConnectOptions, withConnectOptions } from "./options.ts";

const bundles = () => new Argument("<bundles...>", "the CRD bundles").choices(BUNDLE_NAMES);

// One field manager with deploy-crds, so that either takes out what the other once applied.
const applier = async (options: ConnectOptions) =>
  (await import("./connect.ts")).connect(options).client.with({ fieldManager: FIELD_MANAGER });

function print(outcomes: readonly CrdOutcome[]): void {
  for (const { name, outcome, why } of outcomes) console.log(`${name} ${why ? `left alone: it ${why}` : outcome}`);
}

export function register(program: Command): void {
  const crds = program.command("crds").description("install or delete CRD bundles on a cluster");

  withConnectOptions(crds.command("deploy"))
    .description("create or update the CRDs, and wait until they are established")
    .addArgument(bundles())
    .option("--adopt", "overwrite CRDs of another installer or of a newer Berth")
    .action(async (names: string[], options: ConnectOptions & InstallOptions) =>
      print(
        await (await import("../../controllers/deploy-crds/install.ts")).installCrds(
          await applier(options),
          names,
          options,
        ),
      ),
    );

  withConnectOptions(crds.command("destroy"))
    .description("delete the CRDs that Berth installed")
    .addArgument(bundles())
    .option("--confirm", "delete them although objects exist, and the objects with them")
    .action(async (names: string[], options: ConnectOptions & DestroyOptions) =>
      print(
        await (await import("../../controllers/deploy-crds/destroy.ts")).destroyCrds(
          await applier(options),
          names,
          options,
        ),
      ),
    );
}
