import type { Address, Prefix } from '../formats/ip.ts';
import type { Url } from '../formats/url.ts';
import type { Schema } from '../types.ts';
import { fail, spend, typeMismatch, unknown } from './evaluation.ts';

/** An int is a bigint and a double is a number. */
export type Value = null | boolean | bigint | number | string | List | Mapping | Boxed;

/** The value is `digits` times ten to the `scale`. Only a `compact` one, which Go holds in 64 bits, converts to an int. */
export interface Quantity {
  digits: bigint;
  scale: number;
  compact: boolean;
}

export interface Semver {
  core: bigint[];
  prerelease: string[];
}

export interface BoxContents {
  uint: bigint;
  /** An int past 2^53, which lost its last digits when the JSON was read. */
  roundedInt: number;
  /** One character a byte. */
  bytes: string;
  duration: bigint;
  timestamp: { nanos: bigint; offset: number };
  optional: Value | undefined;
  type: string;
  ip: Address;
  cidr: Prefix;
  url: Url;
  quantity: Quantity;
  semver: Semver;
  format: (text: string) => boolean;
  /** Something that exists but whose content we cannot reproduce. */
  unreadable: undefined;
}

export class Box<K extends keyof BoxContents> {
  readonly kind: K;
  readonly value: BoxContents[K];
  /** For the Kubernetes types: equal exactly when the values are. Absent where we cannot tell. */
  readonly identity: string | undefined;

  constructor(kind: K, value: BoxContents[K], identity?: string) {
    this.kind = kind;
    this.value = value;
    this.identity = identity;
  }
}

type Boxes = { [K in keyof BoxContents]: Box<K> };
export type Boxed = Boxes[keyof Boxes];

export interface Kinds extends Boxes {
  null: null;
  bool: boolean;
  int: bigint;
  double: number;
  string: string;
  list: List;
  map: Mapping;
}
export type Kind = keyof Kinds;

export interface List {
  readonly kind: 'list';
  readonly size: number;
  /** Set on an object's own lists, whose `x-kubernetes-list-type` changes `==` and `+`. */
  readonly schema: Schema | undefined;
  at(index: number): Value;
}

export interface Mapping {
  readonly kind: 'map';
  size(): number;
  keys(): Value[];
  get(key: Value): Value | undefined;
}

export function kindOf(value: Value): Kind {
  if (typeof value === 'object') return value === null ? 'null' : value.kind;
  if (typeof value === 'string') return 'string';
  if (typeof value === 'bigint') return 'int';
  return typeof value === 'number' ? 'double' : 'bool';
}

export function is<K extends Kind>(value: Value, kind: K): value is Kinds[K] {
  return kindOf(value) === kind;
}

export function mismatch(...operands: Value[]): never {
  if (operands.some((operand) => is(operand, 'roundedInt') || is(operand, 'unreadable'))) return unknown();
  // A nullable field has the static type of its other values, so null passes the checker too.
  return operands.includes(null) ? fail() : typeMismatch(operands);
}

export function asKind<K extends Kind>(value: Value, kind: K): Kinds[K] {
  return is(value, kind) ? value : mismatch(value);
}

export function optional(value: Value | undefined): Box<'optional'> {
  return new Box('optional', value);
}

export class ValueList implements List {
  readonly kind = 'list';
  readonly size: number;
  readonly schema: Schema | undefined;
  private readonly items: readonly Value[];

  constructor(items: readonly Value[], schema?: Schema) {
    this.items = items;
    this.size = items.length;
    this.schema = schema;
  }

  at(index: number): Value {
    return this.items[index] as Value;
  }
}

export function itemsOf(list: List): Value[] {
  spend(list.size * 3);
  const items: Value[] = [];
  for (let i = 0; i < list.size; i++) items.push(list.at(i));
  return items;
}

/** What a map is keyed by: numbers of any type are one key when they are equal. */
function hashKey(key: Value): unknown {
  spend(typeof key === 'string' ? 4 + (key.length >> 4) : 4);
  if (is(key, 'uint')) return key.value;
  if (typeof key === 'object') return key === null ? key : unknown();
  return typeof key === 'number' && Number.isInteger(key) ? BigInt(key) : key;
}

export class ValueMap implements Mapping {
  readonly kind = 'map';
  private readonly entries = new Map<unknown, [Value, Value]>();

  set(key: Value, value: Value): void {
    spend(10);
    this.entries.set(hashKey(key), [key, value]);
  }

  size(): number {
    return this.entries.size;
  }

  keys(): Value[] {
    spend(this.entries.size * 4);
    return Array.from(this.entries.values(), ([key]) => key);
  }

  get(key: Value): Value | undefined {
    return this.entries.get(hashKey(key))?.[1];
  }
}
