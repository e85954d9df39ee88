const TOKEN = new RegExp(
  [
    /\/\/[^\n]*/,
    // Raw strings, where a backslash escapes nothing, and then the others.
    /(?:[bB]?[rR]|[rR][bB])(?:"""[^]*?"""|'''[^]*?'''|"[^"]*"|'[^']*')/,
    /[bB]?(?:"""(?:\\[^]|[^\\])*?"""|'''(?:\\[^]|[^\\])*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')/,
    // An unclosed string takes the rest, so that it is scanned only once.
    /["'][^]*/,
    /0x[\da-fA-F]+[uU]?|(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?[uU]?/,
    /\w+|&&|\|\||[<>=!]=|\S/,
  ]
    .map((part) => part.source)
    .join('|'),
  'g',
);

/** Splits a rule into CEL's tokens, without spaces and comments. */
export function tokenize(text: string): string[] {
  return (text.match(TOKEN) ?? []).filter((token) => !token.startsWith('//'));
}

/** Whether the token at `index` names a field or method, as in `a.name` or `a.?name`. */
export function isSelector(tokens: readonly string[], index: number): boolean {
  return tokens[index - 1] === '.' || (tokens[index - 1] === '?' && tokens[index - 2] === '.');
}
