// Vitest's main process keeps control planes, and lends each to one test file at a time.
import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { writeCertificate } from './certificate.ts';
import { tempDir } from './cleanup.ts';
import { prepareReset } from './reset.ts';
import { type Servers, startServers } from './servers.ts';

type Pooled = Servers & { reset: () => Promise<boolean> };

const socketIn = (dir: string) => join(dir, 'pool');

/** Vitest's global set-up. Servers start only when a file asks and none is idle. */
export default async function startPool() {
  const dir = tempDir();
  writeCertificate(dir.path);
  const started: Promise<Servers>[] = [];
  const idle: Pooled[] = [];

  async function startPooled(): Promise<Pooled> {
    const starting = startServers();
    started.push(starting);
    const servers = await starting;
    return { ...servers, reset: await prepareReset(servers.address) };
  }

  /** A loan lasts until the borrower's process ends, so that none of its guards can write to a clean plane. */
  async function lend(socket: Socket) {
    const ended = new Promise((resolve) => socket.on('error', resolve).on('close', resolve));
    const answer = (work: Promise<unknown>) =>
      work
        .then(
          (result) => ({ result }),
          (error) => ({ error: error.message }),
        )
        .then((message) => socket.write(`${JSON.stringify(message)}\n`));
    const loan = Promise.resolve(idle.shift() ?? startPooled());
    let busy = answer(loan.then(({ address }) => address));
    socket.on('data', () => (busy = answer(loan.then((servers) => servers.restartApiServer()))));
    await ended;
    await busy;
    const servers = await loan.catch(() => undefined);
    if (await servers?.reset().catch(() => false)) idle.push(servers!);
    else await servers?.stop();
  }

  const server = createServer((socket) => void lend(socket));
  await once(server.listen(socketIn(dir.path)), 'listening');
  process.env.CRD_GUARD_TEST_POOL = dir.path;
  return async () => {
    server.close();
    await Promise.allSettled(started.map(async (servers) => (await servers).stop()));
    dir.remove();
  };
}

let hasBorrowed = false;

/** Servers from the pool, or `undefined` outside vitest. A file gets one loan, as it cannot give it back early. */
export async function borrowServers(): Promise<Servers | undefined> {
  const dir = process.env.CRD_GUARD_TEST_POOL;
  if (!dir || hasBorrowed) return undefined;
  hasBorrowed = true;
  const socket = connect(socketIn(dir));
  const lines = createInterface(socket)[Symbol.asyncIterator]();
  async function nextAnswer() {
    const { result, error } = JSON.parse((await lines.next()).value);
    if (error) throw new Error(error);
    return result;
  }
  return {
    address: await nextAnswer(),
    restartApiServer() {
      socket.write('restart\n');
      return nextAnswer();
    },
    stop: async () => {},
  };
}
