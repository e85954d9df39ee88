import { readFile } from 'node:fs/promises';
import { pino } from 'pino';
import { connectInPod, connectWithKubeconfig } from '../../kube/connect.ts';
import { createApp } from '../../server/app.ts';
import { createGuard } from '../../server/guard.ts';
import { localCertificate } from '../../tls/local.ts';
import { loadPolicy } from '../options.ts';
import type { ServeOptions } from '../serve.ts';

export async function runServe(options: ServeOptions): Promise<void> {
  const { host, port, mode, kubeconfig, namespace } = options;
  const log = pino({
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const policy = await loadPolicy(options);
  const certificate = await loadCertificate(options);
  // Never a kubeconfig that happens to lie around: it may be production's.
  const client = kubeconfig === undefined ? connectInPod() : connectWithKubeconfig([kubeconfig]);

  const guard = createGuard({ mode, policy, log, client, namespace });
  const app = createApp(guard, certificate);
  const address = await app.listen({ host, port });
  log.info({ address, mode, liveObjects: client !== undefined }, 'listening');
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void app.close().then(guard.stop));
}

async function loadCertificate({
  tlsCert,
  tlsKey,
  host,
}: ServeOptions): Promise<{ cert: string; key: string }> {
  if (tlsCert === undefined && tlsKey === undefined) return localCertificate('certs', [host]);
  if (tlsCert === undefined || tlsKey === undefined) throw new Error('--tls-cert and --tls-key go together');
  return { cert: await readFile(tlsCert, 'utf8'), key: await readFile(tlsKey, 'utf8') };
}
