import { afterAll, beforeAll, expect, test } from 'vitest';
import { stringFormat } from '../../src/schema/formats.ts';
import { startControlPlane, type ControlPlane } from '../harness/index.ts';
import { ADDRESSES, differsBefore34, DURATIONS, NAMES, PREFIXES, TIMES, URLS, words } from './cel-cases.ts';
import { serverMinor, specJudge, type SpecJudge } from './spec-judge.ts';

const UUIDS = words`
  123e4567-e89b-12d3-a456-426614174000 123E4567E89B32D3C456426614174000 123e4567-e89b-42d3-a456-426614174000
  123e4567-e89b-42d3-c456-426614174000 123e4567e89b-52d3-B456426614174000 123e4567-e89b-52d3-a456-42661417400
  {123e4567-e89b-12d3-a456-426614174000} 123e4567--e89b-12d3-a456-426614174000`;
const ISBNS = [
  '0321751043',
  '0321751044',
  '0-8044-2957-X',
  '080442957x',
  '978-0321751041',
  '978 0321751042',
  '978\t0321751041',
];

const VALUES: Record<string, string[]> = {
  bsonobjectid: words`507f1f77bcf86cd799439011 507F1F77BCF86CD799439011 507f1f77bcf86cd79943901 507f1f77bcf86cd79943901g`,
  byte: words`aGk= aGk aA== aA= a=== ==== +/+/ -_-_ aGk=aGk= aGl=`.concat('aGk=\n', 'aG\nk='),
  cidr: PREFIXES,
  creditcard: [
    '4111111111111111',
    '4111-1111 1111x1111',
    '4111111111111112',
    '378282246310005',
    '5555555555554444',
    '6011111111111117',
    '30569309025904',
    '3530111333300000',
    '2223003122003222',
    '4222222222222',
  ],
  date: words`2024-02-29 2023-02-29 1900-02-29 2024-04-31 2024-00-01 2024-01-00 2024-01-32 2024-1-1 0000-01-01 +024-01-01 12024-01-01 2024-01-01Z`,
  'date-time': TIMES,
  datetime: TIMES,
  duration: DURATIONS,
  email: [
    ...words`a@example.com a@b a.b+c@d.e .a@b a.@b a..b@c a@b. a@.b a@ @b a a@b@c é@é.com <a@b> <a@b a@b> <> "a@b"@c ""@b "a\"b"@c "a@b a,b@c
      a@b,c@d a@[1.2.3.4] a@[::1] a@[IPv6:::1] a@[x] a@b(c) a@b(c (c)a@b a@b(c(d))(e) a(c)@b g:a@b; g:a@b,c@d; g:; g:a@b a\b@c a@b_!c`,
    'Al <a@b>',
    '"Al, B" <a@b>',
    'Al, B <a@b>',
    'A. B. <a@b>',
    'Al (c) <a@b>',
    'Al (c <a@b>',
    'Al <a@b> (c)',
    'Al <a@b> x',
    'Al a@b',
    'a@b <a@b>',
    '"" <a@b>',
    ' a@b ',
    'a @b',
    'a@ b',
    '< a@b>',
    '<a@b >',
    'a@b\n',
    '"a b"@c',
    'g: Al <a@b> ;',
    '=?utf-8?q?Al?= <a@b>',
    '=?koi8-r?q?Al?= <a@b>',
  ],
  hexcolor: words`#fff FFF #A1B2C3 #ffff #ggg ##fff`,
  hostname: [
    ...NAMES,
    ...words`example.com ab-c a-bc ab-c.com a.c0m a.c 1.2.3.4 example.com. bücher.de a+b.com €.com *.example.com -a.com a-.com xn--a.xn--b`,
    `${'é'.repeat(32)}.com`,
    `${'a.'.repeat(126)}com`,
    `${'a.'.repeat(127)}com`,
  ],
  ipv4: ADDRESSES,
  ipv6: ADDRESSES,
  isbn: ISBNS,
  isbn10: ISBNS,
  isbn13: ISBNS,
  'k8s-long-name': NAMES,
  'k8s-short-name': NAMES,
  mac: words`00:1a:2B:3c:4d:5e 00-1a-2b-3c-4d-5e 00:1a-2b:3c:4d:5e 001a.2b3c.4d5e 001a.2b3c.4d5e.6f70 00:1a:2b:3c:4d 00:1a:2b:3c:4d:5e:6f 00:1a:2b:3c:4d:5e:6f:70 0:1a:2b:3c:4d:5e 00:1a:2b:3c:4d:5g`.concat(
    `${'00:'.repeat(19)}00`,
  ),
  rgbcolor: [
    'rgb(0,128,255)',
    'rgb( 1 , 2 ,\t3 )',
    'rgb(256,0,0)',
    'rgb(01,0,0)',
    'RGB(0,0,0)',
    'rgb(0,0)',
    'rgb(0,0,\u00a00)',
  ],
  ssn: ['123-45-6789', '123 45-6789', '123456789', '123-456789', '123-45-678a'],
  uri: URLS,
  uuid: UUIDS,
  uuid3: UUIDS,
  uuid4: UUIDS,
  uuid5: UUIDS,
};
const IGNORED = ['password', 'url', 'time', 'uri-reference', 'int32', 'UUID', 'date_time'];

let plane: ControlPlane;
let judge: SpecJudge;
let minor: number;
beforeAll(async () => {
  plane = await startControlPlane();
  minor = await serverMinor(plane);
  const formats = [...Object.keys(VALUES), ...IGNORED];
  judge = await specJudge(
    plane,
    Object.fromEntries(formats.map((format) => [format, { type: 'string', format }])),
  );
});
afterAll(() => plane?.stop());

test.for(Object.keys(VALUES))(
  '%s accepts the strings that the API server accepts',
  async (format, { skip }) => {
    // 1.34 knows these two names, but applies the formats of the version before it.
    skip(format.startsWith('k8s-') && minor < 35);
    const values = [...VALUES[format]!, ''].filter((value) => minor >= 34 || !differsBefore34(value));
    const accepted: string[] = [];
    for (const value of values) if ((await judge({ [format]: value })).length === 0) accepted.push(value);

    expect(accepted.length).toBeGreaterThan(0);
    expect(accepted.length).toBeLessThan(values.length);
    expect(values.filter(stringFormat(format)!)).toEqual(accepted);
  },
);

test.each(IGNORED)('%s checks nothing', async (format) => {
  expect(await judge({ [format]: '? \n' })).toEqual([]);
  expect(stringFormat(format)).toBeUndefined();
});
