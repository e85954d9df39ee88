// Seeded schemas with fields marked for removal, objects that fit them, and edits that a user could make afterwards.
import type { Random } from '../../differential/random.ts';
import { long } from './support.ts';

type Leaf = { kind: 'string' | 'integer' | 'long' | 'defaulted' | 'nullable' | 'free' };
type Struct = { kind: 'struct'; fields: Record<string, Node & { isRemoved: boolean }> };
/** A list's items are told apart by declared keys, by a `name`, or by nothing but their content. */
type Holder = { kind: 'map' | 'keyed' | 'named' | 'anonymous'; of: Struct };
export type Node = Leaf | Struct | Holder;

const LEAVES = ['string', 'integer', 'long', 'defaulted', 'nullable', 'free'] as const;
const IDENTITY = { keyed: 'key', named: 'name', anonymous: 'mark' };
const FIELDS = ['a', 'b', 'c', 'dotted.name', 'constructor'];

export function randomStruct(random: Random, depth = 0): Struct {
  const node = (): Node => {
    if (depth > 2 || random.chance(0.4 + depth / 6)) return { kind: random.pick(LEAVES) };
    const kind = random.pick(['struct', 'map', 'keyed', 'named', 'anonymous'] as const);
    return kind === 'struct'
      ? randomStruct(random, depth + 1)
      : { kind, of: randomStruct(random, depth + 1) };
  };
  const fields = random.some(FIELDS, 0.7).map((name) => [name, { ...node(), isRemoved: random.chance(0.3) }]);
  return { kind: 'struct', fields: Object.fromEntries(fields) };
}

export function schemaOf(node: Node, isNarrowed: boolean): any {
  switch (node.kind) {
    case 'string':
      return { type: 'string' };
    case 'integer':
    case 'long':
      return { type: 'integer' };
    case 'defaulted':
      return { type: 'string', default: 'usual' };
    case 'nullable':
      return { type: 'string', nullable: true };
    case 'free':
      return { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
    case 'struct': {
      const kept = Object.entries(node.fields).filter(([, field]) => !(isNarrowed && field.isRemoved));
      return {
        type: 'object',
        properties: Object.fromEntries(kept.map(([name, field]) => [name, schemaOf(field, isNarrowed)])),
      };
    }
    case 'map':
      return { type: 'object', additionalProperties: schemaOf(node.of, isNarrowed) };
    default: {
      const key = IDENTITY[node.kind];
      const items = { ...schemaOf(node.of, isNarrowed), required: [key] };
      items.properties[key] = { type: 'string' };
      const keyed = { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': [key] };
      return { type: 'array', items, ...(node.kind === 'keyed' && keyed) };
    }
  }
}

const word = (random: Random) => `w${random.below(1e9)}`;

export function randomValue(random: Random, node: Node, isNarrowed = false): any {
  const few = () => Array.from({ length: random.below(4) });
  switch (node.kind) {
    case 'string':
    case 'defaulted':
      return word(random);
    case 'integer':
      return random.below(3);
    case 'long':
      return long(`92233720368547${10_000 + random.below(60_000)}`);
    case 'nullable':
      return random.chance(0.5) ? null : word(random);
    case 'free':
      return { [word(random)]: [1.5, { deep: false }] };
    case 'struct': {
      const kept = Object.entries(node.fields).filter(([, field]) => !(isNarrowed && field.isRemoved));
      return Object.fromEntries(
        random.some(kept, 0.8).map(([name, field]) => [name, randomValue(random, field, isNarrowed)]),
      );
    }
    case 'map':
      return Object.fromEntries(few().map(() => [word(random), randomValue(random, node.of, isNarrowed)]));
    default:
      return few().map(() => randomItem(random, node, isNarrowed));
  }
}

function randomItem(random: Random, { kind, of }: Holder, isNarrowed: boolean) {
  return { ...randomValue(random, of, isNarrowed), [IDENTITY[kind as keyof typeof IDENTITY]]: word(random) };
}

/**
 * Single edits of a value, as JSON patches. With `isNarrowed` they touch only the fields that stay, and otherwise
 * only those that were removed. None edits the inside of an anonymous item, which no restore could follow.
 */
export function editsOf(random: Random, node: Node, value: any, path: string, isNarrowed: boolean): object[] {
  if (node.kind === 'struct') {
    return Object.entries(node.fields).flatMap(([name, field]) => {
      const [at, isSet] = [`${path}/${name}`, Object.hasOwn(value, name)];
      const own = [
        ...(LEAVES.some((leaf) => leaf === field.kind)
          ? [{ op: 'add', path: at, value: randomValue(random, field) }]
          : []),
        ...(isSet ? [{ op: 'remove', path: at }] : []),
      ];
      if (field.isRemoved) return isNarrowed ? [] : own;
      return [
        ...(isNarrowed ? own : []),
        ...(isSet ? editsOf(random, field, value[name], at, isNarrowed) : []),
      ];
    });
  }
  if (!('of' in node)) return [];
  const keys = Object.keys(value);
  const inside =
    node.kind === 'anonymous'
      ? []
      : keys.flatMap((key) => editsOf(random, node.of, value[key], `${path}/${key}`, isNarrowed));
  if (!isNarrowed) return inside;
  const removal = keys.length > 0 ? [{ op: 'remove', path: `${path}/${random.pick(keys)}` }] : [];
  if (node.kind === 'map') return [...inside, ...removal];
  const insertion = { op: 'add', path: `${path}/0`, value: randomItem(random, node, true) };
  const rotation =
    keys.length > 1 ? [{ op: 'move', from: `${path}/${keys.length - 1}`, path: `${path}/0` }] : [];
  return [...inside, ...removal, insertion, ...rotation];
}
