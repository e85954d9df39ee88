import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { loopbackCertificate } from './certificate.ts';
import type { ControlPlane } from './control-plane.ts';

/** Sits between a replica and the API server, to stall or fail the lists of one API group. */
export async function startListProxy(plane: ControlPlane, kubeconfig: string, group: string) {
  const lists = { fault: undefined as 'stall' | 'fail' | undefined, open: 0, mostOpen: 0 };
  const server = createServer(loopbackCertificate(), (incoming, outgoing) => {
    if (incoming.url!.startsWith(`/apis/${group}/`) && lists.fault) {
      lists.mostOpen = Math.max(lists.mostOpen, ++lists.open);
      outgoing.on('close', () => lists.open--);
      if (lists.fault === 'fail') outgoing.writeHead(500).end('etcd is away');
      return;
    }
    const { method, headers } = incoming;
    const forwarded = request(plane.url + incoming.url, { method, headers, ca: plane.ca }, (response) => {
      outgoing.writeHead(response.statusCode!, response.headers).flushHeaders();
      response.on('error', () => outgoing.destroy()).pipe(outgoing);
    });
    outgoing.on('close', () => outgoing.writableFinished || forwarded.destroy());
    incoming.pipe(forwarded).on('error', () => outgoing.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  writeFileSync(`${kubeconfig}-proxied`, readFileSync(kubeconfig, 'utf8').replace(plane.url, url));
  return { lists, kubeconfig: `${kubeconfig}-proxied`, close: () => server.close().closeAllConnections() };
}
