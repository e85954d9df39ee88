// A real API server cannot be made to stall or fail between two pages, so these use a stand-in on loopback.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  type Guard,
  objectOf,
  startGuard,
  tempDir,
  testCrd,
  testObject,
  testReview,
} from '../harness/index.ts';

const secondPages = new Map<string, (response: ServerResponse) => void>();
const send = (response, status, body, headers = {}) =>
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
const page = (name, spec, metadata = {}) => ({ metadata, items: [testObject(testCrd(), name, spec)] });

const server = createServer((request, response) => {
  const url = new URL(request.url!, 'http://127.0.0.1');
  const secondPage = secondPages.get(url.pathname.split('/')[2]!);
  if (!secondPage) send(response, 403, {});
  else if (url.searchParams.has('continue')) secondPage(response);
  else send(response, 200, page('first', {}, { continue: 'more', remainingItemCount: 1 }));
});
const dir = tempDir();
let guard: Guard;

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const kubeconfig = join(dir.path, 'kubeconfig');
  const clusters = [{ name: 'a', cluster: { server: `http://127.0.0.1:${(server.address() as any).port}` } }];
  const contexts = [{ name: 'a', context: { cluster: 'a' } }];
  writeFileSync(kubeconfig, JSON.stringify({ clusters, contexts, 'current-context': 'a' }));
  guard = await startGuard({ plane: { kubeconfig }, env: { NODE_OPTIONS: '--max-old-space-size=128' } });
});
afterAll(async () => {
  await guard.stop();
  server.closeAllConnections();
  server.close();
  dir.remove();
});

async function denialWhen(secondPage: (response: ServerResponse) => void, timeout = '30s') {
  const crd = testCrd();
  secondPages.set(crd.spec.group, secondPage);
  const retyped = testCrd({ group: crd.spec.group, spec: objectOf({ size: 'string', color: 'string' }) });
  return (await guard.review(testReview(crd, retyped), `/validate?timeout=${timeout}`)).status?.message;
}

test('a complete list with nothing affected passes', async () => {
  expect(await denialWhen((response) => send(response, 200, page('second', {})))).toBeUndefined();
});

test('a list that stalls is denied, with how far it got', async () => {
  expect(await denialWhen(() => {}, '4s')).toContain('checked 1 of 2 objects so far');
});

test.each<[string, (response: ServerResponse) => void]>([
  [
    'fails',
    (response) => send(response, 500, { message: 'conversion webhook for {"secret":"private"} failed' }),
  ],
  [
    'breaks off',
    (response) => response.writeHead(200).write('{"items": ["private', () => response.destroy()),
  ],
  ['is not JSON', (response) => response.end('private')],
])('a list that %s is denied, and not quoted', async (_name, secondPage) => {
  const message = await denialWhen(secondPage);
  expect(message).toContain('could not look at the rest of 2 (the list failed');
  expect(message + guard.output.stdout).not.toContain('private');
});

test('a list goes on after a 429 and after its token expires', async () => {
  const answers = [
    (response) => send(response, 429, {}, { 'retry-after': '0' }),
    (response) => send(response, 410, { metadata: { continue: 'renewed' } }),
    (response) => send(response, 200, page('second', { size: 1 })),
  ];
  expect(await denialWhen((response) => answers.shift()!(response))).toContain(
    '1 of 2 objects (default/second)',
  );
});

test('a list that goes on does not keep the reviews that waited for it in memory', async () => {
  const crd = testCrd();
  secondPages.set(crd.spec.group, () => {});
  const retyped = testCrd({ group: crd.spec.group, spec: objectOf({ size: 'string', color: 'string' }) });
  const review = testReview(crd, { ...retyped, padding: 'x'.repeat(3e6) });
  for (let round = 0; round < 12; round++) {
    const replies = await Promise.all(
      [1, 2, 3, 4, 5].map(() => guard.review(review, '/validate?timeout=0.2s')),
    );
    expect(replies.map(({ allowed }) => allowed)).toEqual(Array(5).fill(false));
  }
});
