import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { issueAuthority, issueServing } from '../../src/features/certificates/issue.ts';

const DAY_MS = 86_400_000;

/** A conversion webhook that the API server reaches only while `service`, which a chart can hold, exists. */
export async function conversionBehindService(name: string) {
  const authority = await issueAuthority(DAY_MS);
  const pair = await issueServing(authority, [`${name}.default.svc`], DAY_MS);
  const server = createServer(pair, async (incoming, reply) => {
    const { request, ...review }: any = await json(incoming);
    const convertedObjects = request.objects.map((it) => ({ ...it, apiVersion: request.desiredAPIVersion }));
    const response = { uid: request.uid, result: { status: 'Success' }, convertedObjects };
    // An open connection would outlive the Service.
    reply.writeHead(200, { 'content-type': 'application/json', connection: 'close' });
    reply.end(JSON.stringify({ ...review, response }));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = server.address() as AddressInfo;
  const clientConfig = { service: { namespace: 'default', name, port }, caBundle: btoa(authority.cert) };
  return {
    conversion: { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } },
    service: {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name },
      spec: { type: 'ExternalName', externalName: '127.0.0.1' },
    },
  };
}
