import type { KubeObject } from '../../crd/types.ts';
import { ROOT } from '../../schema/path.ts';
import type { Harm } from '../messages/index.ts';
import type { Probe } from '../types.ts';

/** Affects every object that is not already on its way out. */
export function anyObject(harm: Harm): Probe {
  return {
    path: ROOT,
    harm,
    stopsEarly: true,
    prepare: () => (object) => !(object as KubeObject).metadata.deletionTimestamp,
  };
}
