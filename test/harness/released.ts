// The last release, taken from git and built, to test an upgrade from it.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from './cleanup.ts';
import { PROJECT_ROOT, run, succeed } from './process.ts';

/** Version 0.1.0. */
export const RELEASED = 'd21f04d';

const git = (...args: string[]) => run('git', args, { cwd: PROJECT_ROOT });

/** False in a shallow clone, and in a copy without its history. */
export const hasReleased = async () => (await git('cat-file', '-e', `${RELEASED}^{commit}`)).code === 0;

/** Its chart and its program, built against this checkout's libraries. */
export async function buildReleased() {
  const { path: cwd, remove } = tempDir();
  const archive = join(cwd, 'release.tar');
  await succeed(git('archive', `--output=${archive}`, RELEASED));
  await succeed(run('tar', ['-xf', archive], { cwd }));
  symlinkSync(join(PROJECT_ROOT, 'node_modules'), join(cwd, 'node_modules'));
  await succeed(run(process.execPath, ['--import=tsx', 'scripts/build.ts'], { cwd }));
  return { chart: join(cwd, 'charts', 'crd-guard'), cli: join(cwd, 'dist', 'crd-guard.js'), remove };
}
