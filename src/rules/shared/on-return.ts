import type { Crossing } from '../../crd/crossings.ts';
import type { Crd } from '../../crd/types.ts';
import { isPreferred, storageVersion } from '../../crd/versions.ts';
import type { Action } from '../types.ts';

/** A rollback may serve an old version again. While clients prefer the storage version, that alone loses nothing. */
export function actionOnReturn({ route, target }: Crossing, after: Crd): Action | undefined {
  const storage = storageVersion(after);
  return route === 'served' && storage?.served && isPreferred(storage.name, target.name) ? 'warn' : undefined;
}
