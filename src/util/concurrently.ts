/** Runs a task on each item, a few at a time. After a failure it takes no more, and throws once the rest end. */
export async function concurrently<T>(
  items: AsyncIterable<T> | Iterable<T>,
  limit: number,
  task: (item: T) => Promise<void>,
): Promise<void> {
  // A generator queues its callers, and one that leaves the loop ends it for all.
  const queue = (async function* (): AsyncGenerator<T> {
    yield* items;
  })();
  const work = async (): Promise<void> => {
    for await (const item of queue) await task(item);
  };
  const results = await Promise.allSettled(Array.from({ length: limit }, work));
  const failure = results.find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}
