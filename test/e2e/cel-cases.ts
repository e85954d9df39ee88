// Expressions and values on which crd-guard must agree with the API server. Every expression of a case runs on
// every value. The API server supplies the answers, so none are written here.

export interface CelCase {
  name: string;
  /** The first Kubernetes 1.x that takes these expressions in a new CRD. */
  since?: number;
  schema: any;
  expressions: string[];
  values: unknown[];
  /** Lets crd-guard answer `unknown`. It still may not contradict the API server. */
  mayBeUnknown?: boolean;
}

const text = { type: 'string', maxLength: 300 };
const short = { type: 'string', maxLength: 20 };
const integer = { type: 'integer' };
const number = { type: 'number' };
const intOrString = { 'x-kubernetes-int-or-string': true, maxLength: 20 };
const formatted = (format) => ({ ...text, format });
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });
const list = (items, more = {}) => ({ type: 'array', maxItems: 8, items, ...more });
const map = (additionalProperties) => ({ type: 'object', maxProperties: 8, additionalProperties });
const pair = (schema) => object({ a: schema, b: schema });
const pairsOf = (...values) => values.flatMap((a) => values.map((b) => ({ a, b })));
const lines = (source: TemplateStringsArray) => source.raw[0]!.trim().split(/\s*\n\s*/);
export const words = (source: TemplateStringsArray) => source.raw[0]!.trim().split(/\s+/);
const calls = (receiver, methods) => methods.map((method) => `${receiver}.${method}()`);
const ORDERINGS = ['==', '!=', '<', '<=', '>', '>='].map((operator) => `self.a ${operator} self.b`);
const setOf = (items) => list(items, { 'x-kubernetes-list-type': 'set' });
const keyedBy = (key) =>
  list(object({ [key]: short, size: integer }, { required: [key] }), {
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': [key],
  });

/** Go's parsers have changed on these strings, and crd-guard reads them as 1.34 does. */
export const differsBefore34 = (value: unknown) => /\+99:99|a@\[|00001::/.test(JSON.stringify(value));

export const ADDRESSES = words`
  1.2.3.4 0.0.0.0 255.255.255.255 256.1.1.1 01.2.3.4 0001.2.3.4 1.2.3 1.2.3.4.5 1.2.3. 127.0.0.1 169.254.1.1 224.0.0.1
  224.0.1.1 10.0.0.7 :: ::1 1:: ::: 1::2::3 fe80::1 fe80::1%eth0 ff02::1 ff12::1 ff05::1 2001:db8::1 2001:DB8::1
  2001:db8:0:0:1:0:0:1 2001:0:0:1:0:0:0:1 1:0:3:4:5:6:7:8 1:2:3:4:5:6:7:8 1:2:3:4:5:6:7:: ::2:3:4:5:6:7:8
  1:2:3:4::5:6:7:8 1:2:3:4:5:6:7 1:2:3:4:5:6:7:8:9 00001::1 12345::1 :1 1: ::ffff:1.2.3.4 ::ffff:102:304 ::1.2.3.4
  ::01.2.3.4 1:2:3:4:5:6:1.2.3.4 1:2:3:4:5:1.2.3.4 1.2.3.4:: [::1] g::1 -1.2.3.4 1.2.3.+4 1e1.2.3.4`.concat(
  '',
  ' 1.2.3.4',
  '1.2.3.4\n',
);

export const PREFIXES = words`
  10.0.0.0/8 10.0.0.1/8 10.1.0.0/16 0.0.0.0/0 10.0.0.7/32 10.0.0.0/33 10.0.0.0/08 010.0.0.0/8 10.0.0.0/ 10.0.0.0
  10.0.0.0/+8 10.0.0.0/8/8 ::/0 2001:db8::/32 2001:db8::1/128 ::1/129 ::ffff:1.2.3.4/120 fe80::%a/64 00001::/64 /8`.concat(
  '',
);

export const URLS = words`
  https://example.com https://example.com/ HTTP://Example.com:8080/a/b?x=1&x=2&y=#top https://user:pw@example.com:/p
  https://a@b@example.com https://us^er@example.com https://u%zz@example.com /path //host/path ///path relative ../up *
  mailto:a@example.com a:b :x 1a:b a+b-c.d://h http: http:/p http:// http:///p http://:80 http://h:8a http://h:1:2
  http://[::1] http://[::1]:80/p http://[::1 http://[::1]x http://[fe80::1%25en0]/ http://h%41 http://h%25 http://h%c3%a9
  http://hé/é http://h/%zz http://h/%2F%41 http://h/%2f| http://h/a'(b)* http://h/{a}!' http://h?x=%zz&y=a+b%20c
  http://h?x=1;y=2&x=3 http://h? http://h#f http://h/#%zz http://h?a#%zz http://h_h http://h^h http://h<h> http://h\h ?x=1 #f`.concat(
  '',
  'http://h/a b',
  'http://h h',
  ' http://h',
  'http://h/\n',
  'http://h/?x=a b',
);

export const DURATIONS = words`
  0 +0 -0 00 1 1s -1.5h +3m 1h30m10s .5s 5.s .s 1ns 1us 1µs 1μs 1500ms 1.000000001s 0.1h 1d 2w 1S 1hour 3days 1hr 1wk 1hrs P1D PT1H30M
  1y 1h1y 1.5d -1d s 2562047h 2562048h 9223372036854775807ns 99999999999999999999s 1millisecond 1month 1mins abc5sec`.concat(
  '',
  '22 ns',
  '1 h 2 m',
  ' 1s',
);

export const TIMES = words`
  2024-02-29T23:59:59Z 2023-02-29T00:00:00Z 2024-01-01T00:00:00.123456789Z 2024-01-01T00:00:00.1234567891Z
  2024-01-01T00:30:00+02:00 2024-07-01T12:00:00.5-07:30 2024-01-01t00:00:00z 2024-01-01T00:00:00 2024-01-01T24:00:00Z
  2024-01-01T00:00:60Z 2024-01-01T00:00:00,5Z 2024-01-01T00:00:00x5Z 2024-01-01T00:00:00.Z 2024-01-01T00:00:00+24:00
  2024-01-01T00:00:00+99:99 2024-01-01T00:00:00+0200 2024-01-01T00:00:00Ztail 2024-01-01T1:00:00Z 1969-12-31T23:59:59.25Z
  0001-01-01T00:00:00Z 0000-01-01T00:00:00Z 9999-12-31T23:59:59Z 2024-13-01T00:00:00Z 2024-01-01`.concat(
  '',
  '2024-01-01 00:00:00Z',
);

export const NAMES =
  words`a A a-b a- -a a-- a_- a.b a..b a.b- 1a a_b a/b a.b/C_d A/b /b a/ a/b/c . - é`.concat(
    '',
    'a'.repeat(63),
    'a'.repeat(64),
    `${'a'.repeat(63)}-`,
    `${'a'.repeat(126)}.${'b'.repeat(126)}`,
    'a'.repeat(254),
  );

const CALENDAR = words`getFullYear getMonth getDate getDayOfMonth getDayOfWeek getDayOfYear getHours getMinutes getSeconds getMilliseconds`;

export const CEL_CASES: CelCase[] = [
  {
    name: 'integers',
    schema: pair(integer),
    expressions: [
      ...ORDERINGS,
      ...lines`
      self.a + self.b
      self.a - -self.b
      self.a / self.b
      self.a % self.b
      self.a * self.b * 4611686018427387904
      -9223372036854775808 / self.a
      -9223372036854775808 % self.a
      uint(self.a) - uint(self.b)
      uint(self.a) * 0x10u
      double(self.a) / 2.0
      self.a < 2.5 && 1u <= self.b
      self.a in [1, 7]
      self.a > 0 ? self.b : 1 / self.b
      type(self.a) == int
      {1: 'one', 7: 'seven'}[self.a]
      ['x', 'y'][self.a]`,
    ],
    values: [...pairsOf(0, 1, -1, 7, -3), {}],
  },
  {
    name: 'doubles',
    schema: number,
    expressions: lines`
      self
      self / 0.0
      self / 0.0 < 1.0
      self / 0.0 == self / 0.0
      self * 1e3 + .5
      int(self)
      uint(self)
      self > 1
      type(self) == double
      self in [2.0, 1.5]`,
    values: [0, 2, 1.5, -0.5, -2.75, 0.0001, 0.00001, 123456.5, 1234567, 1e21, 1e300],
  },
  {
    name: 'an integer past 2^53, where the last digits do not matter',
    schema: integer,
    expressions: ['self > 0', 'self == 5', 'self <= 4294967295', 'type(self) == int', 'self in [1, 2]'],
    values: [2 ** 60, -(2 ** 60)],
  },
  {
    name: 'an integer past 2^53, where they do',
    schema: integer,
    expressions: ['self == 1152921504606846976', 'self % 1000', 'self'],
    values: [2 ** 60],
    mayBeUnknown: true,
  },
  {
    name: 'errors in logic',
    schema: pair({ type: 'boolean' }),
    expressions: [
      'self.a && self.b',
      'self.a || self.b',
      '!self.a',
      'self.a ? self.b : !self.b',
      'self.a < self.b',
    ],
    values: pairsOf(true, false, undefined),
  },
  {
    name: 'int-or-string',
    schema: intOrString,
    expressions: lines`
      self
      self == 5
      self != '5'
      self > 0
      self + 1
      int(self)
      size(self)
      self in [5, 6]
      self.endsWith('%')
      self.matches('^[0-9]+%$') || self > 0
      type(self) == string ? self.matches('%$') : self < 100
      quantity(string(self)).isGreaterThan(quantity('1'))`,
    values: [5, 0, '5', '50%', ''],
  },
  {
    name: 'strings',
    schema: pair(short),
    expressions: [
      ...ORDERINGS,
      ...lines`
      self.a + self.b
      self.a.contains(self.b)
      self.a.startsWith(self.b)
      self.a.endsWith(self.b)
      self.a.indexOf(self.b)
      self.a.indexOf(self.b, 0) + self.a.lastIndexOf(self.b, 0)
      self.a.split(self.b).size()
      self.a.split(self.b, 2)[1]
      self.a.split(self.b, 0).size()
      self.a.replace(self.b, '$&')
      self.a.replace(self.b, '-', 1)
      self.a.replace(self.b, '-', 0)`,
    ],
    values: pairsOf('a', 'banana', 'an', '😀a😀', '\uff5e').concat({ a: 'a😀', b: '' }),
  },
  {
    name: 'string offsets',
    since: 33,
    schema: object({ a: short, b: short, at: integer }),
    expressions: lines`
      self.a.indexOf(self.b)
      self.a.lastIndexOf(self.b)
      self.a.indexOf(self.b, self.at)
      self.a.lastIndexOf(self.b, self.at)
      self.a.charAt(self.at)
      self.a.substring(self.at)
      self.a.substring(1, self.at)`,
    values: pairsOf('', 'a', '😀a😀a').flatMap((each) => [-1, 0, 1, 2, 4, 5].map((at) => ({ ...each, at }))),
  },
  {
    name: 'format() of doubles',
    since: 34,
    schema: number,
    expressions: lines`
      '%s %f %.0f %.2f %.20f'.format([self, self, self, self, self])
      '%e|%.2e|%.20e'.format([self, self, self])
      '%s'.format([[self]])
      '%f %e %s'.format([self / 0.0, self / 0.0, [self / 0.0]])
      '%f %e'.format([-self, -self])
      '%d'.format([dyn(self)])`,
    values: [0, 0.5, 1.5, 2.5, 0.125, 2.675, -0.001, 999.9999999, 1234567.5, 12345665, -1e-7, 1.5e25, 1e-300],
  },
  {
    name: 'format() of integers and strings',
    schema: intOrString,
    expressions: [
      ...words`%s %d %b %o %x %X %f %.3s`.map((clause) => `'<${clause}>'.format([self])`),
      "'%s'.format([[self]])",
      "'%s %x'.format([[bytes(string(self))], bytes(string(self))])",
      "string(self).format(['a'])",
    ],
    values: [
      0,
      -255,
      2 ** 40,
      'é😀',
      'a"\\\n\u0001\u007f\u00a0',
      'NaN',
      '-Infinity',
      ...words`% %% %s%s %.s %z %5s %.2%`,
    ],
  },
  {
    name: 'format() of other types',
    schema: object({
      tags: list(short),
      sizes: map(integer),
      at: formatted('date-time'),
      on: { type: 'boolean' },
    }),
    expressions: lines`
      '%s %s'.format([self.tags, self.sizes])
      '%s %s'.format([self.at, [self.at]])
      '%s %b %s'.format([self.on, self.on, null])
      '%s %s'.format([duration('90m'), [duration('1.5s')]])
      '%s %d %x %s'.format([type(self.on), 7u, 255u, {2: [true], 10: [false]}])
      '%s'.format([dyn(optional.of(1))])`,
    values: [
      { tags: [], sizes: {}, at: '2024-01-02T03:04:05Z', on: true },
      { tags: ['a', 'b'], sizes: { b: 1, a: 2, B: 3 }, at: '2024-01-02T03:04:05.5+02:00', on: false },
    ],
  },
  {
    name: 'string conversions and literals',
    schema: short,
    expressions: lines`
      size(self)
      size(bytes(self))
      string(bytes(self) + b'\x21')
      self.lowerAscii()
      self.upperAscii()
      self.trim()
      strings.quote(self)
      int(self)
      uint(self)
      double(self)
      bool(self)
      '%s=%d%%'.format([self, 5])
      self == r'a\b' || self == """it's""" || self == '\u00c9\101' // oldSelf
      self == '.?x [?y] // z'`,
    values: [
      '',
      'ÉA',
      'é😀b',
      ' \t\u0085x\u00a0',
      '\ufeffx',
      '12',
      '+12',
      '-012',
      '1.5e3',
      '.5',
      '1e999',
      '0b1',
      ' 1',
      'True',
      'tRUE',
      '9223372036854775808',
      'a\\b',
      "it's",
      'a"\n',
      '.?x [?y] // z',
    ],
  },
  {
    name: 'regular expressions',
    schema: pair(short),
    expressions: lines`
      self.a.matches('(?i)^ABC\\z')
      matches(self.a, '^[[:alpha:]]+$')
      self.a.matches(r'^\pL.$')
      self.a.matches(self.b)
      self.a.find('[0-9]+')
      self.a.find(self.b)
      self.a.findAll(self.b).size()
      self.a.findAll('[0-9]*')[1]
      self.a.findAll('.', 2).size()`,
    values: ['abc', 'abc\n', 'a12b3', 'é😀', ''].flatMap((a) =>
      ['b', 'b*', '', '(', '(?=a)', '\\d{1,2}'].map((b) => ({ a, b })),
    ),
  },
  {
    name: 'objects, null fields and escaped names',
    schema: object({
      plain: integer,
      nullable: { ...integer, nullable: true },
      inner: object({ deep: integer }),
      'a-b.c/d': integer,
      x__y: integer,
      namespace: integer,
      in: integer,
      constructor: integer,
      trueValue: integer,
    }),
    expressions: [
      ...words`plain nullable inner.deep a__dash__b__dot__c__slash__d x__underscores__y __namespace__ __in__ constructor trueValue`.flatMap(
        (field) => [`self.${field}`, `has(self.${field})`, `self.?${field}.orValue(-1)`],
      ),
      'has(self.?inner.deep)',
      'size(dyn(self))',
      '[has(self.plain), has(self.inner)].exists_one(set, set)',
    ],
    values: [
      {},
      { nullable: null, inner: {} },
      {
        plain: 1,
        nullable: 2,
        inner: { deep: 3 },
        'a-b.c/d': 4,
        x__y: 5,
        namespace: 6,
        in: 7,
        constructor: 8,
        trueValue: 9,
      },
    ],
  },
  {
    name: 'reserved words, unescaped',
    since: 32,
    schema: object({ namespace: integer, if: integer }),
    expressions: ['self.namespace', 'has(self.namespace)', 'self.?if.orValue(0)'],
    values: [{}, { namespace: 1, if: 2 }],
  },
  {
    name: 'maps',
    schema: map({ ...short, nullable: true }),
    expressions: lines`
      self.size()
      self.a.size()
      self['a-b'] == 'x'
      has(self.a)
      has(self.a__dash__b)
      'a' in self
      'toString' in self
      self[?'a'].hasValue()
      self.all(key, key != 'b')
      self.exists(key, self[key] == 'x')
      self.filter(key, key != 'a').size()
      self == {'a': 'x'}
      {'a': 'x'} == self
      optional.ofNonZeroValue(self).hasValue()`,
    values: [{}, { a: 'x' }, { a: null }, { 'a-b': 'x', b: 'y' }],
  },
  {
    name: 'lists of integers',
    schema: list(integer),
    expressions: [
      ...calls('self', words`size sum min max isSorted`),
      ...lines`
      self[1]
      self[?1].orValue(9)
      2 in self
      self.indexOf(2)
      self.lastIndexOf(2)
      self == [2, 1, 2]
      (self + [5])[2]
      self.all(x, 4 / x > 2)
      self.exists(x, 4 / x == 2)
      self.exists_one(x, 4 / x == 2)
      self.filter(x, x > 1).size()
      self.map(x, x * x).sum()
      self.map(x, x > 0, 4 / x).sum()
      self.all(x, self.exists_one(y, x == y))
      self.all(x, [7].exists(x, x == 7) && x != 7)
      sets.contains(self, [1, 2])
      sets.equivalent(self, [1, 2])
      sets.intersects(self, [0, 9])
      optional.ofNonZeroValue(self).hasValue()
      optional.ofNonZeroValue(self.filter(x, x > 1)).hasValue()`,
    ],
    values: [[], [1], [2, 1, 2], [0, 2], [0, 1]],
  },
  {
    name: 'lists of other types',
    schema: object({
      names: list(short),
      sizes: list(number),
      waits: list(formatted('duration')),
      gaps: list({ ...integer, nullable: true }),
    }),
    expressions: lines`
      self.names.join()
      self.names.join(', ')
      self.names.max()
      self.names.isSorted()
      self.sizes.sum() + 0.5
      self.waits.sum()
      self.waits.min()
      self.gaps.all(x, x > 0)
      self.gaps.exists(x, type(x) == null_type)`,
    values: [
      { names: [], sizes: [], waits: [], gaps: [] },
      { names: ['b', 'a'], sizes: [1, 2.5], waits: ['1m', '2s'], gaps: [1, null] },
    ],
  },
  {
    name: 'sets',
    schema: pair(setOf(short)),
    expressions: [
      'self.a == self.b',
      "self.a == ['y', 'x']",
      "['y', 'x'] == self.a",
      '(self.a + self.b).size()',
      '(self.a + self.b)[1]',
      'self.a + self.b == self.b + self.a',
      "(self.a + ['z', 'z']).size()",
    ],
    values: pairsOf([], ['x', 'y'], ['y', 'x'], ['y', 'z']),
  },
  {
    name: 'map lists',
    schema: list(keyedBy('name'), { maxItems: 2 }),
    expressions: [
      'self[0] == self[1]',
      '(self[0] + self[1]).size()',
      '(self[0] + self[1])[0].size',
      'self[0][0] in self[1]',
      'self[0][0] == self[1][0]',
    ],
    values: pairsOf(
      [{ name: 'x', size: 1 }, { name: 'y' }],
      [{ name: 'y' }, { name: 'x', size: 1 }],
      [{ name: 'x', size: 2 }, { name: 'z' }],
    ).map(Object.values),
  },
  {
    name: 'equality of objects with preserved fields',
    schema: pair(
      object(
        { 'a-b': integer, namespace: short, wait: formatted('duration') },
        { 'x-kubernetes-preserve-unknown-fields': true },
      ),
    ),
    expressions: ['self.a == dyn(self.b)', 'self.a != dyn(self.b)'],
    values: pairsOf(
      {},
      { 'a-b': 1 },
      { namespace: 'n' },
      { wait: '60s' },
      { wait: '1m' },
      { free: [1] },
      { free: [2] },
      { other: 1 },
    ),
  },
  {
    name: 'equality that varies between versions',
    schema: object({
      a: object({ n: { ...integer, nullable: true }, x__y: integer }),
      set: setOf(short),
      doubles: setOf(number),
      keyed: keyedBy('namespace'),
    }),
    expressions: [
      'self.a == self.a',
      "self.set == ['x', 'x']",
      'self.doubles == [2.0, 1.0]',
      'self.keyed == self.keyed',
    ],
    values: [
      { a: { n: null }, set: ['x', 'y'], doubles: [1, 2], keyed: [{ namespace: 'a' }, { namespace: 'b' }] },
      { a: { x__y: 1 } },
    ],
    mayBeUnknown: true,
  },
  {
    name: 'an embedded resource',
    schema: object(
      { size: integer },
      { 'x-kubernetes-embedded-resource': true, 'x-kubernetes-preserve-unknown-fields': true },
    ),
    expressions: [
      'self.apiVersion',
      'self.kind',
      'self.metadata.name',
      'has(self.metadata.generateName)',
      'self.size',
    ],
    values: [
      { apiVersion: 'v1', kind: 'Pod' },
      { apiVersion: 'a/v1', kind: 'B', metadata: { name: 'n', generateName: 'g' }, size: 1 },
    ],
  },
  {
    name: 'optionals',
    schema: object({ a: integer, b: integer, inner: object({ items: list(integer) }) }),
    expressions: lines`
      self.?a.hasValue()
      self.?a.value()
      self.?a.or(self.?b).orValue(-1)
      self.?a.orValue(self.b)
      self.?a.optMap(x, x + 1).orValue(0)
      self.?a.optFlatMap(x, self.?b).hasValue()
      self.?inner.items[0].orValue(-1)
      self.?inner.?items[?1].hasValue()
      self.?inner.items.orValue([]).size()
      self.inner.?items.hasValue()
      [?self.?a, ?self.?b, 3].size()
      [?has(self.a) ? self.?b : optional.none()].size()
      {?'a': self.?a, 'b': 1}.size()
      optional.ofNonZeroValue(self.a).hasValue()`,
    values: [{}, { a: 1, b: 1 }, { a: 0, inner: {} }, { b: 2, inner: { items: [4] } }],
  },
  {
    name: 'equality of optionals and of quantities',
    since: 34,
    schema: object({ a: integer, b: integer, amount: short }),
    expressions: lines`
      self.?a == self.?b
      self.?a == optional.of(1)
      self.?a != optional.none()
      quantity(self.amount) == quantity('1k')`,
    values: [...pairsOf(1, 2, undefined), ...words`1k 1e3 1000000m 1Ki`.map((amount) => ({ amount }))],
  },
  {
    name: 'two-variable comprehensions',
    since: 33,
    schema: object({ items: list(integer), sizes: map(integer) }),
    expressions: lines`
      self.items.all(i, x, x > i)
      self.items.exists(i, x, x == i)
      self.items.existsOne(i, x, x > 0)
      self.items.exists_one(i, x, x > 0)
      self.items.transformList(i, x, i * x)[1]
      self.items.transformList(i, x, x > 0, i).size()
      self.items.transformMap(i, x, x + 1)[0]
      self.items.transformMapEntry(i, x, {x: i}).size()
      self.sizes.all(key, x, key != 'b' && x > 0)
      self.sizes.transformMap(key, x, x > 1, x * 2).size()
      self.sizes.transformMapEntry(key, x, x > 0, {x: key})[2]
      self.items.first().orValue(-1) + self.items.last().orValue(-1)`,
    values: [
      { items: [], sizes: {} },
      { items: [0, 5], sizes: { a: 2 } },
      { items: [3, 3], sizes: { a: 2, b: 2 } },
    ],
  },
  {
    name: 'duration()',
    schema: text,
    expressions: [
      'duration(self)',
      "duration(self) > duration('1m')",
      "duration(self) + duration('1h')",
      ...calls('duration(self)', words`getHours getMinutes getSeconds getMilliseconds`),
    ],
    values: DURATIONS,
  },
  {
    name: 'timestamp()',
    schema: text,
    expressions: [
      ...calls('timestamp(self)', CALENDAR),
      ...lines`
        timestamp(self)
        int(timestamp(self))
        timestamp(self) + duration('1h')
        timestamp(self) - timestamp('2024-01-01T00:00:00Z')
        timestamp(self) < timestamp(1704067200)
        timestamp(self).getHours('-08:30')
        timestamp(self).getDate('UTC')`,
    ],
    values: TIMES,
  },
  {
    name: 'formatted strings',
    schema: object({
      wait: formatted('duration'),
      at: formatted('date-time'),
      day: formatted('date'),
      data: formatted('byte'),
      undashed: formatted('datetime'),
    }),
    expressions: [
      'self.wait',
      'has(self.wait)',
      'self.at',
      "self.at.getHours('Europe/Berlin')",
      'self.day',
      'self.day < self.at',
      'self.data',
      'size(self.data)',
      'size(self.undashed)',
    ],
    values: [
      ...words`1h30m 3days 1.5d -1d P1W`.map((wait) => ({ wait })),
      ...words`2024-07-01T12:00:00.5-07:30 2024-01-01t00:00:00z 2024-01-01T00:00:00+99:99`.map((at) => ({
        at,
        day: '2024-02-29',
        undashed: at,
      })),
      ...words`aGk= w6k= gA== +/8= aGl=`.map((data) => ({ data })),
    ],
  },
  {
    name: 'URLs',
    schema: text,
    expressions: [
      'isURL(self)',
      ...calls('url(self)', words`getScheme getHost getHostname getPort getEscapedPath`),
      'url(self).getQuery().size()',
      "url(self).getQuery()['x'][0]",
      'url(self).getQuery().y[0]',
    ],
    values: URLS,
  },
  {
    name: 'IP addresses',
    since: 31,
    schema: text,
    expressions: [
      ...calls(
        'ip(self)',
        words`family isUnspecified isLoopback isLinkLocalMulticast isLinkLocalUnicast isGlobalUnicast`,
      ),
      ...lines`
        isIP(self)
        ip(self)
        ip.isCanonical(self)
        [self].all(ip, ip.isCanonical(ip))
        ip(self) == ip('2001:db8::1')
        type(ip(self)) == net.IP
        cidr('10.0.0.0/8').containsIP(self)
        cidr('2001:db8::/32').containsIP(ip(self))`,
    ],
    values: ADDRESSES,
  },
  {
    name: 'CIDRs',
    // containsCIDR gives other answers in 1.32.
    since: 34,
    schema: text,
    expressions: [
      'isCIDR(self)',
      'cidr(self)',
      ...calls('cidr(self)', words`ip masked prefixLength`),
      'cidr(self) == cidr(self).masked()',
      "cidr(self).containsCIDR('10.1.0.0/16')",
      "cidr('10.0.0.0/8').containsCIDR(cidr(self))",
    ],
    values: PREFIXES,
  },
  {
    name: 'quantities',
    schema: text,
    expressions: [
      ...calls('quantity(self)', words`isInteger asInteger asApproximateFloat`),
      ...lines`
        isQuantity(self)
        sign(quantity(self))
        quantity(self).compareTo(quantity('1Ki'))
        quantity(self).isLessThan(quantity('1n'))
        quantity(self).isGreaterThan(quantity('8Ei'))
        quantity(self).add(1).asInteger()
        quantity(self).sub(quantity('1.5k')).asApproximateFloat()
        quantity(self).add(quantity('500m')).isInteger()`,
    ],
    values:
      words`0 0.0 0m 1 -1 +1 001 1000 1k 1K 1e3 1E3 1e+3 1e-3 1e 1E 10E 1Ki 1ki 1KiB 1.5Ki 1.5k 1000m 1.0 1. .5 . - + k Ki Ei 1n 0.1n -0.1n 100u 1Gi 1Ti 100Ti 1Pi 9Ei 1e19
      999999999999999999 9223372036854775807 1.5e1 1e1.5 1m3 1ee3 0x10 1,5 0.3 123456789m`.concat(
        '',
        '1 k',
        ' 1',
      ),
  },
  {
    name: 'named formats',
    since: 32,
    schema: text,
    expressions: [
      ...words`dns1123Label dns1123Subdomain dns1035Label dns1123LabelPrefix dns1123SubdomainPrefix dns1035LabelPrefix qualifiedName labelValue uri uuid byte date datetime`.map(
        (name) => `format.${name}().validate(self).hasValue()`,
      ),
      'format.named(self).hasValue()',
    ],
    values: [...NAMES, 'uuid', '2024-01-01', '2024-01-01T00:00:00Z', '123e4567-e89b-12d3-a456-426614174000'],
  },
  {
    name: 'semantic versions',
    since: 34,
    schema: text,
    expressions: [
      ...calls('semver(self, true)', words`major minor patch`),
      ...lines`
        isSemver(self)
        isSemver(self, true)
        semver(self) == semver('1.2.3')
        semver(self).compareTo(semver('1.2.3-rc.2'))
        semver(self).isLessThan(semver('1.10.0'))
        semver(self).isGreaterThan(semver('1.2.3'))`,
    ],
    values:
      words`1.2.3 v1.2.3 1.2 1 v1 01.02.03 1.2.3.4 1.2.3+b.1 1.2.3+ 1.2.3+a+b 1.2.3- 1.2.3-rc 1.2.3-rc.2 1.2.3-rc.10 1.2.3-rc.02
      1.2.3-rc.a 1.2.3-rc.2.0 1.2.3-1 1.2.3-a-b+c-d 1.2.0-rc.1 1.2.00-x 1.2-rc 1..3 1.2. 1.2..x 2.0.0 18446744073709551615.0.0 18446744073709551616.0.0 a.b.c`.concat(
        '',
        ' 1.2.3',
      ),
  },
];
