import { join } from 'node:path';
import { loopbackCertificate, writeCertificate } from './certificate.ts';
import { tempDir } from './cleanup.ts';
import { httpsClient, ok } from './http.ts';
import { freePort, PROJECT_ROOT, run, start, type RunOptions } from './process.ts';

export const CLI = join(PROJECT_ROOT, 'dist', 'crd-guard.js');

// Unless a test names a cluster, the program must not find the user's own.
const NO_CLUSTER = {
  KUBECONFIG: join(PROJECT_ROOT, 'dist', 'no-kubeconfig'),
  KUBERNETES_SERVICE_HOST: undefined,
};

/** Runs the built CLI. Give it a cluster with `{ env: { KUBECONFIG: plane.kubeconfig } }` or `--kubeconfig`. */
export function runCli(args: string[], options: RunOptions = {}) {
  return run(process.execPath, [CLI, ...args], { ...options, env: { ...NO_CLUSTER, ...options.env } });
}

export interface GuardOptions {
  /** The control plane, or an account from `limitedUser`. Without it the guard sees no live objects. */
  plane?: { kubeconfig: string };
  args?: string[];
  env?: NodeJS.ProcessEnv;
  /** To take the place of a guard that was stopped. */
  port?: number;
}

export type Guard = Awaited<ReturnType<typeof startGuard>>;

/** Runs the built `crd-guard serve` on loopback and waits until it is ready. */
export async function startGuard({ plane, args = [], env, port }: GuardOptions = {}) {
  port ??= await freePort();
  const dir = tempDir();
  const { certFile, keyFile } = writeCertificate(dir.path);
  const url = `https://127.0.0.1:${port}`;
  const ca = loopbackCertificate().cert;
  const client = httpsClient(url, ca);
  const flags = ['--host', '127.0.0.1', '--port', String(port), '--tls-cert', certFile, '--tls-key', keyFile];
  if (plane) flags.push('--kubeconfig', plane.kubeconfig);
  const server = start(process.execPath, [CLI, 'serve', ...flags, ...args], {
    env: { ...NO_CLUSTER, ...env },
  });
  const exited = server.exited.finally(() => {
    client.close();
    dir.remove();
  });
  await server.waitUntilReady(async () => (await client.send('GET', '/readyz')).status === 200);

  const end = (signal: NodeJS.Signals) => server.stop(signal).then(() => exited);
  /** The JSON lines logged so far. A line can arrive just after its reply, so poll with `eventually`. */
  const logs = (): any[] =>
    server.output.stdout
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.startsWith('{'))
      .map((line) => JSON.parse(line));
  return {
    url,
    port,
    ca,
    certFile,
    keyFile,
    pid: server.child.pid!,
    output: server.output,
    logs,
    /** The log lines of decisions, on one CRD or on all. */
    decisions: (crd?: string) => logs().filter((line) => line.verdict && (!crd || line.crd === crd)),
    request: client.send,
    /** Posts an AdmissionReview and returns its `response`. */
    review: async (review: object, path = '/validate') =>
      (await ok(client.send('POST', path, review))).response,
    stop: () => end('SIGTERM'),
    kill: () => end('SIGKILL'),
  };
}
