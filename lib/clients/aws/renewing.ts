/**
 * Gives a value until the time that `renewAtMs` names, then loads another. The clock decides, because no timer runs in a
 * frozen function. Callers that arrive during a load share it, and a failure is not remembered.
 */
export function renewing<T>(load: () => Promise<T>, renewAtMs: (value: T) => number): () => Promise<T> {
  let current: Promise<T> | undefined;
  let untilMs = 0;

  async function renew(): Promise<T> {
    untilMs = Number.POSITIVE_INFINITY;
    try {
      const value = await load();
      untilMs = renewAtMs(value);
      return value;
    } catch (error) {
      untilMs = 0;
      throw error;
    }
  }

  return () => {
    if (!current || Date.now() >= untilMs) current = renew();
    return current;
  };
}
