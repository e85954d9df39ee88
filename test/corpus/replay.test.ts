// Replays each project's upgrades with its samples installed, and checks the guard's evidence against the API server.
import { isDeepStrictEqual } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { crdsIn } from '../../src/sources/crds.ts';
import { KUBECTL_YAML } from '../../src/sources/scalars.ts';
import { parseDocuments } from '../../src/sources/yaml.ts';
import { warnings } from '../../src/report/reply/warnings.ts';
import { type Verdict, waive } from '../../src/review/verdict.ts';
import { losesData } from '../differential/oracle.ts';
import { corpusProjects, corpusReleases, corpusSamples, readCorpus } from '../harness/corpus.ts';
import { verdictOn } from '../harness/in-process.ts';
import {
  type ControlPlane,
  CRDS,
  objectPath,
  ok,
  startControlPlane,
  uniqueGroup,
  waitUntilServed,
} from '../harness/index.ts';

let plane: ControlPlane;
let minor: number;
const totals = { objects: 0, harmed: 0, acrossVersions: 0, harmedAcrossVersions: 0 };
beforeAll(async () => {
  plane = await startControlPlane();
  minor = parseInt((await plane.api('GET', '/version')).body.minor);
});
afterAll(() => plane.stop());

/** One version of a CRD in a group of its own, so that no conversion webhook is called. */
function single(crd: any, version: string) {
  const entry = crd.spec.versions.find(({ name, served }) => served && name === version);
  if (!entry) return undefined;
  const group = uniqueGroup();
  const versions = [{ name: version, served: true, storage: true, schema: entry.schema }];
  const spec = { group, scope: crd.spec.scope, names: crd.spec.names, versions };
  return {
    apiVersion: crd.apiVersion,
    kind: crd.kind,
    metadata: { name: `${spec.names.plural}.${group}` },
    spec,
  };
}

/** Descriptions are most of a CRD's size, and of the API server's time, and change nothing for objects. */
function withoutDescriptions(node: any): any {
  if (Array.isArray(node)) return node.map(withoutDescriptions);
  if (typeof node !== 'object' || node === null) return node;
  return Object.fromEntries(
    Object.entries(node)
      .filter(([key, value]) => key !== 'description' || typeof value !== 'string')
      .map(([key, value]) => [key, key === 'default' || key === 'enum' ? value : withoutDescriptions(value)]),
  );
}

async function created(crd: any, { metadata, apiVersion: _apiVersion, ...content }: any) {
  const object = {
    ...content,
    apiVersion: `${crd.spec.group}/${crd.spec.versions[0].name}`,
    metadata: { name: metadata.name },
  };
  const { status, body } = await plane.api('POST', `${objectPath(crd)}?dryRun=All`, object);
  return status === 201 ? body : undefined;
}
const content = ({ apiVersion: _apiVersion, metadata: _metadata, ...rest }: any) => rest;

/** The samples are created under this very schema, so they store its defaults. */
const asCreated = (crd: any) => ({ ...crd, metadata: { ...crd.metadata, generation: 1 } });

/** Takes a sample from one schema to another, and holds its fate against what the guard would deny for it. */
async function contradiction(sample: any, before: any, after: any, judge: (object: any) => Promise<Verdict>) {
  const object = await created(before, sample);
  if (!object) return [];
  const result = await created(after, object);
  const readsBack = async (rest: any) =>
    isDeepStrictEqual(
      content((await created(before, { ...rest, metadata: object.metadata })) ?? {}),
      content(object),
    );
  const harmed = !result || (await losesData(content(object), result, readsBack));
  const naming = (await judge(object)).judgements
    .filter(({ action, evidence }) => action === 'deny' && evidence?.affected)
    .map(({ finding }) => `${finding.rule.id} ${finding.path}`);
  const [from, to] = [before, after].map((crd) => crd.spec.versions[0].name);
  totals[from === to ? 'objects' : 'acrossVersions']++;
  totals[from === to ? 'harmed' : 'harmedAcrossVersions'] += Number(harmed);
  if (harmed === naming.length > 0) return [];
  return [
    `${sample.kind} ${from} to ${to} ${sample.metadata.name}: harmed ${harmed}, named by [${naming.join()}]`,
  ];
}

/** From the storage version to each that an upgrade newly serves or stores, with no conversion. */
async function contradictionsAcross(before: any, after: any, samples: any[]) {
  if (samples.length === 0 || [before, after].some((crd) => crd.spec.conversion?.strategy === 'Webhook'))
    return [];
  const source = before.spec.versions.find(({ storage }) => storage);
  const wasServed = (name: string) => before.spec.versions.some((old) => old.name === name && old.served);
  const targets = after.spec.versions.filter(
    ({ name, served, storage }) => served && name !== source.name && (storage || !wasServed(name)),
  );
  const found: string[] = [];
  for (const target of source.served ? targets : []) {
    const crds = [single(before, source.name), single(after, target.name)];
    const replies = await Promise.all(crds.map((crd) => plane.api('POST', CRDS, crd)));
    if (replies.every(({ status }) => status !== 422)) {
      for (const crd of crds) await waitUntilServed(plane, crd);
      const [old, next] = [[source], [{ ...source, storage: !target.storage }, target]].map((versions) =>
        asCreated({ ...before, spec: { ...before.spec, versions }, status: undefined }),
      );
      const judge = (object: any) => verdictOn(old, next, { objects: [object], minor });
      found.push(
        ...(await Promise.all(samples.map((one) => contradiction(one, crds[0], crds[1], judge)))).flat(),
      );
    }
    for (const crd of crds) await plane.api('DELETE', `${CRDS}/${crd!.metadata.name}`);
  }
  return found;
}

async function contradictions(releases: any[], version: string, samples: any[]) {
  const crds = releases.map((crd) => crd && single(crd, version));
  // Releases that differ only in descriptions share one CRD in the cluster. The guard sees each one whole.
  const installed = new Map<string, any>();
  for (const [index, crd] of crds.entries()) {
    if (!crd) continue;
    const lean = withoutDescriptions(crd);
    const key = JSON.stringify({ ...lean.spec, group: undefined });
    if (!installed.has(key)) {
      const reply = await plane.api('POST', CRDS, lean);
      // Some old releases are no longer valid on today's API server.
      installed.set(key, reply.status === 422 ? undefined : await ok(reply));
    }
    const live = installed.get(key);
    crds[index] = live && {
      ...crd,
      metadata: { name: live.metadata.name },
      spec: { ...crd.spec, group: live.spec.group },
    };
  }
  const accepted = [...installed.values()].filter(Boolean);
  for (const crd of accepted) await waitUntilServed(plane, crd);
  const steps = crds.slice(1).flatMap((crd, index) =>
    crd && crds[index]
      ? [
          [crds[index], crd],
          [crd, crds[index]],
        ]
      : [],
  );
  const checks = steps.flatMap(([before, after]) =>
    samples.map((sample) => {
      return contradiction(sample, before, after, (object) =>
        verdictOn(asCreated(before), after, { objects: [object], minor }),
      );
    }),
  );
  const found = (await Promise.all(checks)).flat();
  for (const crd of accepted) await ok(plane.api('DELETE', `${CRDS}/${crd.metadata.name}`));
  return found;
}

test.each(corpusProjects())('%s', async (project) => {
  const releases = corpusReleases(project).map((name) => crdsIn([{ name, text: readCorpus(name) }]));
  const samples: any[] = corpusSamples(project).flatMap((name) =>
    parseDocuments(readCorpus(name), name, KUBECTL_YAML),
  );

  const found: Promise<string[]>[] = [];
  for (const name of new Set(releases.flatMap((release) => [...release.keys()]))) {
    const history = releases.map((release) => release.get(name));
    for (const [index, after] of history.slice(1).entries()) {
      if (!after || !history[index]) continue;
      const lines = warnings([
        waive(await verdictOn(history[index], after, { objects: [] }), { by: 'audit' }),
      ]);
      expect(lines.join('').length).toBeLessThan(4096);
      expect(lines.join()).not.toContain('unclassified-change');
    }
    const { group, names } = history.find(Boolean)!.spec;
    const own = samples.filter(
      (sample) =>
        sample?.kind === names.kind && sample.apiVersion?.startsWith(`${group}/`) && sample.metadata?.name,
    );
    for (const [index, after] of history.slice(1).entries()) {
      if (after && history[index]) found.push(contradictionsAcross(history[index], after, own.slice(0, 12)));
    }
    for (const apiVersion of new Set(own.map((sample) => sample.apiVersion))) {
      const inVersion = own.filter((sample) => sample.apiVersion === apiVersion).slice(0, 6);
      found.push(contradictions(history, apiVersion.split('/')[1], inVersion));
    }
  }
  expect((await Promise.all(found)).flat()).toEqual([]);
});

test('the replay met both harmed and spared objects', () => {
  console.log(`objects taken through a step: ${JSON.stringify(totals)}`);
  expect(totals.acrossVersions).toBeGreaterThan(0);
  expect(totals.harmed).toBeGreaterThan(0);
  expect(totals.objects).toBeGreaterThan(totals.harmed);
});
