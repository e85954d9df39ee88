import { clip, plain } from '../util/text.ts';

const TERMINAL_INTERVAL_MS = 100;
const LOG_INTERVAL_MS = 3000;

/** Progress on standard error: one line that is rewritten on a terminal, and a line now and then in a log. */
export class Progress {
  private readonly onTerminal = process.stderr.isTTY;
  private shownAt = performance.now();
  private isLineOpen = false;

  /** Cheap enough to call for every object. Work that ends quickly prints nothing. */
  update(text: string): void {
    const now = performance.now();
    if (now - this.shownAt < (this.onTerminal ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS)) return;
    this.shownAt = now;
    if (!this.onTerminal) return this.note(text);
    this.clear();
    process.stderr.write(clip(text, (process.stderr.columns || 80) - 1));
    this.isLineOpen = true;
  }

  /** A line that stays. */
  note(text: string): void {
    this.clear();
    process.stderr.write(`${plain(text)}\n`);
  }

  clear(): void {
    if (this.isLineOpen) process.stderr.write('\r\x1b[K');
    this.isLineOpen = false;
  }
}
