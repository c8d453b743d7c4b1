import type { FunctionDefinition } from "./framework.ts";
import { monitoring } from "./monitoring.ts";
import {
  clusterRoleId,
  clusterRoles,
  clusterRolesOf,
  functionRoleId,
  functionRoles,
  installerPolicy,
  joinsVpc,
  managerFor,
} from "./roles.ts";
import type { Stack, StackFunction } from "./stack.ts";
import { arnOf, dropRedundantDependencies, type Resources, type Template } from "./template.ts";
import { parametersForFunctions } from "./values.ts";

/** The output in which a template, and so a deployed stack, records the parameters that it was built with. */
export const PARAMETERS_OUTPUT = "BerthParameters";

// Twice the timeout of deploy-crds, which answers by then if it can reach CloudFormation at all. The default is an hour.
const INSTALL_TIMEOUT_SECONDS = 600;

/** Gives a function of `serverless.yml` its role, its network and the identities that it takes on. */
export function completeFunction(stack: Stack, each: StackFunction, definition: FunctionDefinition): void {
  const { subnets, securityGroups, manager, reserveConcurrency } = stack.parameters;
  const roles = clusterRolesOf(stack, each).map((name) => [
    `BERTH_${name.toUpperCase()}_ROLE`,
    arnOf(clusterRoleId(name)),
  ]);
  const place = managerFor(stack, each);
  definition.role = functionRoleId(each);
  definition.environment = {
    ...definition.environment,
    ...Object.fromEntries(roles),
    ...(place && place !== manager && { BERTH_PARAMETERS: parametersForFunctions({ ...stack.given, manager: place }) }),
  };
  if (joinsVpc(stack, each)) definition.vpc = { subnetIds: subnets, securityGroupIds: securityGroups };
  // Its events may come back to it more than the 16 times at which Lambda ends a loop. Berth counts hops itself.
  if (each.onBus && each.may.includes("publish")) definition.recursiveLoop = "Allow";
  if (!reserveConcurrency) definition.reservedConcurrency = undefined;
}

const INSTALLER_FUNCTION = "DeployDashcrdsLambdaFunction";

/** Two resources run deploy-crds, again whenever a property changes. */
function addInstall(stack: Stack, resources: Resources, access: Resources, bundleHash: string): void {
  const properties = {
    ServiceToken: arnOf(INSTALLER_FUNCTION),
    ServiceTimeout: INSTALL_TIMEOUT_SECONDS,
    BundleHash: bundleHash,
    Parameters: parametersForFunctions(stack.given),
    Manager: stack.parameters.installer ?? stack.parameters.manager,
    ApiUrl: { "Fn::GetAtt": ["HttpApi", "ApiEndpoint"] },
  };
  // CRDs and RBAC come before the code that needs them.
  for (const [id, each] of Object.entries(resources)) {
    if (each.Type !== "AWS::Lambda::Function" || id === INSTALLER_FUNCTION) continue;
    each.DependsOn = [each.DependsOn ?? [], "Prepare"].flat();
  }
  resources.Prepare = {
    Type: "Custom::BerthPrepare",
    DependsOn: Object.keys(access),
    // After a rollback, an earlier release would take this resource's Delete for the removal of Berth.
    DeletionPolicy: "Retain",
    UpdateReplacePolicy: "Retain",
    Properties: { ...properties, Phase: "Prepare" },
  };
  // It depends on all else: webhooks are registered only once they answer, and a removal that it refuses has deleted nothing.
  resources.Install = { Type: "Custom::BerthInstall", DependsOn: Object.keys(resources), Properties: properties };
}

/** Adds to the framework's template what depends on the parameters. */
export function completeTemplate(stack: Stack, template: Template, bundleHash: string): void {
  const { Resources: resources, Outputs: outputs } = template;
  const access = { ...clusterRoles(stack), ...installerPolicy(stack) };
  Object.assign(resources, functionRoles(stack), access, monitoring(stack));
  if (stack.parameters.install) addInstall(stack, resources, access, bundleHash);
  dropRedundantDependencies(resources);

  const { force: _, ...lasting } = stack.given;
  outputs[PARAMETERS_OUTPUT] = { Value: JSON.stringify(lasting, Object.keys(lasting).toSorted()) };
  outputs.RuntimeRoleArn = { Description: "What EKS workers let in", Value: arnOf(clusterRoleId("runtime")) };
}
