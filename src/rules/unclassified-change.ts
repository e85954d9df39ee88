import { type JsonObject, own, sameJson } from '../util/json.ts';
import { isDocumentation, KEYWORDS } from '../schema/keywords.ts';
import { formatPath } from '../schema/path.ts';
import type { Rule } from './types.ts';

const isUnknown = (keyword: string): boolean => !KEYWORDS.has(keyword) && !isDocumentation(keyword);

export const unclassifiedChange: Rule = {
  id: 'unclassified-change',
  kind: 'notice',
  action: 'warn',
  *onUpdate({ versions }) {
    for (const { name, changed } of versions) {
      for (const place of changed) {
        const [before, after] = [place.before.schema as JsonObject, place.after.schema as JsonObject];
        const unknown = Object.keys(before).concat(Object.keys(after)).filter(isUnknown);
        if (unknown.length === 0) continue;
        for (const keyword of new Set(unknown)) {
          // `uniqueItems: false` and the like only spell out the default.
          if (sameJson(own(before, keyword) || null, own(after, keyword) || null)) continue;
          yield { version: name, path: formatPath(place), message: { key: 'keyword-changed', keyword } };
        }
      }
    }
  },
};
