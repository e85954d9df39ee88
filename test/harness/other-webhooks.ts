import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { loopbackCertificate } from './certificate.ts';
import type { ControlPlane } from './control-plane.ts';
import { registerWebhooks } from './webhook.ts';

/** Answers each review that is posted to `path` with what `answer` makes of its `request`. A throw gives a 500. */
export async function serveReviews(path: string, answer: (request: any) => object | Promise<object>) {
  const server = createServer(loopbackCertificate(), (incoming, reply) => {
    if (incoming.url!.split('?')[0] !== path) return void reply.writeHead(404).end();
    json(incoming)
      .then(async ({ request, ...review }: any) => {
        const response = { uid: request.uid, ...(await answer(request)) };
        reply.writeHead(200, { 'content-type': 'application/json' });
        reply.end(JSON.stringify({ ...review, response }));
      })
      .catch((error) => reply.writeHead(500).end(String(error)));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    ca: loopbackCertificate().cert,
    close: () => server.close().closeAllConnections(),
  };
}

/** The `spec.conversion` of a CRD whose webhook is at this loopback URL. */
export function conversionAt(url: string) {
  const clientConfig = { url, caBundle: btoa(loopbackCertificate().cert) };
  return { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
}

/**
 * A conversion webhook: put `conversion` in a CRD's spec. `convert` gets each object and the wanted version,
 * such as `v2`, and need not set `apiVersion`.
 */
export async function startConversionWebhook(convert = (object: any, _version: string): any => object) {
  const { url, close } = await serveReviews('/convert', ({ objects, desiredAPIVersion: apiVersion }) => ({
    result: { status: 'Success' },
    convertedObjects: objects.map((it: any) => ({ ...convert(it, apiVersion.split('/')[1]), apiVersion })),
  }));
  return { conversion: conversionAt(`${url}/convert`), close };
}

/**
 * Somebody else's admission webhook, in force on return. `webhook` holds `rules` and any other fields of its
 * configuration. `answer` may wait, and allows unless it returns `{ allowed: false }`. If the webhook is
 * `mutating`, it may return a JSON Patch as `{ patch: [...] }`.
 */
export async function startAdmissionWebhook(
  plane: ControlPlane,
  { mutating = false, ...webhook }: { rules: object[]; mutating?: boolean; [field: string]: unknown },
  answer: (request: any) => any,
) {
  const server = await serveReviews('/admit', async (request) => {
    const { patch, ...response } = (await answer(request)) ?? {};
    const encoded = patch && Buffer.from(JSON.stringify(patch)).toString('base64');
    return { allowed: true, ...response, ...(patch && { patchType: 'JSONPatch', patch: encoded }) };
  });
  const webhooks = { admit: { timeoutSeconds: 30, ...webhook } };
  const { remove } = await registerWebhooks(plane, server, webhooks, mutating ? 'mutating' : 'validating');
  return { stop: () => remove().finally(server.close) };
}
