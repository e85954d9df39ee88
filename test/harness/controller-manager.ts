import { randomUUID } from 'node:crypto';
import type { ControlPlane } from './control-plane.ts';
import { uniqueName } from './fixtures.ts';
import { ok } from './http.ts';
import { start, type Process } from './process.ts';
import { tool } from './tools.ts';

const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';

export type ControllerManager = Awaited<ReturnType<typeof startControllerManager>>;

/**
 * Runs the real garbage collector and namespace controller, under their usual accounts, until `stop` or
 * the end of the plane. The collector looks for new CRDs only every 30 s: install them first, or `restart`.
 */
export async function startControllerManager(plane: ControlPlane) {
  const binary = await tool('kube-controller-manager');
  let manager: Process | undefined;
  async function stop() {
    await manager?.stop('SIGKILL');
  }

  async function restart() {
    await stop();
    // The collector starts work once it watches every resource, so the end of this orphan shows that it does.
    const name = uniqueName('orphan');
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'gone', uid: randomUUID() }];
    await ok(plane.api('POST', CONFIG_MAPS, { metadata: { name, ownerReferences } }));
    manager = start(binary, [
      `--kubeconfig=${plane.kubeconfig}`,
      '--controllers=garbagecollector,namespace',
      '--use-service-account-credentials',
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=500',
      '--kube-api-burst=500',
    ]);
    await manager.waitUntilReady(
      async () => (await plane.api('GET', `${CONFIG_MAPS}/${name}`)).status === 404,
    );
  }

  plane.onStop(stop);
  await restart();
  return { restart, stop };
}
