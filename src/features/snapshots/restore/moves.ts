// `--move OLD=NEW`: saved values under another path.
import { ITEMS, type PathStep } from '../../../schema/path.ts';
import { fieldSlot, itemsSlot, otherFieldsSlot, type Slot } from '../../../schema/slot.ts';
import { isObject, type JsonObject, own, sameJson } from '../../../util/json.ts';
import { type LostPlace, Places } from './places.ts';

export interface Move {
  /** As it was typed. */
  text: string;
  from: PathStep[];
  to: PathStep[];
}

const ANY_KEY: PathStep = { except: [] };
/** One step, spelled as findings spell it. */
const STEP = /^(?:\.([\w-]+)|\.\*|\[\*\]|\.?\['((?:[^'\\]|\\.)*)'\])/s;
const RESERVED: PathStep[] = ['apiVersion', 'kind', 'metadata'];

export function parseMove(text: string): Move {
  const refuse = (why: string): never => {
    throw new Error(`--move ${text}: ${why}`);
  };
  const [from, rest] = readPath(text);
  const [to, tail] = readPath(rest.slice(1));
  if (!rest.startsWith('=') || tail !== '' || from.length === 0 || to.length === 0)
    refuse("it must be OLD_PATH=NEW_PATH, such as '.spec.ports[*].num=.spec.ports[*].number'");
  if ([from, to].some(([first = '']) => typeof first !== 'string' || RESERVED.includes(first)))
    refuse('a path must start with a field other than apiVersion, kind or metadata');
  const wildcards = (steps: PathStep[]): PathStep[] => steps.filter((step) => typeof step !== 'string');
  if (!sameJson(wildcards(from), wildcards(to)))
    refuse('both paths need the same [*] and .* in the same order');
  return { text, from, to };
}

/** The steps at the start of the text, and the text after them. The first dot may be left out. */
function readPath(text: string): [PathStep[], string] {
  const steps: PathStep[] = [];
  let rest = /^[\w-]/.test(text) ? `.${text}` : text;
  for (let match; (match = STEP.exec(rest)); rest = rest.slice(match[0].length)) {
    const [whole, name, quoted] = match;
    steps.push(name ?? quoted?.replace(/\\(.)/gs, '$1') ?? (whole === '[*]' ? ITEMS : ANY_KEY));
  }
  return [steps, rest];
}

/** Whether a schema keeps values at a path. */
export function hasPlace(root: Slot, steps: readonly PathStep[]): boolean {
  let slot: Slot | undefined = root;
  for (const step of steps) {
    const { type } = slot.schema;
    if (type && type !== (step === ITEMS ? 'array' : 'object')) return false;
    if (step === ITEMS) slot = itemsSlot(slot);
    else slot = typeof step === 'string' ? fieldSlot(slot, step) : otherFieldsSlot(slot);
    if (!slot) return false;
  }
  return true;
}

/** A parent that both paths share is not made again: if it is missing, someone removed it. */
export function targetOf({ from, to }: Move): LostPlace {
  const firstOwn = to.findIndex((step, depth) => step !== from[depth]);
  return { steps: to, createsFrom: firstOwn < 0 ? to.length : firstOwn };
}

export function hasValueToMove(content: JsonObject, { from }: Move): boolean {
  return !valuesAt(content, from, []).next().done;
}

/** The content as it would be had the values been written at the new paths. All moves read the old paths. */
export function applyMoves(content: JsonObject, moves: readonly Move[]): JsonObject {
  const without = (sources: readonly Move[]): unknown =>
    new Places(sources.map(({ from }) => ({ steps: from }))).without(content);
  let result = without(moves);
  // A field can be renamed inside one that is renamed too: it leaves its parent, and arrives after it.
  for (const { from, to } of moves.toSorted((a, b) => a.to.length - b.to.length)) {
    const source = without(moves.filter((other) => other.from.length > from.length));
    for (const [keys, value] of valuesAt(source, from, [])) {
      const path = to.map((step) => (typeof step === 'string' ? step : (keys.shift() ?? '')));
      result = withValue(result, path, value);
    }
  }
  return result as JsonObject;
}

type Key = string | number;

/** Each value at a path, with the keys that its wildcards stood for. */
function* valuesAt(value: unknown, [step, ...rest]: PathStep[], keys: Key[]): Generator<[Key[], unknown]> {
  if (value === undefined) return;
  if (step === undefined) return yield [[...keys], value];
  if (step === ITEMS) {
    if (Array.isArray(value))
      for (const [index, item] of value.entries()) yield* valuesAt(item, rest, [...keys, index]);
  } else if (isObject(value)) {
    if (typeof step === 'string') return yield* valuesAt(own(value, step), rest, keys);
    for (const [key, field] of Object.entries(value)) yield* valuesAt(field, rest, [...keys, key]);
  }
}

function withValue(parent: unknown, [key, ...rest]: Key[], value: unknown): unknown {
  if (key === undefined) return value;
  if (typeof key === 'string') {
    const fields = isObject(parent) ? parent : {};
    return { ...fields, [key]: withValue(own(fields, key), rest, value) };
  }
  const items: unknown[] = Array.isArray(parent) ? [...(parent as unknown[])] : [];
  while (items.length < key) items.push({});
  items[key] = withValue(items[key], rest, value);
  return items;
}
