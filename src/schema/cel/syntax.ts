import { parse } from '@bufbuild/cel';
import { isSelector, tokenize } from './tokens.ts';

// The parser lacks optional syntax and two-variable macros, and refuses some names that Kubernetes allows. So each
// name gets a one-character prefix, which also leaves macros as plain calls, and `?` is spelled in a form it reads.

export type Expr = NonNullable<ReturnType<typeof parse>['expr']>;

/** Bounds the time that compiling one rule can take. */
const MAX_TOKENS = 5000;
const KEYWORDS = new Set(['true', 'false', 'null', 'in']);
const PLAIN = '_';
const OPTIONAL = 'Q';

function respell(token: string, i: number, tokens: string[]): string {
  const previous = tokens[i - 1] ?? '';
  if (token === '?') {
    if (previous === '.') return '';
    // The conditional binds loosest, so its last operand is the whole of the marked index, item or key.
    return ['[', '{', ','].includes(previous) ? ` ${OPTIONAL} ? 0 :` : ' ?';
  }
  // The least int can be written only with its sign attached.
  if (previous === '-' && /^\d/.test(token)) return token;
  // The parser takes no space inside an empty pair of brackets.
  if (')]}'.includes(token)) return token;
  if (!/^[a-z_]\w*$/i.test(token)) return ` ${token}`;
  if (isSelector(tokens, i)) return (previous === '?' ? OPTIONAL : PLAIN) + token;
  const isBuiltIn = KEYWORDS.has(token) || (token === 'has' && tokens[i + 1] === '(');
  return ` ${isBuiltIn ? '' : PLAIN}${token}`;
}

export function parseRule(text: string): Expr {
  const tokens = tokenize(text);
  if (tokens.length > MAX_TOKENS) throw new Error(`it is longer than ${MAX_TOKENS} tokens`);
  try {
    return present(parse(tokens.map(respell).join('')).expr);
  } catch (cause) {
    throw new Error('its syntax is not understood', { cause });
  }
}

export function present(expr: Expr | undefined): Expr {
  if (!expr) throw new Error('its syntax is not understood');
  return expr;
}

/** A variable, field or function name as the rule wrote it. */
export function writtenName(name: string): string {
  return name.slice(1);
}

export function isOptionalField(field: string): boolean {
  return field.startsWith(OPTIONAL);
}

/** Takes the `?` off an index, a list item or a map key. */
export function unmark(expr: Expr): { expr: Expr; isOptional: boolean } {
  const [marker, , marked] = expr.exprKind.case === 'callExpr' ? expr.exprKind.value.args : [];
  const isOptional = marker?.exprKind.case === 'identExpr' && marker.exprKind.value.name === OPTIONAL;
  return { expr: isOptional ? present(marked) : expr, isOptional };
}

/** The text of `a` or `a.b.c`; undefined for any other expression. */
export function dottedName({ exprKind: node }: Expr): string | undefined {
  if (node.case === 'identExpr') return writtenName(node.value.name);
  if (node.case !== 'selectExpr' || node.value.testOnly) return undefined;
  const operand = dottedName(present(node.value.operand));
  return operand && `${operand}.${writtenName(node.value.field)}`;
}
