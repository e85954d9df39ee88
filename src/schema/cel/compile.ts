import { access, find } from './access.ts';
import { equals } from './compare.ts';
import { propertyName } from './data.ts';
import { spend } from './evaluation.ts';
import { typeNamed } from './library/conversions.ts';
import { findFunction } from './library/index.ts';
import { literalPatternCall } from './library/regex.ts';
import { junction, MACROS, type Frame, type Macro, type Program } from './macros.ts';
import { dottedName, isOptionalField, present, unmark, writtenName, type Expr } from './syntax.ts';
import { asKind, Box, ValueList, ValueMap, type Value } from './values.ts';

// Turns a syntax tree into closures. Whatever is not supported throws here, before any object is judged.

type Node<Case> = Extract<Expr['exprKind'], { case: Case }>['value'];
/** Variable names, by their slot in the frame. */
type Scope = readonly string[];

function literal({ constantKind: constant }: Node<'constExpr'>): Value {
  switch (constant.case) {
    case 'boolValue':
    case 'int64Value':
    case 'doubleValue':
    case 'stringValue':
      return constant.value;
    case 'uint64Value':
      return new Box('uint', constant.value);
    case 'bytesValue':
      return new Box('bytes', Buffer.from(constant.value).toString('latin1'));
    default:
      return null;
  }
}

function literalOf(expr: Expr | undefined): Value | undefined {
  return expr?.exprKind.case === 'constExpr' ? literal(expr.exprKind.value) : undefined;
}

function compileName(name: string, scope: Scope): Program {
  const slot = scope.lastIndexOf(name);
  if (slot >= 0) return (frame) => frame[slot] as Value;
  const type = typeNamed(name);
  if (!type) throw new Error(`the name ${name} is not known`);
  return () => type;
}

/** A dotted name that does not start with a variable: a type or a function's namespace. */
function globalName(expr: Expr, scope: Scope): string | undefined {
  const name = dottedName(expr);
  return name === undefined || scope.includes(name.split('.')[0] ?? '') ? undefined : name;
}

function compileSelect(node: Node<'selectExpr'>, scope: Scope): Program {
  const operand = compile(present(node.operand), scope);
  const field = writtenName(node.field);
  const property = propertyName(field);
  if (node.testOnly) return (frame) => find(operand(frame), field, property) !== undefined;
  const isOptional = isOptionalField(node.field);
  return (frame) => access(operand(frame), field, isOptional, property);
}

/** A list item or map value, which is left out when it is marked `?` and has no value. */
function compileMember(expr: Expr, isOptional: boolean, scope: Scope): (frame: Frame) => Value | undefined {
  const member = compile(expr, scope);
  return isOptional ? (frame) => asKind(member(frame), 'optional').value : member;
}

function compileList({ elements }: Node<'listExpr'>, scope: Scope): Program {
  const constants = elements.map(literalOf);
  if (constants.every((item) => item !== undefined)) {
    const list = new ValueList(constants);
    return () => list;
  }
  const members = elements.map(unmark).map(({ expr, isOptional }) => compileMember(expr, isOptional, scope));
  return (frame) => {
    spend(6 + 2 * members.length);
    return new ValueList(members.map((member) => member(frame)).filter((item) => item !== undefined));
  };
}

function compileMap(node: Node<'structExpr'>, scope: Scope): Program {
  if (node.messageName) throw new Error('message literals are not supported');
  const entries = node.entries.map(({ keyKind, value }) => {
    const { expr, isOptional } = unmark(present(keyKind.case === 'mapKey' ? keyKind.value : undefined));
    return { key: compile(expr, scope), member: compileMember(present(value), isOptional, scope) };
  });
  return (frame) => {
    spend(10);
    const map = new ValueMap();
    for (const entry of entries) {
      const key = entry.key(frame);
      const value = entry.member(frame);
      if (value !== undefined) map.set(key, value);
    }
    return map;
  };
}

function compileMacro({ variables, run }: Macro, node: Node<'callExpr'>, scope: Scope): Program {
  const target = compile(present(node.target), scope);
  const names = node.args.slice(0, variables).map((arg) => dottedName(arg) ?? '');
  const programs = node.args.slice(variables).map((arg) => compile(arg, [...scope, ...names]));
  const body = programs.pop() as Program;
  const [filter] = programs;
  return (frame) => {
    spend(4);
    return run({ target: target(frame), frame, slot: scope.length, variables, filter, body });
  };
}

/** The calls that skip an operand, and the commonest others. Undefined for an ordinary function. */
function compileControl(name: string, operands: Program[]): Program | undefined {
  const [a, b, c] = operands as [Program, Program, Program];
  switch (`${name}/${operands.length}`) {
    case '_&&_/2':
    case '_||_/2': {
      const decisive = name === '_||_';
      const operand = (i: number, frame: Frame): Value => (i === 0 ? a : b)(frame);
      return (frame) => {
        spend(2);
        return junction(decisive, 2, operand, frame);
      };
    }
    case '_?_:_/3':
      return (frame) => {
        spend(1);
        return asKind(a(frame), 'bool') ? b(frame) : c(frame);
      };
    case '!_/1':
      return (frame) => {
        spend(1);
        return !asKind(a(frame), 'bool');
      };
    case '_==_/2':
      return (frame) => equals(a(frame), b(frame));
    case '_!=_/2':
      return (frame) => !equals(a(frame), b(frame));
    case '.or/2':
    case '.orValue/2':
      return (frame) => {
        spend(1);
        const first = asKind(a(frame), 'optional');
        if (first.value === undefined) return b(frame);
        return name === '.or' ? first : first.value;
      };
    default:
      return undefined;
  }
}

function compileFunction(name: string, args: Expr[], scope: Scope): Program {
  const operands = args.map((arg) => compile(arg, scope));
  const control = compileControl(name, operands);
  if (control) return control;
  const call = literalPatternCall(name, args.map(literalOf)) ?? findFunction(name, args.length);
  return (frame) => call(operands.map((operand) => operand(frame)));
}

function compileCall(node: Node<'callExpr'>, scope: Scope): Program {
  const { target, args } = node;
  if (node.function === '_[_]') {
    const container = compile(present(args[0]), scope);
    const { expr, isOptional } = unmark(present(args[1]));
    const key = compile(expr, scope);
    return (frame) => access(container(frame), key(frame), isOptional);
  }
  const name = /^\w+$/.test(node.function) ? writtenName(node.function) : node.function;
  if (!target) return compileFunction(name, args, scope);
  const namespace = dottedName(target);
  // A function's namespace wins over a variable, as in `ips.all(ip, ip.isCanonical(ip))`.
  if (globalName(target, scope) || (namespace === 'ip' && name === 'isCanonical')) {
    return compileFunction(`${namespace}.${name}`, args, scope);
  }
  const macro = MACROS.get(`${name}/${args.length}`);
  return macro ? compileMacro(macro, node, scope) : compileFunction(`.${name}`, [target, ...args], scope);
}

export function compile(expr: Expr, scope: Scope): Program {
  const node = expr.exprKind;
  switch (node.case) {
    case 'constExpr': {
      const value = literal(node.value);
      return () => value;
    }
    case 'identExpr':
      return compileName(writtenName(node.value.name), scope);
    case 'selectExpr': {
      const name = globalName(expr, scope);
      return name ? compileName(name, scope) : compileSelect(node.value, scope);
    }
    case 'listExpr':
      return compileList(node.value, scope);
    case 'structExpr':
      return compileMap(node.value, scope);
    case 'callExpr':
      return compileCall(node.value, scope);
    default:
      throw new Error('its syntax is not understood');
  }
}
