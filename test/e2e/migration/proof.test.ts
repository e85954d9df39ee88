import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  type ControlPlane,
  crdPath,
  createObject,
  eventually,
  installCrd,
  objectPath,
  ok,
  registerWebhook,
  startControlPlane,
  startGuard,
  succeed,
  type Guard,
} from '../../harness/index.ts';
import {
  dropV1,
  handTrim,
  inEtcd,
  readState,
  rewrite,
  storedVersions,
  switchTo,
  touchSpec,
  watermarked,
  widgets,
} from './support.ts';

let plane: ControlPlane;
let guard: Guard;
let older: Awaited<ReturnType<typeof widgets>>;

beforeAll(async () => {
  plane = await startControlPlane();
  older = await widgets(plane, 1);
  await switchTo(plane, older.crd, 'v2');
  await eventually(async () => {
    await rewrite(plane, older.crd, older.names);
    return (await plane.storedVersion(older.crd, 'w0')) === 'v2';
  });
  guard = await startGuard({ plane });
  await registerWebhook(plane, guard);
});
afterAll(async () => {
  await guard?.stop();
  await plane?.stop();
});

async function switched(amount: number, options?: object) {
  const made = await widgets(plane, amount, options);
  await switchTo(plane, made.crd, 'v2');
  await watermarked(plane, made.crd);
  return made;
}

describe.concurrent('a trim of status.storedVersions', () => {
  test('is denied by hand, also after a partial migration, and passes after a full one', async () => {
    const { crd, names } = await switched(3);
    const denied = await handTrim(plane, crd);
    expect(denied.status).toBe(403);
    expect(denied.body.message).toMatch(/stored-version-unmigrated v1.* 3 of 3 objects/);
    expect(denied.body.message).toContain(`crd-guard migrate ${crd.metadata.name}`);

    await rewrite(plane, crd, ['w0', 'w2']);
    expect(await inEtcd(plane, crd, names)).toEqual(['v2', 'v1', 'v2']);
    expect((await handTrim(plane, crd)).body.message).toContain('1 of 3 objects (default/w1)');
    expect(await storedVersions(plane, crd)).toEqual(['v1', 'v2']);

    await rewrite(plane, crd, ['w1']);
    expect(await handTrim(plane, crd)).toMatchObject({ status: 200, warnings: [] });
    await dropV1(plane, crd);
    expect((await ok(plane.api('GET', objectPath(crd)))).items).toHaveLength(3);
    await eventually(async () => expect(await readState(plane)).not.toHaveProperty(crd.metadata.uid));
  });

  test('spends its token, which then permits nothing when the version is put back', async () => {
    const { crd } = await switched(1);
    const command = /kubectl (annotate .*)/.exec((await handTrim(plane, crd)).body.message)![1]!;
    await succeed(plane.kubectl(command.split(' ')));
    await ok(handTrim(plane, crd, 'v2', '?dryRun=All'));
    expect((await handTrim(plane, crd)).warnings.join()).toContain('allowed by token');

    await ok(plane.api('PATCH', `${crdPath(crd)}/status`, { status: { storedVersions: ['v1', 'v2'] } }));
    const again = await handTrim(plane, crd);
    expect(again.status).toBe(403);
    await succeed(plane.kubectl(/kubectl (annotate .*)/.exec(again.body.message)![1]!.split(' ')));
    await ok(handTrim(plane, crd));
  });

  test('is silent with no objects, even before there is a watermark', async () => {
    const { crd } = await widgets(plane, 0);
    await switchTo(plane, crd, 'v2');
    expect(await handTrim(plane, crd)).toMatchObject({ status: 200, warnings: [] });
  });

  const emptyPatch = (path: string) => plane.api('PATCH', path, {});
  const applyIdentity = (path: string, { apiVersion, kind, metadata }: any) => {
    const { name, namespace, uid, resourceVersion } = metadata;
    const body = { apiVersion, kind, metadata: { name, namespace, uid, resourceVersion } };
    return plane.api('PATCH', `${path}?fieldManager=crdmigrator`, body, {
      contentType: 'application/apply-patch+yaml',
    });
  };
  const renameManagers = (path: string, { apiVersion, metadata }: any) => {
    const value = metadata.managedFields.map((entry: any) => ({ ...entry, apiVersion }));
    const patch = [{ op: 'replace', path: '/metadata/managedFields', value }];
    return plane.api('PATCH', path, patch, { contentType: 'application/json-patch+json' });
  };
  const status = { storedVersions: ['v2'] };
  const putStatus = (live: any) =>
    plane.api('PUT', `${crdPath(live)}/status`, { ...live, status: { ...live.status, ...status } });
  const patchStatus = (live: any, metadata = {}, contentType?: string) =>
    plane.api('PATCH', `${crdPath(live)}/status`, { metadata, status }, { contentType });

  test.each([
    ['cmctl', (path: string, object: any) => plane.api('PUT', path, object), putStatus],
    [
      'Cluster API',
      applyIdentity,
      (live: any) => patchStatus(live, { resourceVersion: live.metadata.resourceVersion }),
    ],
    ['Knative', emptyPatch, (live: any) => patchStatus(live, {}, 'application/strategic-merge-patch+json')],
    ['Flux', renameManagers, putStatus],
    ['Crossplane', emptyPatch, patchStatus],
  ])('passes with the requests of %s, though the CRD is edited in between', async (_, write, trim) => {
    const { crd, names } = await switched(2);
    for (const object of (await ok(plane.api('GET', objectPath(crd)))).items) {
      await ok(write(objectPath(crd, object.metadata.name), object));
    }
    await touchSpec(plane, crd);
    await touchSpec(plane, crd);
    await ok(plane.api('PATCH', crdPath(crd), { metadata: { labels: { edited: 'yes' } } }));
    expect(await inEtcd(plane, crd, names)).toEqual(['v2', 'v2']);
    const trimmed = await eventually(async () => {
      const reply = await trim(await ok(plane.api('GET', crdPath(crd))));
      // The API server's own status writes can get in between.
      return reply.status !== 409 && reply;
    });
    expect(trimmed).toMatchObject({ status: 200, warnings: [] });
  });

  test('is denied for an object that went back to the old version between two switches', async () => {
    const { crd, names } = await switched(2);
    await rewrite(plane, crd, names);
    await switchTo(plane, crd, 'v1');
    await eventually(async () => {
      await rewrite(plane, crd, ['w1']);
      return (await plane.storedVersion(crd, 'w1')) === 'v1';
    });
    await switchTo(plane, crd, 'v2');
    expect((await handTrim(plane, crd)).status).toBe(403);
    await watermarked(plane, crd);
    expect((await handTrim(plane, crd)).body.message).toContain('default/w1');
  });

  test('says that nothing can be proven after a rollback', async () => {
    const { crd, names } = await switched(1);
    await switchTo(plane, crd, 'v1');
    await watermarked(plane, crd, 'v2');
    await rewrite(plane, crd, names);
    expect((await handTrim(plane, crd, 'v1')).body.message).toMatch(
      /cannot be proven.*rolled back.*crd-guard migrate/,
    );
  });

  test('says that nothing can be proven when the switch predates the guard, until an object is written', async () => {
    const { crd } = older;
    await watermarked(plane, crd);
    expect((await handTrim(plane, crd)).body.message).toMatch(
      /cannot be proven.*predates.*crd-guard migrate/,
    );
    await ok(plane.api('PATCH', objectPath(crd, 'w0'), { spec: { size: 9 } }));
    expect((await handTrim(plane, crd)).status).toBe(200);
  });

  test('gets nothing from a deleted CRD of the same name', async () => {
    const { crd } = await switched(0);
    await ok(plane.api('DELETE', crdPath(crd)));
    await eventually(async () => expect(await readState(plane)).not.toHaveProperty(crd.metadata.uid));
    crd.spec.versions.forEach((it: any) => (it.storage = it.name === 'v1'));
    const again = await installCrd(plane, { ...crd, metadata: { name: crd.metadata.name } });
    await createObject(plane, again, 'w0');
    await switchTo(plane, again, 'v2');
    expect((await handTrim(plane, again)).status).toBe(403);
  });

  test('is not let through by a voucher for another generation, or one sent along with it', async () => {
    const { crd } = await switched(1);
    const annotations = { 'crd-guard.dev/migrated': `${crd.metadata.uid}/2/v1/v2` };
    const sneaked = await plane.api('PATCH', `${crdPath(crd)}/status`, { metadata: { annotations }, status });
    expect(sneaked.status).toBe(403);
    await ok(plane.api('PATCH', crdPath(crd), { metadata: { annotations } }));
    expect((await handTrim(plane, crd, 'v2', '?dryRun=All')).status).toBe(200);
    await switchTo(plane, crd, 'v1');
    await switchTo(plane, crd, 'v2');
    expect((await handTrim(plane, crd)).status).toBe(403);
  });
});
