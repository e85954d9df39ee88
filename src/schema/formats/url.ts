import { parseAddress } from './ip.ts';

// Go's net/url, which accepts and splits URLs differently from the WHATWG URL class.

export interface Url {
  scheme: string;
  /** Unescaped, with the port. */
  host: string;
  /** As written. */
  path: string;
  query: string;
}

// oxlint-disable-next-line no-control-regex
const CONTROL = /[\x00-\x1f\x7f]/;
const BAD_ESCAPE = /%(?![\da-f]{2})/i;
const BAD_USER = /[^\w\-.:~!$&'()*+,;=%@]/;
const BAD_HOST_CHARACTER = /[^\w\-.~!$&'()*+,;=:[\]<>"%\u0080-\uffff]/;
const ESCAPED_ASCII = /%(?!25)[0-7]/;

export function cut(text: string, separator: string): [string, string] {
  const at = text.indexOf(separator);
  return at < 0 ? [text, ''] : [text.slice(0, at), text.slice(at + separator.length)];
}

/** Undefined when an escape is malformed. */
export function unescapeUrl(text: string): string | undefined {
  if (BAD_ESCAPE.test(text)) return undefined;
  return text.replace(/(?:%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}

function parseHost(host: string): string | undefined {
  if (BAD_HOST_CHARACTER.test(host)) return undefined;
  const open = host.lastIndexOf('[');
  if (open < 0) {
    const colon = host.lastIndexOf(':');
    if (ESCAPED_ASCII.test(host) || (colon >= 0 && /\D/.test(host.slice(colon + 1)))) return undefined;
    return unescapeUrl(host);
  }
  const [, inside = ''] = /^\[(.*)\](?::\d*)?$/s.exec(host.slice(open)) ?? [];
  if (parseAddress(cut(inside, '%25')[0])?.bits !== 128 || inside.endsWith('%25')) return undefined;
  return unescapeUrl(host.slice(open));
}

function parseAuthority(authority: string): string | undefined {
  const at = authority.lastIndexOf('@');
  const user = authority.slice(0, at + 1);
  return BAD_USER.test(user) || BAD_ESCAPE.test(user) ? undefined : parseHost(authority.slice(at + 1));
}

function parse(text: string, isRequest: boolean): Url | undefined {
  if (CONTROL.test(text)) return undefined;
  const schemePart = /^[a-z][a-z\d+.-]*:/i.exec(text)?.[0] ?? '';
  const scheme = schemePart.slice(0, -1).toLowerCase();
  const [rest, query] = cut(text.slice(schemePart.length), '?');
  if (text === '*') return { scheme, host: '', path: text, query };
  if (!rest.startsWith('/')) return scheme ? { scheme, host: '', path: '', query } : undefined;
  const hasAuthority = rest.startsWith('//') && (scheme !== '' || (!isRequest && !rest.startsWith('///')));
  const authority = hasAuthority ? cut(rest.slice(2), '/')[0] : '';
  const host = parseAuthority(authority);
  const path = hasAuthority ? rest.slice(2 + authority.length) : rest;
  return host === undefined || BAD_ESCAPE.test(path) ? undefined : { scheme, host, path, query };
}

/** Whether `ParseRequestURI` accepts it: an absolute URL or an absolute path. */
export function isRequestUri(text: string): boolean {
  return parse(text, true) !== undefined;
}

/** Parses a request URI again as a general URL, which sets the fragment apart. */
export function parseUrl(text: string): Url | undefined {
  const [rest, fragment] = cut(text, '#');
  return isRequestUri(text) && !BAD_ESCAPE.test(fragment) ? parse(rest, false) : undefined;
}
