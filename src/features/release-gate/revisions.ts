// What the gate remembers of releases. It may not read Helm's Secrets, so this stands in for their history.
import type { StateFormat } from '../../cluster/state.ts';
import type { UpdateMemory } from '../../review/own-objects.ts';
import { isObject } from '../../util/json.ts';
import type { ChartName, Operation } from '../../plan/release.ts';

export interface Revision {
  revision: number;
  /** Missing for a revision that the gate did not see. */
  chart?: ChartName;
  /** The names of the CRDs in its manifest. */
  crds: string[];
  /** The uids, by name, of the CRDs that it set out to delete. One that outlives it shows that it failed. */
  deletes: Record<string, string>;
  /** Helm's status at the end, if the gate was told of it. */
  status?: string;
  /** Until it ends: when the gate let it start, in milliseconds since the epoch, and its clearances by CRD uid. */
  passed?: { at: number; crds: Record<string, Clearance> };
}

/** What the CRD webhook needs to know to answer one write as the gate did. */
export interface Clearance extends Pick<UpdateMemory, 'isReturn' | 'hadSchemasBefore' | 'rewritesOwn'> {
  /** The fingerprint of the schemas that are written. Missing for a deletion. */
  schemas?: string;
  /** Digests of the findings that a token let through. */
  allowed?: string[];
  /** Set when the gate was not sure of the objects: it left them to a hook, or denied and was overruled by a pause. */
  isOpen?: boolean;
}

export interface ReleaseRecord {
  /** The namespace of its Secrets, and its name. */
  release: string;
  /** Oldest first. */
  revisions: Revision[];
}

/** The release that was written longest ago comes first. */
export type Releases = ReleaseRecord[];

/** A ConfigMap holds 1 MiB. */
const MAX_STATE_BYTES = 990_000;
/** Room for an upgrade of 2,000 CRDs. */
const MAX_RECORD_BYTES = 500_000;

const isText = (value: unknown): boolean => typeof value === 'string';

function isRevision(value: unknown): boolean {
  if (!isObject(value)) return false;
  const { revision, chart, crds, deletes, passed } = value;
  if (passed !== undefined && !(isObject(passed) && isObject(passed['crds']))) return false;
  const isChart =
    chart === undefined || (isObject(chart) && isText(chart['name']) && isText(chart['version']));
  return (
    typeof revision === 'number' && isChart && Array.isArray(crds) && crds.every(isText) && isObject(deletes)
  );
}

function isRecord(value: unknown): boolean {
  const { release, revisions } = isObject(value) ? value : {};
  return isText(release) && Array.isArray(revisions) && revisions.every(isRevision);
}

export const RELEASES_FORMAT: StateFormat<Releases> = {
  name: 'crd-guard-releases',
  version: 1,
  empty: () => [],
  isValid: (value): value is Releases => Array.isArray(value) && value.every(isRecord),
};

/** Helm uses a number again when something else refused the revision that the gate saw. */
export function revisionsBefore(releases: Releases, release: string, revision: number): Revision[] {
  const revisions = releases.find((record) => record.release === release)?.revisions ?? [];
  return revisions.filter((earlier) => earlier.revision < revision);
}

export interface Baseline {
  crds: string[];
  /** These are in it only if they still have this uid. */
  survivors: Record<string, string>;
  /** False when a revision that matters was not seen. */
  isKnown: boolean;
}

/** The manifest that Helm will compare with: the last one for a rollback, the last deployed one for an upgrade. */
export function baselineOf(earlier: Revision[], revision: number, operation: Operation): Baseline {
  const last = earlier.at(-1);
  const isKnown = last?.revision === revision - 1;
  if (!last) return { crds: [], survivors: {}, isKnown: operation === 'install' };
  if (isKnown && operation === 'rollback') return { crds: last.crds, survivors: {}, isKnown };
  // With no deployed revision, Helm compares with the last one.
  const { crds, deletes, status } = (isKnown && deployedIn(earlier)) || last;
  return { crds, survivors: status ? {} : deletes, isKnown };
}

/** A revision whose end the gate was not told of is taken to have succeeded. */
export function deployedIn(revisions: Revision[]): Revision | undefined {
  return revisions.findLast(({ status = 'deployed' }) => status === 'deployed');
}

/**
 * Adds the revision before this one if the gate did not record it, as it had no CRDs or came before the gate.
 * It is taken to be the deployed one, with which Helm compares again should this one fail.
 */
export function withUnseen(earlier: Revision[], revision: number, crds: string[]): Revision[] {
  if (earlier.at(-1)?.revision === revision - 1) return earlier;
  return [...earlier, { revision: revision - 1, crds, deletes: {}, status: 'deployed' }];
}

/** Replaces a release's record, and forgets the releases that were left alone longest if room runs out. */
export function withRevisions(releases: Releases, release: string, revisions: Revision[]): Releases {
  // The next attempt at the last revision needs the one before it, and an upgrade the deployed one.
  const deployed = deployedIn(revisions.slice(0, -1));
  const needed = revisions.filter((one, index) => one === deployed || index >= revisions.length - 2);
  const record = { release, revisions: needed };
  const others = releases.filter((other) => other.release !== release);
  if (needed.length === 0 || sizeOf(record) > MAX_RECORD_BYTES) return others;
  let size = sizeOf(record);
  const newest = others.toReversed().filter((other) => (size += sizeOf(other)) <= MAX_STATE_BYTES);
  return [...newest.toReversed(), record];
}

/** Records how a revision ended. Once one is deployed Helm compares with none before it, so those are forgotten. */
export function withStatus(releases: Releases, release: string, revision: number, status: string): Releases {
  const end = (revisions: Revision[]): Revision[] =>
    revisions
      .filter((one) => status !== 'deployed' || one.revision >= revision)
      .map((one) => (one.revision === revision ? { ...one, status, deletes: {}, passed: undefined } : one));
  return releases.map((record) =>
    record.release === release ? { release, revisions: end(record.revisions) } : record,
  );
}

/** Many releases may start at once, and each measures all the others. */
const sizes = new WeakMap<ReleaseRecord, number>();

function sizeOf(record: ReleaseRecord): number {
  const size = sizes.get(record) ?? Buffer.byteLength(JSON.stringify(record)) + 1;
  sizes.set(record, size);
  return size;
}
