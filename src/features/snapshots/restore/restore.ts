// A whole restore: CRDs first, then objects with their owners before them.
import { createHash } from 'node:crypto';
import { objectName } from '../../../crd/objects.ts';
import type { KubeObject } from '../../../crd/types.ts';
import { convertsByWebhook, findVersion, listableVersion } from '../../../crd/versions.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { hasStatus } from '../../../kube/errors.ts';
import { objectPath } from '../../../kube/paths.ts';
import { concurrently } from '../../../util/concurrently.ts';
import type { Progress } from '../../../util/progress.ts';
import type { Snapshot } from '../types.ts';
import { checkMoves } from './check-moves.ts';
import type { Move } from './moves.ts';
import { Namespaces } from './namespaces.ts';
import { LAST_LEVEL, Owners } from './owners.ts';
import { finishCrd, restoreCrd, type RestoredCrd } from './restore-crd.ts';
import { type Job, ObjectRestore } from './restore-object.ts';
import { versionNameOf } from './saved-object.ts';
import { type Survey, surveySnapshot } from './survey.ts';
import type { ObjectResult, RestoreReport, SnapshotResult } from './types.ts';
import { type View, viewOf } from './views.ts';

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

  const byCrd = new Map<string, [Survey, ...Survey[]]>();
  for (const survey of surveys) {
    const { name } = survey.snapshot.crd.metadata;
    byCrd.set(name, [...(byCrd.get(name) ?? []), survey] as [Survey, ...Survey[]]);
  }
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
    const start = createStarter(survey, newer, restored, { client, owners, namespaces, dryRun }, isMove);
    return { snapshot: survey.snapshot, result, record, start };
  });

  const waiting: (() => Promise<void>)[] = [];
  const { deepestLevel } = owners;
  for (let level = 0; level <= deepestLevel; level++) {
    for (const { snapshot, record, start } of runs) {
      await concurrently(snapshot.objects(), CONCURRENCY, async (object) => {
        if (owners.levelOf(object.metadata) !== level) return;
        const work = start(object);
        if (typeof work === 'string')
          return record({ name: objectName(object), outcome: 'failed', paths: [], notes: [work] });
        const result = await work.run();
        if (work.isWaiting && level === LAST_LEVEL) waiting.push(async () => record(await work.run()));
        else record(result);
      });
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

/** Gives, for each object of a snapshot, the work of restoring it or the reason why there can be none. */
function createStarter(
  survey: Survey,
  newer: Survey[],
  { found, target, result }: RestoredCrd,
  shared: Pick<Job, 'client' | 'owners' | 'namespaces' | 'dryRun'>,
  isMove: boolean,
): (object: KubeObject) => ObjectRestore | string {
  if (!target) return () => 'its CRD is not back';
  const { snapshot, moves } = survey;
  const holdsAll = ({ snapshot: { info } }: Survey): boolean =>
    info.cause === 'delete' || info.cause === 'manual';
  const isCrdReplaced = found?.metadata.uid !== snapshot.crd.metadata.uid;
  const recreates = holdsAll(survey) || (isCrdReplaced && !newer.some(holdsAll));
  const movesHash = createHash('sha256')
    .update(
      moves
        .map(({ text }) => text)
        .sort()
        .join('\n'),
    )
    .digest('hex');

  /** In a dry run the CRD is still as it was found, so the object may be readable in another version, or not at all. */
  async function find(view: View, saved: KubeObject): Promise<KubeObject | undefined> {
    const read = (version: string): Promise<KubeObject | undefined> =>
      shared.client.find(objectPath(snapshot.crd, version, saved.metadata), { exact: true });
    if (!shared.dryRun || result.outcome === 'unchanged') return read(view.version);
    if (!found) return undefined;
    if (findVersion(found, view.version)?.served) return read(view.version).catch(unlessUnreadable(saved));
    const other = listableVersion(found);
    const live = other ? await read(other.name).catch(unlessUnreadable(saved)) : saved;
    return live && convertsByWebhook(found) ? saved : live;
  }

  const job: Job = {
    ...shared,
    crd: target,
    isCrdFresh: result.outcome === 'repaired',
    moves: isMove ? moves : undefined,
    receipt: isMove ? `${snapshot.info.id}-${movesHash.slice(0, 8)}` : snapshot.info.id,
    recreates,
    acceptsCopies: isCrdReplaced || newer.some(holdsAll),
    find,
    expectsMissing: recreates && !found,
  };
  const views = new Map(
    [...survey.versions].map((name) => [name, viewOf(survey, name, { found, target }, isMove)]),
  );
  return (object) => {
    const view = views.get(versionNameOf(object));
    return view ? new ObjectRestore(job, view, object) : `the CRD does not serve ${versionNameOf(object)}`;
  };
}

function unlessUnreadable(saved: KubeObject): (error: unknown) => KubeObject {
  return (error) => {
    if (hasStatus(error, 500)) return saved;
    throw error;
  };
}
