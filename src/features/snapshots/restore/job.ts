import { createHash } from 'node:crypto';
import type { Crd, KubeObject } from '../../../crd/types.ts';
import { convertsByWebhook, findVersion, listableVersion } from '../../../crd/versions.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { hasStatus } from '../../../kube/errors.ts';
import { objectPath } from '../../../kube/paths.ts';
import type { Move } from './moves.ts';
import type { Namespaces } from './namespaces.ts';
import type { Owners } from './owners.ts';
import type { RestoredCrd } from './restore-crd.ts';
import type { Survey } from './survey.ts';
import { type VersionView, viewOf } from './views.ts';

const LONGEST_LAG_MS = 10_000;

/** What the objects of one snapshot have in common. */
export interface RestoreJob {
  client: KubeClient;
  owners: Owners;
  namespaces: Namespaces;
  dryRun: boolean;
  crd: Crd;
  /** Until then, by `Date.now()`, an unknown field may only mean that an API server is late to take up the schema. */
  lagsUntil: number;
  /** By the version that objects are saved in. */
  views: Map<string, VersionView | undefined>;
  /** Set under `--move`. */
  moves: readonly Move[] | undefined;
  /** Names this snapshot and its moves. */
  receipt: string;
  /** Whether a missing object is part of the loss. If not, someone deleted it later. */
  recreates: boolean;
  /** Whether an object with another uid can be the saved one, made again since. */
  acceptsCopies: boolean;
  /** Reads the object as it is. */
  find: (view: VersionView, saved: KubeObject) => Promise<KubeObject | undefined>;
  /** Objects tend to be missing in runs, and creating one without looking first halves the requests. */
  expectsMissing: boolean;
}

/** `newer` are the later snapshots of the same CRD in this run. There is no job without a CRD. */
export function createJob(
  survey: Survey,
  newer: Survey[],
  { found, target, result }: RestoredCrd,
  shared: Pick<RestoreJob, 'client' | 'owners' | 'namespaces' | 'dryRun'>,
  isMove: boolean,
): RestoreJob | undefined {
  if (!target) return undefined;
  const { snapshot, moves } = survey;
  const holdsAll = ({ snapshot: { info } }: Survey): boolean =>
    info.cause === 'delete' || info.cause === 'manual';
  const isCrdReplaced = found?.metadata.uid !== snapshot.crd.metadata.uid;
  const recreates = holdsAll(survey) || (isCrdReplaced && !newer.some(holdsAll));
  const texts = moves.map(({ text }) => text).sort();
  const movesHash = createHash('sha256').update(texts.join('\n')).digest('hex');

  /** In a dry run the CRD is still as it was found, so the object may be readable in another version, or not at all. */
  async function find(view: VersionView, saved: KubeObject): Promise<KubeObject | undefined> {
    const read = (version: string): Promise<KubeObject | undefined> =>
      shared.client.find(objectPath(snapshot.crd, version, saved.metadata), { exact: true });
    if (!shared.dryRun || result.outcome === 'unchanged') return read(view.version);
    if (!found) return undefined;
    if (findVersion(found, view.version)?.served) return read(view.version).catch(unlessUnreadable(saved));
    const other = listableVersion(found);
    const live = other ? await read(other.name).catch(unlessUnreadable(saved)) : saved;
    return live && convertsByWebhook(found) ? saved : live;
  }

  return {
    ...shared,
    crd: target,
    lagsUntil: Date.now() + LONGEST_LAG_MS,
    views: new Map(
      [...survey.versions].map((name) => [name, viewOf(survey, name, { found, target }, isMove)]),
    ),
    moves: isMove ? moves : undefined,
    receipt: isMove ? `${snapshot.info.id}-${movesHash.slice(0, 8)}` : snapshot.info.id,
    recreates,
    acceptsCopies: isCrdReplaced || newer.some(holdsAll),
    find,
    expectsMissing: recreates && !found,
  };
}

function unlessUnreadable(saved: KubeObject): (error: unknown) => KubeObject {
  return (error) => {
    if (hasStatus(error, 500)) return saved;
    throw error;
  };
}
