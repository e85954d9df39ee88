import { FAILURE, fail, spend, UNKNOWN } from './evaluation.ts';
import { sortByKeys } from './library/lists.ts';
import { asKind, is, itemsOf, mismatch, optional, ValueList, ValueMap, type Value } from './values.ts';

/** The values of the variables in scope, `self` first. */
export type Frame = Value[];
export type Program = (frame: Frame) => Value;

/**
 * `&&`, `||`, `all` and `exists`: one `decisive` operand settles the result whatever errors the others raise.
 * An unknown operand might have been decisive, so it outranks an error.
 */
export function junction<T>(
  decisive: boolean,
  count: number,
  operand: (i: number, context: T) => Value,
  context: T,
): boolean {
  let problem: unknown;
  for (let i = 0; i < count; i++) {
    try {
      const value = operand(i, context);
      if (value === decisive) return decisive;
      if (typeof value !== 'boolean') mismatch(value);
    } catch (error) {
      if (error !== FAILURE && error !== UNKNOWN) throw error;
      if (problem !== UNKNOWN) problem = error;
    }
  }
  if (problem === undefined) return !decisive;
  spend(200);
  throw problem;
}

/** A macro's view of the list or map that it runs over. */
interface Loop {
  size: number;
  /** Binds the variables to one item, and returns the first of them. */
  enter(i: number): Value;
}

function loopOver(range: Value, frame: Frame, slot: number, variables: number): Loop {
  spend(4);
  if (is(range, 'list')) {
    const enter = (i: number): Value => {
      spend(2 * variables);
      frame[slot + variables - 1] = range.at(i);
      if (variables === 2) frame[slot] = BigInt(i);
      return frame[slot] as Value;
    };
    return { size: range.size, enter };
  }
  const map = asKind(range, 'map');
  const keys = map.keys();
  const enter = (i: number): Value => {
    spend(2);
    const key = (frame[slot] = keys[i] as Value);
    if (variables === 2) frame[slot + 1] = map.get(key) ?? null;
    return key;
  };
  return { size: keys.length, enter };
}

interface MacroCall {
  target: Value;
  frame: Frame;
  /** Where the macro's variables go in the frame. */
  slot: number;
  variables: number;
  filter: Program | undefined;
  body: Program;
}

export interface Macro {
  variables: number;
  run: (call: MacroCall) => Value;
}

function quantifier(decisive: boolean): Macro['run'] {
  return ({ target, frame, slot, variables, body }) => {
    const loop = loopOver(target, frame, slot, variables);
    const operand = (i: number): Value => {
      loop.enter(i);
      return body(frame);
    };
    return junction(decisive, loop.size, operand, undefined);
  };
}

/** Calls `visit` with the first variable and the body's value, for each item that the filter keeps. */
function each(call: MacroCall, visit: (first: Value, result: Value) => void): void {
  const { target, frame, slot, variables, filter, body } = call;
  const loop = loopOver(target, frame, slot, variables);
  for (let i = 0; i < loop.size; i++) {
    const first = loop.enter(i);
    if (!filter || asKind(filter(frame), 'bool')) visit(first, body(frame));
  }
}

function matches(call: MacroCall): Value[] {
  const kept: Value[] = [];
  each(call, (item, keep) => asKind(keep, 'bool') && kept.push(item));
  return kept;
}

function existsOne(call: MacroCall): Value {
  return matches(call).length === 1;
}

function transformList(call: MacroCall): ValueList {
  const results: Value[] = [];
  each(call, (_, result) => results.push(result));
  return new ValueList(results);
}

function transformMap(call: MacroCall): Value {
  const map = new ValueMap();
  each(call, (key, result) => map.set(key, result));
  return map;
}

function transformMapEntry(call: MacroCall): Value {
  const map = new ValueMap();
  each(call, (_, result) => {
    const entries = asKind(result, 'map');
    for (const key of entries.keys()) {
      if (map.get(key) !== undefined) fail();
      map.set(key, entries.get(key) ?? null);
    }
  });
  return map;
}

function sortBy(call: MacroCall): Value {
  return sortByKeys(itemsOf(asKind(call.target, 'list')), itemsOf(transformList(call)));
}

function mapOptional(wrap: (result: Value) => Value): Macro['run'] {
  return ({ target, frame, slot, body }) => {
    const { value } = asKind(target, 'optional');
    if (value === undefined) return target;
    frame[slot] = value;
    return wrap(body(frame));
  };
}

/** By name and number of arguments. An argument between the variables and the body is a filter. */
export const MACROS = new Map<string, Macro>([
  ['all/2', { variables: 1, run: quantifier(false) }],
  ['all/3', { variables: 2, run: quantifier(false) }],
  ['exists/2', { variables: 1, run: quantifier(true) }],
  ['exists/3', { variables: 2, run: quantifier(true) }],
  ['exists_one/2', { variables: 1, run: existsOne }],
  ['exists_one/3', { variables: 2, run: existsOne }],
  ['existsOne/3', { variables: 2, run: existsOne }],
  ['filter/2', { variables: 1, run: (call) => new ValueList(matches(call)) }],
  ['map/2', { variables: 1, run: transformList }],
  ['map/3', { variables: 1, run: transformList }],
  ['transformList/3', { variables: 2, run: transformList }],
  ['transformList/4', { variables: 2, run: transformList }],
  ['transformMap/3', { variables: 2, run: transformMap }],
  ['transformMap/4', { variables: 2, run: transformMap }],
  ['transformMapEntry/3', { variables: 2, run: transformMapEntry }],
  ['transformMapEntry/4', { variables: 2, run: transformMapEntry }],
  ['sortBy/2', { variables: 1, run: sortBy }],
  ['optMap/2', { variables: 1, run: mapOptional(optional) }],
  ['optFlatMap/2', { variables: 1, run: mapOptional((result) => result) }],
]);
