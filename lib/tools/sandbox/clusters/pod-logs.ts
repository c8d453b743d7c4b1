import type { ServerResponse } from "node:http";
import { createServer } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { loopbackCertificate } from "../certificate.ts";
import { LOOPBACK, serve } from "../loopback.ts";
import { runOf, type SimulatedPod } from "./pod-life.ts";

const FOLLOW_POLL_MS = 200;
const MAX_PROGRESS_LINES = 3600;

interface Line {
  readonly atMs: number;
  readonly text: string;
}

/** A line at the start, one for each whole second that is over, and one at the end. It only ever grows. */
function linesOf(pod: SimulatedPod, container: string, nowMs: number): Line[] {
  const run = runOf(pod);
  if (!run) return [];
  const startMs = Date.parse(run.startedAt);
  const endMs = run.finishedAt ? Date.parse(run.finishedAt) : nowMs - 1000;
  const length = Math.min(MAX_PROGRESS_LINES, Math.max(0, Math.floor((endMs - startMs) / 1000)));
  return [
    { atMs: startMs, text: `${container} started on ${pod.spec.nodeName} (simulated: no image is run)` },
    ...Array.from({ length }, (_, index) => ({ atMs: startMs + (index + 1) * 1000, text: `step ${index + 1}` })),
    ...(run.finishedAt ? [{ atMs: endMs, text: `${container} exited with code ${run.exitCode}` }] : []),
  ];
}

async function stream(
  read: () => SimulatedPod | undefined,
  container: string,
  query: URLSearchParams,
  to: ServerResponse,
) {
  const number = (name: string) => Number(query.get(name) ?? Number.POSITIVE_INFINITY);
  const sinceMs = Date.parse(query.get("sinceTime") ?? "") || Date.now() - number("sinceSeconds") * 1000;
  const stamp = (atMs: number) => (query.get("timestamps") === "true" ? `${new Date(atMs).toISOString()} ` : "");
  let bytesLeft = number("limitBytes");
  let sent: number | undefined;
  for (let pod = read(); pod && bytesLeft > 0 && !to.destroyed; pod = read()) {
    const lines = linesOf(pod, container, Date.now()).filter(({ atMs }) => atMs >= sinceMs);
    const fresh = lines.slice(sent ?? Math.max(0, lines.length - number("tailLines")));
    const text = fresh.map(({ atMs, text }) => `${stamp(atMs)}${text}\n`).join("");
    to.write(text.slice(0, bytesLeft));
    bytesLeft -= text.length;
    sent = lines.length;
    if (query.get("follow") !== "true" || runOf(pod)?.finishedAt) break;
    await sleep(FOLLOW_POLL_MS);
  }
  to.end();
}

/** Serves the part of a kubelet's API that `kubectl logs` reaches through the API server. Gives the port. */
export async function servePodLogs(
  cleanup: AsyncDisposableStack,
  find: (namespace: string, name: string) => SimulatedPod | undefined,
): Promise<number> {
  const server = createServer(await loopbackCertificate("berth-kubelet"), (request, response) => {
    const url = URL.parse(`https://${LOOPBACK}${request.url}`);
    const [, root, namespace = "", name = "", container = ""] = url?.pathname.split("/") ?? [];
    const read = () => find(namespace, name);
    if (url && root === "containerLogs" && read()) void stream(read, container, url.searchParams, response);
    else response.writeHead(404).end("A simulated kubelet serves only the logs of its pods.\n");
  });
  return serve(cleanup, server);
}
