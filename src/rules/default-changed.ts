import { defaultOf } from '../schema/defaults.ts';
import { formatPath } from '../schema/path.ts';
import { FREE_FORM } from '../schema/value-types.ts';
import { canonicalJson, sameJson } from '../util/json.ts';
import type { Probe, Rule } from './types.ts';

const show = (value: unknown): string | null => (value === null ? null : canonicalJson(value));

export const defaultChanged: Rule = {
  id: 'default-changed',
  kind: 'notice',
  action: 'warn',
  *onUpdate({ versions }) {
    for (const { name: version, changed } of versions) {
      for (const place of changed) {
        const [before, after] = [place.before.schema.default ?? null, place.after.schema.default ?? null];
        if (place.before.schema === FREE_FORM || sameJson(before, after)) continue;
        const message = { key: 'default-changed', from: show(before), to: show(after) } as const;
        const path = formatPath(place);
        if (before === null) {
          yield { version, path, message, isMinor: true };
          continue;
        }
        const prepare: Probe['prepare'] = () => {
          const old = defaultOf(place.before);
          return (value) => sameJson(value, old);
        };
        yield { version, path, message, probe: { version, path: place, harm: 'old-default', prepare } };
      }
    }
  },
};
