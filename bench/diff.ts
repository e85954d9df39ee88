import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { CLI, tempDir } from '../test/harness/index.ts';
import { type Pair, sampleSizes } from './inputs.ts';
import { command, ms, race, ratio, table } from './measure.ts';

/** `peerCommand` compares one pair of files, `{old}` and `{new}`, and is run once for each CRD. */
export async function benchDiff(pairs: Pair[], peerCommand: string | undefined) {
  const dir = tempDir();
  let written = 0;
  const write = (some: Pair[]) =>
    (['older', 'newer'] as const).map((side) => {
      const file = join(dir.path, `${written++}.yaml`);
      writeFileSync(file, some.map((pair) => dump(pair[side], { noRefs: true })).join('---\n'));
      return file;
    }) as [string, string];

  const sizes = sampleSizes(pairs);
  const row = table('diff', 'Input', 'Bare Node', 'crd-guard', 'Peer', 'crd-guard / peer');
  for (const [name, some] of [
    ['small pair', [sizes[0]!]],
    ['largest pair', [sizes.at(-1)!]],
    [`all ${pairs.length} CRDs`, pairs],
  ] as [string, Pair[]][]) {
    const files = write(some);
    const singles = some.map((pair) => write([pair]));
    async function peer() {
      for (const [older, newer] of singles) {
        const [program, ...args] = peerCommand!
          .split(' ')
          .map((word) => word.replace('{old}', older).replace('{new}', newer));
        await command([0, 1], program!, args);
      }
    }
    const times = await race(
      {
        node: () => command([0], process.execPath, ['-e', '']),
        mine: () => command([0, 1], process.execPath, [CLI, 'diff', ...files]),
        peer: peerCommand ? peer : undefined,
      },
      { rounds: 15 },
    );
    const against = peerCommand
      ? [ms(times.peer.median), ratio(times.mine.median, times.peer.median)]
      : ['', ''];
    row(name, ms(times.node.median), ms(times.mine.median), ...against);
  }
  dir.remove();
}
