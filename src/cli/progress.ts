import type { Progress } from '../util/progress.ts';
import { clip, plain } from '../util/text.ts';

const TERMINAL_INTERVAL_MS = 100;
const LOG_INTERVAL_MS = 3000;

/** Progress on standard error: one line that is rewritten on a terminal, and a line now and then in a log. */
class TerminalProgress implements Progress {
  private readonly onTerminal = process.stderr.isTTY;
  private shownAt = performance.now();
  private isLineOpen = false;

  /** Work that ends quickly prints nothing. */
  update(text: string): void {
    const now = performance.now();
    if (now - this.shownAt < (this.onTerminal ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS)) return;
    this.shownAt = now;
    if (!this.onTerminal) return this.note(text);
    this.clear();
    process.stderr.write(clip(text, (process.stderr.columns || 80) - 1));
    this.isLineOpen = true;
  }

  note(text: string): void {
    this.clear();
    process.stderr.write(`${plain(text)}\n`);
  }

  clear(): void {
    if (this.isLineOpen) process.stderr.write('\r\x1b[K');
    this.isLineOpen = false;
  }
}

/** Shows a command's progress, and leaves a clean line for its report or its error. */
export async function withProgress<T>(work: (progress: Progress) => Promise<T>): Promise<T> {
  const progress = new TerminalProgress();
  return work(progress).finally(() => progress.clear());
}

export function printNote(text: string): void {
  new TerminalProgress().note(text);
}
