import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  CLI,
  type ControlPlane,
  crdPath,
  eventually,
  type Guard,
  limitedUser,
  objectOf,
  objectPath,
  ok,
  registerWebhook,
  runCli,
  start,
  startControlPlane,
  startConversionWebhook,
  startGuard,
} from '../../harness/index.ts';
import {
  backdate,
  dropV1,
  editSpec,
  handTrim,
  inEtcd,
  rewrite,
  serverSideApply,
  startProxy,
  storedVersions,
  switchTo,
  touchSpec,
  watermarked,
  widgets,
} from './support.ts';

let plane: ControlPlane;
let guard: Guard;

beforeAll(async () => {
  plane = await startControlPlane();
  guard = await startGuard({ plane });
  // CRDs with this label stand for a cluster that has no guard.
  const objectSelector = { matchExpressions: [{ key: 'unguarded', operator: 'DoesNotExist' }] };
  await registerWebhook(plane, guard, { overrides: { objectSelector } });
});
afterAll(async () => {
  await guard?.stop();
  await plane?.stop();
});

const labels = { unguarded: 'yes' };
const migrate = (crd: any, args: string[] = [], { kubeconfig }: { kubeconfig: string } = plane) =>
  runCli(['migrate', crd.metadata.name, '--kubeconfig', kubeconfig, ...args], { cwd: plane.dir });
const isObjectWrite = (method: string, url: string) => method === 'PATCH' && url.includes('/widgets/');

async function switched(amount: number, options?: object) {
  const made = await widgets(plane, amount, options);
  await switchTo(plane, made.crd, 'v2');
  return made;
}

describe.concurrent('migrate', () => {
  test('moves every object straight after a switch, and server-side apply works after the drop', async () => {
    const { crd, names } = await widgets(plane, 3);
    await ok(serverSideApply(plane, crd, 'w0', { color: 'red' }, 'v1'));
    await switchTo(plane, crd, 'v2');
    // The same manager now has an entry for each version.
    await ok(plane.api('PATCH', objectPath(crd, 'w1'), { spec: { color: 'blue' } }));

    const { code, stdout } = await migrate(crd, ['-o', 'json']);
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      findings: [],
      crds: [{ change: 'migrated', trimmed: ['v1'], rewritten: 3, repaired: 3, failed: 0 }],
    });
    expect(await inEtcd(plane, crd, names)).toEqual(['v2', 'v2', 'v2']);
    const live = await ok(plane.api('GET', crdPath(crd)));
    expect([live.status.storedVersions, live.metadata.annotations]).toEqual([['v2'], undefined]);
    expect((await plane.stored(crd, 'w1')).metadata.managedFields).toMatchObject([
      { fieldsV1: { 'f:spec': { '.': {}, 'f:size': {}, 'f:color': {} } } },
    ]);

    expect((await dropV1(plane, crd)).warnings.join()).not.toContain('managed-fields-stale');
    // Ownership was kept: a field that its manager leaves out goes.
    expect((await ok(serverSideApply(plane, crd, 'w0', { size: 5 }, 'v2'))).spec).toEqual({ size: 5 });
  });

  test('succeeds after a rollback, where the guard can prove nothing', async () => {
    const { crd, names } = await switched(2, { scope: 'Cluster' });
    await watermarked(plane, crd);
    await rewrite(plane, crd, ['w0']);
    await switchTo(plane, crd, 'v1');
    expect((await migrate(crd)).code).toBe(0);
    expect(await inEtcd(plane, crd, names)).toEqual(['v1', 'v1']);
    expect(await storedVersions(plane, crd)).toEqual(['v1']);
  });

  test('waits after a fresh switch, and not after an old one', async () => {
    const [fresh, { crd, names }] = await Promise.all([switched(1), switched(1)]);
    await watermarked(plane, crd);
    await backdate(plane, crd);

    expect(await migrate(fresh.crd)).toMatchObject({ code: 0, stderr: expect.stringContaining('Waiting') });
    expect(await migrate(crd)).toMatchObject({ code: 0, stderr: expect.not.stringContaining('Waiting') });
    expect(await inEtcd(plane, crd, names)).toEqual(['v2']);
  });

  test('changes nothing in a dry run', async () => {
    const { crd, names } = await switched(2);
    const { code, stdout } = await migrate(crd, ['--dry-run']);
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(/would rewrite 2 objects in v2.*would trim v1/),
    ]);
    expect(await inEtcd(plane, crd, names)).toEqual(['v1', 'v1']);
    expect(await storedVersions(plane, crd)).toEqual(['v1', 'v2']);
  });

  test('leaves the trim undone when it is killed halfway, and finishes when run again', async () => {
    const { crd, names } = await switched(6);
    let writes = 0;
    const { kubeconfig } = await startProxy(plane, async (method, url) => {
      if (isObjectWrite(method, url) && ++writes > 3) return { status: 500, body: await cli.stop('SIGKILL') };
    });
    const cli = start(process.execPath, [
      CLI,
      'migrate',
      crd.metadata.name,
      '--concurrency=1',
      '--kubeconfig',
      kubeconfig,
    ]);
    expect((await cli.exited).code).toBe(-1);
    expect(await inEtcd(plane, crd, names)).toEqual(['v2', 'v2', 'v2', 'v1', 'v1', 'v1']);
    expect((await handTrim(plane, crd)).status).toBe(403);

    expect((await migrate(crd)).code).toBe(0);
    expect(new Set(await inEtcd(plane, crd, names))).toEqual(new Set(['v2']));
    expect(await storedVersions(plane, crd)).toEqual(['v2']);
  });

  test('repairs managedFields that name a version that is already gone', async () => {
    const { crd, names } = await switched(1, { labels });
    await watermarked(plane, crd);
    await rewrite(plane, crd, names);
    await ok(handTrim(plane, crd));
    await dropV1(plane, crd);
    await eventually(async () => (await serverSideApply(plane, crd, 'w0', { size: 0 }, 'v2')).status === 500);
    expect(await migrate(crd)).toMatchObject({ code: 0, stdout: expect.stringContaining('nothing to trim') });
    expect((await serverSideApply(plane, crd, 'w0', { size: 2 }, 'v2')).status).toBe(200);
  });

  test('moves objects that a trim by hand left behind', async () => {
    const { crd, names } = await switched(1, { labels });
    await ok(handTrim(plane, crd));
    expect((await migrate(crd)).code).toBe(0);
    expect(await inEtcd(plane, crd, names)).toEqual(['v2']);
  });

  test('refuses to prune a field that only the old version shows, until its token is set', async () => {
    const { crd, names } = await widgets(plane, 2, { v2: objectOf({ size: 'integer' }), labels });
    await ok(plane.api('PATCH', objectPath(crd, 'w1'), { spec: { color: 'secret-red' } }));
    await switchTo(plane, crd, 'v2');
    const { code, stdout } = await migrate(crd);
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/version-lossy v1 \.spec\.color.*\(default\/w1\)/),
    ]);
    expect(stdout).not.toContain('secret-red');
    expect(await inEtcd(plane, crd, names)).toEqual(['v1', 'v1']);

    await plane.kubectl(/kubectl (annotate .*)/.exec(stdout)![1]!.split(' '));
    expect((await migrate(crd, ['--dry-run', '--fail-on', 'warn'])).code).toBe(1);
    const allowed = await migrate(crd, ['-o', 'json']);
    expect(allowed.code).toBe(0);
    expect((await plane.stored(crd, 'w1')).spec).toEqual({ size: 1 });
    const { file, id } = JSON.parse(allowed.stdout).crds[0].snapshot;
    expect(allowed.stderr).toContain(`crd-guard restore ${file ? '--file' : id}`);
  });

  test.each([
    ['a null', { type: 'string', nullable: true }, null],
    ['a value of another type', { type: 'integer' }, 7],
  ])('refuses to rewrite %s that only the old version holds', async (_, schema, color) => {
    const v1 = objectOf({ size: 'integer', color: schema });
    const { crd, names } = await widgets(plane, 2, { v1, labels });
    await ok(serverSideApply(plane, crd, 'w1', { color }, 'v1'));
    await switchTo(plane, crd, 'v2');
    expect(await migrate(crd)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/version-lossy v1 \.spec\.color.*\(default\/w1\)/),
    });
    expect(await inEtcd(plane, crd, names)).toEqual(['v1', 'v1']);
    await ok(plane.api('DELETE', objectPath(crd, 'w1')));
    expect((await migrate(crd)).code).toBe(0);
  });

  test('refuses while a wider old version is not served, and goes ahead once it shows no loss', async () => {
    const { crd } = await switched(1, { v2: objectOf({ size: 'integer' }), labels });
    await editSpec(plane, crd, ({ versions }) => (versions[0].served = false));
    expect(await migrate(crd)).toMatchObject({ code: 1, stdout: expect.stringContaining('Serve v1 again') });
    await editSpec(plane, crd, ({ versions }) => (versions[0].served = true));
    expect((await migrate(crd)).code).toBe(0);
  });

  test.each([
    ['', false],
    [', also after a trim by hand', true],
  ])(
    'refuses a conversion webhook that drops a field, and accepts one that renames it%s',
    async (_, isTrimmed) => {
      let isLossy = true;
      const converter = await startConversionWebhook((object, version) => {
        const { size, color, colour } = object.spec;
        const spec =
          version === 'v1' ? { size, color: colour } : { size, colour: isLossy ? undefined : color };
        return { ...object, spec };
      });
      const { crd } = await widgets(plane, 2, {
        v2: objectOf({ size: 'integer', colour: 'string' }),
        labels,
      });
      await ok(plane.api('PATCH', objectPath(crd, 'w1'), { spec: { color: 'red' } }));
      await editSpec(plane, crd, (spec) => (spec.conversion = converter.conversion));
      await switchTo(plane, crd, 'v2');
      if (isTrimmed) await ok(handTrim(plane, crd));

      expect(await migrate(crd, ['--concurrency', '1'])).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/\.spec\.color.*\(default\/w1\)/),
      });
      expect((await plane.stored(crd, 'w1')).spec).toEqual({ size: 1, color: 'red' });
      isLossy = false;
      expect(await migrate(crd)).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/\.spec\.colour.*cache/),
      });
      await touchSpec(plane, crd);
      await backdate(plane, crd);
      expect((await migrate(crd)).code).toBe(0);
      expect((await plane.stored(crd, 'w1')).spec).toEqual({ size: 1, colour: 'red' });
      // Without the webhook, nothing can be checked. That matters only if the trim was another tool's.
      converter.close();
      expect((await migrate(crd)).code).toBe(isTrimmed ? 1 : 0);
    },
  );

  test('does not trim when an object cannot be written', async () => {
    const { crd, names } = await switched(3);
    const admission = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic';
    const metadata = { name: 'frozen' };
    const resourceRules = [
      { apiGroups: [crd.spec.group], apiVersions: ['*'], resources: ['*'], operations: ['UPDATE'] },
    ];
    const validations = [{ expression: "object.metadata.name != 'w1'", message: 'secret-value' }];
    await ok(
      plane.api('POST', `${admission}ies`, {
        metadata,
        spec: { matchConstraints: { resourceRules }, validations },
      }),
    );
    await ok(
      plane.api('POST', `${admission}ybindings`, {
        metadata,
        spec: { policyName: 'frozen', validationActions: ['Deny'] },
      }),
    );
    await eventually(
      async () => (await plane.api('PATCH', `${objectPath(crd, 'w1')}?dryRun=All`, {})).status > 400,
    );

    const { code, stdout } = await migrate(crd);
    expect([code, stdout]).toEqual([
      1,
      expect.stringContaining("default/w1: denied by ValidatingAdmissionPolicy 'frozen'"),
    ]);
    expect(stdout).not.toContain('secret-value');
    expect(await inEtcd(plane, crd, names)).toEqual(['v2', 'v1', 'v2']);
    expect(await storedVersions(plane, crd)).toEqual(['v1', 'v2']);
  });

  test.each([
    ['refuses after a switch', ['v1'], 1, ['v1', 'v2']],
    ['refuses after a switch and back', ['v1', 'v2'], 1, ['v1', 'v2']],
    ['starts over after another edit', [], 0, ['v2']],
  ])('%s during the pass', async (_, switches, code, stored) => {
    const { crd } = await switched(2);
    let writes = 0;
    const proxy = await startProxy(plane, async (method, url) => {
      if (!isObjectWrite(method, url) || ++writes !== 2) return;
      await touchSpec(plane, crd);
      for (const version of switches) await switchTo(plane, crd, version);
    });
    expect((await migrate(crd, [], proxy)).code).toBe(code);
    expect(await storedVersions(plane, crd)).toEqual(stored);
  });

  test('copes with 429s, server errors, expired list tokens, deletions and concurrent writes', async () => {
    const { crd, names } = await switched(60);
    const status = (code: number) => () => ({
      status: code,
      headers: code === 429 ? { 'retry-after': '1' } : {},
    });
    const faults = new Map<string, () => any>([
      ['continue=', status(410)],
      ['/w10?', status(429)],
      ['/w11?', status(500)],
      ['/w12?', status(409)],
      ['/w13?', () => ok(plane.api('DELETE', objectPath(crd, 'w13')))],
      ['/w14?', () => ok(serverSideApply(plane, crd, 'w14', { color: 'new' }, 'v2'))],
      ['/status?', () => ok(plane.api('PATCH', crdPath(crd), { metadata: { labels: { a: 'b' } } }))],
    ]);
    const proxy = await startProxy(plane, async (_, url) => {
      const [key = '', fault] = [...faults].find(([part]) => url.includes(part)) ?? [];
      faults.delete(key);
      const reply = await fault?.();
      return reply?.headers && reply;
    });
    expect(await migrate(crd, [], proxy)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('rewrote 59 objects'),
    });
    expect(faults.size).toBe(0);
    expect(new Set(await inEtcd(plane, crd, names))).toEqual(new Set(['v2', undefined]));
    const { spec, metadata } = await plane.stored(crd, 'w14');
    expect([spec, metadata.managedFields.length]).toEqual([{ size: 14, color: 'new' }, 2]);
  });

  test('trims for a user who may not annotate the CRD, unless the guard then lacks proof', async () => {
    const [{ crd }, rolledBack] = await Promise.all([switched(1, { labels }), switched(1)]);
    await switchTo(plane, rolledBack.crd, 'v1');
    const user = await limitedUser(plane, [
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] },
      { apiGroups: ['*'], resources: ['widgets', 'customresourcedefinitions/status'], verbs: ['patch'] },
    ]);
    expect((await migrate(crd, [], user)).code).toBe(0);
    expect(await storedVersions(plane, crd)).toEqual(['v2']);
    expect(await migrate(rolledBack.crd, [], user)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('the trim was denied'),
    });
  });

  test('exits with 2 on a wrong name, a missing permission or no CRD to work on', async () => {
    const { crd } = await switched(1);
    const reader = await limitedUser(plane, [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }]);
    expect(await migrate(crd, [], reader)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no permission to patch'),
    });
    expect(await migrate(crd, ['nothing.example.com'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no CRD "nothing'),
    });
    expect(await runCli(['migrate'])).toMatchObject({ code: 2, stderr: expect.stringContaining('--all') });
    expect(await storedVersions(plane, crd)).toEqual(['v1', 'v2']);
  });
});

test('--all goes on past a CRD that it refuses', async () => {
  const { crd, names } = await switched(1);
  const lossy = await switched(1, { v2: objectOf({ color: 'string' }), labels });
  expect((await runCli(['migrate', '--all', '--kubeconfig', plane.kubeconfig])).code).toBe(1);
  expect(await inEtcd(plane, crd, names)).toEqual(['v2']);
  expect(await storedVersions(plane, lossy.crd)).toEqual(['v1', 'v2']);
});
