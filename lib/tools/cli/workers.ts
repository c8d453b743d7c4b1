import { type Command, Option } from "commander";
import { withChangeOptions } from "./options.ts";

const actions = () => import("./actions/cordon.ts");

const WORKERS = "the names of MultiKueueClusters";
const workerKubeconfig = () =>
  new Option("--worker-kubeconfig <file>", "the kubeconfig with the worker's context, if it is another");

export function register(program: Command): void {
  withChangeOptions(program.command("join"))
    .description("give Berth an identity with few rights on a cluster, and register that cluster as a worker")
    .argument("<context>", "the worker's context, in which you may create ClusterRoles")
    .addOption(workerKubeconfig())
    .option("--name <name>", "the worker's name, in place of one made from the context's")
    .option("--server <url>", "the address at which the functions reach the worker, if it is not yours")
    .option("--config <name>", "add it to this MultiKueueConfig, in place of the one from `berth init`")
    .addOption(
      new Option("--carry <kinds...>", "copy objects of these kinds along with the jobs that use them").choices([
        "ConfigMap",
        "Secret",
      ]),
    )
    .option("--create-namespaces", "create a job's namespace on the worker if it is missing")
    .option("--render", "print the worker's manifests, without any secret, and touch no cluster")
    .addOption(new Option("--render-manager", "as --render, for the manager's manifests").conflicts("render"))
    .option("--berth-namespace <name>", "Berth's namespace, if the manager cannot be asked for it")
    .action(async (context, options, command) => (await import("./actions/join.ts")).join(context, options, command));

  withChangeOptions(program.command("leave"))
    .description("unregister a worker, and take Berth's hook and copies off it")
    .argument("<worker>", "the name of a MultiKueueCluster")
    .option("--worker-context <name>", "also delete the identity that `berth join` made, through this context")
    .addOption(workerKubeconfig())
    .option("--force", "go on although jobs run there, or it cannot be reached")
    .action(async (name, options) => (await import("./actions/leave.ts")).leave(name, options));

  withChangeOptions(program.command("cordon"))
    .description("send no new jobs to workers")
    .argument("<workers...>", WORKERS)
    .action(async (names, options) => (await actions()).cordon(names, options));

  withChangeOptions(program.command("uncordon"))
    .description("let cordoned or drained workers take jobs again")
    .argument("<workers...>", WORKERS)
    .action(async (names, options) => (await actions()).uncordon(names, options));

  withChangeOptions(program.command("drain"))
    .description("cordon workers and queue their jobs again, which start anew elsewhere")
    .argument("<workers...>", WORKERS)
    .option("--timeout <duration>", "how long to wait until the jobs have left; 0 does not wait", "5m")
    .action(async (names, options, command) => (await actions()).drain(names, options, command));
}
