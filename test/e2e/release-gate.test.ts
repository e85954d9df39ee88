import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import {
  createObject,
  crdPath,
  eventually,
  installCrd,
  limitedUser,
  ok,
  registerWebhook,
  startControlPlane,
  startGuard,
  succeed,
  uniqueName,
  type ControlPlane,
  type Guard,
} from '../harness/index.ts';
import type { PolicyRule } from '../harness/accounts.ts';
import { crdReleases, writeFiles, yaml } from '../helm/charts.ts';
import { encodeRelease, releaseReview, type ReleaseOptions } from '../helm/secrets.ts';
import { helmUser, tokenIn } from '../helm/user.ts';

const STATE = '/api/v1/namespaces/default/configmaps/crd-guard-releases';
const SECRET = 'hunter2-do-not-repeat';

let plane: ControlPlane;
let guard: Guard;
let replica: Guard;
/** Each has one object, and no Helm annotations unless a test adds them. */
let crds: ReturnType<typeof crdReleases>[];

beforeAll(async () => {
  plane = await startControlPlane();
  // No rights on Secrets, and none to ask for a sender's.
  const account = await limitedUser(plane, [
    { apiGroups: ['apiextensions.k8s.io'], resources: ['*'], verbs: ['get', 'list', 'watch'] },
    { apiGroups: [''], resources: ['configmaps'], verbs: ['create'] },
    {
      apiGroups: [''],
      resources: ['configmaps'],
      resourceNames: ['crd-guard-releases'],
      verbs: ['get', 'list', 'watch', 'update'],
    },
    { apiGroups: ['gate.example.com'], resources: ['*'], verbs: ['list'] },
  ]);
  [guard, replica] = await Promise.all([startGuard({ plane: account }), startGuard({ plane: account })]);
  crds = await Promise.all(
    ['Shared', 'Owned', 'Damaged'].map(async (kind) => {
      const releases = crdReleases(kind, 'gate.example.com');
      await createObject(plane, await installCrd(plane, releases.newer), 'cart', { color: 'red' });
      return releases;
    }),
  );
});
afterAll(() => Promise.all([guard?.stop(), replica?.stop(), plane?.stop()]));

const send = (options: ReleaseOptions, overrides?: object, to = guard) =>
  to.review(releaseReview(options, overrides), '/validate-helm?timeout=30s');
const storedState = async () => (await plane.api('GET', STATE)).body.data?.state ?? '';
const annotateOwner = (crd: any, name: string) =>
  ok(
    plane.api('PATCH', crdPath(crd), {
      metadata: {
        annotations: { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': 'default' },
      },
    }),
  );
const DELETION = { allowed: false, status: { code: 403, message: expect.stringContaining('crd-deleted') } };

async function otherGuard(args: string[]) {
  const other = await startGuard({ plane, args });
  onTestFinished(async () => {
    await other.stop();
  });
  return other;
}

describe('what it remembers', () => {
  test('another replica sees that a release drops all its CRDs', async () => {
    const name = uniqueName('shop');
    await send({ name }, {}, replica);
    await send({ name, revision: 2, manifest: [crds[0]!.newer] });
    await eventually(async () =>
      expect(await send({ name, revision: 3 }, {}, replica)).toMatchObject(DELETION),
    );
    expect(await send({ name, revision: 3 })).toMatchObject(DELETION);
  });

  test('of many releases that start at once on both replicas, none is lost', async () => {
    const names = Array.from({ length: 100 }, () => uniqueName('many'));
    await Promise.all(
      names.map((name, index) => send({ name, manifest: [crds[0]!.newer] }, {}, index % 2 ? guard : replica)),
    );
    const state = await storedState();
    expect(names.filter((name) => !state.includes(name))).toEqual([]);
  });

  test('a release that is older than the gate is known by the owner annotations', async () => {
    const name = uniqueName('shop');
    await annotateOwner(crds[1]!.newer, name);
    await eventually(async () => expect(await send({ name, revision: 7 })).toMatchObject(DELETION));
    expect(await send({ name, revision: 1 })).toMatchObject({ allowed: true });
  });

  test("the downgrade of a release that is older than the gate shows in its CRDs' chart label", async () => {
    const name = uniqueName('shop');
    const crd = await installCrd(plane, crdReleases('Labelled', 'gate.example.com').newer);
    await annotateOwner(crd, name);
    await ok(plane.api('PATCH', crdPath(crd), { metadata: { labels: { 'helm.sh/chart': 'shop-2.0.0' } } }));
    expect((await send({ name, revision: 4, manifest: [crd] })).warnings).toEqual([
      expect.stringMatching(/helm-downgrade.*from 2\.0\.0 to 1\.0\.0/),
    ]);
  });

  test('after a failed revision, a rollback compares with it and an upgrade with the deployed one', async () => {
    const name = uniqueName('shop');
    const other = crdReleases().newer;
    await send({ name, manifest: [other] });
    await send({ name, status: 'deployed' });
    await send({ name, revision: 2, version: '2.0.0', manifest: [other, crds[0]!.newer] });
    await send({ name, revision: 2, status: 'failed' });
    const third = { name, revision: 3, manifest: [other] };
    expect(await send({ ...third, status: 'pending-rollback' })).toMatchObject(DELETION);
    expect(await send(third)).toMatchObject({
      allowed: true,
      warnings: [expect.stringMatching(/helm-downgrade/)],
    });
  });

  test('a revision whose end it missed counts as deployed once a later one has failed', async () => {
    const name = uniqueName('shop');
    const other = crdReleases().newer;
    await send({ name, manifest: [other] });
    await send({ name, status: 'deployed' });
    for (const revision of [2, 3, 4]) {
      await send({ name, revision, manifest: [other, crds[0]!.newer] });
      if (revision > 2) await send({ name, revision, status: 'failed' });
    }
    expect(await send({ name, revision: 5, manifest: [other] })).toMatchObject(DELETION);
  });

  test('a CRD that outlives the revision that was to delete it is still guarded', async () => {
    const name = uniqueName('shop');
    const crd = await installCrd(plane, crdReleases('Late', 'gate.example.com').newer);
    await send({ name, manifest: [crd] });
    expect(await send({ name, revision: 2 })).toMatchObject({ allowed: true });
    await createObject(plane, crd, 'cart');
    expect(await send({ name, revision: 3 })).toMatchObject(DELETION);
  });

  test('dry runs, denied revisions and releases with no CRDs leave the state alone', async () => {
    const before = await storedState();
    await send({ name: uniqueName('dry'), manifest: [crds[0]!.newer] }, { dryRun: true });
    expect(await send({ name: uniqueName('bad'), manifest: [crds[0]!.older] })).toMatchObject({
      allowed: false,
    });
    await send({ name: uniqueName('plain'), revision: 4 });
    expect(await storedState()).toBe(before);
  });

  test('an uninstall is never denied, and the release is forgotten', async () => {
    const release = { name: uniqueName('shop'), manifest: [crds[0]!.newer] };
    await send(release);
    expect(await storedState()).toContain(release.name);
    expect(await send({ ...release, status: 'uninstalling' })).toMatchObject({ allowed: true });
    expect(await storedState()).not.toContain(release.name);
  });

  test.for(['{"not', '[{"release":"x","revisions":[null]}]'])(
    'damaged state (%s) approves nothing',
    async (state) => {
      const name = uniqueName('shop');
      const { newer } = crds[2]!;
      await send({ name, manifest: [newer] });
      await annotateOwner(newer, name);
      await ok(plane.api('PATCH', STATE, { data: { state } }));
      expect(await send({ name, revision: 2 })).toMatchObject(DELETION);
      expect((await guard.request('GET', '/metrics')).body).toMatch(/state_errors_total\{state="releases"/);
      await send({ name, revision: 2, manifest: [newer] });
      expect(JSON.parse(await storedState())).toHaveLength(1);
    },
  );
});

describe('what it is sent', () => {
  test('other documents are not disturbed, whatever they hold', async () => {
    const manifest = [
      yaml({ kind: 'ClusterRole', rules: [{ resources: ['CustomResourceDefinition'] }] }),
      yaml({ kind: 'ConfigMap', data: { 'crd.yaml': yaml(crds[0]!.older) } }),
      'kind: Policy\nmatch:\n  kind: CustomResourceDefinition\n bad: [indent\n',
    ].join('---\n');
    expect(await send({ name: uniqueName('shop'), manifest })).toEqual({
      uid: expect.any(String),
      allowed: true,
    });
    const withHarm = `${manifest}---\n${yaml(crds[0]!.older)}`;
    expect(await send({ name: uniqueName('shop'), manifest: withHarm })).toMatchObject({ allowed: false });
  });

  test('a release that cannot be read passes with a warning, and nothing of a release is repeated', async () => {
    const name = uniqueName('shop');
    const broken = `kind: CustomResourceDefinition\nmetadata: *${SECRET}\n`;
    const replies = [await send({ name, manifest: broken })];
    for (const release of [
      encodeRelease(`{"${SECRET}`),
      encodeRelease(Buffer.alloc(40 * 2 ** 20)),
      SECRET,
      7,
    ]) {
      const review = releaseReview({ name });
      review.request.object.data.release = release;
      replies.push(await guard.review(review, '/validate-helm'));
    }
    for (const reply of replies) {
      expect(reply).toMatchObject({ allowed: true, warnings: [expect.stringContaining('could not judge')] });
    }
    const secret = { kind: 'Secret', stringData: { password: SECRET } };
    for (const crd of [crds[0]!.newer, crds[0]!.older]) {
      replies.push(await send({ name, config: { SECRET }, manifest: [secret, crd] }));
    }
    await eventually(() => guard.decisions().some(({ uid }) => uid === replies.at(-1).uid));
    expect(JSON.stringify([replies, guard.output, await storedState()])).not.toContain(SECRET);
  });

  test('an unreadable CRD hides no other, and is not taken for deleted', async () => {
    const name = uniqueName('shop');
    const { older, newer } = crds[0]!;
    await send({ name, manifest: [newer] });
    const unreadable = { ...newer, spec: {} };
    expect(await send({ name, revision: 2, manifest: [unreadable] })).toMatchObject({ allowed: true });
    const other = { ...crdReleases().newer, spec: {} };
    expect(await send({ name, revision: 2, manifest: [other, older] })).toMatchObject({ allowed: false });
  });

  test('the CRD whose objects would lose data comes first', async () => {
    const unused = crdReleases('Alert', 'gate.example.com');
    await installCrd(plane, unused.newer);
    const { status } = await send({ name: uniqueName('shop'), manifest: [unused.older, crds[0]!.older] });
    expect(status.message).toMatch(/^shareds\.[^]*\nalerts\./);
  });

  test('other Secrets and other writes pass', async () => {
    const harmful = { name: uniqueName('shop'), manifest: [crds[0]!.older] };
    const others = [
      { operation: 'UPDATE' },
      { operation: 'DELETE', object: null },
      { object: { metadata: {} } },
    ];
    for (const overrides of others) {
      expect(await send(harmful, overrides)).toEqual({ uid: expect.any(String), allowed: true });
    }
  });

  test('with no cluster it passes', async () => {
    const alone = await startGuard();
    onTestFinished(async () => {
      await alone.stop();
    });
    expect(await send({ name: 'shop', manifest: [crds[0]!.older] }, {}, alone)).toMatchObject({
      allowed: true,
    });
  });
});

describe('who sends it', () => {
  const rightOn = (verbs: string[], resourceNames?: string[]) => ({
    apiGroups: ['apiextensions.k8s.io'],
    resources: ['customresourcedefinitions'],
    verbs,
    resourceNames,
  });
  const as = async (...rules: PolicyRule[]) => ({
    userInfo: { username: (await limitedUser(plane, rules)).username },
  });
  const SILENCE = { uid: expect.any(String), allowed: true };

  test('someone with no rights on a CRD learns nothing of its objects, and changes no state', async () => {
    const strict = await otherGuard(['--authorize-releases']);
    const { older, newer } = crds[0]!;
    const name = uniqueName('shop');
    const admin = { userInfo: { username: 'someone', groups: ['system:masters'] } };
    await send({ name, manifest: [newer] }, admin, strict);
    const before = await storedState();
    expect(before).toContain(name);

    for (const sender of [await as(), await as(rightOn(['get']), rightOn(['*'], ['others.example.com']))]) {
      for (const forged of [
        { name: uniqueName('forged'), manifest: [older] },
        { name },
        { name, revision: 2 },
        { name, status: 'failed' },
        { name, status: 'uninstalling', manifest: [newer] },
      ]) {
        expect(await send(forged, sender, strict)).toEqual(SILENCE);
      }
    }
    expect(await storedState()).toBe(before);

    const named = [newer.metadata.name];
    const harmful = { name, revision: 2, manifest: [older] };
    for (const sender of [admin, await as(rightOn(['patch'], named)), await as(rightOn(['update']))]) {
      expect((await send(harmful, sender, strict)).status.message).toContain('default/cart');
    }
    expect(await send({ name, revision: 2 }, await as(rightOn(['delete'], named)), strict)).toMatchObject(
      DELETION,
    );
  });

  test('a guard that may not ask for rights says so, and names no object', async () => {
    const unable = await startGuard({
      plane: await limitedUser(plane, [rightOn(['get', 'list', 'watch'])]),
      args: ['--authorize-releases'],
    });
    onTestFinished(async () => {
      await unable.stop();
    });
    expect(await send({ name: uniqueName('shop'), manifest: [crds[0]!.older] }, {}, unable)).toEqual({
      ...SILENCE,
      warnings: [expect.stringContaining('SubjectAccessReview')],
    });
  });
});

describe('ways past it', () => {
  test('audit mode warns, and remembers the revision that goes ahead', async () => {
    const name = uniqueName('shop');
    const reply = await send({ name, manifest: [crds[0]!.older] }, {}, await otherGuard(['--mode', 'audit']));
    expect(reply).toMatchObject({
      allowed: true,
      warnings: [expect.stringMatching(/would be denied.*field-removed/)],
    });
    expect(await storedState()).toContain(name);
  });

  test('one annotation allows a deletion and a denied downgrade, at the gate and in the CRD webhook', async () => {
    const folder = writeFiles(plane.dir, { 'policy.yaml': { rules: { 'helm-downgrade': 'deny' } } });
    const webhook = await registerWebhook(plane, await otherGuard(['--policy', `${folder}/policy.yaml`]), {
      helm: true,
    });
    onTestFinished(webhook.remove);
    const user = helmUser(plane, 4);
    const { newer } = crdReleases();
    await user.install(user.chart('2.0.0', { 'templates/crd.yaml': newer }));
    await user.populate(newer);
    const without = user.chart('1.0.0', {});
    const { stderr } = await user.upgrade(without);
    expect(stderr).toMatch(/crd-deleted[^]*helm-downgrade/);
    await user.annotate(newer, tokenIn(stderr));
    await succeed(user.upgrade(without));
    await eventually(async () => (await plane.api('GET', crdPath(newer))).status === 404);
  });
});
