import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parsePlace } from "../../model/api/manager-place.ts";
import { messageOf } from "../../model/api/problems.ts";
import type { Account } from "./account.ts";
import { bundleFunctions } from "./bundle.ts";
import { completeFunction, completeTemplate } from "./complete.ts";
import { deployerPolicy } from "./deployer-policy.ts";
import type { CommandOptions, Framework, Provider, Tools, VariableRequest } from "./framework.ts";
import { describeStack, GRANTS, type Stack } from "./stack.ts";
import type { Template } from "./template.ts";
import { givenParameters, stackValues } from "./values.ts";

const INSTALLER = "deploy-crds";

/** Makes `serverless deploy`, `package`, `remove` and `invoke local` work for Berth, and adds `deployer-policy`. `plugin.cjs` loads it. */
export class BerthPlugin {
  readonly #framework: Framework;
  readonly #provider: Provider;
  readonly #options: CommandOptions;
  readonly #tools: Tools;
  readonly #root: string;

  readonly configurationVariablesSources = {
    berth: { resolve: (request: VariableRequest) => this.#plainly(() => this.#resolve(request)) },
  };

  readonly commands = {
    "deployer-policy": {
      usage: "Print the IAM policy that it takes to deploy, upgrade and remove this stage",
      lifecycleEvents: ["print"],
      options: { account: { usage: "The AWS account's number, in place of a wildcard", type: "string" } },
    },
  };

  readonly hooks = {
    "deployer-policy:print": () => this.#plainly(() => this.#printDeployerPolicy()),
    initialize: () => this.#plainly(() => this.#checkCommand()),
    "before:package:initialize": () => this.#plainly(() => this.#preparePackage()),
    "after:aws:package:finalize:mergeCustomProviderResources": () => this.#completeTemplate(),
    "before:aws:deploy:deploy:createStack": () => this.#plainly(() => this.#checkDeploy()),
    "after:deploy:deploy": () => this.#plainly(() => this.#repairManager()),
    "before:remove:remove": () => this.#plainly(() => this.#checkRemove()),
  };

  constructor(framework: Framework, options: CommandOptions, tools: Tools, root: string) {
    this.#framework = framework;
    this.#provider = framework.getProvider("aws");
    this.#options = options;
    this.#tools = tools;
    this.#root = root;
    const may = { type: "array", items: { enum: GRANTS } };
    framework.configSchemaHandler.defineFunctionProperties("aws", { properties: { may } });
  }

  /** The framework prints a stack trace for every error but its own. */
  async #plainly<T>(step: () => Promise<T>): Promise<T> {
    try {
      return await step();
    } catch (error) {
      throw new this.#framework.classes.Error(messageOf(error));
    }
  }

  /** A wrong parameter is reported once, by `initialize`, and not here for each variable in the file. */
  async #resolve({ address, resolveConfigurationProperty }: VariableRequest) {
    const section = await resolveConfigurationProperty(["params"]);
    const region = this.#options.region ?? String(await resolveConfigurationProperty(["provider", "region"]));
    try {
      return { value: stackValues(this.#given(section), region)[address] ?? null };
    } catch {
      return { value: stackValues({})[address] ?? null };
    }
  }

  #given(section = this.#framework.configurationInput.params) {
    return givenParameters(section, this.#provider.getStage(), this.#options.param);
  }

  #stack(): Stack {
    const functions = Object.entries(this.#framework.service.functions).map(([key, each]) => ({
      key,
      name: each.name,
      may: each.may ?? [],
      onBus: each.events?.some((event) => "eventBridge" in event) ?? false,
    }));
    return describeStack(this.#provider.naming.getStackName(), this.#given(), functions);
  }

  async #checkCommand(): Promise<void> {
    const command = this.#framework.processedInput.commands.join(" ");
    if (command === "invoke local") return this.#prepareLocalInvocation();
    const { parameters } = this.#stack();
    if (command === "deploy function") {
      throw new Error("Berth's functions and CRDs must be of one version. Run serverless deploy.");
    }
    const isPackaged = this.#options.package ?? this.#framework.service.package.path;
    if (command === "deploy" && !isPackaged) parsePlace(parameters.manager);
  }

  /** With no stack to ask, references to it are left to the functions' defaults, and the bus goes by its name. */
  async #prepareLocalInvocation(): Promise<void> {
    const { provider, functions } = this.#framework.service;
    stackValues(this.#given());
    for (const holder of [provider, ...Object.values(functions)]) {
      const plain = Object.entries(holder.environment ?? {}).filter(([, value]) => typeof value === "string");
      holder.environment = Object.fromEntries(plain);
    }
    // Unlike Lambda, the framework does not try the ending .mjs by itself.
    for (const each of Object.values(functions)) each.handler = each.handler.replace("/index.", "/index.mjs.");
    provider.environment.BERTH_BUS = this.#provider.naming.getStackName();
    await this.#bundle([this.#options.function ?? ""]);
  }

  #bundlePath(...parts: string[]): string {
    return join(this.#framework.serviceDir, "dist/functions", ...parts);
  }

  #bundle(names: readonly string[]): Promise<void> {
    return bundleFunctions({ root: this.#root, outDir: this.#bundlePath(), names });
  }

  async #preparePackage(): Promise<void> {
    const stack = this.#stack();
    for (const each of stack.functions) {
      const definition = this.#framework.service.functions[each.key];
      if (definition) completeFunction(stack, each, definition);
    }
    await this.#bundle(stack.functions.map(({ key }) => key));
  }

  async #completeTemplate(): Promise<void> {
    const bundle = await readFile(this.#bundlePath(INSTALLER, "index.mjs"));
    const hash = createHash("sha256").update(bundle).digest("hex");
    completeTemplate(this.#stack(), this.#template(), hash);
  }

  #template(): Template {
    return this.#framework.service.provider.compiledCloudFormationTemplate;
  }

  async #printDeployerPolicy(): Promise<void> {
    const { name, parameters } = this.#stack();
    parsePlace(parameters.manager);
    await this.#framework.pluginManager.spawn("package");
    const target = { stack: name, region: this.#provider.getRegion(), account: this.#options.account };
    this.#tools.writeText(JSON.stringify(deployerPolicy(this.#template(), target), null, 2));
  }

  async #account(): Promise<Account> {
    return {
      clientOptions: await this.#provider.getAwsSdkV3Config(),
      region: this.#provider.getRegion(),
      warn: (text) => this.#tools.log.warning(text),
    };
  }

  /** By now the framework holds the template that it will upload, whether this run packaged it or an earlier one did. */
  async #checkDeploy(): Promise<void> {
    const { checkDeploy } = await import("./before-deploy.ts");
    const { name, parameters } = this.#stack();
    await checkDeploy(await this.#account(), name, this.#template(), parameters.force);
  }

  #installerName(): string {
    return this.#framework.service.functions[INSTALLER]?.name ?? INSTALLER;
  }

  async #repairManager(): Promise<void> {
    const { repairManager } = await import("./installer.ts");
    await repairManager(await this.#account(), this.#stack().name, this.#installerName());
  }

  async #checkRemove(): Promise<void> {
    const { checkRemove } = await import("./installer.ts");
    const { name, parameters } = this.#stack();
    await checkRemove(await this.#account(), name, this.#installerName(), parameters.force);
  }
}
