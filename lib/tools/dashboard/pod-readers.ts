import type { KubeClient } from "../../clients/kube/client.ts";
import type { Question } from "../../controllers/logs/protocol.ts";
import type { Workload } from "../../model/api/kueue/workload.ts";
import { PodReader } from "../insight/pod-reader.ts";

const IDLE_MS = 15_000;

interface Entry {
  readonly reader: PodReader;
  readonly idle: NodeJS.Timeout;
  turn: Promise<unknown>;
}

/** Keeps a reader for each job that is on screen, so that following a log does not make a LogRequest for every page. */
export class PodReaders {
  readonly #manager: KubeClient;
  readonly #entries = new Map<string, Entry>();

  constructor(manager: KubeClient) {
    this.#manager = manager;
  }

  ask(workload: Workload, question: Question): Promise<unknown> {
    // A reader goes by the Workload as it was given, and a later version may be on another worker.
    const key = `${workload.metadata.uid}/${workload.metadata.resourceVersion}`;
    const entry = this.#entries.get(key) ?? {
      reader: new PodReader(this.#manager, workload),
      idle: setTimeout(() => this.#release(key), IDLE_MS).unref(),
      turn: Promise.resolve(),
    };
    this.#entries.set(key, entry);
    entry.idle.refresh();
    const answer = entry.turn.then(() => entry.reader.ask(question));
    entry.turn = answer.catch(() => undefined);
    return answer;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#entries.keys()].map((key) => this.#release(key)));
  }

  async #release(key: string): Promise<void> {
    const entry = this.#entries.get(key);
    this.#entries.delete(key);
    clearTimeout(entry?.idle);
    await entry?.turn;
    await entry?.reader.close();
  }
}
