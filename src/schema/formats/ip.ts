export interface Address {
  /** 32 for IPv4, 128 for IPv6. */
  bits: number;
  value: bigint;
}

export interface Prefix extends Address {
  length: number;
}

/** `sloppy` admits leading zeros, as the `ipv4` and `cidr` formats still do. */
type Strictness = 'strict' | 'sloppy';

const DECIMAL = { strict: /^(?:0|[1-9]\d{0,2})$/, sloppy: /^0*\d{1,3}$/ };
const GROUP = { strict: /^[\da-f]{1,4}$/i, sloppy: /^0*[\da-f]{1,4}$/i };

function parseV4(text: string, strictness: Strictness): number | undefined {
  const parts = text.split('.', 5);
  if (parts.length !== 4 || !parts.every((part) => DECIMAL[strictness].test(part) && Number(part) < 256)) {
    return undefined;
  }
  return parts.reduce((sum, part) => sum * 256 + Number(part), 0);
}

function parseV6(text: string, strictness: Strictness): bigint | undefined {
  if (text.includes('.')) {
    const start = text.lastIndexOf(':') + 1;
    const v4 = parseV4(text.slice(start), strictness);
    if (v4 === undefined) return undefined;
    text = `${text.slice(0, start)}${(v4 >>> 16).toString(16)}:${(v4 & 0xffff).toString(16)}`;
  }
  const [head = [], tail, extra] = text.split('::', 3).map((half) => (half ? half.split(':', 9) : []));
  const missing = 8 - head.length - (tail?.length ?? 0);
  if (extra || (tail ? missing < 1 : missing !== 0)) return undefined;
  const groups = [...head, ...Array<string>(missing).fill('0'), ...(tail ?? [])];
  if (!groups.every((group) => GROUP[strictness].test(group))) return undefined;
  return groups.reduce((sum, group) => (sum << 16n) | BigInt(parseInt(group, 16)), 0n);
}

export function parseAddress(text: string, strictness: Strictness = 'strict'): Address | undefined {
  const isV6 = text.includes(':');
  const value = isV6 ? parseV6(text, strictness) : parseV4(text, strictness);
  return value === undefined ? undefined : { bits: isV6 ? 128 : 32, value: BigInt(value) };
}

export function parsePrefix(text: string, strictness: Strictness = 'strict'): Prefix | undefined {
  const [host = '', length = '', extra] = text.split('/', 3);
  const address = parseAddress(host, strictness);
  if (!address || extra !== undefined || !DECIMAL[strictness].test(length)) return undefined;
  return Number(length) <= address.bits ? { ...address, length: Number(length) } : undefined;
}

/** The canonical text of RFC 5952: lower case, with the first longest run of zero groups left out. */
export function formatAddress({ bits, value }: Address): string {
  if (bits === 32) return [24n, 16n, 8n, 0n].map((shift) => (value >> shift) & 255n).join('.');
  const groups = Array.from({ length: 8 }, (_, i) =>
    ((value >> BigInt(112 - 16 * i)) & 0xffffn).toString(16),
  );
  const padded = `:${groups.join(':')}:`;
  for (let run = 8; run >= 2; run--) {
    const zeros = `:${'0:'.repeat(run)}`;
    const at = padded.indexOf(zeros);
    if (at >= 0) return `${padded.slice(1, at)}::${padded.slice(at + zeros.length, -1)}`;
  }
  return groups.join(':');
}
