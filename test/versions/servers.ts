import { oldestKubernetes } from "../../bin/launcher/programs.js";

/** The `servers` of a fleet in which the clusters of these names run the oldest Kubernetes that Berth supports. */
export async function oldestServers(...names: string[]): Promise<Record<string, string>> {
  const servers: Record<string, string> = {};
  for (const name of names) servers[name] = await oldestKubernetes(name === "manager" ? "manager" : "worker");
  return servers;
}
