import type { Grant } from "./stack.ts";
import type { Template } from "./template.ts";

// The parts of the Serverless Framework that the plugin touches. The framework ships no types for them.

export interface FunctionDefinition {
  name: string;
  handler: string;
  may?: Grant[];
  events?: object[];
  recursiveLoop?: "Allow";
  role?: string;
  environment?: Record<string, unknown>;
  vpc?: object;
  reservedConcurrency?: number | undefined;
}

interface Provider {
  readonly naming: { getStackName(): string };
  getRegion(): string;
  getStage(): string;
  /** The deployer's credentials, region and endpoint, for any client of the SDK. */
  getAwsSdkV3Config(): Promise<object>;
}

export interface Framework {
  readonly serviceDir: string;
  readonly configurationInput: { params?: unknown };
  readonly processedInput: { commands: string[] };
  readonly classes: { Error: new (message: string) => Error };
  readonly configSchemaHandler: { defineFunctionProperties(provider: string, schema: object): void };
  readonly pluginManager: { spawn(command: string): Promise<void> };
  readonly service: {
    functions: Record<string, FunctionDefinition>;
    package: { path?: string };
    provider: { environment: Record<string, unknown>; compiledCloudFormationTemplate: Template };
  };
  getProvider(name: "aws"): Provider;
}

export interface CommandOptions {
  readonly param?: string[];
  readonly package?: string;
  readonly function?: string;
  readonly region?: string;
  readonly account?: string;
}

export interface Tools {
  readonly log: { warning(message: string): void };
  writeText(text: string): void;
}

export interface VariableRequest {
  readonly address: string;
  resolveConfigurationProperty(path: string[]): Promise<unknown>;
}
