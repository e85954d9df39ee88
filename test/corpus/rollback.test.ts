// Each real upgrade, with its samples installed, is rolled straight back through the chart with default values.
// CRD_GUARD_TEST_ROLLBACKS=all takes every project. CRD_GUARD_TEST_RELEASED=1 runs the last release, to compare.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { crdsIn } from '../../src/sources/crds.ts';
import { KUBECTL_YAML } from '../../src/sources/scalars.ts';
import { parseDocuments } from '../../src/sources/yaml.ts';
import { installChart, type Release } from '../harness/chart.ts';
import { installUsedCrd } from '../harness/chart-traffic.ts';
import { corpusProjects, corpusReleases, corpusSamples, readCorpus } from '../harness/corpus.ts';
import {
  type ControlPlane,
  crdPath,
  CRDS,
  eventually,
  objectPath,
  ok,
  type Reply,
  startControlPlane,
  startConversionWebhook,
  uniqueName,
  updateCrd,
  waitUntilServed,
} from '../harness/index.ts';
import { buildReleased } from '../harness/released.ts';
import { releaseReview } from '../helm/secrets.ts';

const SECRETS = '/api/v1/namespaces/default/secrets';
const projects = process.env.CRD_GUARD_TEST_ROLLBACKS === 'all' ? corpusProjects() : ['keda'];

let plane: ControlPlane;
let guard: Release;
let converter: Awaited<ReturnType<typeof startConversionWebhook>>;
const totals = {
  steps: 0,
  objects: 0,
  upgradesThatTheServerRefuses: 0,
  upgradesThatNeedAToken: 0,
  upgradesThatPass: 0,
  theirWarningLines: 0,
  rollbacksThatTheServerRefuses: 0,
  rollbacksThatPass: 0,
  rollbacksDenied: 0,
};

beforeAll(async () => {
  [plane, converter] = await Promise.all([startControlPlane(), startConversionWebhook()]);
  const released = process.env.CRD_GUARD_TEST_RELEASED ? await buildReleased() : undefined;
  guard = await installChart(plane, { ...released, values: { timeoutSeconds: 30 } });
  await guard.startReplica();
  await installUsedCrd(plane);
});
afterAll(async () => {
  console.log(totals);
  converter?.close();
  await guard?.uninstall();
  await plane?.stop();
});

/** A release's CRDs as Helm writes them, in groups of their own and with their conversion on loopback. */
function crdsOf(file: string, release: string): any[] {
  return [...crdsIn([{ name: file, text: readCorpus(file) }]).values()].map(({ metadata, spec }: any) => {
    const group = `${release}.${spec.group}`;
    const marks = { 'meta.helm.sh/release-name': release, 'meta.helm.sh/release-namespace': 'default' };
    const conversion = spec.conversion?.strategy === 'Webhook' ? converter.conversion : undefined;
    return {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: {
        name: `${spec.names.plural}.${group}`,
        labels: metadata.labels ?? {},
        annotations: { ...metadata.annotations, ...marks },
      },
      spec: { ...spec, group, conversion },
    };
  });
}

async function write(crd: any, dryRun = false): Promise<Reply> {
  const exists = (await plane.api('GET', crdPath(crd))).status === 200;
  return exists
    ? updateCrd(plane, crd, { dryRun })
    : plane.api('POST', CRDS + (dryRun ? '?dryRun=All' : ''), crd);
}

async function writeAll(crds: any[], dryRun = false): Promise<Reply[]> {
  const replies: Reply[] = [];
  for (const crd of crds) replies.push(await write(crd, dryRun));
  return replies;
}

/** Helm's requests for one revision. The program itself would take most of the time on CRDs of this size. */
async function revise(name: string, revision: number, status: string, crds: any[]): Promise<Reply[]> {
  const manifest = crds.map((crd) => `---\n${JSON.stringify(crd)}\n`).join('');
  const { object } = releaseReview({
    name,
    revision,
    status,
    manifest,
    version: `${revision === 2 ? 2 : 1}.0.0`,
  }).request;
  const start = await plane.api('POST', SECRETS, object);
  if (start.status === 403) return [start];
  await ok(start);
  const replies = await writeAll(crds);
  await ok(plane.api('DELETE', `${SECRETS}/${object.metadata.name}`));
  return [start, ...replies];
}

async function installSamples(crds: any[], samples: any[], release: string): Promise<number> {
  const replies = await Promise.all(
    crds.map(async (crd) => {
      const own = samples.filter(
        (one) =>
          one?.kind === crd.spec.names.kind &&
          `${release}.${one.apiVersion}`.startsWith(`${crd.spec.group}/`),
      );
      if (own.length > 0) await waitUntilServed(plane, crd);
      return Promise.all(
        own.slice(0, 20).map((sample, index) =>
          plane.api('POST', objectPath(crd, undefined, { version: sample.apiVersion.split('/')[1] }), {
            ...sample,
            apiVersion: `${release}.${sample.apiVersion}`,
            metadata: { name: `sample-${index}` },
          }),
        ),
      );
    }),
  );
  return replies.flat().filter(({ status }) => status === 201).length;
}

const having = (status: number, replies: Reply[]) => replies.filter((reply) => reply.status === status);

/** The denials of the way back. No object is written in between, so none of them protects a stored value. */
async function thereAndBack(release: string, older: any[], newer: any[], samples: any[]): Promise<string[]> {
  const installed = await revise(release, 1, 'pending-install', older);
  totals.objects += await installSamples(
    older.filter((_, index) => installed[index + 1]!.status === 201),
    samples,
    release,
  );
  // A CRD that one side lacks stays, as with the keep policy.
  const keep = { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } };
  const dropped = older.filter((crd) => !newer.some(({ metadata }) => metadata.name === crd.metadata.name));
  for (const crd of dropped) await plane.api('PATCH', crdPath(crd), keep);

  let upgrade = await revise(release, 2, 'pending-upgrade', newer);
  const denials = having(403, upgrade)
    .map(({ body }) => body.message)
    .join('\n');
  for (const [, name, token] of denials.matchAll(/annotate crd (\S+) crd-guard\.dev\/allow=(\S+)/g)) {
    await ok(
      plane.api('PATCH', `${CRDS}/${name}`, { metadata: { annotations: { 'crd-guard.dev/allow': token } } }),
    );
  }
  if (denials) upgrade = await revise(release, 2, 'pending-upgrade', newer);
  if (having(422, [...installed, ...upgrade]).length > 0 || denials.includes('stored-version-removed')) {
    totals.upgradesThatTheServerRefuses++;
    return [];
  }
  for (const reply of upgrade) await ok(reply);
  totals[denials ? 'upgradesThatNeedAToken' : 'upgradesThatPass']++;
  if (!denials)
    totals.theirWarningLines += upgrade
      .flatMap(({ warnings }) => warnings)
      .filter((line) => line.includes('crd-guard: ')).length;

  // First as kubectl or Argo CD would go back, with no word from the gate.
  const direct = await writeAll(older, true);
  if (having(422, direct).length > 0) {
    totals.rollbacksThatTheServerRefuses++;
    return [];
  }
  const denied = having(403, [...direct, ...(await revise(release, 3, 'pending-rollback', older))]);
  totals[denied.length > 0 ? 'rollbacksDenied' : 'rollbacksThatPass']++;
  return denied.map(({ body }) => body.message);
}

const steps = projects.flatMap((project) => {
  const files = corpusReleases(project);
  return files.slice(1).map((to, index) => ({ project, from: files[index]!, to }));
});

test.for(steps)(
  '$from to $to and back',
  { concurrent: projects.length === 1 },
  async ({ project, from, to }) => {
    const release = uniqueName('r');
    const [older, newer] = [crdsOf(from, release), crdsOf(to, release)];
    const samples = corpusSamples(project).flatMap((name) =>
      parseDocuments(readCorpus(name), name, KUBECTL_YAML),
    );
    totals.steps++;
    const denials = await thereAndBack(release, older, newer, samples);
    // Large CRDs that pile up slow the API server down.
    for (const crd of [...older, ...newer]) {
      await eventually(async () => {
        const { status, body } = await plane.api('DELETE', crdPath(crd));
        const [, token] = /allow=(\S+)/.exec(body.message ?? '') ?? [];
        if (token)
          await plane.api('PATCH', crdPath(crd), {
            metadata: { annotations: { 'crd-guard.dev/allow': token } },
          });
        return status !== 403;
      });
    }
    expect(denials).toEqual([]);
  },
);

test('some rollbacks were made, over real objects', () => {
  expect(totals.rollbacksThatPass).toBeGreaterThan(0);
  expect(totals.objects).toBeGreaterThan(0);
});
