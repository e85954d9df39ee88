import { LiveObjects } from '../../cluster/live-objects.ts';
import { createRepair } from '../../crd/managed-fields.ts';
import { objectName } from '../../crd/objects.ts';
import { earlyTrim, possiblyStoredVersions, retiredVersions } from '../../crd/storage-record.ts';
import type { Crd, KubeObject } from '../../crd/types.ts';
import { listableVersion, storageVersion } from '../../crd/versions.ts';
import { VOUCHER_ANNOTATION } from '../../crd/voucher.ts';
import type { KubeClient } from '../../kube/client.ts';
import { crdPath } from '../../kube/paths.ts';
import type { Policy } from '../../policy/policy.ts';
import { ruleAdvice } from '../../report/wording/rule-advice.ts';
import { CouldNotLook, type ObjectSource } from '../../review/objects.ts';
import { isDenied, type Verdict } from '../../review/verdict.ts';
import { objectsUnlistable } from '../../rules/objects-unlistable.ts';
import { concurrently } from '../../util/concurrently.ts';
import { Limiter } from '../../util/limiter.ts';
import { count } from '../../util/text.ts';
import { judgeRewrite } from './losses.ts';
import type { MigrationResult } from './render.ts';
import { createRewriter } from './rewrite.ts';
import { type CrdReading, Settler } from './settle.ts';
import { assertUnchanged, confirmTrim, MigrationRefused, removeVoucher, SpecChanged, trim } from './trim.ts';

export interface MigratorOptions {
  policy: Policy;
  dryRun: boolean;
  /** Writes in flight, over all CRDs. */
  concurrency: number;
  onProgress: (text: string) => void;
  /** Told why a CRD must wait. */
  onWait: (why: string) => void;
  /** Keeps a copy of the objects if the verdict allows a loss. If it throws, nothing is written. */
  save: (verdict: Verdict) => Promise<MigrationResult['snapshot']>;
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
  private readonly settler: Settler;

  constructor(
    private readonly client: KubeClient,
    private readonly options: MigratorOptions,
  ) {
    this.writes = new Limiter(options.concurrency);
    this.objects = new LiveObjects(client);
    this.settler = new Settler(client, options.onWait);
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
    const { client } = this;
    const { dryRun } = this.options;
    const retired = retiredVersions(crd);
    const version = listableVersion(crd)?.name;
    result.storageVersion = storageVersion(crd)?.name;
    if (version === undefined) {
      if (retired.length > 0)
        throw new Error('no version is served, so the objects cannot be read; serve one');
      result.outcome = 'skipped';
      return;
    }
    // A write erases what the schema hides, so objects that are surely in the storage version are left alone.
    const repairOnly = possiblyStoredVersions(crd).length === 0;
    const mustSettle = !repairOnly && !dryRun;
    if (mustSettle) await this.settler.waitForSwitch(crd, reading);
    // Checked first so that a refusal comes at once, and again for the writes that landed during the wait.
    await this.check(crd, version, repairOnly, result);
    if (mustSettle && (await this.settler.waitForWrites(crd, reading)))
      await this.check(crd, version, repairOnly, result);
    if (result.verdict && !dryRun) result.snapshot = await this.options.save(result.verdict);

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
    else if (earlyTrim(crd) && !dryRun) await confirmTrim(client, crd);
    else await assertUnchanged(client, crd);
    if (retired.length === 0 && !dryRun && crd.metadata.annotations?.[VOUCHER_ANNOTATION])
      await removeVoucher(client, crd);
    result.trimmed = retired;
    if (retired.length > 0 || result.repaired > 0) result.outcome = 'migrated';
  }

  private async check(
    crd: Crd,
    through: string,
    repairOnly: boolean,
    result: MigrationResult,
  ): Promise<void> {
    const repair = createRepair(crd);
    result.verdict = await judgeRewrite(crd, through, {
      client: this.client,
      objects: this.objects,
      policy: this.options.policy,
      isWritten: (metadata) => !repairOnly || repair(metadata) !== undefined,
      eachObject: (task) => this.eachObject(crd, through, task),
    });
    if (result.verdict && isDenied(result.verdict))
      throw new MigrationRefused('a rewrite would lose data, or could not be checked');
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
