import { BlockList, isIP } from 'node:net';

export type Environment = Readonly<Record<string, string | undefined>>;

/** The proxy that kubectl would use to reach this server. Go's rules differ from curl's and npm's. */
export function proxyFor(server: string, environment: Environment): string | undefined {
  const read = (name: string): string => environment[name] || environment[name.toLowerCase()] || '';
  const url = new URL(server);
  const isSecure = url.protocol === 'https:';
  const proxy = read(isSecure ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  if (!proxy) return undefined;

  const host = withoutBrackets(url.hostname);
  const port = url.port || (isSecure ? '443' : '80');
  const exempt = ['127.0.0.0/8', '::1', ...read('NO_PROXY').toLowerCase().split(',')];
  if (host === 'localhost' || exempt.some((entry) => covers(entry.trim(), host, port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** An entry of NO_PROXY is `*`, an address range, or an address or domain with an optional port. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return isInRange(host, network, Number(bits));

  const [, named = entry, onlyPort = port] = /^(\[.+\]|[^:]+):(\d+)$/.exec(entry) ?? [];
  const name = withoutBrackets(named).replace(/^\*\./, '.');
  if (!name || onlyPort !== port) return false;
  if (isIP(name) || isIP(host)) return isInRange(host, name);
  return name.startsWith('.') ? host.endsWith(name) : host === name || host.endsWith(`.${name}`);
}

function isInRange(address: string, network: string, bits?: number): boolean {
  const version = isIP(network);
  const [family, width] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (version === 0 || isIP(address) !== version || (bits ?? 0) > width) return false;
  const range = new BlockList();
  range.addSubnet(network, bits ?? width, family);
  return range.check(address, family);
}

function withoutBrackets(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}
