// js-yaml returns plain values. The order and the lines of a mapping's keys show only in its events.
import type { EventType, State } from 'js-yaml';
import { isObject, type JsonObject } from '../util/json.ts';

export interface Pair {
  key: string;
  /** Counted from 0. */
  line: number;
  value: unknown;
  /** The key is `<<`. */
  merges: boolean;
}

export type Listener = (event: EventType, state: State) => void;

const COLON_FOLLOWS = /\s*(?:#.*[\r\n]\s*)*:/y;

/** A listener for the parser, which calls `visit` for each mapping before its parent takes it. */
export function onMapping(visit: (mapping: JsonObject, pairs: Pair[]) => void): Listener {
  const open: { pairs: Pair[]; awaitsValue?: Pair }[] = [];
  return (event, state) => {
    if (event === 'open') return void open.push({ pairs: [] });
    const { result, kind, line, input, position, tag } = state as State & { result: unknown; tag: unknown };
    const pairs = open.pop()?.pairs ?? [];
    if (kind === 'mapping' && isObject(result) && pairs.length > 0) visit(result, pairs);

    const parent = open.at(-1);
    if (parent?.awaitsValue) {
      parent.awaitsValue.value = result;
      parent.awaitsValue = undefined;
    } else if (parent && typeof result !== 'object') {
      // A list's items are noted here too, and never visited.
      const pair = {
        key: String(result as string),
        line,
        value: null,
        merges: tag === 'tag:yaml.org,2002:merge',
      };
      parent.pairs.push(pair);
      COLON_FOLLOWS.lastIndex = position;
      if (COLON_FOLLOWS.test(input)) parent.awaitsValue = pair;
    }
  };
}

/** Go assigns pairs in the order of the text, so a merge overwrites the keys before it. In YAML it never does. */
export function mergeAsGo(mapping: JsonObject, pairs: Pair[]): void {
  if (!pairs.some(({ merges }) => merges)) return;
  for (const { key, value, merges } of pairs) {
    // Of a list of mappings, the first wins.
    const parts = merges ? [value].flat().reverse() : [{ [key]: value }];
    for (const part of parts) Object.assign(mapping, part);
  }
}
