import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { loopbackCertificate } from './certificate.ts';
import type { ControlPlane } from './control-plane.ts';
import { eventually } from './eventually.ts';
import { type Guard, runCli, startGuard } from './guard.ts';
import { ok } from './http.ts';
import { freePort, succeed } from './process.ts';
import { registerWebhook } from './webhook.ts';

export type Replicas = Awaited<ReturnType<typeof startReplicas>>;

/** Two guards with their state in `namespace`, registered behind one address that gives each review to the next. */
export async function startReplicas(plane: ControlPlane, namespace: string, args: string[] = []) {
  await ok(plane.api('POST', '/api/v1/namespaces', { metadata: { name: namespace } }));
  const startBoth = (flags: string[]) =>
    Promise.all([1, 2].map(() => startGuard({ plane, args: ['--namespace', namespace, ...flags] })));
  const guards: Guard[] = await startBoth(args);

  let turn = 0;
  const balancer = createServer(loopbackCertificate(), (request, response) => {
    void text(request)
      .then((body) => guards[turn++ % guards.length]!.request('POST', request.url!, body))
      .then(
        ({ status, body }) =>
          response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
        () => response.destroy(),
      );
  });
  const port = await freePort();
  await new Promise<void>((resolve) => balancer.listen(port, '127.0.0.1', resolve));
  const webhook = await registerWebhook(
    plane,
    { url: `https://127.0.0.1:${port}`, ca: guards[0]!.ca },
    { overrides: { timeoutSeconds: 30 } },
  );

  const cli = (...words: string[]) => runCli([...words, '--kubeconfig', plane.kubeconfig]);
  const stopBoth = () => Promise.all(guards.map((guard) => guard.stop()));
  return {
    guards,
    /** The CLI as the administrator, left to find the guard by itself. */
    cli,
    history: async (...flags: string[]) =>
      JSON.parse((await succeed(cli('history', '-n', namespace, '-o', 'json', ...flags))).stdout),
    /** The sum over both replicas of a series, such as `name{label="value"}`. */
    async metric(series: string) {
      const values = await Promise.all(guards.map((guard) => metricOf(guard, series)));
      return values[0]! + values[1]!;
    },
    async restart(flags = args) {
      await stopBoth();
      guards.splice(0, 2, ...(await startBoth(flags)));
    },
    async stop() {
      await webhook.remove();
      await stopBoth();
      balancer.closeAllConnections();
      balancer.close();
    },
  };
}

/** NaN when there is no such series. */
export async function metricOf(guard: Guard, series: string): Promise<number> {
  const lines: string[] = (await ok(guard.request('GET', '/metrics'))).split('\n');
  return Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length));
}

export async function eventsOn({ api }: ControlPlane, name: string): Promise<any[]> {
  return (await ok(api('GET', `/api/v1/events?fieldSelector=involvedObject.name=${name}`))).items;
}

/** Replaces the data of one of the guard's ConfigMaps, creating it if need be. */
export function overwriteState({ api }: ControlPlane, namespace: string, name: string, fields: object) {
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  const body = { metadata: { name }, ...fields };
  return eventually(async () => {
    const reply = await api('PUT', `${path}/${name}`, body);
    return ok(reply.status === 404 ? api('POST', path, body) : reply);
  });
}
