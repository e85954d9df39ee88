import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  type ControlPlane,
  crdPath,
  CRDS,
  createObject,
  eventually,
  type Guard,
  installCrd,
  limitedUser,
  objectOf,
  objectPath,
  ok,
  registerWebhook,
  startControlPlane,
  startGuard,
  testCrd,
  testReview,
  testVersion,
  uniqueName,
  updateCrd,
} from '../harness/index.ts';

let plane: ControlPlane;
let guard: Guard;
let auditor: Guard;
const AUDITED = { audited: 'true' };

const SAVED = expect.stringMatching(/saved snapshot .* crd-guard restore/);

beforeAll(async () => {
  plane = await startControlPlane();
  [guard, auditor] = await Promise.all([
    startGuard({ plane }),
    startGuard({ plane, args: ['--mode', 'audit'] }),
  ]);
  const select = (operator) => ({
    overrides: { objectSelector: { matchExpressions: [{ key: 'audited', operator }] } },
  });
  await registerWebhook(plane, guard, select('DoesNotExist'));
  await registerWebhook(plane, auditor, select('Exists'));
});
afterAll(async () => {
  await Promise.all([guard?.stop(), auditor?.stop()]);
  await plane?.stop();
});

const NARROW = objectOf({ size: 'integer' });
const next = (crd, options) => testCrd({ group: crd.spec.group, ...options });

async function populated(specs: Record<string, object>, options = {}) {
  const crd = await installCrd(plane, testCrd(options));
  await Promise.all(Object.entries(specs).map(([name, spec]) => createObject(plane, crd, name, spec)));
  return crd;
}

/** Runs the command that a denial ends with. */
async function followDenial(message: string) {
  const [, ...args] = /kubectl annotate .*/.exec(message)![0].split(' ');
  expect((await plane.kubectl(args)).code).toBe(0);
}

describe.concurrent('a removed field', () => {
  test('is denied with the objects that hold it, across pages, and the objects stay whole', async () => {
    const specs = Array.from({ length: 130 }, (_, index) => [
      `w${100 + index}`,
      index % 64 === 0 ? { color: 'private' } : {},
    ]);
    const crd = await populated(Object.fromEntries(specs));
    const input = JSON.stringify(next(crd, { spec: NARROW }));
    // --force deletes the CRD on any denial but a 403.
    const { code, stderr } = await plane.kubectl(['apply', '--force', '-f', '-'], { input });

    expect(code).toBe(1);
    expect(stderr).toContain(
      'field-removed v1 .spec.color: would be pruned; set in 3 of 130 objects (default/w100, default/w164, default/w228)',
    );
    expect(stderr + guard.output.stdout).not.toContain('private');
    expect((await ok(plane.api('GET', objectPath(crd, 'w228')))).spec).toEqual({ color: 'private' });
    expect(guard.decisions(crd.metadata.name).filter(({ operation }) => operation === 'DELETE')).toEqual([]);
    // The log line follows the reply.
    await eventually(() => guard.decisions(crd.metadata.name).some(({ verdict }) => verdict === 'denied'));
    expect(guard.decisions(crd.metadata.name)).toContainEqual(
      expect.objectContaining({
        user: 'admin',
        operation: 'UPDATE',
        verdict: 'denied',
        rules: ['field-removed'],
        durationMs: expect.any(Number),
      }),
    );
  });

  test('goes through once with the token, which a dry run does not spend', async () => {
    const crd = await populated({ cart: { color: 'red' } });
    const narrow = next(crd, { spec: NARROW });
    const denial = await updateCrd(plane, narrow, { dryRun: true });
    expect(denial.status).toBe(403);
    await followDenial(denial.body.message);

    expect((await updateCrd(plane, narrow, { dryRun: true })).status).toBe(200);
    expect(await updateCrd(plane, narrow)).toMatchObject({
      status: 200,
      warnings: [expect.stringContaining('allowed by token'), SAVED],
    });
    expect((await updateCrd(plane, next(crd, {}))).status).toBe(200);
    expect((await updateCrd(plane, narrow)).status).toBe(403);
  });

  test('may have any name', async () => {
    const odd = Object.fromEntries(['__proto__', 'constructor', 'a.b'].map((name) => [name, 'string']));
    const crd = await populated({ odd, plain: {} }, { spec: objectOf(odd) });
    const { body } = await updateCrd(plane, next(crd, { spec: NARROW }));
    for (const path of ['.spec.__proto__', '.spec.constructor', ".spec['a.b']"]) {
      expect(body.message).toContain(`${path}: would be pruned; set in 1 of 2 objects (default/odd)`);
    }
  });

  test('is a warning in audit mode, with an audit annotation and a log line', async () => {
    const crd = await populated({ cart: { color: 'red' } }, { labels: AUDITED });
    const narrow = next(crd, { spec: NARROW });
    expect((await auditor.review(testReview(crd, narrow))).auditAnnotations).toEqual({
      'would-deny': expect.stringContaining('field-removed'),
    });
    expect(await updateCrd(plane, narrow)).toMatchObject({
      status: 200,
      warnings: [expect.stringMatching(/would be denied.*field-removed.*default\/cart/), SAVED],
    });
    expect(auditor.decisions(crd.metadata.name).map(({ verdict }) => verdict)).toContain('would-deny');
  });
});

describe.concurrent('a deletion', () => {
  test('is denied while there are objects, and silent once there are none', async () => {
    const crd = await populated(
      Object.fromEntries(Array.from({ length: 25 }, (_, index) => [`w${10 + index}`, {}])),
    );
    const denial = await plane.api('DELETE', crdPath(crd));
    expect([denial.status, denial.body.message]).toEqual([
      403,
      expect.stringMatching(/crd-deleted.* 25 objects \(default\/w10, .* and 20 more\)/),
    ]);
    expect((await ok(plane.api('DELETE', objectPath(crd)))).items).toHaveLength(25);
    expect(await plane.api('DELETE', crdPath(crd))).toMatchObject({ status: 200, warnings: [SAVED] });
  });

  test('goes through with the token, and its cleanup is not hindered', async () => {
    const crd = await populated({ cart: {} });
    await followDenial((await plane.api('DELETE', crdPath(crd))).body.message);
    expect((await plane.kubectl(['delete', 'crd', crd.metadata.name])).code).toBe(0);
    expect(await plane.stored(crd, 'cart')).toBeUndefined();
  });

  test('of a collection is denied too', async () => {
    const batch = uniqueName('batch');
    const crd = await populated({ cart: {} }, { labels: { batch } });
    const { status, body } = await plane.api('DELETE', `${CRDS}?labelSelector=batch%3D${batch}`);
    expect([status, body.message]).toEqual([403, expect.stringContaining(`${crd.metadata.name}: deleting`)]);
    await ok(plane.api('GET', objectPath(crd, 'cart')));
  });

  test('looks past terminating objects for one that is not', async () => {
    const names = Array.from({ length: 12 }, (_, index) => `a${index}`);
    const crd = await populated(Object.fromEntries([...names, 'z'].map((name) => [name, {}])));
    const terminate = async (name) => {
      await ok(plane.api('PATCH', objectPath(crd, name), { metadata: { finalizers: ['example.com/hold'] } }));
      await ok(plane.api('DELETE', objectPath(crd, name)));
    };
    await Promise.all(names.map(terminate));
    expect((await plane.api('DELETE', crdPath(crd))).body.message).toContain('1 object (default/z)');
    await terminate('z');
    const { status, warnings } = await plane.api('DELETE', crdPath(crd));
    expect([status, warnings[0]]).toEqual([200, expect.stringContaining('wait for their finalizers')]);
  });

  test('straight after the creation passes', async () => {
    for (let round = 0; round < 15; round++) {
      const crd = await ok(plane.api('POST', CRDS, testCrd()));
      // The API server's own status write can get in between.
      const { status, body } = await plane.api('DELETE', crdPath(crd));
      expect([200, 409], body.message).toContain(status);
    }
  });

  test('of a CRD that was never established passes', async () => {
    const { spec } = await installCrd(plane, testCrd());
    const clash = {
      ...testCrd(),
      metadata: { name: `others.${spec.group}` },
      spec: { ...spec, names: { kind: 'Widget', plural: 'others' } },
    };
    await ok(plane.api('POST', CRDS, clash));
    await eventually(async () => Boolean((await ok(plane.api('GET', crdPath(clash)))).status.conditions));
    expect(await plane.api('DELETE', crdPath(clash))).toMatchObject({ status: 200, warnings: [] });
  });
});

describe.concurrent('versions', () => {
  const v1 = testVersion('v1', objectOf({ size: 'integer', color: 'string' }), { storage: true });

  test('serving a narrower version is denied while an object holds more', async () => {
    const crd = await populated({ cart: { color: 'red' } });
    const narrower = next(crd, { versions: [v1, testVersion('v2', NARROW)] });
    expect((await updateCrd(plane, narrower)).body.message).toMatch(
      /version-lossy v2 \.spec\.color.*default\/cart/,
    );
    expect(
      await updateCrd(plane, next(crd, { versions: [v1, { ...v1, name: 'v2', storage: false }] })),
    ).toMatchObject({ status: 200, warnings: [] });
  });

  test('a version that gains a stored field is judged with the objects as it will show them', async () => {
    const WIDE = objectOf({ size: 'integer', color: 'string' });
    const versions = (spec) => ({
      versions: [testVersion('v1', WIDE, { storage: true }), testVersion('v2', spec)],
    });
    const crd = await populated(
      { red: { size: 1, color: 'red' } },
      versions({ ...NARROW, maxProperties: 1 }),
    );
    const tryOut = (spec) => updateCrd(plane, next(crd, versions(spec)), { dryRun: true });
    expect(await tryOut({ ...WIDE, required: ['color'] })).toMatchObject({
      status: 200,
      warnings: [expect.stringMatching(/required-added v2 .* 0 of 1 object/)],
    });
    const exclusive = { ...WIDE, not: { required: ['size', 'color'] } };
    expect((await tryOut(exclusive)).body.message).toMatch(/combinator-changed v2 .*default\/red/);

    const pinned = next(crd, versions(NARROW));
    pinned.spec.versions[1].schema.openAPIV3Schema.properties.apiVersion = {
      type: 'string',
      enum: [`${crd.spec.group}/v2`],
    };
    expect((await updateCrd(plane, pinned, { dryRun: true })).status).toBe(200);
  });

  test('dropping a version that managedFields name warns of both', async () => {
    const crd = await installCrd(
      plane,
      testCrd({ versions: [v1, { ...v1, name: 'v1beta1', storage: false }] }),
    );
    await createObject(plane, crd, 'cart', { size: 1 }, { version: 'v1beta1' });
    const { status, warnings } = await updateCrd(plane, next(crd, { versions: [v1] }));
    expect(status).toBe(200);
    expect(warnings.join('\n')).toMatch(
      /managed-fields-stale v1beta1.*default\/cart[^]*version-removed v1beta1/,
    );
  });

  test('dropping a stored version, which the API server gets to first, is denied in a direct review', async () => {
    const crd = await populated({ cart: {} });
    const { status } = await guard.review(testReview(crd, next(crd, { versions: [{ ...v1, name: 'v2' }] })));
    expect(status).toMatchObject({
      code: 403,
      message: expect.stringContaining('stored-version-removed v1'),
    });
  });

  test('a chart downgrade is a warning, and an upgrade is silent', async () => {
    const at = (version) => ({ labels: { 'helm.sh/chart': `shop-${version}` } });
    const crd = await installCrd(plane, testCrd(at('1.9.0')));
    expect(await updateCrd(plane, next(crd, at('1.10.0')))).toMatchObject({ status: 200, warnings: [] });
    expect(await updateCrd(plane, next(crd, at('1.9.0')))).toMatchObject({
      status: 200,
      warnings: [expect.stringContaining('helm-downgrade')],
    });
  });
});

describe.concurrent('objects that cannot be looked at', () => {
  test('for want of permission count against data rules, and not against validation rules', async () => {
    const blind = await startGuard({ plane: await limitedUser(plane) });
    const crd = await installCrd(plane, testCrd());
    const tighter = next(crd, { spec: objectOf({ size: { type: 'integer', minimum: 1 }, color: 'string' }) });
    const [deletion, update] = [
      await blind.review(testReview(crd, null)),
      await blind.review(testReview(crd, tighter)),
    ];
    await blind.stop();
    expect(deletion.status.message).toContain('could not look at the objects (no permission');
    expect(update).toMatchObject({
      allowed: true,
      warnings: [expect.stringMatching(/bounds-tightened.*could not look/)],
    });
  });

  test('because no version is served are not taken for none', async () => {
    const crd = await populated({ cart: {} });
    await ok(updateCrd(plane, next(crd, { versions: [{ ...crd.spec.versions[0], served: false }] })));
    expect((await plane.api('DELETE', crdPath(crd))).body.message).toContain('could not look');
  });
});
