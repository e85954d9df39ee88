// A whole restore: CRDs first, then objects with their owners before them.
import { objectName } from '../../../crd/objects.ts';
import type { KubeObject } from '../../../crd/types.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { concurrently } from '../../../util/concurrently.ts';
import { stringifyExact } from '../../../util/exact-json.ts';
import { groupBy } from '../../../util/group-by.ts';
import type { Progress } from '../../../util/progress.ts';
import type { Snapshot } from '../types.ts';
import { checkMoves } from './check-moves.ts';
import { createJob } from './job.ts';
import type { Move } from './moves.ts';
import { Namespaces } from './namespaces.ts';
import { LAST_LEVEL, Owners } from './owners.ts';
import { finishCrd, restoreCrd, type RestoredCrd } from './restore-crd.ts';
import { ObjectRestore } from './restore-object.ts';
import { versionNameOf } from './saved-object.ts';
import { type Survey, surveySnapshot } from './survey.ts';
import type { ObjectResult, RestoreReport, SnapshotResult } from './types.ts';

export interface RestoreOptions {
  dryRun?: boolean;
  moves?: Move[];
  /** Name every object that was written, not the first few. */
  allObjects?: boolean;
  progress: Progress;
}

const CONCURRENCY = 32;
const CRDS_AT_ONCE = 8;
const OBJECTS_NAMED = 10;

export async function restoreSnapshots(
  client: KubeClient,
  snapshots: Snapshot[],
  { dryRun = false, moves = [], allObjects, progress }: RestoreOptions,
): Promise<RestoreReport> {
  const owners = new Owners(client);
  const namespaces = new Namespaces(client, dryRun);
  const isMove = moves.length > 0;
  const surveys: Survey[] = [];
  // The newest first: an older snapshot then only fills in what had been lost before the newer was taken.
  for (const snapshot of snapshots.toSorted((a, b) => b.info.time.localeCompare(a.info.time))) {
    progress.update(`Reading ${snapshot.info.id}`);
    surveys.push(await surveySnapshot(client, snapshot, moves, owners));
  }
  await checkMoves(client, surveys, moves);
  await owners.sort(objectsOf(snapshots));

  const byCrd = groupBy(surveys, ({ snapshot }) => snapshot.crd.metadata.name) as Map<
    string,
    [Survey, ...Survey[]]
  >;
  const crds = new Map<string, RestoredCrd>();
  await concurrently(byCrd, CRDS_AT_ONCE, async ([name, own]) => {
    progress.update(`Restoring the CRD ${name}`);
    crds.set(name, await restoreCrd(client, own, { dryRun, keepsSchema: isMove }));
  });

  const total = snapshots.reduce((sum, { info }) => sum + info.objects, 0);
  let done = 0;
  const runs = surveys.map((survey) => {
    const { info, crd } = survey.snapshot;
    const restored = crds.get(crd.metadata.name) as RestoredCrd;
    const counts = { created: 0, merged: 0, unchanged: 0, skipped: 0, failed: 0 };
    const result: SnapshotResult = { id: info.id, crd: crd.metadata.name, counts, objects: [] };
    if (!info.complete) result.problem = info.problem ?? 'it is not complete';
    const record = (object: ObjectResult): void => {
      const isAmongFirst = ++counts[object.outcome] <= OBJECTS_NAMED && object.outcome !== 'unchanged';
      if (allObjects || isAmongFirst || object.notes.length > 0) result.objects.push(object);
      progress.update(`Restoring: ${++done} of ${total} objects`);
    };
    const newer = (byCrd.get(crd.metadata.name) ?? []).filter(
      (other) => surveys.indexOf(other) < surveys.indexOf(survey),
    );
    const job = createJob(survey, newer, restored, { client, owners, namespaces, dryRun }, isMove);
    return { snapshot: survey.snapshot, result, record, job };
  });

  const waiting: (() => Promise<void>)[] = [];
  const { deepestLevel } = owners;
  for (let level = 0; level <= deepestLevel; level++) {
    for (const { snapshot, record, job } of runs) {
      const restoreOne = async (object: KubeObject): Promise<void> => {
        if (owners.levelOf(object.metadata) !== level) return;
        const view = job?.views.get(versionNameOf(object));
        if (!job || !view) {
          const why = job ? `the CRD does not serve ${versionNameOf(object)}` : 'its CRD is not back';
          return record({ name: objectName(object), outcome: 'failed', paths: [], notes: [why] });
        }
        const work = new ObjectRestore(job, view, object);
        const result = await work.run();
        if (work.isWaiting && level === LAST_LEVEL) waiting.push(async () => record(await work.run()));
        else record(result);
      };
      await concurrently(
        snapshot.objects(),
        CONCURRENCY,
        restoreOne,
        (object) => stringifyExact(object).length,
      );
    }
  }
  await concurrently(waiting, CONCURRENCY, (link) => link());

  const results = runs.map(({ result }) => result);
  const isWhole = ({ problem, counts }: SnapshotResult): boolean => !problem && counts.failed === 0;
  await concurrently(dryRun || isMove ? [] : byCrd, CRDS_AT_ONCE, async ([name, [{ snapshot }]]) => {
    const restored = crds.get(name);
    const isDone = results.every((result) => result.crd !== name || result.counts.failed === 0);
    if (restored?.target) await finishCrd(client, restored, snapshot.crd, owners, isDone);
  });
  for (const { objects } of results) objects.sort((a, b) => (a.name < b.name ? -1 : 1));
  const crdResults = [...crds.values()]
    .map(({ result }) => result)
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  return {
    dryRun,
    complete: results.every(isWhole) && crdResults.every(({ outcome }) => outcome !== 'failed'),
    crds: crdResults,
    namespaces: namespaces.created.sort(),
    snapshots: results,
  };
}

async function* objectsOf(snapshots: Snapshot[]): AsyncGenerator<KubeObject> {
  for (const snapshot of snapshots) yield* snapshot.objects();
}
