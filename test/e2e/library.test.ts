// The package as someone else installs it.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  type ControlPlane,
  installCrd,
  PROJECT_ROOT,
  run,
  runCli,
  startControlPlane,
  succeed,
} from '../harness/index.ts';
import { crdReleases, writeFiles } from '../helm/charts.ts';

const { older, newer } = crdReleases();
let plane: ControlPlane, project: string;
beforeAll(async () => {
  plane = await startControlPlane();
  project = writeFiles(plane.dir, {
    'package.json': '{"type":"module"}',
    'older.yaml': older,
    'newer.yaml': newer,
  });
  // Packed from a copy, since `prepare` would build again under the other tests.
  const copy = writeFiles(plane.dir, {});
  cpSync(join(PROJECT_ROOT, 'dist'), join(copy, 'dist'), { recursive: true });
  const manifest = JSON.parse(readFileSync(join(PROJECT_ROOT, 'package.json'), 'utf8'));
  writeFileSync(join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  const { stdout } = await succeed(run('npm', ['pack', '--silent'], { cwd: copy }));
  // Unpacked without its dependencies: the test needs no registry, and the bundle must not need them.
  const installed = join(project, 'node_modules/crd-guard');
  mkdirSync(installed, { recursive: true });
  await succeed(run('tar', ['-xzf', join(copy, stdout.trim()), '--strip-components=1', '-C', installed]));
  await installCrd(plane, newer);
});
afterAll(() => plane.stop());

/** A process that is left running would keep this from returning. */
async function call(expression: string) {
  const script = `import { check, diff } from 'crd-guard';
    const { older, newer, kubeconfig } = JSON.parse(process.argv[1]);
    console.log(JSON.stringify(await ${expression}));
    setTimeout(() => process.exit(3), 2000).unref();`;
  const given = JSON.stringify({ older, newer, kubeconfig: plane.kubeconfig });
  const { code, stdout, stderr } = await run(process.execPath, ['--input-type=module', '-e', script, given], {
    cwd: project,
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}
const without = (report: object, ...keys: string[]) =>
  JSON.parse(JSON.stringify(report, (key, value) => (keys.includes(key) ? undefined : value)));
const printed = async (...args: string[]) =>
  JSON.parse((await runCli([...args, '-o', 'json'], { cwd: project })).stdout);

test('diff returns what the command prints, but for positions', async () => {
  const report = await call('diff([newer], [older])');
  expect(report.findings).toMatchObject([{ action: 'deny', rule: 'field-removed' }]);
  expect(report).toEqual(without(await printed('diff', 'newer.yaml', 'older.yaml'), 'file', 'line'));
  expect(
    (await call("diff(newer, older, { policy: { rules: { 'field-removed': 'off' } } })")).findings,
  ).toEqual([]);
  expect((await call('diff(newer, [])')).findings).toMatchObject([{ rule: 'crd-deleted' }]);
  expect(await call("diff('a.yaml', older).catch((error) => error.message)")).toContain('oldCrds must be');
});

test('check returns what the command prints, and lets the process end', async () => {
  const report = await call("check([older], { kubeconfig, context: 'test' })");
  expect(report.findings).toMatchObject([{ action: 'deny', rule: 'field-removed', cluster: 'test' }]);
  const command = await printed('check', 'older.yaml', '--kubeconfig', plane.kubeconfig, '--context', 'test');
  // The two tokens may fall in different half hours.
  expect(without(report, 'allow')).toEqual(without(command, 'allow', 'file', 'line'));
});

test('its types stand alone', async () => {
  const source = `import { check, diff, type Report } from 'crd-guard';
    const report: Report = await check([], { context: ['a', 'b'] });
    export const actions: ('deny' | 'warn')[] = report.findings.map(({ action }) => action);
    // @ts-expect-error A path is no manifest.
    await diff('a.yaml', []);`;
  writeFileSync(join(project, 'use.ts'), source);
  const tsc = [
    join(PROJECT_ROOT, 'node_modules/typescript/bin/tsc'),
    '--strict',
    '--noEmit',
    '--module',
    'nodenext',
    '--target',
    'es2022',
    'use.ts',
  ];
  expect(await run(process.execPath, tsc, { cwd: project })).toMatchObject({ code: 0, stdout: '' });
});
