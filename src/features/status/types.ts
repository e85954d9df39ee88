import type { Pause } from '../../policy/pause.ts';
import type { Exception } from '../../policy/policy.ts';

export interface StatusProblem {
  /** Missing for a problem of the guard itself. */
  crd?: string;
  since?: string;
  message: string;
  advice: string;
}

/** What `status -o json` prints. `null` is unknown, mostly for want of a right. */
export interface Status {
  namespace: string;
  version: string | null;
  mode: string | null;
  gate: boolean | null;
  ready: boolean | null;
  replicas: { ready: number; wanted: number } | null;
  policy: { source: string; rules: Record<string, string>; exceptions: readonly Exception[] };
  pauses: Pause[] | null;
  snapshots: {
    count: number;
    incomplete: number;
    bytes: number;
    newest: { id: string; crd: string; time: string } | null;
  } | null;
  problems: StatusProblem[] | null;
}
