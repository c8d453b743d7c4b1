import { pollUntil } from "../../clients/async.ts";

const LONGEST_WAIT_MS = 120_000;

/** Asks until `obstacle` gives nothing. Throws the last obstacle if that takes over two minutes. */
export async function waitUntilClear(obstacle: () => Promise<string | undefined>): Promise<void> {
  let found: string | undefined;
  const isClear = async () => {
    found = await obstacle();
    return found === undefined;
  };
  if (!(await pollUntil(LONGEST_WAIT_MS, isClear))) throw new Error(`After ${LONGEST_WAIT_MS / 1000} s, ${found}.`);
}
