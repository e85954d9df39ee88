import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { dump } from 'js-yaml';
import {
  type ControlPlane,
  freePort,
  type Guard,
  httpsClient,
  ok,
  PROJECT_ROOT,
  type Send,
  start,
  startGuard,
  testReview,
} from '../test/harness/index.ts';
import { type Pair, sampleSizes } from './inputs.ts';
import { ms, race, ratio, table } from './measure.ts';

export interface PeerServer {
  peerUrl?: string;
  peerCa?: string;
}

const post = (send: Send, path: string, body: Buffer) => () => ok(send('POST', path, body));

export function reviewBody(before: any, after: any): Buffer {
  const live = { ...before, metadata: { ...before.metadata, uid: 'bench', generation: 1 } };
  return Buffer.from(JSON.stringify(testReview(live, after)));
}

async function startFloor({ certFile, keyFile, ca }: Guard) {
  const port = await freePort();
  const script = join(PROJECT_ROOT, 'bench', 'floor.ts');
  const server = start(process.execPath, ['--import', 'tsx', script, String(port), certFile, keyFile]);
  const { send, close } = httpsClient(`https://127.0.0.1:${port}`, ca);
  await server.waitUntilReady(async () => (await send('POST', '/', { request: {} })).status === 200);
  return { send, stop: () => server.stop().then(close) };
}

/** Sequential reviews over one connection, with no live objects. */
export async function benchReviews(pairs: Pair[], { peerUrl, peerCa }: PeerServer) {
  const guard = await startGuard();
  const floor = await startFloor(guard);
  const peer = peerUrl
    ? httpsClient(peerUrl, peerCa ? readFileSync(peerCa, 'utf8') : (undefined as never))
    : undefined;
  const row = table(
    'Reviews',
    'Review',
    'Floor',
    'crd-guard',
    'Median / floor',
    'p99 / floor',
    'Peer / crd-guard',
  );
  for (const { older, newer } of sampleSizes(pairs)) {
    for (const [direction, body] of [
      ['upgrade', reviewBody(older, newer)],
      ['downgrade', reviewBody(newer, older)],
    ] as const) {
      const rounds = body.length > 300_000 ? 400 : 1500;
      const mine = post(guard.request, '/validate', body);
      const times = await race({ floor: post(floor.send, '/', body), mine }, { rounds, warmUp: rounds / 4 });
      // A peer's garbage collector goes on after its reply, so it gets a race of its own.
      const against =
        peer && (await race({ mine, peer: post(peer.send, '', body) }, { rounds: 40, warmUp: 5 }));
      row(
        `${Math.round(body.length / 1000)} KB ${direction}`,
        ms(times.floor.median),
        ms(times.mine.median),
        ratio(times.mine.median, times.floor.median),
        ratio(times.mine.p99, times.floor.p99),
        against ? ratio(against.peer.median, against.mine.median) : '',
      );
    }
  }
  peer?.close();
  await Promise.all([guard.stop(), floor.stop()]);
}

function releaseBody(workloads: number): Buffer {
  const workload = (index: number) =>
    dump({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: `app-${index}` },
      spec: { args: Array.from({ length: 60 }, (_, arg) => `--flag-${arg * index}`) },
    });
  const manifest = Array.from({ length: workloads }, (_, index) => `---\n${workload(index)}`).join('');
  const chart = {
    metadata: { name: 'app', version: '1.0.0' },
    templates: [{ name: 'all.yaml', data: btoa(manifest) }],
  };
  const release = {
    name: 'app',
    namespace: 'default',
    version: 2,
    info: { status: 'pending-upgrade' },
    chart,
    manifest,
  };
  const labels = { owner: 'helm', name: 'app', status: 'pending-upgrade', version: '2' };
  const metadata = { name: 'sh.helm.release.v1.app.v2', namespace: 'default', labels };
  const data = { release: btoa(gzipSync(JSON.stringify(release)).toString('base64')) };
  const secret = { apiVersion: 'v1', kind: 'Secret', type: 'helm.sh/release.v1', metadata, data };
  const about = {
    kind: { group: '', kind: 'Secret' },
    resource: { group: '', resource: 'secrets' },
    namespace: 'default',
  };
  return Buffer.from(
    JSON.stringify(testReview(secret, secret, { ...about, operation: 'CREATE', oldObject: null })),
  );
}

export async function benchGate(plane: ControlPlane) {
  const guard = await startGuard({ plane });
  const floor = await startFloor(guard);
  const row = table('A release with no CRDs at the gate', 'Workloads', 'Decoding it', 'crd-guard', 'Ratio');
  for (const workloads of [10, 500]) {
    const body = releaseBody(workloads);
    const contenders = {
      floor: post(floor.send, '/', body),
      mine: post(guard.request, '/validate-helm', body),
    };
    const { floor: least, mine } = await race(contenders, { rounds: 500, warmUp: 200 });
    row(String(workloads), ms(least.median), ms(mine.median), ratio(mine.median, least.median));
  }
  await Promise.all([guard.stop(), floor.stop()]);
}
