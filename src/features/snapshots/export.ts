// A snapshot as manifests that kubectl takes.
import { DEFAULT_SCHEMA, dump, Type } from 'js-yaml';
import type { KubeObject } from '../../crd/types.ts';
import { stringifyExact } from '../../util/exact-json.ts';
import { newCrd, newMetadata } from './restore/saved-object.ts';
import type { Snapshot } from './types.ts';

/** Writes a bigint as a number. Go takes more spellings for numbers than js-yaml, so text that may be one is quoted. */
const LONG_INTEGER = new Type('!long', {
  kind: 'scalar',
  predicate: (value: unknown) => typeof value === 'bigint',
  represent: String,
  resolve: (text: string) => /^[-+.]*\d[\w.+-]*$/.test(text),
});
const SCHEMA = DEFAULT_SCHEMA.extend({ implicit: [LONG_INTEGER] });

/** The text, an object at a time. */
export async function* exportSnapshots(
  snapshots: Snapshot[],
  format: 'yaml' | 'json',
): AsyncGenerator<string> {
  if (format === 'json') yield '{"apiVersion": "v1", "kind": "List", "items": [';
  let separator = '';
  for await (const manifest of manifestsOf(snapshots)) {
    yield format === 'json'
      ? `${separator}\n${stringifyExact(manifest, 2)}`
      : `---\n${dump(manifest, { schema: SCHEMA, lineWidth: -1, noRefs: true })}`;
    separator = ',';
  }
  if (format === 'json') yield '\n]}\n';
}

/** Owner references are left out: with the old uids, the garbage collector would delete what was applied. */
async function* manifestsOf(snapshots: Snapshot[]): AsyncGenerator<Pick<KubeObject, 'metadata'>> {
  for (const snapshot of snapshots) {
    yield newCrd(snapshot.crd);
    for await (const object of snapshot.objects())
      yield { ...object, metadata: newMetadata(object.metadata) };
  }
}
