import { sharesAt, wasWrittenUnder } from '../../crd/field-sets.ts';
import type { Crd, KubeObject } from '../../crd/types.ts';
import type { Place } from '../../schema/compare.ts';
import { defaultOf, isOldDefault, withoutDefaults } from '../../schema/defaults.ts';
import { sameJson } from '../../util/json.ts';
import type { Probe } from '../types.ts';

/**
 * Spares an object that the new schema rejects only for what the old one's defaults fill in: those go with it.
 * Where the object is known to store the value, it stays behind and is rejected like any other.
 */
export function sparingDefaults(crd: Crd, place: Place, prepare: Probe['prepare']): Probe['prepare'] {
  return async (tools) => {
    const test = await prepare(tools);
    if (typeof test !== 'function') return test;
    const isDefault = isOldDefault(place);
    const isOwned = ({ metadata }: KubeObject): boolean =>
      (metadata.managedFields ?? []).some((entry) => sharesAt(entry, place).length > 0);
    return (value, object) => {
      const isHarmed = test(value, object);
      if (!isHarmed || !object || wasWrittenUnder(crd, object)) return isHarmed;
      if (isDefault(value, object) && !isOwned(object) && !sameJson(value, defaultOf(place.after)))
        return false;
      return test(withoutDefaults(value, place.before), object);
    };
  };
}
