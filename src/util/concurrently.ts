/** Of items as text. A task holds several copies of its item. */
const MAX_BYTES = 4 * 2 ** 20;

/**
 * Runs a task on each item, a few at a time, and with `bytesOf` fewer when they are large. After a failure it takes
 * no more, and throws once the rest end.
 */
export async function concurrently<T>(
  items: AsyncIterable<T> | Iterable<T>,
  limit: number,
  task: (item: T) => Promise<void>,
  bytesOf: (item: T) => number = () => 0,
): Promise<void> {
  let heldBytes = 0;
  let onRoom = (): void => {};
  // A generator queues its callers, and one that leaves the loop ends it for all.
  const queue = (async function* (): AsyncGenerator<[T, number]> {
    for await (const item of items) {
      const bytes = bytesOf(item);
      while (heldBytes > MAX_BYTES) await new Promise<void>((resolve) => (onRoom = resolve));
      heldBytes += bytes;
      yield [item, bytes];
    }
  })();
  let hasFailed = false;
  const work = async (): Promise<void> => {
    for await (const [item, bytes] of queue) {
      try {
        if (!hasFailed) await task(item);
      } catch (error) {
        hasFailed = true;
        throw error;
      } finally {
        heldBytes -= bytes;
        onRoom();
      }
    }
  };
  const results = await Promise.allSettled(Array.from({ length: limit }, work));
  const failure = results.find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}
