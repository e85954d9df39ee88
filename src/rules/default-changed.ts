import { canonicalJson, sameJson } from '../util/json.ts';
import { formatPath } from '../schema/path.ts';
import { FREE_FORM } from '../schema/value-types.ts';
import type { Rule } from './types.ts';

const show = (value: unknown): string => (value === null ? 'none' : canonicalJson(value));

export const defaultChanged: Rule = {
  id: 'default-changed',
  kind: 'notice',
  action: 'warn',
  advice: 'Set the field explicitly in manifests that rely on the old default.',
  *onUpdate({ versions }) {
    for (const { name, changed } of versions) {
      for (const place of changed) {
        const [before, after] = [place.before.schema.default ?? null, place.after.schema.default ?? null];
        if (place.before.schema === FREE_FORM || sameJson(before, after)) continue;
        const summary = `default goes from ${show(before)} to ${show(after)}`;
        yield { version: name, path: formatPath(place), summary };
      }
    }
  },
};
