import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';

/**
 * Stands in for kube-proxy: forwards a Service's ClusterIP to the ports in `endpoints`, in turn.
 * Like kube-proxy, it leaves open connections alone when their endpoint goes.
 */
export async function forwardService(clusterIP: string, port: number) {
  if (!clusterIP.startsWith('127.')) throw new Error(`${clusterIP} is not on loopback`);
  const endpoints = new Set<number>();
  const sockets = new Set<Socket>();
  let turn = 0;
  const server = createServer({ noDelay: true }, (client) => {
    const target = [...endpoints][turn++ % endpoints.size];
    if (!target) return void client.resetAndDestroy();
    const pod = connect({ host: '127.0.0.1', port: target, noDelay: true });
    for (const [from, to] of [
      [client, pod],
      [pod, client],
    ]) {
      sockets.add(from);
      from.on('error', () => to.destroy()).on('close', () => sockets.delete(from));
      from.pipe(to);
    }
  });
  await once(server.listen(port, clusterIP), 'listening');
  return {
    endpoints,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
