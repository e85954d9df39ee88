// What rewriting a CRD's objects in its storage version would prune.
import type { Crd, CrdVersion } from '../crd/types.ts';
import {
  convertsByWebhook,
  listableVersion,
  storageVersion,
  storedVersions,
  versionSlot,
} from '../crd/versions.ts';
import { compareSchemas } from '../schema/compare.ts';
import { parseDateTime } from '../schema/formats/time.ts';
import { parseGoDuration, SECOND } from '../util/duration.ts';
import { isObject, own } from '../util/json.ts';
import { formatPath, ITEMS, type Path, ROOT } from '../schema/path.ts';
import { lostNulls, narrowedTypes, prunedFreeForm, removedFields } from './shared/schema-loss.ts';
import type { Finding } from './types.ts';
import { versionLossy } from './version-lossy.ts';

/** Without a conversion webhook, a field survives only if both the version written through and the stored one keep it. */
export function findInRewrite(crd: Crd): Finding[] {
  if (convertsByWebhook(crd)) return [];
  const targets = new Set(
    [storageVersion(crd), listableVersion(crd)].filter((version) => version !== undefined),
  );
  // A trim by hand may have left objects in a version that is no longer listed as stored.
  const stored = storedVersions(crd);
  const sources = crd.spec.versions.toSorted(
    (a, b) => Number(stored.includes(b.name)) - Number(stored.includes(a.name)),
  );
  return [...targets].flatMap((target) => {
    const shown = new Set<string>();
    return sources.flatMap((source) => (source === target ? [] : lossesBetween(crd, source, target, shown)));
  });
}

/** A served version shows a field in whichever version it is stored, so a path in `shown` is not reported again. */
function lossesBetween(crd: Crd, source: CrdVersion, target: CrdVersion, shown: Set<string>): Finding[] {
  const whole = compareSchemas(versionSlot(crd, source), versionSlot(crd, target));
  const diff = { ...whole, removed: whole.removed.filter((path) => !shown.has(formatPath(path))) };
  if (source.served) for (const path of diff.removed) shown.add(formatPath(path));
  const isStored = storedVersions(crd).includes(source.name);
  // A value of the wrong type is stored as it is, but costs the object its managedFields. Where the source is
  // not stored, that has already happened.
  const finders = [removedFields, prunedFreeForm, lostNulls, ...(isStored ? [narrowedTypes] : [])];
  const losses = finders.flatMap((find) => [...find(source.name, diff)]);
  return losses.map((loss) => ({
    ...loss,
    rule: versionLossy,
    message: { key: 'lost-in-rewrite', loss: loss.message, through: target.name },
    advice: {
      key: 'advise-same-fields',
      source: source.name,
      target: target.name,
      isSourceServed: Boolean(source.served),
    },
    silent: isStored ? (loss.silent ?? 'if-unused') : 'unless-used',
  }));
}

/** The tops of the content that an object had before a conversion, and that is gone or different after it. */
export function lostPaths(before: unknown, after: unknown, path: Path = ROOT): string[] {
  if (after == null) return holdsData(before) ? [formatPath(path)] : [];
  if (before == null) return [];
  if (typeof before !== 'object' || typeof after !== 'object')
    return isRespelled(before, after) ? [] : [formatPath(path)];
  if (Array.isArray(before) && Array.isArray(after)) {
    // A conversion may reorder a list, so an item is whole if any item has all of its fields.
    const isWhole = (item: unknown): boolean => after.some((other) => lostPaths(item, other).length === 0);
    const items = { parent: path, step: ITEMS } as const;
    if (after.length < before.filter(holdsData).length) return [formatPath(items)];
    return before.flatMap((item, index) => {
      const lost = lostPaths(item, after[index], items);
      return lost.length === 0 || isWhole(item) ? [] : lost;
    });
  }
  if (!isObject(before) || !isObject(after)) return [];
  return Object.entries(before).flatMap(([step, value]) =>
    path === ROOT && step === 'metadata' ? [] : lostPaths(value, own(after, step), { parent: path, step }),
  );
}

/** Go's types write durations, times and quantities back in a spelling of their own. */
function isRespelled(before: unknown, after: unknown): boolean {
  if (typeof before === 'object' || typeof after === 'object') return before === after || !holdsData(before);
  const [one, other] = [`${before as string}`, `${after as string}`];
  const isSameAs = (read: (text: string) => unknown): boolean =>
    read(one) !== undefined && read(one) === read(other);
  if (typeof before !== 'string' && typeof after !== 'string') return one === other;
  return one === other || [parseGoDuration, wholeSeconds, amountOf].some(isSameAs);
}

function wholeSeconds(text: string): bigint | undefined {
  const time = parseDateTime(text);
  return time && time.nanos / SECOND;
}

/** A quantity such as `1.5Gi` or `500m`, near enough to tell a new spelling from a new value. */
function amountOf(text: string): string | undefined {
  const [, number, prefix = '', binary] = /^(-?[\d.]+)([mkKMGTPE]?)(i?)$/.exec(text) ?? [];
  const power = prefix === 'm' ? -1 : prefix ? 'KMGTPE'.indexOf(prefix.toUpperCase()) + 1 : 0;
  const amount = Number(number) * (binary ? 1024 : 1000) ** power;
  return Number.isFinite(amount) ? amount.toPrecision(15) : undefined;
}

/** Webhooks written in Go leave out zero values, which they read back the same. */
function holdsData(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.values(value).some(holdsData) : Boolean(value);
}
