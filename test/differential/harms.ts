// Reads the harms out of a trial. docs/rules.md gives the reason for each thing that does not count.
import { isDeepStrictEqual } from 'node:util';
import { lostIn } from './oracle.ts';
import { type Batch, storageOf } from './releases.ts';
import type { Trial } from './trial.ts';

export interface Harms {
  /** A value is lost, or a request that worked now fails. The guard must name the object. */
  serious: string[];
  /** Something now behaves differently, which is worth a warning. */
  notable: string[];
  /** Harm to an apply that the object need not show. It bears a denial out, and does not demand one. */
  unforeseeable: string[];
  /** The API server refused something about the object already, so a denial can be neither proven nor refuted. */
  wasBroken: boolean;
  /** A manager's manifest differs from the object, so who shares a list or map cannot be told from an apply. */
  wasOverruled: boolean;
}

export function harmsIn({ draft, name, before, after, stored, isUnreadable }: Trial, batch: Batch): Harms {
  const [serious, notable]: [string[], string[]] = [isUnreadable ? ['cannot be read'] : [], []];
  const valueIn = (object: any) => object.spec?.[draft.field];
  const isConversionOff = batch.before.hasWebhook && !batch.after.hasWebhook;
  const storage = before.v1!;
  let wasBroken = false;
  let wasOverruled = false;
  const unforeseeable: string[] = [];
  // A manager that applies an empty list leaves no trace of it in managedFields.
  const hasEmptyList = JSON.stringify(draft.objects.find((object) => object.name === name)).includes('[]');
  const losesApplier = (storage.read.metadata.managedFields ?? []).some(
    ({ operation, apiVersion }) =>
      operation === 'Apply' &&
      !batch.after.versions.some((version) => apiVersion.endsWith(`/${version.name}`)),
  );

  for (const [version, now] of Object.entries(after)) {
    // A version that objects did not pass through in this way is held to what the storage version showed.
    const isNewWay = !before[version] || isConversionOff || version === storageOf(batch.after);
    for (const base of new Set([...(before[version] ? [version] : []), ...(isNewWay ? ['v1'] : [])])) {
      const old = before[base]!;
      const lost = (result: unknown) =>
        dataLost(valueIn(old.read), result, [draft.before[base], draft.before.v1]);
      const note = (what: string, fate: unknown) =>
        serious.push(`${what} through ${version}: ${JSON.stringify(fate)}`);
      if (lost(valueIn(now.read))) note('read', valueIn(now.read));
      if (typeof now.replace === 'object' && lost(now.replace.value)) note('replace', now.replace);
      if (base === version && flips(valueIn(old.read), valueIn(now.read)))
        notable.push(`flips in ${version}`);
      if (
        old.writesStatus !== undefined &&
        now.writesStatus === !old.writesStatus &&
        (base === version || !before[version])
      )
        notable.push(`status through ${version}`);

      if ([old, storage].some(({ recreate, annotate }) => recreate !== true || annotate !== true)) {
        wasBroken = true;
        continue;
      }
      for (const request of ['recreate', 'annotate', 'replace', 'label'] as const) {
        const fate = now[request];
        if (typeof fate !== 'string' || isServersGap(fate)) continue;
        // Every apply fails where managedFields name a dropped version, but this object may never see one.
        if (request === 'annotate' && !losesApplier && fate.includes('invalid group/version'))
          notable.push(fate);
        else note(request, fate);
      }
    }

    for (const [manager, fate] of Object.entries(now.apply)) {
      const old = before[version]?.apply[manager];
      if (typeof old !== 'object') continue;
      // Only what the object holds is judged, and not what a manifest would bring back. A pruned field is judged by the read.
      const isVisible =
        !wasBroken && !hasEmptyList && isDeepStrictEqual(old.value, valueIn(before[version]!.read));
      const isHarmed =
        typeof fate === 'string'
          ? !isServersGap(fate) && !fate.includes('field not declared in schema')
          : dataLost(old.value, fate.value, [draft.before[version]], true);
      // A manager that was overruled looks like one that never set the field.
      if (!isDeepStrictEqual(old.value, valueIn(before[version]!.read))) wasOverruled = true;
      if (isHarmed)
        (isVisible ? serious : unforeseeable).push(`apply as ${manager}: ${JSON.stringify(fate)}`);
    }
  }

  // What an old version already hid was going to be lost at a write through it.
  const wasSafe = Object.values(before).every(({ read }) => lostIn(stored[0], valueIn(read)).length === 0);
  if (wasSafe && dataLost(stored[0], stored[1], [draft.before.v1]))
    serious.push(`etcd: ${JSON.stringify(stored[1])}`);
  return { serious, notable, unforeseeable, wasBroken, wasOverruled };
}

/** Server-side apply cannot handle a valid set of lists or objects, whatever came before. */
function isServersGap(complaint: string): boolean {
  return /associative list without keys|not supported: associative list/.test(complaint);
}

/** Whether a value went or changed, other than one that equals its default or lies in one that does. */
function dataLost(value: any, result: any, schemas: any[], inAnyOrder = false): boolean {
  if (value === undefined) return false;
  if (inAnyOrder && Array.isArray(value) && Array.isArray(result))
    return value.some((item) =>
      result.every((other) =>
        dataLost(
          item,
          other,
          schemas.map((each) => each?.items),
          true,
        ),
      ),
    );
  return lostIn(value, result).some((path) => !schemas.some((schema) => liesInDefault(value, schema, path)));
}

function liesInDefault(value: any, schema: any, path: string[]): boolean {
  for (const key of path) {
    const declared = schema?.properties && Object.hasOwn(schema.properties, key) && schema.properties[key];
    [value, schema] = [value[key], declared || schema?.items || schema?.additionalProperties];
    if (declared?.default != null && isDeepStrictEqual(value, filled(declared.default, declared)))
      return true;
  }
  return false;
}

function filled(value: any, schema: any): unknown {
  if (Array.isArray(value)) return value.map((item) => filled(item, schema?.items));
  if (typeof value !== 'object' || value === null) return value;
  const fields = new Map<string, any>(Object.entries(schema?.properties ?? {}));
  const defaults = [...fields]
    .filter(([, field]) => field.default != null)
    .map(([key, field]) => [key, field.default]);
  const entries = [...defaults, ...Object.entries(value)];
  return Object.fromEntries(
    entries.map(([key, held]) => [key, filled(held, fields.get(key) ?? schema?.additionalProperties)]),
  );
}

/** Whether a value reads as another one. */
function flips(value: any, result: any): boolean {
  const at = (path: string[]) =>
    path.reduce((held, key) => (held && Object.hasOwn(held, key) ? held[key] : undefined), result);
  return value !== undefined && lostIn(value, result).some((path) => at(path) !== undefined);
}
