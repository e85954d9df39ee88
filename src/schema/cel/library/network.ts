import { formatAddress, parseAddress, parsePrefix, type Address, type Prefix } from '../../formats/ip.ts';
import { cut, isRequestUri, parseUrl, unescapeUrl } from '../../formats/url.ts';
import { fail, parsedOnce, spend } from '../evaluation.ts';
import { Box, ValueList, ValueMap } from '../values.ts';
import { overload, type Overload } from './overload.ts';

function contains(prefix: Prefix, address: Address): boolean {
  spend(8);
  const hostBits = BigInt(prefix.bits - prefix.length);
  return prefix.bits === address.bits && prefix.value >> hostBits === address.value >> hostBits;
}

function within(...ranges: string[]): (address: Address) => boolean {
  const prefixes = ranges.map((range) => parsePrefix(range) as Prefix);
  return (address) => prefixes.some((prefix) => contains(prefix, address));
}

const isMappedV4 = within('::ffff:0:0/96');
const isUnspecified = within('0.0.0.0/32', '::/128');
const isLoopback = within('127.0.0.0/8', '::1/128');
const isLinkLocalUnicast = within('169.254.0.0/16', 'fe80::/10');
const isMulticastOrBroadcast = within('224.0.0.0/4', 'ff00::/8', '255.255.255.255/32');

const ADDRESS_CLASSES: Record<string, (address: Address) => boolean> = {
  isUnspecified,
  isLoopback,
  isLinkLocalUnicast,
  isLinkLocalMulticast: ({ bits, value }) =>
    bits === 32 ? value >> 8n === 0xe00000n : ((value >> 112n) & 0xff0fn) === 0xff02n,
  isGlobalUnicast: (address) =>
    ![isUnspecified, isLoopback, isLinkLocalUnicast, isMulticastOrBroadcast].some((test) => test(address)),
};

function addressText(address: Address): string {
  spend(address.bits * 2);
  return formatAddress(address);
}

function ip(address: Address): Box<'ip'> {
  spend(15);
  return new Box('ip', address, `${address.bits}:${address.value}`);
}

function cidr(prefix: Prefix): Box<'cidr'> {
  spend(15);
  return new Box('cidr', prefix, `${prefix.bits}:${prefix.value}/${prefix.length}`);
}

const toIp = parsedOnce((text) => {
  const address = parseAddress(text);
  return address && !isMappedV4(address) ? ip(address) : undefined;
});

const toCidr = parsedOnce((text) => {
  const prefix = parsePrefix(text);
  return prefix && !isMappedV4(prefix) ? cidr(prefix) : undefined;
});

function containsCidr({ value: outer }: Box<'cidr'>, { value: inner }: Box<'cidr'>): boolean {
  return outer.length <= inner.length && contains(outer, inner);
}

function masked({ value: prefix }: Box<'cidr'>): Box<'cidr'> {
  const hostBits = BigInt(prefix.bits - prefix.length);
  return cidr({ ...prefix, value: (prefix.value >> hostBits) << hostBits });
}

const toUrl = parsedOnce((text) => {
  // URLs compare by their printed form, which is the text itself when nothing in it needs rewriting.
  const isPlain = /^(?:[a-z]+:)?\/[\w./:?&=~-]*$/.test(text);
  return new Box('url', parseUrl(text) ?? fail(), isPlain ? text : undefined);
});

const splitHost = parsedOnce((host) => {
  const [suffix = '', port = ''] = /:(\d*)$/.exec(host) ?? [];
  const name = host.slice(0, host.length - suffix.length);
  return { port, name: name.startsWith('[') && name.endsWith(']') ? name.slice(1, -1) : name };
}, 20);

/** A path that is validly escaped stays as written; any other is escaped afresh. */
const escapedPath = parsedOnce(
  (path) => {
    if (/^[\w\-.~!$&'()*+,;=:@[\]%/]*$/.test(path)) return path;
    const escape = (hex: string): string => {
      const character = String.fromCharCode(parseInt(hex, 16));
      return /[\w\-.~$&+,/:;=@]/.test(character) ? character : `%${hex.toUpperCase()}`;
    };
    return path.replace(/%(..)|[^%]+/g, (run, hex?: string) =>
      (hex ?? Buffer.from(run).toString('hex')).replace(/../g, escape),
    );
  },
  50,
  30,
);

const queryMap = parsedOnce(
  (query) => {
    const values = new Map<string, string[]>();
    for (const pair of query.split('&')) {
      const [key, value] = cut(pair.replaceAll('+', ' '), '=').map(unescapeUrl);
      if (pair === '' || pair.includes(';') || key === undefined || value === undefined) continue;
      if (!values.has(key)) values.set(key, []);
      values.get(key)?.push(value);
    }
    const map = new ValueMap();
    for (const [key, list] of values) map.set(key, new ValueList(list));
    return map;
  },
  50,
  30,
);

export const NETWORK: Overload[] = [
  overload('isIP', ['string'], (text) => toIp(text) !== undefined),
  overload('ip', ['string'], (text) => toIp(text) ?? fail()),
  overload('ip.isCanonical', ['string'], (text) => addressText((toIp(text) ?? fail()).value) === text),
  overload('string', ['ip'], ({ value }) => addressText(value)),
  overload('.family', ['ip'], ({ value }) => (value.bits === 32 ? 4n : 6n)),
  ...Object.entries(ADDRESS_CLASSES).map(([name, test]) =>
    overload(`.${name}`, ['ip'], ({ value }) => test(value)),
  ),

  overload('isCIDR', ['string'], (text) => toCidr(text) !== undefined),
  overload('cidr', ['string'], (text) => toCidr(text) ?? fail()),
  overload('string', ['cidr'], ({ value }) => `${addressText(value)}/${value.length}`),
  overload('.containsIP', ['cidr', 'ip'], (range, address) => contains(range.value, address.value)),
  overload('.containsIP', ['cidr', 'string'], (range, text) =>
    contains(range.value, (toIp(text) ?? fail()).value),
  ),
  overload('.containsCIDR', ['cidr', 'cidr'], containsCidr),
  overload('.containsCIDR', ['cidr', 'string'], (range, text) => containsCidr(range, toCidr(text) ?? fail())),
  overload('.ip', ['cidr'], ({ value }) => ip(value)),
  overload('.masked', ['cidr'], masked),
  overload('.prefixLength', ['cidr'], ({ value }) => BigInt(value.length)),

  overload('isURL', ['string'], parsedOnce(isRequestUri)),
  overload('url', ['string'], toUrl),
  overload('.getScheme', ['url'], ({ value }) => value.scheme),
  overload('.getHost', ['url'], ({ value }) => value.host),
  overload('.getHostname', ['url'], ({ value }) => splitHost(value.host).name),
  overload('.getPort', ['url'], ({ value }) => splitHost(value.host).port),
  overload('.getEscapedPath', ['url'], ({ value }) => escapedPath(value.path)),
  overload('.getQuery', ['url'], ({ value }) => queryMap(value.query)),
];
