// The annotations by which Helm treats a resource differently.
import { RESOURCE_POLICY } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import type { Operation } from './release.ts';

const HOOK = 'helm.sh/hook';

type Marked = Pick<Crd, 'metadata'>;

export function isHook({ metadata }: Marked): boolean {
  return metadata.annotations?.[HOOK] !== undefined;
}

export function isHookOf(manifest: Marked, operation: Operation): boolean {
  return runsAt(manifest, `pre-${operation}`) || runsAt(manifest, `post-${operation}`);
}

export function runsAt({ metadata }: Marked, event: `${'pre' | 'post'}-${Operation}`): boolean {
  const events = String(metadata.annotations?.[HOOK]).toLowerCase().split(',');
  return events.some((one) => one.trim() === event);
}

/** An upgrade or rollback reads the live CRD, and wants this exact value. */
export function isKeptOnUpgrade(live: Crd): boolean {
  return live.metadata.annotations?.[RESOURCE_POLICY] === 'keep';
}

/** An uninstall reads only the release's manifest, and passes over a resource with any policy at all. */
export function isKeptOnUninstall(manifest: Marked): boolean {
  return manifest.metadata.annotations?.[RESOURCE_POLICY] !== undefined;
}
