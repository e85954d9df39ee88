import { readFileSync } from 'node:fs';
import type { Running } from '../../kube/follow.ts';
import { faultOf, type KeyPair } from './inspect.ts';

export interface CertificateFiles {
  cert: string;
  key: string;
}

/** Files are polled: the kubelet swaps a symbolic link above them, which a watch on them misses. */
const POLL_MS = 1000;

/** Calls `onChange` at once with what the files hold, and then with each later pair that can be served. */
export function followCertificateFiles(
  files: CertificateFiles,
  { log, stopping }: Pick<Running, 'log' | 'stopping'>,
  onChange: (pair: KeyPair) => void,
): void {
  let serving = readPair(files);
  onChange(serving);
  let lastProblem: string | undefined;
  const timer = setInterval(() => {
    try {
      const pair = readPair(files, serving);
      if (pair !== serving) onChange(pair);
      serving = pair;
      lastProblem = undefined;
    } catch (error) {
      const { message } = error as Error;
      if (message !== lastProblem) log.error(`keeping the old certificate: ${message}`);
      lastProblem = message;
    }
  }, POLL_MS).unref();
  stopping.addEventListener('abort', () => clearInterval(timer));
}

function readPair(files: CertificateFiles, known?: KeyPair): KeyPair {
  const pair = { cert: readFileSync(files.cert, 'utf8'), key: readFileSync(files.key, 'utf8') };
  if (pair.cert === known?.cert && pair.key === known.key) return known;
  const fault = faultOf(pair);
  if (fault) throw new Error(`cannot serve ${files.cert} with ${files.key}: ${fault}`);
  return pair;
}
