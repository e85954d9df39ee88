import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { readCorpus, readJsonLines } from '../harness/corpus.ts';
import { runCli, tempDir } from '../harness/index.ts';

const steps = readJsonLines('corpus/pruned.jsonl');
const dir = tempDir();
afterAll(() => dir.remove());

test('the corpus has steps that prune and steps that do not', () => {
  const prunes = (step) => Object.values(step.pruned).flat().length > 0;
  expect(new Set(steps.map(prunes))).toEqual(new Set([true, false]));
});

test.each(steps)('diff names the paths that the API server prunes from $old to $new', async (step) => {
  const newFile = join(dir.path, 'new.yaml');
  writeFileSync(newFile, readCorpus(step.new));
  const { stdout } = await runCli(['diff', '-', newFile, '-o', 'json'], { input: readCorpus(step.old) });
  const { findings } = JSON.parse(stdout);

  for (const [key, paths] of Object.entries<string[]>(step.pruned)) {
    const found = findings
      .filter(({ rule, crd, version }) => rule === 'field-removed' && `${crd} ${version}` === key)
      .map(({ path }) => path);
    expect(found.sort(), key).toEqual(paths.toSorted());
  }
  expect(findings.filter(({ rule }) => rule === 'unclassified-change')).toEqual([]);
});
