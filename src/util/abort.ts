import { addAbortListener } from 'node:events';

/** Gives up on work that takes no signal. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason as Error));
    void work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}
