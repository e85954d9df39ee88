// Two daily jobs beside their simplest forms: `diff` of a git revision, and `check` on a fleet that is far away.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { CLI, type ControlPlane, createObject, installCrd, tempDir } from '../test/harness/index.ts';
import { writeFiles } from '../test/helm/charts.ts';
import { type Pair, sampleSizes } from './inputs.ts';
import { command, ms, race, ratio, table } from './measure.ts';

const LATENCY_MS = 100;
const CONTEXTS = Array.from({ length: 10 }, (_, index) => `cluster-${index}`);

const inputsOf = (pairs: Pair[]): [string, Pair[]][] => [
  ['small pair', [sampleSizes(pairs)[0]!]],
  [`all ${pairs.length} CRDs`, pairs],
];
const filesOf = (pairs: Pair[], side: keyof Pair) =>
  Object.fromEntries(pairs.map((pair, index) => [`${side}/${index}.yaml`, pair[side]]));

export async function benchRevision(pairs: Pair[]) {
  const dir = tempDir();
  const row = table('diff of a git revision', 'Input', 'On disk', 'In git', 'In git / on disk');
  for (const [name, some] of inputsOf(pairs)) {
    const cwd = writeFiles(dir.path, { ...filesOf(some, 'older'), ...filesOf(some, 'newer') });
    const identity = ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com'];
    for (const args of [['init'], ['add', '.'], [...identity, 'commit', '-m', 'CRDs'], ['gc']]) {
      await command([0], 'git', args, { cwd });
    }
    const diff = (old: string) => () =>
      command([0, 1], process.execPath, [CLI, 'diff', old, 'newer'], { cwd });
    const { disk, git } = await race({ disk: diff('older'), git: diff('HEAD:older') }, { rounds: 21 });
    row(name, ms(disk.median), ms(git.median), ratio(git.median, disk.median));
  }
  dir.remove();
}

/** Each context has its own connections, and all lead to one API server. */
export async function benchFleet(plane: ControlPlane, pairs: Pair[]) {
  await Promise.all(
    pairs.map(async ({ older }) => {
      await installCrd(plane, older);
      // A real CRD may require fields, and then stays without an object.
      await createObject(plane, older, 'sample', {}).catch(() => {});
    }),
  );
  const link = await startSlowLink(Number(new URL(plane.url).port));
  const config = JSON.parse(readFileSync(plane.kubeconfig, 'utf8'));
  config.clusters[0].cluster.server = `https://127.0.0.1:${(link.address() as AddressInfo).port}`;
  config.contexts = CONTEXTS.map((name) => ({ ...config.contexts[0], name }));
  const kubeconfig = join(plane.dir, 'fleet');
  writeFileSync(kubeconfig, JSON.stringify(config));

  const row = table(
    `check with ${LATENCY_MS} ms of added latency`,
    'Input',
    'One context',
    'Ten contexts',
    'Ten / one',
  );
  for (const [name, some] of inputsOf(pairs)) {
    const args = [CLI, 'check', writeFiles(plane.dir, filesOf(some, 'newer')), '--kubeconfig', kubeconfig];
    const check = (flag: string) => () => command([0, 1], process.execPath, [...args, flag]);
    const { one, ten } = await race(
      { one: check(`--context=${CONTEXTS[0]}`), ten: check('--all-contexts') },
      { rounds: 5 },
    );
    row(name, ms(one.median), ms(ten.median), ratio(ten.median, one.median));
  }
  link.close();
}

/** Forwards TCP, and holds all data for half the latency in each direction. */
async function startSlowLink(port: number) {
  const later = (action: () => void) => setTimeout(action, LATENCY_MS / 2);
  const forward = (from: Socket, to: Socket) =>
    from
      .setNoDelay()
      .on('data', (chunk) => later(() => to.write(chunk)))
      .on('end', () => later(() => to.end()))
      .on('error', () => to.destroy());
  const server = createServer((client) => {
    const upstream = connect(port, '127.0.0.1');
    forward(client, upstream);
    forward(upstream, client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}
