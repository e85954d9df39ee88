import { stringFormat } from '../../formats.ts';
import { isDnsLabel, isDnsSubdomain } from '../../formats/names.ts';
import { parsedOnce } from '../evaluation.ts';
import { Box, optional } from '../values.ts';
import { overload, type Overload } from './overload.ts';

type Check = (text: string) => boolean;

function isDns1035Label(text: string): boolean {
  return /^[a-z]/.test(text) && isDnsLabel(text);
}

function isLabelName(text: string): boolean {
  return text.length <= 63 && /^[a-z\d](?:[\w.-]*[a-z\d])?$/i.test(text);
}

function isQualifiedName(text: string): boolean {
  const slash = text.indexOf('/');
  return (slash < 0 || isDnsSubdomain(text.slice(0, slash))) && isLabelName(text.slice(slash + 1));
}

/** A prefix may end in a dash. Kubernetes checks it with its last two characters replaced by a letter. */
function asPrefix(check: Check): Check {
  return (text) => check(text.length > 1 && text.endsWith('-') ? `${text.slice(0, -2)}a` : text);
}

const CHECKS: [string, Check][] = [
  ['dns1123Label', isDnsLabel],
  ['dns1123Subdomain', isDnsSubdomain],
  ['dns1035Label', isDns1035Label],
  ['dns1123LabelPrefix', asPrefix(isDnsLabel)],
  ['dns1123SubdomainPrefix', asPrefix(isDnsSubdomain)],
  ['dns1035LabelPrefix', asPrefix(isDns1035Label)],
  ['qualifiedName', isQualifiedName],
  ['labelValue', (text) => text === '' || isLabelName(text)],
  ...['uri', 'uuid', 'byte', 'date', 'datetime'].map((name): [string, Check] => [
    name,
    stringFormat(name) as Check,
  ]),
];

const FORMATS = new Map(CHECKS.map(([name, check]) => [name, new Box('format', parsedOnce(check), name)]));

/** The wording of the complaints changes between Kubernetes versions. */
const COMPLAINTS = new Box('unreadable', undefined);

export const FORMAT: Overload[] = [
  ...Array.from(FORMATS, ([name, format]) => overload(`format.${name}`, [], () => format)),
  overload('format.named', ['string'], (name) => optional(FORMATS.get(name))),
  overload('.validate', ['format', 'string'], (format, text) =>
    optional(format.value(text) ? undefined : COMPLAINTS),
  ),
];
