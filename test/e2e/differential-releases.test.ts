import { afterAll, beforeAll, expect, test } from 'vitest';
import { DEFAULT_POLICY } from '../../src/policy/policy.ts';
import { reviewChange } from '../../src/review/review-change.ts';
import { concurrently } from '../../src/util/concurrently.ts';
import { harmsIn } from '../differential/harms.ts';
import { type Batch, batchOf, crdOf } from '../differential/releases.ts';
import { runTrials, type Trial } from '../differential/trial.ts';
import { type ControlPlane, startControlPlane, startConversionWebhook } from '../harness/index.ts';
import { serverMinor } from './spec-judge.ts';

const BATCHES = Number(process.env.CRD_GUARD_TEST_BATCHES ?? 6);
const FIRST_SEED = Number(process.env.CRD_GUARD_TEST_SEED ?? 1);
const DRAFTS_PER_BATCH = process.env.CRD_GUARD_TEST_BATCHES ? 80 : 25;
/** Harms that the guard cannot prove beforehand, and so only warns of. */
const NOTICES = /^(default-changed|subresource-|managed-fields-stale)/;

let plane: ControlPlane;
let webhook: Awaited<ReturnType<typeof startConversionWebhook>>;
let minor: number;
beforeAll(async () => {
  [plane, webhook] = await Promise.all([startControlPlane(), startConversionWebhook()]);
  minor = await serverMinor(plane);
});
afterAll(async () => {
  await plane?.stop();
  webhook?.close();
});

/** The judgements that name the object, from the case's own field and the object as the API server showed it. */
async function naming({ draft, before }: Trial, batch: Batch, live: any) {
  const [old, next] = (['before', 'after'] as const).map((phase) => {
    const crd = crdOf(batch, phase, [draft], live.spec.group, webhook.conversion);
    for (const { schema } of crd.spec.versions) delete schema.openAPIV3Schema.properties[phase];
    return { ...live, spec: crd.spec };
  });
  const objects = {
    kubernetesMinor: async () => minor,
    async *pages(_crd: unknown, { version }: { version: string }) {
      yield { items: [before[version]!.read], remaining: 0 };
    },
  };
  const verdict = await reviewChange(
    { type: 'update', before: old, after: next },
    { policy: DEFAULT_POLICY, objects },
  );
  return verdict.judgements.filter(({ evidence }) => evidence?.affected);
}

test(
  'across whole changes of a CRD, no harm is missed and no denial is false',
  { timeout: 3_600_000 },
  async () => {
    const cases = new Set<number>();
    const totals = { objects: 0, harmed: 0, denied: 0, alreadyBroken: 0 };
    const faults: string[] = [];
    const seeds = Array.from({ length: BATCHES }, (_, index) => FIRST_SEED + index);
    await concurrently(seeds, 3, async (seed) => {
      const batch = batchOf(seed, DRAFTS_PER_BATCH);
      const { live, trials } = await runTrials(plane, batch, webhook.conversion);
      for (const trial of trials) {
        const { serious, notable, unforeseeable, wasBroken, wasOverruled } = harmsIn(trial, batch);
        const judgements = await naming(trial, batch, live);
        const isDenied = judgements.some(({ action }) => action === 'deny');
        const isNoticed = judgements.some(({ finding }) => NOTICES.test(finding.rule.id));
        const isFlip = judgements.some(({ finding }) => finding.rule.id === 'default-changed');
        cases.add(trial.draft.seed);
        totals.objects++;
        totals.harmed += Number(serious.length > 0);
        totals.denied += Number(isDenied);
        totals.alreadyBroken += Number(wasBroken);

        const isAboutSharing =
          wasOverruled &&
          judgements.every(
            ({ action, finding }) => action !== 'deny' || finding.message.key === 'now-atomic',
          );
        const isMissed = !isDenied && ((serious.length > 0 && !isFlip) || (notable.length > 0 && !isNoticed));
        if (
          !isMissed &&
          !(isDenied && serious.length + unforeseeable.length === 0 && !wasBroken && !isAboutSharing)
        )
          continue;
        const { draft, name, stored } = trial;
        const by = judgements.map(({ finding }) => `${finding.rule.id} ${finding.version} ${finding.path}`);
        const layouts = {
          before: batch.before,
          after: batch.after,
          startsWithoutDefaults: batch.startsWithoutDefaults,
        };
        const writes = draft.objects.find((object) => object.name === name)!.writes;
        const fault = isMissed ? 'missed harm' : 'false denial';
        faults.push(
          JSON.stringify({
            fault,
            name,
            by,
            serious,
            notable,
            stored,
            writes,
            before: draft.before,
            after: draft.after,
            layouts,
          }),
        );
      }
    });
    console.log(`${cases.size} cases, ${JSON.stringify(totals)}, ${faults.length} disagreements`);
    expect(faults.slice(0, 40).join('\n')).toBe('');
    // Agreement means little unless both harmed and spared objects are common.
    expect(totals.harmed / totals.objects).toBeGreaterThan(0.15);
    expect(totals.harmed / totals.objects).toBeLessThan(0.85);
  },
);
