import { setTimeout as sleep } from 'node:timers/promises';
import { LiveObjects } from '../../cluster/live-objects.ts';
import { objectName } from '../../crd/objects.ts';
import { retiredVersions } from '../../crd/storage-record.ts';
import type { Crd, KubeObject } from '../../crd/types.ts';
import { listableVersion, storageVersion } from '../../crd/versions.ts';
import { VOUCHER_ANNOTATION } from '../../crd/voucher.ts';
import type { KubeClient } from '../../kube/client.ts';
import { crdPath } from '../../kube/paths.ts';
import { reviewSelf } from '../../kube/self-review.ts';
import type { Policy } from '../../policy/policy.ts';
import { ruleAdvice } from '../../report/wording/rule-advice.ts';
import { CouldNotLook, type ObjectSource } from '../../review/objects.ts';
import { isDenied } from '../../review/verdict.ts';
import { objectsUnlistable } from '../../rules/objects-unlistable.ts';
import { concurrently } from '../../util/concurrently.ts';
import { Limiter } from '../../util/limiter.ts';
import { count } from '../../util/text.ts';
import { judgeRewrite } from './losses.ts';
import type { MigrationResult } from './render.ts';
import { createRewriter } from './rewrite.ts';
import { type CrdReading, timeToSettle } from './settle.ts';
import { assertUnchanged, MigrationRefused, removeVoucher, SpecChanged, trim } from './trim.ts';

export interface MigratorOptions {
  policy: Policy;
  dryRun: boolean;
  /** Writes in flight, over all CRDs. */
  concurrency: number;
  onProgress: (text: string) => void;
  /** Called when a CRD must wait for its storage version to settle. */
  onWait: () => void;
}

/** After a switch to a narrower version further rewrites would prune, so a pass keeps an eye on the CRD. */
const RECHECK_MS = 250;
const MAX_PASSES = 3;
const NAMED_FAILURES = 10;
/** A fault that this many objects share will not spare the rest. */
const MAX_FAILURES = 100;

/** Moves the objects of CRDs to their storage version. No step depends on an earlier run, so any may be the last. */
export class Migrator {
  private readonly writes: Limiter;
  private readonly objects: ObjectSource;
  /** Asked once: an earlier time only makes a wait likelier. */
  private self: ReturnType<typeof reviewSelf> | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly options: MigratorOptions,
  ) {
    this.writes = new Limiter(options.concurrency);
    this.objects = new LiveObjects(client);
  }

  /** Never throws: a failure is a result, so that one CRD does not stop the others. */
  async migrate(reading: CrdReading): Promise<MigrationResult> {
    const { name } = reading.metadata;
    for (let passes = 1; ; passes++) {
      const result: MigrationResult = {
        name,
        outcome: 'current',
        trimmed: [],
        rewritten: 0,
        repaired: 0,
        failed: 0,
        failures: [],
        warnings: [],
      };
      try {
        await this.pass(await this.client.request<Crd>(crdPath(name)), reading, result);
        return result;
      } catch (error) {
        if (error instanceof SpecChanged && passes < MAX_PASSES) continue;
        const isRefused = error instanceof MigrationRefused || error instanceof SpecChanged;
        return { ...result, outcome: isRefused ? 'refused' : 'failed', reason: explain(error as Error) };
      }
    }
  }

  private async pass(crd: Crd, reading: CrdReading, result: MigrationResult): Promise<void> {
    const { client, objects } = this;
    const { dryRun, policy } = this.options;
    const retired = retiredVersions(crd);
    const version = listableVersion(crd)?.name;
    result.storageVersion = storageVersion(crd)?.name;
    if (version === undefined) {
      if (retired.length > 0)
        throw new Error('no version is served, so the objects cannot be read; serve one');
      result.outcome = 'skipped';
      return;
    }
    // With one version there is nothing to move. With more, a trim by hand may have left objects behind.
    const repairOnly = crd.spec.versions.length === 1;
    if (!repairOnly && !dryRun) await this.settle(crd, reading);
    if (!repairOnly && (await this.hasObjects(crd, version))) {
      result.verdict = await judgeRewrite(crd, version, {
        client,
        objects,
        policy,
        eachObject: (task) => this.eachObject(crd, version, task),
      });
      if (isDenied(result.verdict)) throw new MigrationRefused('a rewrite would lose data');
    }

    const rewrite = createRewriter(client, crd, { version, repairOnly, dryRun });
    await this.eachObject(crd, version, async (object) => {
      const outcome = await rewrite(object.metadata);
      if (outcome === 'rewritten' || outcome === 'repaired') result.rewritten++;
      if (outcome === 'repaired') result.repaired++;
      if (typeof outcome === 'string') return;
      if (result.failed++ < NAMED_FAILURES)
        result.failures.push({ object: objectName(object), reason: outcome.failed });
      if (result.failed >= MAX_FAILURES)
        throw new MigrationRefused(`gave up after ${MAX_FAILURES} objects could not be rewritten`);
    });
    if (result.failed > 0)
      throw new MigrationRefused(`${count(result.failed, 'object')} could not be rewritten`);

    if (retired.length > 0 && !dryRun) result.warnings = await trim(client, crd);
    else await assertUnchanged(client, crd);
    const isLeftOver = retired.length === 0 && crd.metadata.annotations?.[VOUCHER_ANNOTATION] !== undefined;
    if (isLeftOver && !dryRun) await removeVoucher(client, crd);
    result.trimmed = retired;
    if (retired.length > 0 || result.repaired > 0) result.outcome = 'migrated';
  }

  private async settle({ metadata }: Crd, reading: CrdReading): Promise<void> {
    const { time } = await (this.self ??= reviewSelf(this.client));
    const wait = timeToSettle(metadata, reading, time);
    if (wait <= 0) return;
    this.options.onWait();
    await sleep(wait);
  }

  private async hasObjects(crd: Crd, version: string): Promise<boolean> {
    for await (const { items } of this.objects.pages(crd, {
      version,
      metadataOnly: true,
      firstFewMayDo: true,
      signal: undefined,
    })) {
      if (items.length > 0) return true;
    }
    return false;
  }

  private async eachObject(
    crd: Crd,
    version: string,
    task: (object: KubeObject) => Promise<void>,
  ): Promise<void> {
    await concurrently(this.listWhileUnchanged(crd, version), this.options.concurrency, async (object) => {
      const release = await this.writes.acquire();
      await task(object).finally(release);
    });
  }

  private async *listWhileUnchanged(crd: Crd, version: string): AsyncGenerator<KubeObject> {
    let checkedAt = -Infinity;
    let done = 0;
    for await (const page of this.objects.pages(crd, {
      version,
      metadataOnly: true,
      firstFewMayDo: false,
      signal: undefined,
    })) {
      const total = page.remaining === undefined ? '' : ` of ${done + page.items.length + page.remaining}`;
      for (const object of page.items) {
        if (performance.now() - checkedAt > RECHECK_MS) {
          await assertUnchanged(this.client, crd);
          checkedAt = performance.now();
        }
        this.options.onProgress(`${crd.metadata.name}: ${done++}${total} objects`);
        yield object;
      }
    }
  }
}

function explain(error: Error): string {
  if (error instanceof SpecChanged) return 'the CRD keeps changing';
  if (!(error instanceof CouldNotLook)) return error.message;
  const advice =
    error.kind === 'forbidden'
      ? 'Ask for get, list and patch in every namespace.'
      : ruleAdvice(objectsUnlistable.id);
  return `could not look at the objects (${error.message})\n${advice}`;
}
