import { once } from 'node:events';
import { createServer } from 'node:https';
import { connect } from 'node:tls';
import { expect, test } from 'vitest';
import { drainable } from '../../../src/server/drain.ts';
import { eventually, httpsClient, loopbackCertificate } from '../../harness/index.ts';

test('answers what is under way, asks kept-alive callers to reconnect, and closes unused connections', async () => {
  const held = [];
  const server = createServer(loopbackCertificate(), (request, response) =>
    request.url === '/slow' ? held.push(response) : response.end(),
  );
  const drain = drainable(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const ca = loopbackCertificate().cert;
  const { send } = httpsClient(`https://127.0.0.1:${port}`, ca);
  const unused = connect({ host: '127.0.0.1', port, ca })
    .on('error', () => {})
    .resume();
  const slow = send('GET', '/slow');
  await eventually(() => held.length === 1);
  expect((await send('GET', '/')).headers.connection).toBe('keep-alive');

  const drained = drain(1000);
  expect((await send('GET', '/')).headers.connection).toBe('close');
  await eventually(() => !server.listening);
  held[0].end('late');
  expect(await slow).toMatchObject({ body: 'late', headers: { connection: 'close' } });
  await drained;
  await eventually(() => unused.destroyed);
});
