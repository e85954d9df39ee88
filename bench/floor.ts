// The least that any webhook on Node must do: parse the body, and for a Helm release decode it too.
import { createServer } from 'node:https';
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';

const [port, cert, key] = process.argv.slice(2) as [string, string, string];

// It is idle while a peer is timed, and must not hang up just as its turn comes.
const options = { cert: readFileSync(cert), key: readFileSync(key), keepAliveTimeout: 600_000 };

createServer(options, (incoming, reply) => {
  const chunks: Buffer[] = [];
  incoming.on('data', (chunk) => chunks.push(chunk));
  incoming.on('end', () => {
    const { request } = JSON.parse(Buffer.concat(chunks).toString());
    const release = request.object?.data?.release;
    if (release)
      JSON.parse(gunzipSync(Buffer.from(Buffer.from(release, 'base64').toString(), 'base64')).toString());
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify({ response: { uid: request.uid, allowed: true } }));
  });
}).listen(Number(port), '127.0.0.1');
