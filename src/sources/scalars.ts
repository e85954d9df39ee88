import { CORE_SCHEMA, FAILSAFE_SCHEMA, type Schema, Type } from 'js-yaml';

const TAG = 'tag:yaml.org,2002:';

function scalar(name: string, pattern: RegExp, construct: (text: string) => unknown): Type {
  return new Type(TAG + name, {
    kind: 'scalar',
    resolve: (text: string | null) => pattern.test(text ?? ''),
    construct,
  });
}

/** Go reads `0755`, `0o755`, `0xFF`, `0b11` and `1_000` as integers, and `1:30` as a string. */
function goInteger(text: string): number | bigint {
  const digits = text.replace(/^[+-]|_/g, '').replace(/^0([0-7]+)$/, '0o$1');
  const sign = text.startsWith('-') ? -1 : 1;
  const size = Number(digits);
  if (Number.isSafeInteger(size) || size > 2 ** 63) return size * sign;
  // Kubernetes keeps what fits in 64 bits exact, and makes a float of the rest.
  const exact = BigInt(digits) * BigInt(sign);
  return BigInt.asIntN(64, exact) === exact ? exact : size * sign;
}

const merge = scalar('merge', /^<<$/, (text) => text);

/** Go passes over a tag that it does not know. */
const anyTag = (['scalar', 'sequence', 'mapping'] as const).map(
  (kind) => new Type('', { kind, multi: true }),
);

/** As kubectl reads YAML: `yes` and `off` are booleans, dates and `=` are strings, and long integers are bigints. */
export const KUBECTL_YAML: Schema = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', /^(?:~|null|Null|NULL|)$/, () => null),
    scalar(
      'bool',
      /^(?:[yYnN]|[yY]es|YES|[nN]o|NO|[tT]rue|TRUE|[fF]alse|FALSE|[oO]n|ON|[oO]ff|OFF)$/,
      (text) => /^(?:[yt]|on)/i.test(text),
    ),
    scalar('int', /^[+-]?(?:0x[\da-f][\da-f_]*|0o[0-7][0-7_]*|0b[01][01_]*|\d[\d_]*)$/i, goInteger),
    scalar('float', /^[+-]?(?:\.\d+|\d[\d_]*(?:\.[\d_]*)?)(?:e[+-]?\d+)?$/i, (text) =>
      Number(text.replaceAll('_', '')),
    ),
    merge,
  ],
  explicit: [
    scalar('binary', /^[\w+/=\s]*$/, (text) => Buffer.from(text ?? '', 'base64').toString()),
    ...anyTag,
  ],
});

/** YAML 1.2, in which `off` is a word, with merges. */
export const POLICY_YAML: Schema = CORE_SCHEMA.extend({ implicit: [merge] });
