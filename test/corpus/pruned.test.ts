import { expect, test } from 'vitest';
import { diff } from '../../src/index.ts';
import { crdsIn } from '../../src/sources/crds.ts';
import { readCorpus, readJsonLines } from '../harness/corpus.ts';

const steps = readJsonLines('corpus/pruned.jsonl');

// Reading YAML is most of the work, and each release is in up to four steps.
const releases = new Map<string, object[]>();
function crdsOf(name: string) {
  if (!releases.has(name)) releases.set(name, [...crdsIn([{ name, text: readCorpus(name) }]).values()]);
  return releases.get(name)!;
}

test('the corpus has steps that prune and steps that do not', () => {
  const prunes = (step) => Object.values(step.pruned).flat().length > 0;
  expect(new Set(steps.map(prunes))).toEqual(new Set([true, false]));
});

test.each(steps)('diff names the paths that the API server prunes from $old to $new', async (step) => {
  const { findings } = await diff(crdsOf(step.old), crdsOf(step.new));

  for (const [key, paths] of Object.entries<string[]>(step.pruned)) {
    const found = findings
      .filter(({ rule, crd, version }) => rule === 'field-removed' && `${crd} ${version}` === key)
      .map(({ path }) => path!);
    expect(found.sort(), key).toEqual(paths.toSorted());
  }
  expect(findings.filter(({ rule }) => rule === 'unclassified-change')).toEqual([]);
});
