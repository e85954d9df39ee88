import type { Report } from './types.ts';

/** The mildest finding that fails a report. */
export type FailOn = 'deny' | 'warn';

export function fails({ findings }: Report, failOn: FailOn): boolean {
  return findings.some(({ action }) => action === 'deny' || failOn === 'warn');
}
