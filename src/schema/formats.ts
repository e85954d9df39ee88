import { isCreditCard, isIsbn10, isIsbn13 } from './formats/checksums.ts';
import { isEmail } from './formats/email.ts';
import { parseAddress, parsePrefix } from './formats/ip.ts';
import { isDnsLabel, isDnsSubdomain, isHostname } from './formats/names.ts';
import { isDateTime, parseDate, parseDuration } from './formats/time.ts';
import { isRequestUri } from './formats/url.ts';

type Check = (text: string) => boolean;

function matching(pattern: RegExp): Check {
  return (text) => pattern.test(text);
}

function uuid(version: string, variant: string): Check {
  const groups = ['x{8}', 'x{4}', `${version}x{3}`, `${variant}x{3}`, 'x{12}'];
  return matching(new RegExp(`^${groups.join('-?').replaceAll('x', '[\\da-f]')}$`, 'i'));
}

function isMac(text: string): boolean {
  return (
    text.length < 60 &&
    /^(?:[\da-f]{2}([:-])(?:[\da-f]{2}\1)+[\da-f]{2}|[\da-f]{4}(?:\.[\da-f]{4})+)$/i.test(text) &&
    [12, 16, 40].includes(text.replace(/[-:.]/g, '').length)
  );
}

const CHANNEL = '[\\t\\n\\f\\r ]*(?:[1-9]?\\d|1\\d\\d|2[0-4]\\d|25[0-5])[\\t\\n\\f\\r ]*';

const FORMATS = new Map<string, Check>([
  ['bsonobjectid', matching(/^[\da-f]{24}$/i)],
  ['byte', (text) => text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text)],
  ['cidr', (text) => parsePrefix(text, 'sloppy') !== undefined],
  ['creditcard', isCreditCard],
  ['date', (text) => parseDate(text) !== undefined],
  ['datetime', isDateTime],
  ['duration', (text) => parseDuration(text) !== undefined],
  ['email', isEmail],
  ['hexcolor', matching(/^#?(?:[\da-f]{3}){1,2}$/i)],
  ['hostname', isHostname],
  ['ipv4', (text) => text.includes('.') && parseAddress(text, 'sloppy') !== undefined],
  ['ipv6', (text) => parseAddress(text)?.bits === 128],
  ['isbn', (text) => isIsbn10(text) || isIsbn13(text)],
  ['isbn10', isIsbn10],
  ['isbn13', isIsbn13],
  // These two are enforced from Kubernetes 1.35.
  ['k8slongname', isDnsSubdomain],
  ['k8sshortname', isDnsLabel],
  ['mac', isMac],
  ['rgbcolor', matching(new RegExp(`^rgb\\(${CHANNEL},${CHANNEL},${CHANNEL}\\)$`))],
  ['ssn', matching(/^\d{3}[- ]\d\d[- ]\d{4}$/)],
  ['uri', isRequestUri],
  ['uuid', uuid('x', 'x')],
  ['uuid3', uuid('3', 'x')],
  ['uuid4', uuid('4', '[89ab]')],
  ['uuid5', uuid('5', '[89ab]')],
]);

/** The API server's check for a string `format`; undefined where it accepts every string. */
export function stringFormat(name: string): ((text: string) => boolean) | undefined {
  return FORMATS.get(name.replaceAll('-', ''));
}
