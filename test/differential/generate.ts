// Random schemas, changes to them, and values. Small pools make collisions with the constraints likely.
// Nothing here knows what is valid: the API server throws out the schemas and values that are not.
import type { Random } from './random.ts';

const NAMES = ['a', 'b', 'c', 'a.b', 'constructor', '__proto__', 'kind', 'metadata'];
const STRINGS = ['', 'a', 'ab', 'ABC', 'abcd', '😀😀', '10.0.0.1', '1h', '2024-01-02', 'YQ==', 'a\n'];
const INTEGERS = [-1, 0, 1, 2, 3, 4, 6, 2 ** 40];
const FRACTIONS = [-0.5, 0.5, 1.5, 2.25];
const PATTERNS = ['^a', '^(a|ab)$', '^(a|ab|abcd)$', '(?i)^abc', '^.{0,2}$', '\\d', '^[[:alpha:]]*$'];
const FORMATS = ['ipv4', 'duration', 'date', 'byte', 'hostname', 'password', 'made-up'];

const PRESERVE = 'x-kubernetes-preserve-unknown-fields';
const EMBEDDED = 'x-kubernetes-embedded-resource';
const INT_OR_STRING = 'x-kubernetes-int-or-string';
const LIST_TYPE = 'x-kubernetes-list-type';
const MAP_KEYS = 'x-kubernetes-list-map-keys';
const MAP_TYPE = 'x-kubernetes-map-type';
const CEL = 'x-kubernetes-validations';

type Edit = (schema: any, random: Random) => void;

const keyword =
  (name: string, value: (random: Random, schema: any) => unknown): Edit =>
  (schema, random) => {
    if (name in schema && random.chance(0.35)) delete schema[name];
    else schema[name] = value(random, schema);
  };
const oneOf = (name: string, values: readonly unknown[]) => keyword(name, (random) => random.pick(values));
const cel = (...rules: string[]) =>
  oneOf(
    CEL,
    rules.map((rule) => [{ rule }]),
  );
const enumOf = (values: unknown[]) =>
  keyword('enum', (random) => [random.pick(values), ...random.some(values)]);
const combinator =
  (option: (random: Random, schema: any) => object): Edit =>
  (schema, random) => {
    const name = random.pick(['allOf', 'anyOf', 'oneOf', 'not']);
    const options = () => [
      ...random.some(schema[name] ?? [option(random, schema)], 0.8),
      option(random, schema),
    ];
    keyword(name, name === 'not' ? option : options)(schema, random);
  };
const declared = (schema: any) => Object.keys(schema.properties ?? {});

function setField(schema: any, name: string, field: object) {
  schema.properties = Object.fromEntries([...Object.entries(schema.properties ?? {}), [name, field]]);
}

const ANY_TYPE: Edit[] = [
  oneOf('nullable', [true]),
  keyword('default', (random, schema) => valueFor(schema, random)),
];

const NUMERIC: Edit[] = [
  oneOf('minimum', [0, 1, 2]),
  oneOf('maximum', [1, 3, 4]),
  oneOf('exclusiveMinimum', [true, false]),
  oneOf('exclusiveMaximum', [true, false]),
  oneOf('multipleOf', [1, 2, 4]),
  enumOf(INTEGERS),
  combinator((random) => ({ [random.pick(['minimum', 'maximum'])]: random.below(4) })),
];

const EDITS: Record<string, Edit[]> = {
  boolean: [enumOf([true, false]), cel('self', '!self')],
  integer: [
    ...NUMERIC,
    oneOf('format', ['int32', 'int64']),
    cel('self > 0', 'self % 2 == 0', '6 / self > 1'),
  ],
  number: [
    ...NUMERIC,
    oneOf('minimum', FRACTIONS),
    oneOf('multipleOf', [0.5, 0.75]),
    enumOf(FRACTIONS),
    cel('self > 0.5'),
  ],
  string: [
    oneOf('minLength', [0, 1, 3]),
    oneOf('maxLength', [1, 2, 4]),
    oneOf('pattern', PATTERNS),
    oneOf('format', FORMATS),
    enumOf(STRINGS),
    combinator((random) =>
      random.chance(0.5) ? { pattern: random.pick(PATTERNS) } : { maxLength: random.below(4) },
    ),
    cel('size(self) < 3', "self.startsWith('a')", "self != 'ab'"),
  ],
  array: [
    oneOf('minItems', [0, 1, 2]),
    oneOf('maxItems', [1, 2]),
    (schema, random) => {
      const keys = random
        .some(declared(schema.items), 0.7)
        .filter((key) => !/object|array/.test(schema.items.properties[key].type));
      delete schema[MAP_KEYS];
      schema[LIST_TYPE] = keys.length > 0 ? 'map' : schema.items.type === 'object' ? 'atomic' : 'set';
      if (keys.length > 0) schema[MAP_KEYS] = schema.items.required = keys;
    },
    oneOf(PRESERVE, [true]),
    cel('size(self) != 1'),
  ],
  object: [
    keyword('required', (random, schema) => random.some(declared(schema))),
    oneOf('minProperties', [1, 2]),
    oneOf('maxProperties', [1, 2]),
    oneOf(PRESERVE, [true]),
    oneOf(PRESERVE, [true]),
    oneOf(EMBEDDED, [true]),
    (schema, random) => {
      schema[EMBEDDED] = true;
      delete schema.additionalProperties;
      const name = { type: 'string', ...(random.chance(0.3) && { maxLength: 4 }) };
      const labels = { type: 'object', additionalProperties: { type: 'string' } };
      const properties = Object.fromEntries(
        random.some(Object.entries({ name, labels, extra: { type: 'string' } })),
      );
      setField(schema, 'metadata', { type: 'object', properties });
    },
    oneOf(MAP_TYPE, ['atomic', 'granular']),
    oneOf('additionalProperties', [true]),
    combinator((random, schema) => ({ required: [random.pick([...declared(schema), 'a'])] })),
    (schema, random) => schema.properties?.a && cel('has(self.a)', '!has(self.a)')(schema, random),
    (schema, random) => delete schema.properties?.[random.pick(declared(schema))],
    (schema, random) => {
      delete schema.additionalProperties;
      setField(schema, random.pick(NAMES), schemaOf(random, 1));
    },
    (schema, random) => {
      delete schema.properties;
      schema.additionalProperties = schemaOf(random, 1);
    },
  ],
  untyped: [enumOf([1, 2, 'a', 'ab']), oneOf('maximum', [2]), oneOf('maxLength', [1])],
};

function edit(schema: any, random: Random) {
  random.pick(random.chance(0.2) ? ANY_TYPE : EDITS[schema.type ?? 'untyped']!)(schema, random);
}

export function schemaOf(random: Random, depth: number): any {
  const containers = depth > 0 ? ['object', 'object', 'object', 'object', 'array', 'array', 'map'] : [];
  const kind = random.pick([
    ...containers,
    'string',
    'string',
    'integer',
    'number',
    'boolean',
    'either',
    'free',
  ]);
  const schema: any = { either: { [INT_OR_STRING]: true }, free: { [PRESERVE]: true } }[kind] ?? {
    type: kind,
  };
  if (kind === 'array') schema.items = schemaOf(random, depth - 1);
  if (kind === 'map')
    Object.assign(schema, { type: 'object', additionalProperties: schemaOf(random, depth - 1) });
  if (kind === 'object') {
    for (const name of ['a', ...random.some(NAMES, 0.15)])
      setField(schema, name, schemaOf(random, depth - 1));
  }
  for (let edits = random.below(3); edits > 0; edits--) edit(schema, random);
  return schema;
}

function nodesOf(schema: any): any[] {
  const children = [...Object.values(schema.properties ?? {}), schema.items, schema.additionalProperties];
  return [schema, ...children.filter((child) => typeof child === 'object').flatMap(nodesOf)];
}

/** A copy with one to three changes. */
export function changed(schema: any, random: Random): any {
  const copy = JSON.parse(JSON.stringify(schema));
  for (let changes = 1 + random.below(3); changes > 0; changes--) {
    const node = random.pick(nodesOf(copy));
    if (random.chance(0.88)) edit(node, random);
    else {
      for (const key of Object.keys(node)) delete node[key];
      Object.assign(node, schemaOf(random, 1));
    }
  }
  return copy;
}

/** A list or a map, in one of the ways that server-side apply can merge it. */
export function mergeable(random: Random): any {
  const [text, number] = [{ type: 'string' }, { type: 'integer' }];
  const item = { type: 'object', properties: { a: text, b: number, c: text }, required: ['a', 'b'] };
  const shape = random.pick([
    { type: 'array', items: item },
    { type: 'array', items: text },
    { type: 'object', additionalProperties: text },
    { type: 'object', properties: { a: text, b: number, c: text } },
    { type: 'object', [PRESERVE]: true },
  ]);
  const holder = random.pick([shape, shape, { type: 'object', additionalProperties: shape }]);
  return withOtherMerge(holder, random);
}

/** A copy that merges in another way, or that stops keeping undeclared fields. */
export function withOtherMerge(schema: any, random: Random): any {
  const copy = JSON.parse(JSON.stringify(schema));
  const node = /object|array/.test(copy.additionalProperties?.type) ? copy.additionalProperties : copy;
  if (node[PRESERVE] && copy[MAP_TYPE] && random.chance(0.5)) delete node[PRESERVE];
  else if (node.type === 'object') node[MAP_TYPE] = random.pick(['atomic', 'granular', undefined]);
  else if (random.chance(0.4))
    Object.assign(node, { [LIST_TYPE]: random.pick(['atomic', undefined]), [MAP_KEYS]: undefined });
  else if (node.items.type === 'string') node[LIST_TYPE] = 'set';
  else
    Object.assign(node, { [LIST_TYPE]: 'map', [MAP_KEYS]: random.pick([['a'], ['a'], ['b'], ['a', 'b']]) });
  return JSON.parse(JSON.stringify(copy));
}

export function valueFor(schema: any, random: Random, depth = 0): unknown {
  if (schema.nullable && random.chance(0.25)) return null;
  if (schema.enum && random.chance(0.9)) return random.pick(schema.enum);
  const anyType = [
    'string',
    'integer',
    'number',
    'boolean',
    ...(depth < 4 ? ['object', 'object', 'array'] : []),
  ];
  const type = schema.type ?? random.pick(schema[INT_OR_STRING] ? ['string', 'integer'] : anyType);
  if (type === 'string') return random.pick(STRINGS);
  if (type === 'integer') return random.pick(INTEGERS);
  if (type === 'number') return random.pick([...INTEGERS, ...FRACTIONS]);
  if (type === 'boolean') return random.chance(0.5);
  const below = (child: any) =>
    valueFor(typeof child === 'object' ? child : { nullable: true }, random, depth + 1);
  if (type === 'array') return Array.from({ length: random.below(4) }, () => below(schema.items));

  const isOpen = !schema.type || schema[PRESERVE] || schema.additionalProperties;
  const fields = [
    ...(isOpen ? random.some(NAMES, 0.18) : []).map((name) => [name, below(schema.additionalProperties)]),
    ...Object.entries(schema.properties ?? {})
      .filter(([name]) => schema.required?.includes(name) || random.chance(0.65))
      .map(([name, field]) => [name, below(field)]),
  ];
  if (schema[EMBEDDED])
    fields.push(
      ['apiVersion', 'v1'],
      ['kind', 'Thing'],
      ['metadata', { name: 'thing', ...(random.chance(0.5) && { labels: { a: 'b' } }) }],
    );
  return Object.fromEntries(fields);
}
