import { describe, expect, test } from 'vitest';
import { namesIn, planSteps } from '../../../src/plan/plan.ts';
import { live, manifest, RELEASE, released } from './support.ts';

const NAME = 'widgets.example.com';
const byName = (...crds: any[]) => new Map(crds.filter(Boolean).map((crd) => [crd.metadata.name, crd]));
const wider = { fields: ['size', 'color'] };
const hook = (events: string) => manifest({ ...wider, annotations: { 'helm.sh/hook': events } });

/** An upgrade with Helm 4, unless `rest` says otherwise. */
const proposal = ({ template, hook, standalone, serverSide = true, ...rest }: any) => ({
  release: { ...RELEASE, serverSide },
  operation: 'upgrade',
  templated: byName(template),
  hooks: byName(hook),
  standalone: byName(standalone),
  standaloneAre: 'ignored',
  previous: [],
  ...rest,
});

function stepFor(parts: object, current?: object) {
  const steps = planSteps(proposal(parts), byName(current));
  expect(steps).toHaveLength(1);
  return steps[0];
}

test('a proposal concerns each of its CRDs once, in order, with those of the last manifest', () => {
  const [template, hook, standalone] = ['C', 'B', 'A'].map((kind) => manifest({ kind }));
  const previous = ['ds.example.com', 'cs.example.com'];
  expect(namesIn(proposal({ template, hook, standalone, previous }))).toEqual(
    ['as', 'bs', 'cs', 'ds'].map((plural) => `${plural}.example.com`),
  );
});

describe('a template', () => {
  test('is created, updated or left as it is', () => {
    expect(stepFor({ template: manifest() })).toMatchObject({ source: 'templated', change: 'create' });
    expect(stepFor({ template: manifest() }, released()).change).toBe('unchanged');
    expect(stepFor({ template: manifest(wider) }, released())).toMatchObject({
      change: 'update',
      after: { spec: { versions: manifest(wider).spec.versions } },
    });
  });

  test("gets Helm's marks only when there is a release", () => {
    expect(stepFor({ template: manifest() }, live()).change).toBe('update');
    expect(stepFor({ template: manifest(), release: undefined }, live()).change).toBe('unchanged');
  });

  test('wins over a copy in crds/', () => {
    const step = stepFor({ template: manifest(), standalone: manifest(wider) }, released());
    expect(step).toMatchObject({ source: 'templated', change: 'unchanged' });
  });
});

describe('a CRD that leaves the manifest', () => {
  const previous = [NAME];
  const withPolicy = (policy: string) => released({ annotations: { 'helm.sh/resource-policy': policy } });

  test('is deleted, if it still exists', () => {
    expect(stepFor({ previous }, released()).change).toBe('delete');
    expect(planSteps(proposal({ previous }), byName())).toEqual([]);
  });

  test('is deleted even when it moves to crds/', () => {
    expect(stepFor({ previous, standalone: manifest() }, released())).toMatchObject({
      change: 'delete',
      note: expect.stringContaining('crds/'),
    });
  });

  test('is kept by the live resource policy `keep`, and by no other', () => {
    expect(stepFor({ previous }, withPolicy('keep'))).toMatchObject({
      change: 'unchanged',
      note: expect.stringContaining('helm.sh/resource-policy'),
    });
    expect(stepFor({ previous }, withPolicy('Keep')).change).toBe('delete');
  });
});

test.each([
  ['ignored', ['leave stale', 'leave stale', 'unchanged']],
  ['created', ['create', 'leave stale', 'unchanged']],
  ['written', ['create', 'update', 'unchanged']],
])('where crds/ is %s, a missing, an older and an equal CRD get %j', (standaloneAre, changes) => {
  const parts = { standalone: manifest(wider), standaloneAre };
  expect([undefined, live(), live(wider)].map((current) => stepFor(parts, current).change)).toEqual(changes);
});

describe('a hook', () => {
  test('creates its CRD, and under server-side apply overwrites it', () => {
    const parts = { hook: hook('pre-install, Pre-Upgrade') };
    expect(stepFor(parts)).toMatchObject({ source: 'hook', change: 'create' });
    expect(stepFor(parts, live())).toMatchObject({ source: 'hook', change: 'update' });
  });

  test('fails on a CRD that exists without server-side apply', () => {
    expect(stepFor({ hook: hook('post-upgrade'), serverSide: false }, live())).toMatchObject({
      change: 'unchanged',
      note: expect.stringContaining('will fail'),
    });
  });

  test('for installs goes stale on an upgrade', () => {
    const step = stepFor({ hook: hook('pre-install') }, live());
    expect(step).toMatchObject({ source: 'standalone', change: 'leave stale' });
  });

  test('for another event does nothing', () => {
    expect(stepFor({ hook: hook('pre-delete') }, live()).change).toBe('unchanged');
    expect(planSteps(proposal({ hook: hook('pre-delete') }), byName())).toEqual([]);
  });

  test('upgrades a CRD that crds/ would leave stale', () => {
    const step = stepFor({ hook: hook('pre-upgrade'), standalone: manifest(wider) }, live());
    expect(step).toMatchObject({ source: 'hook', change: 'update' });
  });
});
