import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { atExit } from './cleanup.ts';
import { eventually } from './eventually.ts';

export const PROJECT_ROOT = fileURLToPath(new URL('../..', import.meta.url));

export interface RunOptions {
  input?: string | Buffer;
  /** Added to this process's environment; `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

export interface RunResult {
  /** -1 when the program could not start or a signal ended it. */
  code: number;
  stdout: string;
  stderr: string;
}

export type Process = ReturnType<typeof start>;

/** Starts a program that cannot outlive this process. */
export function start(command: string, args: string[], { input, env, cwd }: RunOptions = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
  const forget = atExit(() => child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  let running = true;
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.on('error', (error) => (output.stderr += error.message));
  // A program may exit without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const exited = new Promise<RunResult>((resolve) => {
    child.on('close', (code) => {
      running = false;
      forget();
      resolve({ code: Math.max(code ?? -1, -1), ...output });
    });
  });
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    return exited;
  };

  /** Polls `probe`. If the program exits or never gets ready, it is ended and the error quotes its output. */
  async function waitUntilReady(probe: () => Promise<boolean>) {
    try {
      await eventually(async () => !running || (await probe()), { timeoutMs: 120_000 });
      if (!running) throw new Error('it exited');
    } catch (error) {
      const { stdout, stderr } = await stop('SIGKILL');
      const tail = (stdout + stderr).slice(-3000);
      throw new Error(`${basename(command)} did not start: ${(error as Error).message}\n${tail}`);
    }
  }
  return { child, output, exited, stop, waitUntilReady };
}

/** Runs a program to its end. A non-zero exit is a result, not an exception. */
export function run(command: string, args: string[], options?: RunOptions): Promise<RunResult> {
  return start(command, args, options).exited;
}

/** Passes on the result of a command that exited with 0, and throws its output otherwise. */
export async function succeed(command: RunResult | Promise<RunResult>): Promise<RunResult> {
  const result = await command;
  if (result.code !== 0) throw new Error(`exit status ${result.code}:\n${result.stderr}${result.stdout}`);
  return result;
}

const handedOut = new Set<number>();

/** A free loopback port below the ephemeral range, so that no outgoing connection takes it meanwhile. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 30_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const isFree = await new Promise<boolean>((resolve, reject) => {
      const server = createServer();
      server.on('error', (error: NodeJS.ErrnoException) =>
        error.code === 'EADDRINUSE' ? resolve(false) : reject(error),
      );
      server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
    });
    if (isFree) return port;
  }
}
