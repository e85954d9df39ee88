import { describe, expect, test } from 'vitest';
import { objectOf, testCrd, testObject, testVersion } from '../harness/fixtures.ts';
import { verdictOn } from '../harness/in-process.ts';

const WIDE = objectOf({ size: 'integer', color: 'string' });
const NARROW = objectOf({ size: 'integer' });
const STORAGE = { storage: true };
const UNSERVED = { served: false };

function crd(
  versions = [testVersion('v1', WIDE, STORAGE)],
  { spec = {}, stored = undefined as any, ...metadata } = {},
) {
  const base = testCrd({ group: 'example.com', versions, ...metadata });
  return { ...base, spec: { ...base.spec, ...spec }, status: { storedVersions: stored } };
}
const webhook = (service = {}, more = {}) => ({
  conversion: {
    strategy: 'Webhook',
    webhook: { clientConfig: { service: { namespace: 'a', name: 'b', ...service }, ...more } },
  },
});

async function findings(before, after, specs?: object[]) {
  const objects = specs?.map((spec, index) => testObject(before, `o${index}`, spec));
  const { judgements } = await verdictOn(before, after, { objects });
  return judgements.map(({ action, finding }) =>
    [action, finding.rule.id, finding.version, finding.path].filter(Boolean).join(' '),
  );
}

describe('versions', () => {
  const v1 = testVersion('v1', WIDE, STORAGE);

  test('a stored version must stay, and so must the old storage version', async () => {
    const next = crd([testVersion('v2', WIDE, STORAGE)]);
    expect(
      await findings(crd([v1, testVersion('v0', WIDE, UNSERVED)], { stored: ['v0', 'v1'] }), next),
    ).toEqual([
      'deny stored-version-removed v1',
      'deny stored-version-removed v0',
      'warn version-removed v1',
    ]);
    expect(await findings(crd([v1], { stored: [] }), next)).toContain('deny stored-version-removed v1');
  });

  test('a version that was never stored goes with a warning, or silently if it was not served', async () => {
    expect(await findings(crd([v1, testVersion('v0', WIDE)]), crd())).toEqual(['warn version-removed v0']);
    expect(await findings(crd([v1, testVersion('v0', WIDE, UNSERVED)]), crd())).toEqual([]);
  });

  test('the schema of an unserved version matters only while it is stored', async () => {
    const [before, after] = [WIDE, NARROW].map((spec) => [v1, testVersion('v0', spec, UNSERVED)]);
    expect(await findings(crd(before), crd(after))).toEqual([]);
    expect(await findings(crd(before, { stored: ['v0', 'v1'] }), crd(after))).toEqual([
      'deny field-removed v0 .spec.color',
    ]);
  });

  test.each([
    [
      'a new storage version',
      crd([v1, testVersion('v2', NARROW)]),
      crd([testVersion('v1', WIDE), testVersion('v2', NARROW, STORAGE)]),
    ],
    ['a newly served version', crd(), crd([v1, testVersion('v2', NARROW)])],
    [
      'conversion turned off',
      crd([v1, testVersion('v2', NARROW)], { spec: webhook() }),
      crd([v1, testVersion('v2', NARROW)]),
    ],
  ])('%s is lossy for the objects that hold more', async (_name, before, after) => {
    expect(await findings(before, after, [{ color: 'red' }])).toContain('deny version-lossy v2 .spec.color');
    expect(await findings(before, after, [{ size: 1 }])).toContain('warn version-lossy v2 .spec.color');
  });

  test('a null, and content that only a webhook could store, are lost too', async () => {
    const nullable = objectOf({ size: { type: 'integer', nullable: true } });
    const switched = crd([testVersion('v1', nullable), testVersion('v2', NARROW, STORAGE)]);
    expect(await findings(crd([testVersion('v1', nullable, STORAGE)]), switched, [{ size: null }])).toEqual([
      'deny version-lossy v2 .spec.size',
    ]);
    const wider = [testVersion('v1', NARROW, STORAGE), testVersion('v2', WIDE)];
    expect(await findings(crd(wider, { spec: webhook() }), crd(wider), [{ color: 'red' }])).toContain(
      'deny version-lossy v1 .spec.color',
    );
  });

  test('the webhook can go together with a version that was never stored', async () => {
    const stored = testVersion('v1', NARROW, STORAGE);
    const before = crd([stored, testVersion('v0', WIDE)], { spec: webhook() });
    for (const versions of [[stored], [stored, testVersion('v0', WIDE, UNSERVED)]]) {
      expect(await findings(before, crd(versions), [{ color: 'red' }])).toEqual([
        'warn conversion-changed',
        'warn version-removed v0',
      ]);
    }
  });

  test('an unserved version is looked at through another, or found to have no objects', async () => {
    const [before, after] = ['integer', 'string'].map((size) =>
      crd(
        [testVersion('v1', NARROW, STORAGE), testVersion('v0', objectOf({ size, color: size }), UNSERVED)],
        { stored: ['v0', 'v1'] },
      ),
    );
    expect(await findings(before, after, [{}])).toEqual([
      'deny type-changed v0 .spec.color',
      'warn type-changed v0 .spec.size',
    ]);
    expect(await findings(before, after, [])).toEqual([
      'warn type-changed v0 .spec.size',
      'warn type-changed v0 .spec.color',
    ]);
  });

  test('a narrower version is fine when converted, unserved, or there already', async () => {
    const both = [v1, testVersion('v2', NARROW)];
    expect(await findings(crd([v1], { spec: webhook() }), crd(both, { spec: webhook() }))).toEqual([]);
    expect(await findings(crd(), crd([v1, testVersion('v2', NARROW, UNSERVED)]))).toEqual([]);
    expect(await findings(crd(both), crd(both))).toEqual([]);
  });

  test('a field that only the storage version gains is at risk from the others', async () => {
    const both = (stored, other) => crd([testVersion('v1', stored, STORAGE), testVersion('v2', other)]);
    expect(await findings(both(NARROW, NARROW), both(WIDE, NARROW))).toEqual([
      'warn version-lossy v2 .spec.color',
    ]);
    expect(await findings(both(NARROW, NARROW), both(WIDE, WIDE))).toEqual([]);
  });

  test('a version that newly declares a stored field validates it', async () => {
    const strict = objectOf({ size: 'integer', color: { type: 'string', maxLength: 3 } });
    const [before, after] = [NARROW, strict].map((spec) => crd([v1, testVersion('v2', spec)]));
    expect(await findings(before, after, [{ color: 'green' }])).toEqual([
      'deny bounds-tightened v2 .spec.color',
    ]);
    expect(await findings(before, after, [{ color: 'red' }])).toEqual([]);
  });

  test("a rule about a new version's own apiVersion rejects nothing", async () => {
    const v2 = testVersion('v2', WIDE);
    v2.schema.openAPIV3Schema['x-kubernetes-validations'] = [{ rule: "self.apiVersion.endsWith('/v2')" }];
    v2.schema.openAPIV3Schema.properties.apiVersion = { type: 'string', enum: ['example.com/v2'] };
    expect(await findings(crd(), crd([v1, v2]), [{}])).toEqual([]);
  });

  test.each([
    ['v1beta1', true, 'warn'],
    ['v2alpha1', true, 'warn'],
    ['v2', true, 'deny'],
    ['v1beta1', false, 'deny'],
  ])('serving a narrower and stricter %s, when that is a return: %s', async (name, isReturn, action) => {
    const after = crd([v1, testVersion(name, { ...NARROW, required: ['size'] })]);
    const objects = [testObject(after, 'one', { color: 'red' })];
    expect((await verdictOn(crd(), after, { objects, memory: { isReturn } })).judgements).toMatchObject([
      { action, finding: { rule: { id: 'version-lossy' } }, evidence: { affected: 1 } },
      { action, finding: { rule: { id: 'required-added' } }, evidence: { affected: 1 } },
    ]);
  });

  test("the storage version's new default must fit the others", async () => {
    const color = (more) => objectOf({ color: { type: 'string', ...more } });
    const both = (stored) =>
      crd([testVersion('v1', stored, STORAGE), testVersion('v2', color({ enum: ['red'] }))]);
    const denied = async (fallback) =>
      (await findings(both(color({})), both(color({ default: fallback })), [{}])).filter((line) =>
        line.startsWith('deny'),
      );
    expect([await denied('blue'), await denied('red')]).toEqual([['deny required-added v2 .spec.color'], []]);
  });

  test('a null that a version already drops meets none of its constraints', async () => {
    const size = (more) => objectOf({ size: { type: 'integer', ...more } });
    const both = (other) =>
      crd([testVersion('v1', size({ nullable: true }), STORAGE), testVersion('v2', other)]);
    expect(await findings(both(size({})), both(size({ enum: [1] })), [{ size: null }])).toEqual([
      'warn enum-narrowed v2 .spec.size',
    ]);
  });

  test('a scale path that moves is noticed', async () => {
    const scaled = (specReplicasPath) =>
      crd([testVersion('v1', WIDE, { ...STORAGE, subresources: { scale: { specReplicasPath } } })]);
    expect(await findings(scaled('.spec.size'), scaled('.spec.count'))).toEqual([
      'warn subresource-changed v1',
    ]);
  });

  test('the empty status of a published manifest means nothing', async () => {
    const versions = [v1, testVersion('v0', WIDE)];
    expect(await findings(crd(versions, { stored: ['v0', 'v1'] }), crd(versions, { stored: [] }))).toEqual(
      [],
    );
  });
});

test('turning spec.preserveUnknownFields off affects the objects with undeclared fields', async () => {
  const before = crd(undefined, { spec: { preserveUnknownFields: true } });
  expect(await findings(before, crd(), [{ size: 1 }])).toEqual(['warn unknown-fields-pruned v1 .']);
  expect(await findings(before, crd(), [{ extra: 1 }])).toContain('deny unknown-fields-pruned v1 .spec');
});

test('scope and kind are identity', async () => {
  const next = crd(undefined, { spec: { scope: 'Cluster', names: { plural: 'widgets', kind: 'Gadget' } } });
  expect(await findings(crd(), next)).toEqual(['deny identity-changed', 'deny identity-changed']);
});

test('names, subresources and conversion are noticed when they go or change', async () => {
  const extras = {
    ...STORAGE,
    subresources: { status: {}, scale: {} },
    selectableFields: [{ jsonPath: '.spec.color' }],
  };
  const names = { plural: 'widgets', kind: 'Widget', shortNames: ['w'], categories: ['all'] };
  const rich = crd([testVersion('v1', WIDE, extras)], { spec: { names } });
  expect(await findings(crd(), rich)).toEqual([]);
  expect(await findings(rich, crd())).toEqual([
    ...Array(2).fill('warn subresource-removed v1'),
    ...Array(2).fill('warn name-removed'),
    'warn name-removed v1',
  ]);

  const converted = (...args) => crd(undefined, { spec: webhook(...args) });
  expect(await findings(converted(), converted({ name: 'c' }))).toEqual(['warn conversion-changed']);
  expect(await findings(converted(), converted({ port: 443 }, { caBundle: 'AA==' }))).toEqual([]);
  expect(await findings(crd(), crd(undefined, { spec: { conversion: { strategy: 'None' } } }))).toEqual([]);
});

describe('helm-downgrade', () => {
  const labelled = (key, value) => crd(undefined, { labels: { [key]: value } });
  const between = (key, from, to) => findings(labelled(key, from), labelled(key, to));

  test.each([
    ['helm.sh/chart', 'keda-2.15.0', 'keda-2.9.2'],
    ['helm.sh/chart', 'cert-manager-v1.15.0', 'cert-manager-1.14.7'],
    ['helm.sh/chart', 'frr-k8s-0.0.25', 'frr-k8s-0.0.9'],
    ['helm.sh/chart', 'app-2-0.14.0', 'app-2-0.14.0-rc.0'],
    ['helm.sh/chart', 'app-1.0.0-rc10', 'app-1.0.0-rc9'],
    ['helm.sh/chart', 'app-1.2.0_abc', 'app-1.1.0_def'],
    ['app.kubernetes.io/version', 'v1.10', '1.9'],
    ['app.kubernetes.io/version', '2024.10.01', '2024.09.30'],
    ['app.kubernetes.io/version', '24.3.2.23', '24.3.2.9'],
    ['app.kubernetes.io/version', '24.8.1', '23.3.1.5'],
    ['app.kubernetes.io/version', '2.10.0.Final', '2.9.1.Final'],
    ['operator.prometheus.io/version', '0.79.0', '0.74.0'],
    ['gateway.networking.k8s.io/bundle-version', 'v1.2.0', 'v1.2.0-rc1'],
  ])('%s from %s to %s, and not the other way', async (key, from, to) => {
    expect(await between(key, from, to)).toEqual(['warn helm-downgrade']);
    expect(await between(key, to, from)).toEqual([]);
  });

  test.each([
    ['helm.sh/chart', 'app-1.0.0_b', 'app-1.0.0_a'],
    ['app.kubernetes.io/version', '1.0.0+2', '1.0.0+1'],
    ['app.kubernetes.io/version', '2.0.0', 'latest'],
    ['app.kubernetes.io/version', 'devel', '0.1.0'],
    ['app.kubernetes.io/version', '9876543', '1234567'],
    ['app.kubernetes.io/version', '0.0.0-f00dfeed', '0.0.0-a11ce5ab'],
    ['controller-gen.kubebuilder.io/version', 'v0.16.0', 'v0.14.0'],
  ])('not %s from %s to %s', async (key, from, to) => {
    expect(await between(key, from, to)).toEqual([]);
  });

  test('a renamed chart is a new owner and no downgrade', async () => {
    expect(await between('helm.sh/chart', 'keda-2.15.0', 'keda-crds-0.1.0')).toEqual(['warn owner-changed']);
  });
});
