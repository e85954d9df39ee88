import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { tool } from '../test/harness/tools.ts';

// Named one by one: actionlint finds them by itself only in a git checkout.
const workflows = readdirSync('.github/workflows').map((file) => `.github/workflows/${file}`);
try {
  process.exitCode = spawnSync(await tool('actionlint'), workflows, { stdio: 'inherit' }).status ?? 1;
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
