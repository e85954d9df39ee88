import { Gauge } from 'prom-client';
import type { Feature, GuardContext } from '../../admission/feature.ts';
import { backoff, rest, retry } from '../../util/retry.ts';
import { Checks } from './checks.ts';
import { SeenCrds } from './ledger.ts';
import { isOpen } from './problems.ts';
import { Reporter } from './reporter.ts';

/** Time for a replica that was running already to store the changes that it saw. */
const HANDOVER_MS = 3000;
const RETRY_MS = 1000;
const MAX_RETRY_MS = 300_000;

/** Checks each CRD again once a change is stored, and reports the changes that came while the guard was down. */
export function aftercare(context: GuardContext): Feature {
  const { cluster, registry, stopping } = context;
  if (!cluster) return {};
  const onError = (error: unknown): void => context.onStateError('problems', error);
  const ledger = new SeenCrds(cluster, onError);
  const checks = new Checks(cluster, ledger, new Reporter(context, ledger));

  const gauge = (name: string, help: string, count: () => number): Gauge =>
    new Gauge({
      name,
      help,
      registers: [registry],
      collect() {
        this.set(count());
      },
    });
  gauge('crd_guard_unlistable_crds', 'CRDs whose objects cannot be listed since a change', () =>
    checks.countUnlistable(),
  );
  gauge(
    'crd_guard_unjudged_crds',
    'CRDs that were deleted, or whose values were hidden, while the guard was down',
    () => ledger.problems.filter((one) => one.kind === 'unjudged' && isOpen(one)).length,
  );

  async function begin(): Promise<void> {
    const atStart = ledger.generations();
    const delayAfter = (error: unknown, failures: number): number => {
      onError(error);
      return backoff(failures, RETRY_MS, MAX_RETRY_MS);
    };
    if (await ledger.isBehind(atStart)) await rest(HANDOVER_MS, stopping);
    stopping.throwIfAborted();
    const { missed, unchecked } = await retry(() => ledger.begin(atStart), delayAfter, stopping);
    for (const one of missed) checks.start(one.name, one);
    for (const name of unchecked) if (!checks.has(name)) checks.start(name);
  }

  let hasListed = false;
  cluster.crds.subscribe({
    changed({ name, uid = '', generation = 0 }) {
      const isChange = ledger.see(name, uid, generation);
      // A CRD that is made again may end the problem of the one before it.
      if (isChange || (!checks.has(name) && ledger.problems.some(({ crd }) => crd === name)))
        checks.start(name);
    },
    deleted({ name, uid }) {
      ledger.seeDeleted(name, uid);
      if (checks.has(name)) checks.start(name);
    },
    reached() {
      // Only the guard's stop ends its retries.
      if (!hasListed) begin().catch(() => {});
      hasListed = true;
    },
  });
  return { stop: () => ledger.stop() };
}
