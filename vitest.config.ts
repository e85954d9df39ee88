import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { PROJECT_ROOT } from './test/harness/process.ts';
import { CONTROL_PLANE_TOOLS, whyUnavailable } from './test/harness/tools.ts';

const problem = await whyUnavailable(CONTROL_PLANE_TOOLS);
if (problem && process.env.CI === 'true') {
  throw new Error(`Under CI=true the tests on a real API server must run. ${problem}`);
}

// The suite is short of CPU, not memory. These make every Go program collect garbage less often, and keep
// every Node process from loading certificates that loopback has no use for.
process.env.GOGC ??= '400';
delete process.env.NODE_EXTRA_CA_CERTS;

const names = process.env.CRD_GUARD_TEST_DATA ? ['unit', 'e2e', 'corpus'] : ['unit', 'e2e'];

function needsTools(file: string): boolean {
  if (file.startsWith('test/e2e/')) return true;
  return (
    file.startsWith('test/corpus/') &&
    readFileSync(join(PROJECT_ROOT, file), 'utf8').includes('startControlPlane')
  );
}

const leftOut = problem
  ? readdirSync(join(PROJECT_ROOT, 'test'), { recursive: true, encoding: 'utf8' })
      .map((file) => `test/${file}`)
      .filter((file) => file.endsWith('.test.ts') && names.includes(file.split('/')[1]!) && needsTools(file))
  : [];
if (problem) {
  // Last, so that it stands beside the summary.
  process.once('exit', () => {
    console.error(`Left out, for want of a real API server:\n  ${leftOut.join('\n  ')}\n${problem}\n`);
  });
}

/** These race the API server's time-outs, so they run after the others, when the machine is quiet. */
const UNDER_LOAD = ['test/e2e/chart-load.test.ts'];

function project(name: string, include: string[], exclude: string[], groupOrder = 0) {
  const timeout = name === 'unit' ? 60_000 : 300_000;
  return {
    test: {
      name,
      include,
      exclude: [...exclude, ...leftOut],
      sequence: { groupOrder },
      testTimeout: timeout,
      hookTimeout: timeout,
      globalSetup: name === 'unit' || problem ? [] : ['test/harness/install-tools.ts'],
    },
  };
}

export default defineConfig({
  test: {
    globalSetup: ['test/harness/pool.ts'],
    // End-to-end tests spend much of their time waiting, so more files run than there are cores.
    maxWorkers: 5,
    projects: [
      ...names.map((name) => project(name, [`test/${name}/**/*.test.ts`], UNDER_LOAD)),
      project('load', UNDER_LOAD, [], 1),
    ],
  },
});
