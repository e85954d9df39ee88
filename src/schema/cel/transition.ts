import type { CelRule } from '../types.ts';
import { isSelector, tokenize } from './tokens.ts';

/** Whether the rule reads `oldSelf`, and so judges an update and not an object. */
export function isTransitionRule(rule: CelRule): boolean {
  return (
    rule.rule.includes('oldSelf') &&
    tokenize(rule.rule).some((token, i, tokens) => token === 'oldSelf' && !isSelector(tokens, i))
  );
}

/** With `optionalOldSelf` a transition rule also judges a new object, for which `oldSelf` has no value. */
export function runsOnCreate(rule: CelRule): boolean {
  return rule.optionalOldSelf === true || !isTransitionRule(rule);
}

function normalizeToken(token: string): string {
  const [, prefix = '', quote, body = ''] = /^([bBrR]{0,2})("""|'''|"|')([^]*)\2$/.exec(token) ?? [];
  if (quote === undefined) return token;
  const escaped = /r/i.test(prefix) ? body.replaceAll('\\', '\\\\') : body;
  const requoted = escaped.replace(/\\[^]|["\n]/g, (piece) => {
    if (piece === "\\'") return "'";
    return piece.length === 1 ? JSON.stringify(piece).slice(1, -1) : piece;
  });
  return `${/b/i.test(prefix) ? 'b' : ''}"${requoted}"`;
}

/** Equal for rules that differ only in whitespace, comments or quote style. */
export function normalizeRuleText(text: string): string {
  return tokenize(text).map(normalizeToken).join(' ');
}
