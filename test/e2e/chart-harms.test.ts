// Harms from real incidents, on the chart with its default values. Each is shown on the API server, beside a harmless twin.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installChart, type Release } from '../harness/chart.ts';
import {
  type ControlPlane,
  conversionAt,
  crdPath,
  createObject,
  eventually,
  freePort,
  installCrd,
  limitedUser,
  objectOf,
  objectPath,
  ok,
  runCli,
  startControlPlane,
  startConversionWebhook,
  succeed,
  testCrd,
  testObject,
  testVersion,
  uniqueName,
  updateCrd,
} from '../harness/index.ts';

let plane: ControlPlane;
let release: Release;
beforeAll(async () => {
  plane = await startControlPlane();
  release = await installChart(plane);
  await release.startReplica();
  const crd = await install([stored('v1', AB)]);
  await eventually(async () => (await attempt(crd, [stored('v1', A)])).text.includes('0 objects checked'));
});
afterAll(async () => {
  await release?.killAll();
  await plane?.stop();
});

const A = objectOf({ a: 'string' });
const AB = objectOf({ a: 'string', b: 'string' });
const withB = (b: object) => objectOf({ a: 'string', b: { type: 'string', ...b } });
const stored = (name: string, spec: object, more = {}) => testVersion(name, spec, { storage: true, ...more });
const QUIET = { status: 200, text: '' };

const next = (crd: any, versions: object[], more = {}) => ({
  ...crd,
  spec: { ...crd.spec, versions, ...more },
});

async function install(versions: object[], objects: Record<string, object> = {}, more = {}) {
  const crd = await installCrd(plane, next(testCrd(), versions, more));
  await Promise.all(Object.entries(objects).map(([name, spec]) => createObject(plane, crd, name, spec)));
  return crd;
}

const said = ({ status, body, warnings }: any) => ({
  status,
  text: [...(status === 200 ? [] : [body.message]), ...warnings].join('\n'),
});
const attempt = async (crd: any, versions: object[], more = {}) =>
  said(await updateCrd(plane, next(crd, versions, more), { dryRun: true }));
const saying = (status: number, pattern: RegExp) => ({ status, text: expect.stringMatching(pattern) });

/** Makes the change, with the token if it is denied. */
async function force(crd: any, versions: object[], more = {}) {
  const reply = await updateCrd(plane, next(crd, versions, more));
  if (reply.status === 200) return;
  const metadata = {
    name: crd.metadata.name,
    annotations: { 'crd-guard.dev/allow': /allow=(\w+)/.exec(reply.body.message)![1] },
  };
  await ok(updateCrd(plane, { ...next(crd, versions, more), metadata }));
}

const read = (crd: any, name: string, version = 'v1') =>
  ok(plane.api('GET', objectPath(crd, name, { version })));
const remove = (crd: any, name: string) => ok(plane.api('DELETE', objectPath(crd, name)));
const patch = (path: string, body: object, contentType?: string) =>
  plane.api('PATCH', path, body, { contentType });
const applyAs = (manager: string, crd: any, object: any, query = '') =>
  patch(
    `${objectPath(crd, object.metadata.name, { version: object.apiVersion.split('/')[1] })}?fieldManager=${manager}${query}`,
    object,
    'application/apply-patch+yaml',
  );
const canCreate = async (crd: any, spec: object, version = 'v1') =>
  (
    await plane.api(
      'POST',
      `${objectPath(crd, undefined, { version })}?dryRun=All`,
      testObject(crd, 'copy', spec, { version }),
    )
  ).status;

async function scan(crd: any, kubeconfig = plane.kubeconfig) {
  const { stdout } = await runCli(['scan', crd.metadata.name, '-o', 'json', '--kubeconfig', kubeconfig]);
  return JSON.parse(stdout).findings;
}

describe.concurrent('a value that only a default puts there is not data', () => {
  const onlyWarned = expect.objectContaining({ status: 200 });
  const nested = { ...objectOf({ c: { type: 'integer', default: 1 } }), default: {} };

  test.each<[string, object, object, unknown]>([
    ['field-removed', withB({ default: 'x' }), A, 'y'],
    ['field-removed', objectOf({ a: 'string', b: nested }), A, { c: 2 }],
    ['enum-narrowed', withB({ enum: ['w', 'x'], default: 'x' }), withB({ enum: ['w'] }), 'x'],
    ['type-changed', withB({ default: 'x' }), withB({ type: 'integer' }), 'y'],
  ])('on a return, under %s', async (rule, newer, older, value) => {
    const crd = await install([stored('v1', older)], { plain: { a: 'a' } });
    const at = (version: string, spec: object) => ({
      ...next(crd, [stored('v1', spec)]),
      metadata: { name: crd.metadata.name, labels: { 'app.kubernetes.io/version': version } },
    });
    await ok(updateCrd(plane, at('2.0.0', older)));
    await force(at('2.0.0', older), [stored('v1', newer)]);
    await eventually(async () => 'b' in (await read(crd, 'plain')).spec);
    const goBack = async () => said(await updateCrd(plane, at('1.0.0', older), { dryRun: true }));
    expect(await goBack()).toEqual(onlyWarned);

    await eventually(() => createObject(plane, crd, 'chosen', { b: value }));
    expect(await goBack()).toEqual(
      saying(403, new RegExp(`${rule} v1 .spec.b.* 1 of 2 objects \\(default/chosen\\)`)),
    );
  });

  test('under version-lossy', async () => {
    const v1 = stored('v1', withB({ default: 'x' }));
    const crd = await install([v1], { plain: {} });
    expect(await attempt(crd, [v1, testVersion('v2', A)])).toEqual(onlyWarned);
    await createObject(plane, crd, 'chosen', { b: 'y' });
    expect(await attempt(crd, [v1, testVersion('v2', A)])).toEqual(
      saying(403, /version-lossy.*\(default\/chosen\)/),
    );
  });
});

describe.concurrent('when the objects cannot be read', () => {
  test('a switch to a version whose conversion webhook does not exist can be undone', async () => {
    const crd = await install([stored('v1', A)], { one: { a: 'a' } });
    const conversion = conversionAt(`https://127.0.0.1:${await freePort()}/convert`);
    await force(crd, [testVersion('v1', A), stored('v2', objectOf({ renamed: 'string' }))], { conversion });
    await eventually(
      async () => (await plane.api('GET', objectPath(crd, undefined, { version: 'v2' }))).status === 500,
    );

    const undone = [stored('v1', A), testVersion('v2', objectOf({ renamed: 'string' }), { served: false })];
    await ok(updateCrd(plane, next(crd, undone)));
    expect((await eventually(() => read(crd, 'one'))).spec).toEqual({ a: 'a' });
  });

  test('but not once the webhook has stored an object in that version', async () => {
    const webhook = await startConversionWebhook();
    const crd = await install(
      [stored('v1', A), testVersion('v2', AB)],
      { one: {} },
      { conversion: webhook.conversion },
    );
    await force(crd, [testVersion('v1', A), stored('v2', AB)]);
    await eventually(async () => {
      await ok(patch(objectPath(crd, 'one', { version: 'v2' }), { spec: { b: uniqueName('b') } }));
      return (await plane.storedVersion(crd, 'one')) === 'v2';
    });
    webhook.close();
    const undone = [stored('v1', A), testVersion('v2', AB, { served: false })];
    expect(await attempt(crd, undone, { conversion: undefined })).toEqual(
      saying(403, /version-lossy v1 .spec.b/),
    );
  });

  test('a null that would be dropped denies', async () => {
    const crd = await install([stored('v1', withB({ nullable: true }))], { one: { b: null } });
    const rules = [{ apiGroups: ['apiextensions.k8s.io'], resources: ['*'], verbs: ['*'] }];
    const { kubeconfig } = await limitedUser(plane, rules);
    const input = JSON.stringify(testCrd({ group: crd.spec.group, spec: AB }));
    const { stdout } = await runCli(['check', '-', '-o', 'json', '--kubeconfig', kubeconfig], { input });
    expect(JSON.parse(stdout).findings).toMatchObject([{ rule: 'nullable-removed', action: 'deny' }]);
  });
});

describe.concurrent('across versions', () => {
  test.each<[string, object, object, object]>([
    ['required-added', { ...AB, required: ['b'] }, { a: 'a' }, { b: 'b' }],
    ['enum-narrowed', withB({ enum: ['x'] }), { b: 'y' }, { b: 'x' }],
    ['cel-rule-added', { ...AB, 'x-kubernetes-validations': [{ rule: 'has(self.a)' }] }, {}, { a: 'a' }],
  ])(
    '%s applies to a newly served or stored version, and a scan finds it later',
    async (rule, v2, bad, good) => {
      const crd = await install([stored('v1', AB)], { good });
      const served = [stored('v1', AB), testVersion('v2', v2)];
      expect(await attempt(crd, served)).toEqual(QUIET);

      await createObject(plane, crd, 'bad', bad);
      for (const versions of [served, [testVersion('v1', AB), stored('v2', v2)]])
        expect(await attempt(crd, versions)).toEqual(
          saying(403, new RegExp(`${rule} v2 .*\\(default/bad\\)`)),
        );
      await force(crd, served);
      await eventually(async () => (await canCreate(crd, bad, 'v2')) === 422);
      expect(await scan(crd)).toMatchObject([
        { rule: 'objects-invalid', version: 'v2', evidence: { objects: ['default/bad'] } },
      ]);
    },
  );

  test('a new field that a served version lacks is erased by a label', async () => {
    const crd = await install([stored('v1', A)], { one: { a: 'a' } });
    expect(await attempt(crd, [testVersion('v1', AB), stored('v2', AB)])).toEqual(QUIET);
    const versions = [testVersion('v1', A), stored('v2', AB)];
    expect(await attempt(crd, versions)).toEqual(saying(200, /version-lossy/));

    await force(crd, versions);
    await eventually(
      async () =>
        (await ok(patch(objectPath(crd, 'one', { version: 'v2' }), { spec: { b: 'b' } }))).spec.b === 'b',
    );
    await ok(patch(objectPath(crd, 'one'), { metadata: { labels: { seen: 'yes' } } }));
    expect((await plane.stored(crd, 'one')).spec).toEqual({ a: 'a' });
  });

  test('an unserved version names the releases and managers that write through it', async () => {
    const crd = await install([testVersion('v1', A), stored('v2', A)], { moved: { a: 'a' } });
    const versions = [testVersion('v1', A, { served: false }), stored('v2', A)];
    expect((await attempt(crd, versions)).text).not.toMatch(/default\/|release|manager/);

    const held = testObject(crd, 'held', { a: 'a' }, { version: 'v1' });
    held.metadata.annotations = {
      'meta.helm.sh/release-name': 'cart',
      'meta.helm.sh/release-namespace': 'shop',
    };
    await ok(applyAs('helm', crd, held));
    await ok(applyAs('argocd', crd, testObject(crd, 'synced', { a: 'a' }, { version: 'v1' })));
    expect(await attempt(crd, versions)).toEqual(
      saying(200, /version-removed v1.*2 of 3 objects.*Helm release shop\/cart, manager argocd/),
    );
  });

  test('hundreds of narrow versions get a denial of bounded size', async () => {
    const wide = objectOf(Object.fromEntries(Array.from({ length: 2000 }, (_, i) => [`f${i}`, 'string'])));
    const crd = await install([stored('v1', wide)], { one: { f1999: 'a' } });
    const narrow = Array.from({ length: 299 }, (_, i) => testVersion(`v${i + 2}`, A));
    const { status, text } = await attempt(crd, [stored('v1', wide), ...narrow]);
    expect({ status, text }).toEqual(saying(403, /version-lossy v2 .spec.f1999/));
    expect(text.length).toBeLessThan(10_000);
  });
});

describe.concurrent('within a version', () => {
  const items = { ...objectOf({ name: 'string' }), required: ['name'] };
  const strings = { type: 'array', items: { type: 'string' } };
  const map = { type: 'object', additionalProperties: { type: 'string' } };
  test.each<[string, object, object, (name: string) => unknown]>([
    [
      'map list',
      { type: 'array', items, 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] },
      { type: 'array', items },
      (name) => [{ name }],
    ],
    ['set', { ...strings, 'x-kubernetes-list-type': 'set' }, strings, (name) => [name]],
    ['map', map, { ...map, 'x-kubernetes-map-type': 'atomic' }, (name) => ({ [name]: name })],
  ])("a %s that becomes atomic loses the other manager's entries", async (_name, before, after, entry) => {
    const crd = await install([stored('v1', objectOf({ x: before }))]);
    const versions = [stored('v1', objectOf({ x: after }))];
    const apply = (manager: string) =>
      ok(applyAs(manager, crd, testObject(crd, 'one', { x: entry(manager) }), '&force=true'));
    await apply('first');
    expect(await attempt(crd, versions)).toEqual(QUIET);

    await apply('second');
    expect(await attempt(crd, versions)).toEqual(
      saying(403, /list-type-changed v1 .spec.x.*\(default\/one\)/),
    );
    await force(crd, versions);
    await eventually(async () => expect((await apply('first')).spec.x).toEqual(entry('first')));
  });

  test('a set that is atomic in a new version warns, since a manager that moves there does the same', async () => {
    const v1 = stored('v1', objectOf({ x: { ...strings, 'x-kubernetes-list-type': 'set' } }));
    const crd = await install([v1]);
    const versions = [v1, testVersion('v2', objectOf({ x: strings }))];
    const apply = (manager: string, version: string) =>
      ok(applyAs(manager, crd, testObject(crd, 'one', { x: [manager] }, { version }), '&force=true'));
    await apply('first', 'v1');
    expect(await attempt(crd, versions)).toEqual(QUIET);

    await apply('second', 'v1');
    expect(await attempt(crd, versions)).toEqual(
      saying(200, /list-type-changed v2 .spec.x.*\(default\/one\)/),
    );
    await force(crd, versions);
    expect((await eventually(() => apply('first', 'v2'))).spec.x).toEqual(['first']);
  });

  test('the status subresource names the objects that have a status, when it comes and when it goes', async () => {
    const schema = { openAPIV3Schema: objectOf({ spec: A, status: A }) };
    const [plain, split] = [{}, { status: {} }].map((subresources) => [
      stored('v1', A, { schema, subresources }),
    ]);
    const crd = await install(plain!, { one: {} });
    expect(await attempt(crd, split!)).toEqual(QUIET);

    await ok(patch(objectPath(crd, 'one'), { status: { a: 'ready' } }));
    expect(await attempt(crd, split!)).toEqual(saying(200, /subresource-changed v1.*\(default\/one\)/));
    await force(crd, split!);
    await eventually(async () => {
      const a = uniqueName('state');
      return (await ok(patch(objectPath(crd, 'one'), { status: { a } }))).status.a !== a;
    });
    expect(await attempt(crd, plain!)).toEqual(saying(200, /subresource-removed v1.*\(default\/one\)/));
  });

  test('a changed default names the objects that read as the old one, and they flip', async () => {
    const crd = await install([stored('v1', AB)], { chosen: { b: 'Archive' }, unset: {} });
    expect(await attempt(crd, [stored('v1', withB({ default: 'Keep' }))])).toEqual(QUIET);
    await force(crd, [stored('v1', withB({ default: 'Keep' }))]);
    const versions = [stored('v1', withB({ default: 'Destroy' }))];
    expect(await attempt(crd, versions)).toEqual(
      saying(200, /default-changed v1 .spec.b.*1 of 2 objects \(default\/unset\)/),
    );
    await force(crd, versions);
    await eventually(async () => (await read(crd, 'unset')).spec.b === 'Destroy');
  });

  test("wiping a conversion webhook's caBundle warns", async () => {
    const { conversion, close } = await startConversionWebhook();
    const versions = [stored('v1', A), testVersion('v2', A)];
    const crd = await install(versions, { one: {} }, { conversion });
    const { url, caBundle } = conversion.webhook.clientConfig;
    const bundled = (bundle?: string) => ({
      conversion: {
        ...conversion,
        webhook: { ...conversion.webhook, clientConfig: { url, caBundle: bundle } },
      },
    });
    expect(await attempt(crd, versions, bundled(btoa(atob(caBundle).repeat(2))))).toEqual(QUIET);
    expect(await attempt(crd, versions, bundled())).toEqual(saying(200, /conversion-changed.*caBundle/));
    await force(crd, versions, bundled());
    await eventually(
      async () =>
        (await plane.api('GET', objectPath(crd, 'one', { version: 'v2' }))).body.message?.includes('x509') ===
        true,
    );
    close();
  });

  test('a rule with optionalOldSelf is run as on a create', async () => {
    const size = objectOf({ size: 'integer' });
    const rule = { rule: 'oldSelf.hasValue() || self.size > 5', optionalOldSelf: true };
    const versions = [stored('v1', { ...size, 'x-kubernetes-validations': [rule] })];
    const crd = await install([stored('v1', size)], { large: { size: 6 }, small: { size: 1 } });
    expect(await attempt(crd, versions)).toEqual(saying(403, /cel-rule-added v1 .spec.*\(default\/small\)/));
    await remove(crd, 'small');
    await ok(updateCrd(plane, next(crd, versions)));
    await eventually(async () => (await canCreate(crd, { size: 1 })) === 422);
  });
});

describe.concurrent('what is left behind', () => {
  test("the cleanup finalizer stays while objects do, and the API server's own removal passes", async () => {
    const crd = await install([stored('v1', A)], { one: {} });
    await ok(patch(objectPath(crd, 'one'), { metadata: { finalizers: ['example.com/cleanup'] } }));
    await remove(crd, 'one');
    await ok(plane.api('DELETE', crdPath(crd)));

    const strip = said(await patch(crdPath(crd), { metadata: { finalizers: null } }));
    expect(strip).toEqual(saying(403, /objects-stranded.*\(default\/one\)/));
    expect(said(await patch(crdPath(crd), { metadata: { labels: { seen: 'yes' } } }))).toEqual(QUIET);
    await ok(patch(objectPath(crd, 'one'), { metadata: { finalizers: null } }));
    await eventually(async () => (await plane.api('GET', crdPath(crd))).status === 404);
    expect(await plane.stored(crd, 'one')).toBeUndefined();
  });

  test('a scan finds values that the schema hides, and its advice brings them back', async () => {
    const crd = await install([stored('v1', AB)], { holder: { b: 'kept' }, other: { a: 'a' } });
    await force(crd, [stored('v1', A)]);
    await eventually(async () => !(await read(crd, 'holder')).spec.b);
    expect(await scan(crd)).toMatchObject([
      {
        rule: 'fields-hidden',
        path: '.spec.b',
        evidence: { objects: ['default/holder'] },
        advice: expect.stringMatching(/^Declare/),
      },
    ]);
    await ok(updateCrd(plane, next(crd, [stored('v1', AB)])));
    await eventually(async () => (await read(crd, 'holder')).spec.b === 'kept');
    expect(await scan(crd)).toEqual([]);
  });

  test('a scan names the owner that is gone, and its command ends that', async () => {
    const crd = await install([stored('v1', A)], { one: {} });
    const parents = '/apis/rbac.authorization.k8s.io/v1/clusterroles';
    const { apiVersion, kind, metadata } = await ok(
      plane.api('POST', parents, { metadata: { name: uniqueName('owner') } }),
    );
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
    await ok(patch(crdPath(crd), { metadata: { ownerReferences } }));
    expect(await scan(crd)).toEqual([]);

    await ok(plane.api('DELETE', `${parents}/${metadata.name}`));
    const findings = await scan(crd);
    expect(findings).toMatchObject([{ rule: 'deletion-pending', evidence: { objects: ['default/one'] } }]);
    expect(findings[0].message).toContain(`ClusterRole ${metadata.name}`);
    const words = /kubectl (.*)/.exec(findings[0].advice)![1]!.replaceAll("'", '').split(' ');
    await succeed(plane.kubectl(words));
    expect((await ok(plane.api('GET', crdPath(crd)))).metadata.ownerReferences).toBeUndefined();
  });
});
