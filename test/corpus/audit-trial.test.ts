// Real release histories, through two replicas: an audit trial that ends in a policy, and a rollback under a pause.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { crdsIn } from '../../src/sources/crds.ts';
import { corpusReleases, readCorpus } from '../harness/corpus.ts';
import {
  type ControlPlane,
  crdPath,
  CRDS,
  eventually,
  ok,
  type Reply,
  startControlPlane,
  succeed,
  uniqueName,
  updateCrd,
} from '../harness/index.ts';
import { type Replicas, startReplicas } from '../harness/replicas.ts';

let plane: ControlPlane;
let replicas: Replicas;

beforeAll(async () => {
  plane = await startControlPlane();
});
afterEach(() => replicas?.stop());
afterAll(() => plane?.stop());

const crdsOf = (name: string): any[] => [...crdsIn([{ name, text: readCorpus(name) }]).values()];

/** By default, going back passes where no object is harmed, and these clusters have no objects. */
const STRICT = { rules: { 'field-removed': 'deny' } };

function policyFlags(policy: object): string[] {
  const file = join(plane.dir, `${uniqueName('policy')}.json`);
  writeFileSync(file, JSON.stringify(policy));
  return ['--policy', file];
}
const denied = (replies: Reply[]) => replies.filter(({ status }) => status === 403);

async function apply(crds: any[], dryRun = false): Promise<Reply[]> {
  const replies: Reply[] = [];
  for (const crd of crds) {
    const exists = (await plane.api('GET', crdPath(crd))).status === 200;
    const reply = await (exists ? updateCrd(plane, crd, { dryRun }) : plane.api('POST', CRDS, crd));
    // The API server itself refuses a few old CRDs, before it calls any webhook.
    if (reply.status !== 403 && reply.status !== 422) await ok(reply);
    replies.push(reply);
  }
  return replies;
}

test("the exceptions from an audit of KEDA's history, up and down, let that replay pass in enforce mode", async () => {
  replicas = await startReplicas(plane, 'trial', ['--mode', 'audit', ...policyFlags(STRICT)]);
  const releases = corpusReleases('keda').map(crdsOf);
  async function replay(): Promise<Reply[]> {
    const replies: Reply[] = [];
    for (const release of [...releases, ...releases.toReversed()]) replies.push(...(await apply(release)));
    return replies;
  }
  expect(denied(await replay())).toEqual([]);

  // Stopping writes all that waits.
  await replicas.restart([]);
  const { stdout } = await succeed(replicas.cli('history', '--exceptions'));
  const { findings } = await replicas.history();
  console.log(`${findings.length} entries, ${stdout.split('- crd:').length - 1} exceptions`);
  expect(findings.length).toBeGreaterThan(20);
  expect(findings.filter(({ folded, action }) => folded || action !== 'warn')).toEqual([]);

  await replicas.restart(policyFlags({ ...STRICT, ...(load(stdout) as object) }));
  const replies = await replay();
  expect(denied(replies)).toEqual([]);
  expect(replies.flatMap(({ warnings }) => warnings).join()).toContain('allowed by policy');
});

test('the rollback of prometheus-operator from 0.79 to 0.74 passes after one pause, and is denied when that expires', async () => {
  replicas = await startReplicas(plane, 'rollback', policyFlags(STRICT));
  const release = (version: string) =>
    crdsOf(corpusReleases('prometheus-operator').find((name) => name.includes(version))!);
  const [newer, older] = [release('v0.79.0'), release('v0.74.0')];
  await apply(newer);
  const refusals = denied(await apply(older, true));
  expect(refusals.length).toBeGreaterThan(1);
  for (const { body } of refusals)
    expect(body.message).toContain("pause --for 1h --crd '*.monitoring.coreos.com'");

  const pause = (length: string) =>
    succeed(
      replicas.cli(
        'pause',
        '-n',
        'rollback',
        '--for',
        length,
        '--crd',
        '*.monitoring.coreos.com',
        '--reason',
        'rollback',
      ),
    );
  await pause('1h');
  for (const reply of [...(await apply(older)), ...(await apply(newer))]) await ok(reply);

  // No test can wait for an hour, so a short pause takes the place of the long one.
  await pause('3s');
  await eventually(async () => (await replicas.metric('crd_guard_pause_active')) === 0);
  expect(denied(await apply(older))).toHaveLength(refusals.length);
});
