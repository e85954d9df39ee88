// `diff` as a pull request meets it: real git, helm and kubectl, and no cluster.
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { once } from 'node:events';
import { basename, delimiter, dirname, join } from 'node:path';
import { load } from 'js-yaml';
import { afterAll, describe, expect, test } from 'vitest';
import { objectOf, PROJECT_ROOT, run, runCli, succeed, tempDir, testCrd, tool } from '../harness/index.ts';
import { crdReleases, kept, onlyIf, writeChart, writeFiles, yaml } from '../helm/charts.ts';

const dir = tempDir();
afterAll(dir.remove);
const { older: narrow, newer: wide } = crdReleases();
const REMOVAL = { code: 1, rules: ['deny field-removed'] };
const DELETION = { code: 1, rules: ['deny crd-deleted'] };
const PASS = { code: 0, rules: [] };

const env = {
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((name) =>
      /^(GIT|GITHUB|HELM|XDG)_/.test(name) ? [[name, undefined]] : [],
    ),
  ),
  HOME: dir.path,
  GIT_CEILING_DIRECTORIES: dir.path,
  PATH: [dirname(await tool('kubectl')), process.env.PATH].join(delimiter),
};
const cli = (cwd: string, ...args: string[]) => runCli(['diff', ...args], { cwd, env });
async function diff(cwd: string, ...args: string[]) {
  const { code, stdout, stderr } = await cli(cwd, ...args, '-o', 'json');
  const { findings, crds } = stdout ? JSON.parse(stdout) : {};
  return { code, stderr, findings, crds, rules: findings?.map(({ action, rule }) => `${action} ${rule}`) };
}
const lineAt = (root: string, { file, line }) =>
  readFileSync(join(root, file), 'utf8').split('\n')[line - 1]!.trim();

/** A repository whose first commit, with these files, has the tag `v1`. */
async function repository(files: Record<string, string | object>, prepare = (_root: string) => {}) {
  const root = writeFiles(dir.path, files);
  const git = async (...args: string[]) =>
    (
      await succeed(
        run('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], { cwd: root, env }),
      )
    ).stdout.trim();
  const commit = async (tag: string) => {
    await git('add', '--all');
    await git('commit', '--allow-empty', '--message', tag);
    await git('tag', tag);
  };
  const write = (path: string, content: string | object) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), typeof content === 'string' ? content : yaml(content));
  };
  prepare(root);
  await git('init');
  await commit('v1');
  return {
    root,
    git,
    commit,
    write,
    remove: (path: string) => rmSync(join(root, path), { recursive: true }),
  };
}

describe.concurrent('a git revision', () => {
  test('is read as git spells it, and findings point into the work tree', async () => {
    const file = 'config/crd/größe: a.yaml';
    const { root, write, commit } = await repository({
      [file]: wide,
      'config/crd/.hidden.yaml': '[',
      'config/crd/a.md': '[',
    });
    write(file, `# A comment\n${yaml(narrow)}`);
    await commit('v2');
    for (const [cwd, ...sides] of [
      ['', 'v1:config/crd', 'config/crd'],
      ['', 'HEAD~:config/crd/', 'v2:config'],
      ['', 'v1:', '.'],
      ['', `v1:${file}`, `:${file}`],
      ['config', 'v1:./crd', 'crd'],
      ['config', 'HEAD^{/v1}:../config/crd', 'v2:config/crd'],
    ]) {
      const result = await diff(join(root, cwd!), ...sides);
      expect(result, sides.join(' ')).toMatchObject(REMOVAL);
      expect(lineAt(join(root, cwd!), result.findings[0])).toBe('spec:');
    }
  });

  test('follows a link', async () => {
    const { root } = await repository(
      { 'real/a.yaml': wide, 'crds/README': '', 'new.yaml': narrow },
      (root) => symlinkSync('../real/a.yaml', join(root, 'crds/a.yaml')),
    );
    expect(await diff(root, 'v1:crds', 'new.yaml')).toMatchObject(REMOVAL);
  });

  test('a NEW that drops every CRD deletes them', async () => {
    const { root, write, remove, commit } = await repository({ 'crds/a.yaml': wide });
    write('crds/a.yaml', { apiVersion: 'v1', kind: 'ConfigMap' });
    expect(await diff(root, 'v1:crds', 'crds')).toMatchObject(DELETION);
    remove('crds/a.yaml');
    expect(await diff(root, 'v1:crds', 'crds')).toMatchObject(DELETION);
    remove('crds');
    expect(await diff(root, 'v1:crds', 'crds')).toMatchObject({
      ...DELETION,
      findings: [{ file: 'crds/a.yaml' }],
    });
    await commit('v2');
    expect(await diff(root, 'v1:crds', 'v2:crds')).toMatchObject(DELETION);
  });

  test('a mistake is never a pass', async () => {
    const { root } = await repository({ 'crds/a.yaml': wide, 'empty/README': '' });
    for (const [cwd, args, message] of [
      [root, ['v9:crds', 'crds', '--missing-ok'], 'git has no revision v9'],
      [root, ['v1:crd', 'crds'], 'has no such path'],
      [root, ['v1:crds', 'crd'], 'crd: cannot be read'],
      [root, ['v1:crd', 'crd', '--missing-ok'], 'crd: cannot be read'],
      [root, ['v1:empty', 'crds'], 'holds no CustomResourceDefinition'],
      [root, ['-', 'crds'], 'standard input: holds no'],
      [root, ['--', '--output=x:crds', 'crds'], 'git has no revision'],
      [root, ['v1:crds', 'crds', '--old-version=1'], 'is not a chart'],
      [writeFiles(dir.path, {}), ['v1:crds', join(root, 'crds')], 'not a git repository'],
    ] as const) {
      expect(await cli(cwd, ...args)).toEqual({
        code: 2,
        stdout: '',
        stderr: expect.stringContaining(message),
      });
    }
    expect(await diff(root, 'v1:crd', 'crds', '--missing-ok')).toMatchObject({
      ...PASS,
      crds: [{ change: 'create' }],
    });
  });

  test('a folder with kustomize patches is built', async () => {
    const { apiVersion, kind, metadata } = wide;
    const { root, write } = await repository({
      'crd/kustomization.yaml': { resources: ['bases/a.yaml'], patches: [{ path: 'patches/a.yaml' }] },
      'crd/bases/a.yaml': wide,
      'crd/patches/a.yaml': { apiVersion, kind, metadata, spec: { conversion: { strategy: 'None' } } },
      'crd/patches/unused.yaml': { apiVersion, kind, metadata: { ...metadata, annotations: { a: 'b' } } },
    });
    write('crd/bases/a.yaml', narrow);
    expect(await diff(root, 'v1:crd', 'crd')).toMatchObject({
      ...REMOVAL,
      findings: [{ file: 'crd/bases/a.yaml' }],
    });
  });
});

describe.concurrent.each([3, 4] as const)('charts, with Helm %i', (major) => {
  const helm = async (...args: string[]) => succeed(run(await tool(`helm${major}`), args, { env }));
  const diffCharts = async (cwd: string, ...args: string[]) =>
    diff(cwd, ...args, '--helm', await tool(`helm${major}`));
  const chart = (files: object, version = '1.0.0') => writeChart(dir.path, { version, files: files as any });

  test('a bump in a repository is one command', async ({ onTestFinished }) => {
    const packages = writeFiles(dir.path, {});
    const next = chart({ 'templates/a.yaml': onlyIf('.Values.crds', narrow) }, '2.0.0');
    await helm('package', chart({ 'templates/a.yaml': onlyIf('.Values.crds', wide) }), next, '-d', packages);
    await helm('repo', 'index', packages);
    const server = createServer(({ url }, reply) => reply.end(readFileSync(join(packages, basename(url!)))));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const repo = `--repo=http://127.0.0.1:${(server.address() as any).port}`;
    const bump = ['shop', 'shop', repo, '--old-version=1.0.0', '--version=2.0.0'];

    expect(await diffCharts(packages, ...bump, '--set=crds=true')).toMatchObject(REMOVAL);
    expect(await diffCharts(packages, ...bump, '--set=crds=true', '--new-set=crds=false')).toMatchObject(
      DELETION,
    );
    expect((await diffCharts(packages, 'shop', 'shop', repo, '--version=2.0.0')).stderr).toContain(
      'the same chart',
    );
    expect(await diffCharts(packages, ...bump)).toMatchObject({ ...PASS, crds: [] });
    expect(
      await diffCharts(packages, 'shop', next, repo, '--version=1.0.0', '--set=crds=true'),
    ).toMatchObject(REMOVAL);
    expect(await diffCharts(packages, 'shop-1.0.0.tgz', 'shop-2.0.0.tgz', '--set=crds=true')).toMatchObject(
      REMOVAL,
    );

    cpSync(next, join(packages, 'shop'), { recursive: true });
    const refusal = { code: 2, stderr: expect.stringContaining('ignore --repo') };
    expect(await diffCharts(packages, ...bump, '--set=crds=true')).toMatchObject(
      major === 3 ? refusal : REMOVAL,
    );
  });

  test("a revision's chart gets its dependencies, and findings point into a template", async () => {
    const alerts = crdReleases('Alert');
    const template = (crd) =>
      `{{- /* A comment\nof two lines */}}\n${onlyIf('true', crd).replace('\nspec:', '\n  labels:\n    {{- toYaml .Values.labels | nindent 4 }}\nspec:')}`;
    const dependencies = [{ name: 'db', version: '1.0.0', repository: 'file://../db' }];
    const { root, write } = await repository({
      'shop/Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0', dependencies },
      'shop/values.yaml': { labels: { a: 'b' } },
      'shop/templates/a.yaml': template(wide),
      'db/Chart.yaml': { apiVersion: 'v2', name: 'db', version: '1.0.0' },
      'db/crds/a.yaml': alerts.newer,
    });
    write('shop/templates/a.yaml', template(narrow));
    write('db/crds/a.yaml', alerts.older);
    cpSync(join(root, 'db'), join(root, 'shop/charts/db'), { recursive: true });
    const { code, findings } = await diffCharts(root, 'v1:shop', 'shop');
    expect([code, ...findings.map((finding) => `${finding.file} ${lineAt(root, finding)}`)]).toEqual([
      1,
      'shop/charts/db/crds/a.yaml spec:',
      'shop/templates/a.yaml spec:',
    ]);
  });

  test('a CRD that leaves the templates is deleted, unless it is kept', async () => {
    const moved = chart({ 'crds/a.yaml': wide });
    expect(await diffCharts(dir.path, chart({ 'templates/a.yaml': wide }), moved)).toMatchObject(DELETION);
    expect(await diffCharts(dir.path, chart({ 'templates/a.yaml': kept(wide) }), moved)).toMatchObject(PASS);
  });
});

describe.concurrent('reports', () => {
  test('an annotation holds any name as text', async () => {
    const spec = objectOf({ 'a\n::stop-commands::%0A': 'string' });
    const root = writeFiles(dir.path, {
      'old.yaml': testCrd({ group: 'example.com', kind: 'Widget', spec }),
      'a, b%.yaml': testCrd({ group: 'example.com', kind: 'Widget', spec: objectOf({}) }),
    });
    const { stdout } = await cli(root, 'old.yaml', join(root, 'a, b%.yaml'), '-o', 'github');
    expect(stdout.split('\n')).toEqual([
      expect.stringMatching(
        /^::error file=a%2C b%25\.yaml,line=\d+,title=crd-guard field-removed::widgets.*%250A/,
      ),
      '1 CRD checked: 1 denied, 0 warnings.',
      '',
    ]);
  });

  test.for([
    [30, 200],
    [1000, 2],
  ])('Markdown for %i CRDs of %i findings fits in a comment and names each', async ([crds, fields]) => {
    const side = (spec) =>
      Array.from({ length: crds! }, (_, index) =>
        testCrd({ group: 'example.com', kind: `Kind${index}`, spec }),
      );
    const before = side(
      objectOf(
        Object.fromEntries(Array.from({ length: fields! }, (_, index) => [`größe${index}`, 'string'])),
      ),
    );
    const root = writeFiles(dir.path, { 'old.yaml': before, 'new.yaml': side(objectOf({})) });
    const { stdout } = await cli(root, 'old.yaml', 'new.yaml', '-o', 'markdown');
    expect(Buffer.byteLength(stdout)).toBeLessThan(61_000);
    expect(stdout.split('\n')[0]).toContain(`${crds} CRDs checked: ${crds! * fields!} denied`);
    expect(before.filter(({ metadata }) => !stdout.includes(`\`${metadata.name}\``))).toEqual([]);
    const shown = stdout.split('| **deny** |').length - 1;
    expect(stdout).toContain(`${crds! * fields! - shown} more findings did not fit`);
  });
});

describe.concurrent('what a repository can call', () => {
  const read = (file: string): any => load(readFileSync(join(PROJECT_ROOT, file), 'utf8'));

  /** Runs the action's step as the runner does. */
  async function runAction(cwd: string, given: object) {
    const { inputs, runs } = read('action.yml');
    const [{ run: script, env: variables }] = runs.steps;
    const temp = writeFiles(dir.path, { step: script, summary: '', output: '' });
    const valueOf = (expression: string) => {
      const [, name] = /^\$\{\{ inputs\.(\S+) \}\}$/.exec(expression)!;
      return given[name!] ?? inputs[name!].default;
    };
    const result = await run('bash', ['--noprofile', '--norc', '-eo', 'pipefail', join(temp, 'step')], {
      cwd,
      env: {
        ...env,
        ...Object.fromEntries(
          Object.entries<string>(variables).map(([name, value]) => [name, valueOf(value)]),
        ),
        GITHUB_ACTION_PATH: PROJECT_ROOT,
        GITHUB_WORKSPACE: cwd,
        GITHUB_STEP_SUMMARY: join(temp, 'summary'),
        GITHUB_OUTPUT: join(temp, 'output'),
        RUNNER_TEMP: temp,
      },
    });
    const [summary, output] = ['summary', 'output'].map((name) => readFileSync(join(temp, name), 'utf8'));
    return { ...result, summary, output };
  }

  test('the action fetches its base into a shallow checkout, annotates and sums up', async () => {
    const path = 'my $(crds)';
    const { git, write, commit } = await repository({
      [`${path}/a.yaml`]: wide,
      'lax.yaml': { rules: { 'field-removed': 'warn' } },
    });
    write(`${path}/a.yaml`, narrow);
    write('added/a.yaml', narrow);
    await commit('v2');
    const checkout = writeFiles(dir.path, {});
    await git('clone', '--depth=1', `file://${await git('rev-parse', '--show-toplevel')}`, checkout);
    const base = await git('rev-parse', 'v1');

    const denied = await runAction(checkout, { path, base });
    expect(denied).toMatchObject({ code: 1, summary: expect.stringContaining('1 denied') });
    expect(denied.stdout).toContain(`::error file=${path}/a.yaml,line=`);
    expect(readFileSync(denied.output!.trim().replace('report=', ''), 'utf8')).toBe(denied.summary);
    const eased = { path, base: 'v1', policy: 'lax.yaml' };
    expect(await runAction(checkout, eased)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('::warning'),
    });
    expect((await runAction(checkout, { ...eased, args: '\n--fail-on=warn\n' })).code).toBe(1);
    expect((await runAction(checkout, { path: 'added', base })).code).toBe(0);
    for (const bad of [
      { path, base: '0000' },
      { path, base: 'v9' },
      { path: 'typo', base },
    ]) {
      expect((await runAction(checkout, bad)).code).toBeGreaterThan(1);
    }
  });

  test("the hook's command lets the first CRDs in, and stops a loss", async () => {
    const [{ entry, args }] = read('.pre-commit-hooks.yaml');
    const { root, write, commit } = await repository({ README: '' });
    writeFileSync(
      join(root, '.git/hooks/pre-commit'),
      `#!/bin/sh\n"${PROJECT_ROOT}"/${entry} ${args.join(' ')}`,
      { mode: 0o755 },
    );
    write('config/crd/a.yaml', wide);
    await commit('v2');
    write('config/crd/a.yaml', narrow);
    await expect(commit('v3')).rejects.toThrow('field-removed');
  });
});
