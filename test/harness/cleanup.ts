import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const pending = new Set<() => void>();

function runPending() {
  // Newest first, so that a process dies before its folder goes.
  for (const cleanUp of [...pending].reverse()) cleanUp();
  pending.clear();
}

process.once('exit', runPending);
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  // The listener stays until the end: npm and tsx pass the terminal's signal on a second time.
  process.on(signal, function onSignal() {
    runPending();
    process.off(signal, onSignal).kill(process.pid, signal);
  });
}

/** Runs `cleanUp` when this process ends, also by a signal. Returns a function that cancels it. */
export function atExit(cleanUp: () => void): () => void {
  pending.add(cleanUp);
  return () => void pending.delete(cleanUp);
}

/** A temporary folder that is removed by `remove()` or when this process ends. */
export function tempDir(parent = tmpdir()) {
  const path = mkdtempSync(join(parent, 'crd-guard-test-'));
  const remove = () => {
    rmSync(path, { recursive: true, force: true, maxRetries: 5 });
    cancel();
  };
  const cancel = atExit(remove);
  return { path, remove };
}
