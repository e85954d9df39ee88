// The check after a change, on the real chart with its default values.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installChart, type Release, type Replica } from '../../harness/chart.ts';
import { installUsedCrd } from '../../harness/chart-traffic.ts';
import {
  type ControlPlane,
  crdPath,
  createObject,
  eventually,
  objectOf,
  objectPath,
  ok,
  runCli,
  serveReviews,
  conversionAt,
  startControlPlane,
  startConversionWebhook,
  succeed,
} from '../../harness/index.ts';
import { eventsOn } from '../../harness/replicas.ts';
import { dropV1, editSpec, handTrim, switchTo, touchSpec, widgets } from './support.ts';

const SLOWLY = { timeoutMs: 120_000, intervalMs: 1000 };
const REASONS = ['ObjectsUnlistable', 'ObjectsListable', 'UnjudgedChange'];

let plane: ControlPlane;
let release: Release;
let replicas: Replica[];

const startTwo = () => Promise.all([release.startReplica(), release.startReplica()]);

beforeAll(async () => {
  plane = await startControlPlane();
  release = await installChart(plane);
  plane.onStop(release.killAll);
  replicas = await startTwo();
  await installUsedCrd(plane);
});
afterAll(() => plane?.stop());

const cli = async (...args: string[]) =>
  (await succeed(runCli([...args, '--kubeconfig', plane.kubeconfig]))).stdout;
const state = async () =>
  JSON.parse(
    (await ok(plane.api('GET', '/api/v1/namespaces/crd-guard/configmaps/crd-guard-problems'))).data.state,
  );
const problemsOf = async (crd: any) =>
  (await state()).problems.filter((it: any) => it.crd === crd.metadata.name);
const reports = async (crd: any) =>
  (await eventsOn(plane, crd.metadata.name)).filter(({ reason }) => REASONS.includes(reason));
const reported = (crd: any, reason: string) =>
  eventually(async () => (await reports(crd)).find((event) => event.reason === reason) ?? false, SLOWLY);
const historyOf = async (crd: any, rule: string) =>
  JSON.parse(await cli('history', '-o', 'json')).findings.find(
    (it: any) => it.crd === crd.metadata.name && it.rule === rule,
  );
const checked = (crd: any) =>
  eventually(async () => {
    const { uid, generation } = (await ok(plane.api('GET', crdPath(crd)))).metadata;
    expect((await state()).crds[crd.metadata.name]).toEqual([uid, generation, generation]);
  }, SLOWLY);

async function gauge(name: string) {
  const pages = await Promise.all(replicas.map((replica) => replica.request('/metrics')));
  return Math.max(...pages.map(({ text }) => Number(new RegExp(`^${name} (\\d+)`, 'm').exec(text)![1])));
}

describe.concurrent('after a change', () => {
  test('a conversion webhook whose Service never comes is reported once, and cleared when it is mended', async () => {
    const { crd } = await widgets(plane, 1);
    const clientConfig = { service: { namespace: 'default', name: 'never' } };
    const webhook = { conversionReviewVersions: ['v1'], clientConfig };
    await editSpec(plane, crd, (spec) => (spec.conversion = { strategy: 'Webhook', webhook }));
    const { type, message } = await reported(crd, 'ObjectsUnlistable');
    expect([type, message]).toEqual([
      'Warning',
      expect.stringMatching(
        /objects-unlistable v2.*conversion webhook does not work.*Service default\/never/,
      ),
    ]);
    expect(await problemsOf(crd)).toMatchObject([{ kind: 'unlistable', version: 'v2' }]);
    expect(await gauge('crd_guard_unlistable_crds')).toBeGreaterThan(0);

    const converter = await startConversionWebhook();
    plane.onStop(converter.close);
    await editSpec(plane, crd, (spec) => (spec.conversion = converter.conversion));
    expect((await reported(crd, 'ObjectsListable')).type).toBe('Normal');
    await eventually(async () =>
      expect(await historyOf(crd, 'objects-unlistable')).toMatchObject({
        isMended: true,
        message: expect.stringContaining('mended since'),
      }),
    );
    expect([await problemsOf(crd), (await reports(crd)).length]).toEqual([[], 2]);
  });

  test('so is one that fails only on an object past the first page', async () => {
    const converter = await startConversionWebhook((object) => {
      if (object.metadata.name === 'zero') throw new Error('cannot convert');
      return object;
    });
    plane.onStop(converter.close);
    const { crd } = await widgets(plane, 15);
    await createObject(plane, crd, 'zero', { size: 0 });
    await editSpec(plane, crd, (spec) => (spec.conversion = converter.conversion));
    expect((await reported(crd, 'ObjectsUnlistable')).message).toMatch(
      /v2.*conversion webhook does not work/,
    );

    await ok(plane.api('DELETE', objectPath(crd, 'zero')));
    await reported(crd, 'ObjectsListable');
  });

  test('a conversion webhook that needs some seconds to start is not', async () => {
    let refusals = 0;
    let isUp = false;
    const server = await serveReviews('/convert', ({ objects, desiredAPIVersion: apiVersion }) => {
      if (!isUp) throw new Error(`not yet: ${++refusals}`);
      return {
        result: { status: 'Success' },
        convertedObjects: objects.map((it: any) => ({ ...it, apiVersion })),
      };
    });
    plane.onStop(server.close);
    const { crd } = await widgets(plane, 1);
    await editSpec(plane, crd, (spec) => (spec.conversion = conversionAt(`${server.url}/convert`)));
    await eventually(() => refusals > 0);
    await sleep(6000);
    isUp = true;
    await checked(crd);
    expect(await reports(crd)).toEqual([]);
  });

  test('objects in a dropped version are reported, and the advice brings them back', async () => {
    const { crd } = await widgets(plane, 1);
    await switchTo(plane, crd, 'v2');
    const command = /kubectl (annotate .*)/.exec((await handTrim(plane, crd)).body.message)![1]!;
    await succeed(plane.kubectl(command.split(' ')));
    await ok(handTrim(plane, crd));
    await dropV1(plane, crd);
    const { message } = await reported(crd, 'ObjectsUnlistable');
    expect(message).toContain('stored in a version that the CRD no longer has');

    const list = /`crd-guard (snapshot list .*?)`/.exec(message)![1]!.split(' ');
    await cli('restore', JSON.parse(await cli(...list, '-o', 'json')).snapshots[0].id);
    await reported(crd, 'ObjectsListable');
    await cli('migrate', crd.metadata.name);
    expect(await plane.storedVersion(crd, 'w0')).toBe('v2');
  });
});

test('what happened while the guard was down is reported when it returns, and nothing else', async () => {
  const made = await Promise.all([0, 0, 0, 0].map((amount) => widgets(plane, amount)));
  const [pruned, edited, deleted, judged] = made.map(({ crd }) => crd);
  await createObject(plane, pruned, 'private-name', { size: 1, color: 'red' });
  await touchSpec(plane, judged);
  await checked(judged);
  await eventually(async () => (await gauge('crd_guard_unlistable_crds')) === 0);
  await release.killAll();

  const labels = { 'crd-guard.dev/fail-open': 'true' };
  for (const crd of [pruned, deleted]) await ok(plane.api('PATCH', crdPath(crd), { metadata: { labels } }));
  const setFields = (fields: object) =>
    editSpec(plane, pruned, ({ versions }) => {
      for (const { schema } of versions) schema.openAPIV3Schema.properties.spec = objectOf(fields);
    });
  await setFields({ size: 'integer' });
  await touchSpec(plane, edited);
  await ok(plane.api('DELETE', crdPath(deleted)));
  await eventually(async () => (await plane.api('GET', crdPath(deleted))).status === 404);
  replicas = await startTwo();

  const { message } = await reported(pruned, 'UnjudgedChange');
  expect(message).toMatch(
    /while the guard was down.*fields-hidden.*1 object.*\.spec\.\* .*crd-guard scan.*Declare the field/,
  );
  // The hidden name may have been the key of a map.
  expect(message).not.toMatch(/private-name|color/);
  expect((await reported(deleted, 'UnjudgedChange')).message).toContain('was deleted');
  await reported(edited, 'UnjudgedChange');
  await eventually(async () => (await gauge('crd_guard_unjudged_crds')) === 2);
  await eventually(async () =>
    expect(await historyOf(pruned, 'fields-hidden')).toMatchObject({
      message: expect.stringContaining('erases: .spec.* ('),
    }),
  );
  expect([await reports(judged), await problemsOf(edited)]).toEqual([[], []]);

  await setFields({ size: 'integer', color: 'string' });
  await eventually(async () => expect(await problemsOf(pruned)).toEqual([]));
  expect((await ok(plane.api('GET', objectPath(pruned, 'private-name')))).spec.color).toBe('red');
});
