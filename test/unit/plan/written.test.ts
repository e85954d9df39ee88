import { describe, expect, test } from 'vitest';
import {
  applyConfiguration,
  describeOwner,
  isSameCrd,
  leavesFieldsBehind,
  writtenByApply,
  writtenByHelm,
  writtenByHook,
} from '../../../src/plan/written.ts';
import { objectOf, testVersion } from '../../harness/fixtures.ts';
import {
  HELM_ANNOTATIONS,
  HELM_LABELS,
  live,
  manifest,
  owner,
  RELEASE,
  released,
  webhookAt,
} from './support.ts';

const CA = btoa('a certificate');
const CA_PATH = 'spec conversion webhook clientConfig caBundle';
const CONVERSION_PATHS = [
  'spec conversion strategy',
  'spec conversion webhook conversionReviewVersions',
  'spec conversion webhook clientConfig url',
];
const injector = owner('cainjector', 'Update', CA_PATH);
const converting = (clientConfig: object = {}) => ({ spec: { conversion: webhookAt(clientConfig) } });

describe.each([
  ['a client-side patch', false, 'Update'],
  ['server-side apply', true, 'Apply'],
] as const)('Helm, with %s,', (_, serverSide, operation) => {
  const write = (current: any, next: any) => writtenByHelm(current, next, RELEASE, serverSide);
  const helm = (...paths: string[]) => owner('helm', operation, ...paths);

  test("marks the CRD as the release's", () => {
    expect(write(live(), manifest({ labels: { tier: 'a' } })).metadata).toMatchObject({
      uid: 'uid',
      labels: { tier: 'a', ...HELM_LABELS },
      annotations: HELM_ANNOTATIONS,
    });
  });

  test("removes its own label that the manifest has dropped, and leaves someone else's", () => {
    const current = released(
      { labels: { mine: '1', theirs: '2' } },
      helm('metadata labels mine'),
      owner('kubectl-label', 'Update', 'metadata labels theirs'),
    );
    expect(write(current, manifest()).metadata.labels).toEqual({ theirs: '2', ...HELM_LABELS });
  });

  test('replaces the versions whole, and adds a new storage version to the stored ones', () => {
    const spec = objectOf({ color: 'string' });
    const versions = [testVersion('v1', spec), testVersion('v2', spec, { storage: true })];
    const after = write(released(), manifest({ versions }));
    expect(after.spec.versions).toEqual(versions);
    expect(after.status.storedVersions.toSorted()).toEqual(['v1', 'v2']);
  });

  test('keeps an injected CA', () => {
    const current = released(converting({ caBundle: CA }), helm(...CONVERSION_PATHS), injector);
    expect(isSameCrd(write(current, manifest(converting())), current)).toBe(true);
  });

  test('ends conversion that it set, and keeps conversion that an operator set', () => {
    const strategyAfter = (entry: object) =>
      write(released(converting(), entry), manifest()).spec.conversion.strategy;
    expect(strategyAfter(helm(...CONVERSION_PATHS))).toBe('None');
    expect(strategyAfter(owner('operator', 'Update', ...CONVERSION_PATHS))).toBe('Webhook');
  });

  test('keeps a field that someone else also holds only on the server side', () => {
    const path = 'metadata labels both';
    const current = released({ labels: { both: '1' } }, helm(path), owner('other', 'Apply', path));
    expect('both' in write(current, manifest()).metadata.labels).toBe(serverSide);
  });

  test("removes another release's fields on adoption only on the server side", () => {
    const annotations = { 'meta.helm.sh/release-name': 'other' };
    const after = write(released({ ...converting(), annotations }, helm(...CONVERSION_PATHS)), manifest());
    expect(after.spec.conversion.strategy).toBe(serverSide ? 'None' : 'Webhook');
    expect(after.metadata.annotations).toEqual(HELM_ANNOTATIONS);
  });

  test('turns preserveUnknownFields off only when the manifest says so', () => {
    const current = released({ spec: { preserveUnknownFields: true } }, helm('spec preserveUnknownFields'));
    expect(write(current, manifest()).spec.preserveUnknownFields).toBe(true);
    const off = manifest({ spec: { preserveUnknownFields: false } });
    expect(write(current, off).spec).not.toHaveProperty('preserveUnknownFields');
  });

  test('changes neither of its inputs', () => {
    const service = { name: 'converter', namespace: 'apps' };
    const inputs = [released({}, helm('spec versions')), manifest(converting({ service }))] as const;
    const before = structuredClone(inputs);
    write(...inputs);
    expect(inputs).toEqual(before);
  });
});

test("a hook gets no marks, and removes only what Helm's earlier apply set", () => {
  const current = live(
    { labels: { applied: '1', patched: '2' } },
    owner('helm', 'Apply', 'metadata labels applied'),
    owner('helm', 'Update', 'metadata labels patched'),
  );
  const { labels, annotations } = writtenByHook(current, manifest()).metadata;
  expect({ labels, annotations }).toEqual({ labels: { patched: '2' } });
});

describe('apply', () => {
  test.each([
    ['helm-controller', []],
    ['kubectl-client-side-apply', []],
    ['an-operator', ['spec group']],
  ])('takes the spec over from %s, and leaves its metadata', (manager, paths) => {
    const installer = owner(manager, 'Update', 'metadata labels tier', ...CONVERSION_PATHS, ...paths);
    const current = live({ ...converting(), labels: { tier: 'a' } }, installer);
    const after = writtenByApply(current, manifest());
    expect(after.spec.conversion).toEqual({ strategy: 'None' });
    expect(after.metadata.labels).toEqual({ tier: 'a' });
    expect(leavesFieldsBehind(current, manifest())).toBe(true);
  });

  test('leaves what was patched in beside the manifest', () => {
    const current = live(converting(), owner('kubectl-patch', 'Update', ...CONVERSION_PATHS));
    expect(isSameCrd(writtenByApply(current, manifest()), current)).toBe(true);
    expect(leavesFieldsBehind(current, manifest())).toBe(false);
  });

  test.each([{}, { caBundle: 'Cg==' }])(
    "keeps an operator's own CA when the manifest has %j",
    (clientConfig) => {
      const operator = owner('an-operator', 'Update', 'spec group', CA_PATH, ...CONVERSION_PATHS);
      const after = writtenByApply(
        live(converting({ caBundle: CA }), operator),
        manifest(converting(clientConfig)),
      );
      expect(after.spec.conversion).toEqual(webhookAt({ caBundle: CA }));
    },
  );

  test("sends no status, nothing that a server set, and no claim on Helm's marks", () => {
    const sent = applyConfiguration(released(), released({ labels: { tier: 'a' } }));
    expect(sent.metadata).toEqual({ name: 'widgets.example.com', labels: { tier: 'a' } });
    expect(sent).not.toHaveProperty('status');
  });

  test('sends the marks of a manifest that names another release', () => {
    const annotations = { ...HELM_ANNOTATIONS, 'meta.helm.sh/release-name': 'other' };
    expect(applyConfiguration(released(), manifest({ annotations })).metadata.annotations).toEqual(
      annotations,
    );
  });
});

test('the owner is the release, or else the last to write the versions', () => {
  const writers = ['first', 'second'].map((manager) => owner(manager, 'Update', 'spec versions'));
  expect(describeOwner(released({}, ...writers))).toBe('release apps/shop');
  expect(describeOwner(live({}, ...writers, injector))).toBe('field manager second');
  expect(describeOwner(live({}, injector))).toBeUndefined();
});
