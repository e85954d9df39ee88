import type { Pause } from '../policy/pause.ts';
import { plain } from '../util/text.ts';

/** `2030-01-31T12:00:00Z` */
export function toSeconds(time: string): string {
  return time.replace(/\.\d+Z$/, 'Z');
}

/** `*.keda.sh until 2030-01-31T12:00:00Z, by alice: rolling back` */
export function describePause({ crd, until, user, reason, allowDeletion }: Pause): string {
  const scope = (crd === '*' ? 'all CRDs' : crd) + (allowDeletion ? ', deletions too,' : '');
  return plain(`${scope} until ${toSeconds(until)}${user ? `, by ${user}` : ''}${reason && `: ${reason}`}`);
}
