import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parsePlace } from "../../model/api/manager-place.ts";
import { messageOf } from "../../model/api/problems.ts";
import type { Account } from "./account.ts";
import { bundleFunctions } from "./bundle.ts";
import { completeFunction, completeTemplate } from "./complete.ts";
import { deployerPolicy } from "./deployer-policy.ts";
import type { CommandOptions, Framework, Tools, VariableRequest } from "./framework.ts";
import { describeStack, GRANTS } from "./stack.ts";
import { givenParameters, stackValues } from "./values.ts";

const INSTALLER = "deploy-crds";

/** Makes `serverless deploy`, `package`, `remove` and `invoke local` work for Berth, and adds `deployer-policy`. `plugin.cjs` loads it. */
export function berthPlugin(framework: Framework, options: CommandOptions, tools: Tools, root: string) {
  const provider = framework.getProvider("aws");
  const { service } = framework;
  const may = { type: "array", items: { enum: GRANTS } };
  framework.configSchemaHandler.defineFunctionProperties("aws", { properties: { may } });

  /** The framework prints a stack trace for every error but its own. */
  function plainly<Arguments extends unknown[], T>(step: (...given: Arguments) => Promise<T>) {
    return (...given: Arguments) =>
      step(...given).catch((error: unknown) => {
        throw new framework.classes.Error(messageOf(error));
      });
  }

  const given = (section = framework.configurationInput.params) =>
    givenParameters(section, provider.getStage(), options.param);
  const template = () => service.provider.compiledCloudFormationTemplate;
  const outDir = () => join(framework.serviceDir, "dist/functions");
  const installerName = () => service.functions[INSTALLER]?.name ?? INSTALLER;
  const account = async (): Promise<Account> => ({
    clientOptions: await provider.getAwsSdkV3Config(),
    region: provider.getRegion(),
    warn: (text) => tools.log.warning(text),
  });

  function readStack() {
    const functions = Object.entries(service.functions).map(([key, each]) => ({
      key,
      name: each.name,
      may: each.may ?? [],
      onBus: each.events?.some((event) => "eventBridge" in event) ?? false,
    }));
    return describeStack(provider.naming.getStackName(), given(), functions);
  }

  /** A wrong parameter is reported once, by `initialize`, and not here for each variable in the file. */
  async function resolve({ address, resolveConfigurationProperty }: VariableRequest) {
    const section = await resolveConfigurationProperty(["params"]);
    const region = options.region ?? String(await resolveConfigurationProperty(["provider", "region"]));
    try {
      return { value: stackValues(given(section), region)[address] ?? null };
    } catch {
      return { value: stackValues({})[address] ?? null };
    }
  }

  /** With no stack to ask, references to it are left to the functions' defaults, and the bus goes by its name. */
  async function prepareLocalInvocation(): Promise<void> {
    const functions = Object.values(service.functions);
    stackValues(given());
    for (const holder of [service.provider, ...functions]) {
      const plain = Object.entries(holder.environment ?? {}).filter(([, value]) => typeof value === "string");
      holder.environment = Object.fromEntries(plain);
    }
    // Unlike Lambda, the framework does not try the ending .mjs by itself.
    for (const each of functions) each.handler = each.handler.replace("/index.", "/index.mjs.");
    service.provider.environment.BERTH_BUS = provider.naming.getStackName();
    await bundleFunctions({ root, outDir: outDir(), names: [options.function ?? ""] });
  }

  const hooks = {
    "deployer-policy:print": plainly(async () => {
      const { name, parameters } = readStack();
      parsePlace(parameters.manager);
      await framework.pluginManager.spawn("package");
      const target = { stack: name, region: provider.getRegion(), account: options.account };
      tools.writeText(JSON.stringify(deployerPolicy(template(), target), null, 2));
    }),
    initialize: plainly(async () => {
      const command = framework.processedInput.commands.join(" ");
      if (command === "invoke local") return prepareLocalInvocation();
      const { parameters } = readStack();
      if (command === "deploy function") {
        throw new Error("Berth's functions and CRDs must be of one version. Run serverless deploy.");
      }
      const isPackaged = options.package ?? service.package.path;
      if (command === "deploy" && !isPackaged) parsePlace(parameters.manager);
    }),
    "before:package:initialize": plainly(async () => {
      const stack = readStack();
      for (const each of stack.functions) {
        const definition = service.functions[each.key];
        if (definition) completeFunction(stack, each, definition);
      }
      await bundleFunctions({ root, outDir: outDir(), names: stack.functions.map(({ key }) => key) });
    }),
    "after:aws:package:finalize:mergeCustomProviderResources": async () => {
      const bundle = await readFile(join(outDir(), INSTALLER, "index.mjs"));
      completeTemplate(readStack(), template(), createHash("sha256").update(bundle).digest("hex"));
    },
    // By now the framework holds the template that it will upload, whether this run packaged it or an earlier one did.
    "before:aws:deploy:deploy:createStack": plainly(async () => {
      const { checkDeploy } = await import("./before-deploy.ts");
      const { name, parameters } = readStack();
      await checkDeploy(await account(), name, template(), parameters.force);
    }),
    "after:deploy:deploy": plainly(async () => {
      const { repairManager } = await import("./account.ts");
      await repairManager(await account(), readStack().name, installerName());
    }),
    "before:remove:remove": plainly(async () => {
      const { checkRemove } = await import("./account.ts");
      const { name, parameters } = readStack();
      await checkRemove(await account(), name, installerName(), parameters.force);
    }),
  };

  const commands = {
    "deployer-policy": {
      usage: "Print the IAM policy that it takes to deploy, upgrade and remove this stage",
      lifecycleEvents: ["print"],
      options: { account: { usage: "The AWS account's number, in place of a wildcard", type: "string" } },
    },
  };
  return { hooks, commands, configurationVariablesSources: { berth: { resolve: plainly(resolve) } } };
}
