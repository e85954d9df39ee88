import { RE2JS } from 're2js';

/** An unanchored search with Go's RE2 syntax, in linear time. Throws on an invalid pattern. */
export function compileRegex(pattern: string): { test(text: string): boolean } {
  const compiled = RE2JS.compile(pattern);
  return { test: (text) => compiled.test(text) };
}
