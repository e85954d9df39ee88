// Random changes of a whole CRD. Cases share a CRD, each in a field of its own, since a CRD is slow to establish.
import { objectOf, testCrd } from '../harness/fixtures.ts';
import { changed, mergeable, schemaOf, valueFor, withOtherMerge } from './generate.ts';
import { type Random, seededRandom } from './random.ts';

export interface Layout {
  versions: { name: string; served: boolean; storage: boolean; hasStatus: boolean }[];
  hasWebhook: boolean;
}

/** `origin` is `before` with no defaults. Objects that are created under it do not store them. */
export type Phase = 'origin' | 'before' | 'after';

export interface Draft {
  seed: number;
  field: string;
  /** The field's schema in each version. */
  before: Record<string, any>;
  after: Record<string, any>;
  /** Each object is created from one value, or applied by a manager for each of two. */
  objects: { name: string; hasStatus: boolean; writes: { version: string; value: unknown }[] }[];
}

export interface Batch {
  before: Layout;
  after: Layout;
  startsWithoutDefaults: boolean;
  drafts: Draft[];
}

export const storageOf = ({ versions }: Layout) => versions.find(({ storage }) => storage)!.name;
export const servedIn = ({ versions }: Layout) =>
  versions.filter(({ served }) => served).map(({ name }) => name);

export function batchOf(seed: number, size: number): Batch {
  const random = seededRandom(-seed);
  const hasStatus = random.chance(0.5);
  const version = (name: string, served: boolean) => ({ name, served, storage: name === 'v1', hasStatus });
  const old = [version('v1', true), ...(random.chance(0.55) ? [version('v2', random.chance(0.75))] : [])];
  const next = old
    .filter(({ storage }) => storage || random.chance(0.9))
    .map((each) => ({
      ...each,
      served: each.served !== random.chance(0.2),
      hasStatus: hasStatus !== random.chance(0.2),
    }));
  if (random.chance(0.45)) next.push(version('v3', random.chance(0.85)));
  const storage = random.chance(0.5) ? next[0]! : random.pick(next);
  for (const each of next)
    Object.assign(each, { storage: each === storage, served: each.served || each === storage });

  const before = { versions: old, hasWebhook: random.chance(0.2) };
  const after = { versions: next, hasWebhook: before.hasWebhook ? random.chance(0.5) : random.chance(0.08) };
  const drafts = Array.from({ length: size }, (_, index) => draftOf(seed * 1000 + index, before, after));
  return { before, after, startsWithoutDefaults: random.chance(0.35), drafts };
}

function draftOf(seed: number, old: Layout, next: Layout): Draft {
  const random = seededRandom(seed);
  const isAboutMerging = random.chance(0.15);
  const base = isAboutMerging ? mergeable(random) : schemaOf(random, 2 + random.below(2));
  const change = (schema: any) => (isAboutMerging ? withOtherMerge : changed)(schema, random);
  // The webhook changes nothing, so it is faithful only between equal schemas.
  const differs = (probability: number) => !next.hasWebhook && random.chance(probability);
  const before = perVersion(old, (name) => (name !== 'v1' && differs(0.4) ? change(base) : base));
  const common = change(base);
  const changesEverywhere = !differs(0.65);
  const after = perVersion(next, (name) => {
    if (changesEverywhere) return common;
    return before[name] && random.chance(0.55) ? before[name] : change(before[name] ?? base);
  });
  const objects = [1, random.chance(isAboutMerging ? 1 : 0.3) ? 2 : 1].map((writers, index) => ({
    name: `case${seed}-${index}`,
    hasStatus: random.chance(0.05),
    writes: Array.from({ length: writers }, () => write(random, old, before)),
  }));
  return { seed, field: `case${seed}`, before, after, objects };
}

function write(random: Random, layout: Layout, schemas: Record<string, any>) {
  const version = random.chance(0.75) ? 'v1' : random.pick(servedIn(layout));
  return { version, value: valueFor(schemas[version], random) };
}

/** A default at the top would put this case's value into every other case's object. */
function perVersion({ versions }: Layout, schemaIn: (version: string) => any): Record<string, any> {
  return Object.fromEntries(versions.map(({ name }) => [name, { ...schemaIn(name), default: undefined }]));
}

/** A field named after the phase shows when the API server has begun to use the CRD. */
export function crdOf(batch: Batch, phase: Phase, drafts: Draft[], group: string, conversion: object): any {
  const side = phase === 'after' ? phase : 'before';
  const versions = batch[side].versions.map(({ hasStatus, ...version }) => {
    const spec = objectOf(
      Object.fromEntries(drafts.map((draft) => [draft.field, draft[side][version.name]])),
    );
    const kept = JSON.parse(
      JSON.stringify(spec, (key, value) => (phase === 'origin' && key === 'default' ? undefined : value)),
    );
    const root = objectOf({ spec: kept, status: objectOf({ state: 'string' }), [phase]: 'boolean' });
    return {
      ...version,
      schema: { openAPIV3Schema: root },
      subresources: hasStatus ? { status: {} } : undefined,
    };
  });
  const crd = testCrd({ group, versions });
  crd.spec.conversion = batch[side].hasWebhook ? conversion : { strategy: 'None' };
  return crd;
}
