import { mkdirSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { request, type RequestOptions } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { serviceAccount } from './accounts.ts';
import { forwardService } from './chart-service.ts';
import type { HelmMajor } from './cluster.ts';
import type { ControlPlane } from './control-plane.ts';
import { eventually } from './eventually.ts';
import { uniqueName } from './fixtures.ts';
import { CLI } from './guard.ts';
import { ok } from './http.ts';
import { freePort, PROJECT_ROOT, start, succeed } from './process.ts';

export const CHART = join(PROJECT_ROOT, 'charts', 'crd-guard');
export const WEBHOOK_CONFIGURATION =
  '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/crd-guard';
export const READER_ROLE = '/apis/rbac.authorization.k8s.io/v1/clusterroles/crd-guard-reader';

const NAME = 'crd-guard';

export type Release = Awaited<ReturnType<typeof installChart>>;
export type Replica = Awaited<ReturnType<Release['startReplica']>>;

/**
 * Installs the chart as `crd-guard`. With no kubelet, its pods run only when `startReplica` is called.
 * `chart` (a folder) and `cli` (the program of its image) may be those of another release.
 */
export async function installChart(
  plane: ControlPlane,
  { helm = 3 as HelmMajor, values = {} as object, namespace = NAME, chart = CHART, cli = CLI } = {},
) {
  // Only root may listen on the Service's usual port.
  const base = process.getuid?.() === 0 ? {} : { service: { port: await freePort() } };
  const run = (command: string, newValues: object, flags: string[] = []) =>
    plane.helm(helm, [command, NAME, chart, '--namespace', namespace, '--values', '-', ...flags], {
      input: JSON.stringify({ ...base, ...newValues }),
    });
  await succeed(run('install', values, ['--create-namespace']));
  const pods = await runPods(plane, { namespace });
  return {
    namespace,
    account: pods.account,
    identitySecret: `/api/v1/namespaces/${namespace}/secrets/${NAME}-identity`,
    startReplica: (extraArgs: string[] = []) => pods.startReplica(extraArgs, cli),
    killAll: pods.killAll,
    /** `helm upgrade` with these flags, and to another release if given. Running replicas stay as they are. */
    upgrade(newValues: object = values, to: { chart?: string; cli?: string; flags?: string[] } = {}) {
      ({ chart = chart, cli = cli } = to);
      return succeed(run('upgrade', newValues, to.flags));
    },
    render: async () => (await succeed(run('template', values))).stdout,
    webhooks: async (): Promise<any[]> => (await ok(plane.api('GET', WEBHOOK_CONFIGURATION))).webhooks,
    /** The names of the chart's objects that exist outside its namespace. */
    async leftovers() {
      const input = (await succeed(run('template', values))).stdout
        .split(/^---$/m)
        .filter((manifest) => !manifest.includes(`\n  namespace: "${namespace}"`))
        .join('---');
      return (await succeed(plane.kubectl(['get', '--ignore-not-found', '-oname', '-f', '-'], { input })))
        .stdout;
    },
    async uninstall() {
      await pods.stop();
      await succeed(plane.helm(helm, ['uninstall', NAME, '--namespace', namespace]));
    },
  };
}

/** Stands in for the kubelet and kube-proxy of a guard that any tool has installed. */
export async function runPods(plane: ControlPlane, { namespace = NAME, name = NAME } = {}) {
  const core = `/api/v1/namespaces/${namespace}`;
  const { spec } = await ok(plane.api('GET', `${core}/services/${name}`));
  const service = await forwardService(spec.clusterIP, spec.ports[0].port);
  const account = await serviceAccount(plane, namespace, name);
  const running = new Set<{ kill: () => Promise<unknown> }>();

  /** The Deployment's arguments, with its ConfigMap volumes laid out in a scratch folder. */
  async function podArguments(): Promise<string[]> {
    const deployment = await ok(
      plane.api('GET', `/apis/apps/v1/namespaces/${namespace}/deployments/${name}`),
    );
    const { containers, volumes } = deployment.spec.template.spec;
    let args: string[] = containers[0].args;
    for (const { name: mounted, mountPath } of containers[0].volumeMounts ?? []) {
      const { configMap } = volumes.find((volume: any) => volume.name === mounted);
      const { data } = await ok(plane.api('GET', `${core}/configmaps/${configMap.name}`));
      const folder = join(plane.dir, uniqueName(mounted));
      mkdirSync(folder);
      for (const [file, content] of Object.entries<string>(data)) writeFileSync(join(folder, file), content);
      args = args.map((arg) => arg.replace(mountPath, folder));
    }
    return args;
  }

  /** Runs one pod's command with the account's token, and adds it to the Service once it is ready. */
  async function startReplica(extraArgs: string[] = [], cli = CLI) {
    const port = await freePort();
    const local = ['--kubeconfig', account.kubeconfig, '--host', '127.0.0.1', '--port', String(port)];
    const server = start(process.execPath, [cli, ...(await podArguments()), ...local, ...extraArgs]);
    const end = (signal: NodeJS.Signals) => {
      service.endpoints.delete(port);
      running.delete(replica);
      return server.stop(signal);
    };
    const replica = {
      port,
      pid: server.child.pid!,
      output: server.output,
      /** As from another pod, or from the kubelet: no certificate is checked. */
      request: (path: string, body?: object, options?: RequestOptions) => call(port, path, body, options),
      /** The verdicts that it has logged on one CRD. */
      decisions: (crd: string) =>
        server.output.stdout
          .split('\n')
          .slice(0, -1)
          .map((line) => JSON.parse(line))
          .filter((line) => line.verdict && line.crd === crd),
      /** As in a cluster, the Service hears of the shutdown only after the process does. */
      async terminate() {
        const exited = server.stop('SIGTERM');
        await eventually(async () => (await call(port, '/readyz')).status === 503);
        service.endpoints.delete(port);
        return exited;
      },
      kill: () => end('SIGKILL'),
    };
    running.add(replica);
    await server.waitUntilReady(async () => (await call(port, '/readyz')).status === 200);
    service.endpoints.add(port);
    return replica;
  }

  const killAll = () => Promise.all([...running].map((replica) => replica.kill()));
  async function stop() {
    await killAll();
    service.close();
  }
  return { account, startReplica, killAll, stop };
}

async function call(port: number, path: string, body?: object, options: RequestOptions = {}) {
  const target = { host: '127.0.0.1', port, path, method: body ? 'POST' : 'GET' };
  const headers = { 'content-type': 'application/json' };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ ...target, headers, agent: false, rejectUnauthorized: false, ...options }, resolve)
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
  const certificate: string | undefined = (response.socket as any).getPeerX509Certificate()?.toString();
  return { status: response.statusCode!, headers: response.headers, certificate, text: await text(response) };
}
