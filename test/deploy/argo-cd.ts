// Argo CD's real controller and repo server. The controller's metrics port cannot be held to loopback, so they run
// in a network namespace that has nothing else, and reach the API server through a Unix socket.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import {
  type ControlPlane,
  eventually,
  installCrd,
  limitedUser,
  ok,
  PROJECT_ROOT,
  run,
  start,
  tempDir,
  testCrd,
  tool,
  whyUnavailable,
} from '../harness/index.ts';

const API = '/apis/argoproj.io/v1alpha1/namespaces/argocd';
// With a PID namespace too, the end of unshare is the end of them all.
const ISOLATED = ['--map-root-user', '--net', '--pid', '--fork', '--kill-child'];

export async function whyNoArgoCd(): Promise<string | undefined> {
  const { code, stderr } = await run('unshare', [
    ...ISOLATED,
    'sh',
    '-c',
    'PATH=$PATH:/usr/sbin ip link set lo up',
  ]);
  if (code !== 0) return `It needs unshare, ip and the right to make a network namespace: ${stderr}`;
  return whyUnavailable(['argocd', 'kustomize', 'redis']);
}

function permissiveCrd(kind: string) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1alpha1', served: true, storage: true, schema }];
  return testCrd({ group: 'argoproj.io', kind, versions });
}

export type ArgoCd = Awaited<ReturnType<typeof startArgoCd>>;

export async function startArgoCd(plane: ControlPlane) {
  const { api } = plane;
  const [argocd, redis] = [await tool('argocd'), await tool('redis')];
  const renderers = [await tool('helm3'), await tool('kustomize')];
  await Promise.all(['Application', 'AppProject'].map((kind) => installCrd(plane, permissiveCrd(kind))));
  const account = await limitedUser(plane, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
  await ok(api('POST', '/api/v1/namespaces', { metadata: { name: 'argocd' } }));
  const create = (plural: string, name: string, fields: object, labels = {}) =>
    ok(
      api('POST', `/api/v1/namespaces/argocd/${plural}`, {
        metadata: { name, labels: { 'app.kubernetes.io/part-of': 'argocd', ...labels } },
        ...fields,
      }),
    );
  await create('configmaps', 'argocd-cm', {
    data: { 'cluster.inClusterEnabled': 'false', 'kustomize.buildOptions': '--enable-helm' },
  });
  await create('secrets', 'argocd-secret', { stringData: { 'server.secretkey': 'unused' } });
  const config = JSON.stringify({ bearerToken: account.token, tlsClientConfig: { caData: btoa(plane.ca) } });
  await create(
    'secrets',
    'cluster',
    { stringData: { name: 'test', server: plane.url, config } },
    { 'argocd.argoproj.io/secret-type': 'cluster' },
  );
  await ok(
    api('POST', `${API}/appprojects`, {
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'AppProject',
      metadata: { name: 'default' },
      spec: {
        sourceRepos: ['*'],
        destinations: [{ server: '*', namespace: '*' }],
        clusterResourceWhitelist: [{ group: '*', kind: '*' }],
      },
    }),
  );

  const home = tempDir();
  const { port } = new URL(plane.url);
  const bridge = createServer((client) =>
    pipeline(client, connect({ host: '127.0.0.1', port: Number(port), noDelay: true }), client, () => {}),
  );
  await once(bridge.listen(join(home.path, 'api.sock')), 'listening');
  const script = join(PROJECT_ROOT, 'test', 'deploy', 'argo-cd.sh');
  const servers = start('unshare', [...ISOLATED, 'bash', script, argocd, redis, process.execPath, port], {
    cwd: home.path,
    env: {
      PATH: [...renderers.map(dirname), process.env.PATH].join(delimiter),
      HOME: home.path,
      TMPDIR: home.path,
      KUBECONFIG: plane.kubeconfig,
      ARGOCD_GPG_ENABLED: 'false',
      ARGOCD_ASK_PASS_SOCK: join(home.path, 'askpass.sock'),
      ARGOCD_PLUGINSOCKFILEPATH: join(home.path, 'no-plugins'),
      ARGOCD_SYNC_WAVE_DELAY: '0',
    },
  });
  plane.onStop(async () => {
    await servers.stop('SIGKILL');
    bridge.close();
    home.remove();
  });
  await servers.waitUntilReady(async () => servers.output.stdout.includes('Argo CD is up'));

  const path = (name: string) => `${API}/applications/${name}`;
  const patch = (name: string, change: object) => ok(api('PATCH', path(name), change));
  /** Polls an Application until the assertions on it hold. */
  const until = <T>(name: string, check: (application: any) => T) =>
    eventually(async () => check(await ok(api('GET', path(name)))), { timeoutMs: 150_000, intervalMs: 250 });
  return {
    username: account.username,
    patch,
    until,
    create: (application: object) => ok(api('POST', `${API}/applications`, application)),
    /** Has Argo CD compare afresh, and returns the Application after that. */
    async refresh(name: string) {
      const key = 'argocd.argoproj.io/refresh';
      await patch(name, { metadata: { annotations: { [key]: 'hard' } } });
      await until(name, ({ metadata }) => !metadata.annotations?.[key]);
      return ok(api('GET', path(name)));
    },
    /** What the Sync button does. Returns the operation's state at its end. */
    async sync(name: string) {
      await until(name, ({ metadata: { resourceVersion }, spec, operation }) => {
        if (operation) return false;
        const sync = { prune: true, syncOptions: spec.syncPolicy?.syncOptions };
        return patch(name, {
          metadata: { resourceVersion },
          operation: { sync },
          status: { operationState: null },
        });
      });
      return until(name, ({ operation, status }) => !operation && (status.operationState ?? false));
    },
    async remove(name: string) {
      await ok(api('DELETE', path(name)));
      await eventually(async () => (await api('GET', path(name))).status === 404, { timeoutMs: 150_000 });
    },
  };
}
