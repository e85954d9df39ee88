// The API server reads a CRD into Go structs and writes it out again, so what it stores is not quite the manifest.
import type { Crd } from '../crd/types.ts';
import { isObject, type JsonObject, own } from '../util/json.ts';
import { isDocumentation, KEYWORDS } from '../schema/keywords.ts';

/** Go leaves out a zero value, unless its field is a pointer or is always written. */
const KEEPS_ZERO = new Set([
  'served',
  'storage',
  'default',
  'example',
  'additionalProperties',
  'optionalOldSelf',
  'x-kubernetes-preserve-unknown-fields',
]);

/** Go holds these as float64, so a long integer is rounded. */
const FLOATS = new Set(['maximum', 'minimum', 'multipleOf']);

/** A spec as the API server would store it: with its defaults, and without what it drops. */
export function storedSpec(spec: Crd['spec'], live: Crd['spec']): Crd['spec'] {
  const { names, conversion, versions } = spec;
  const stored = withoutZeros({
    ...spec,
    conversion: conversion?.strategy === 'Webhook' ? conversion : { strategy: 'None' },
    versions: versions.map((version) => ({ served: false, storage: false, ...version, schema: undefined })),
  }) as Crd['spec'];

  const defaultNames = { singular: names.kind.toLowerCase(), listKind: `${names.kind}List` };
  stored.names = { ...defaultNames, ...stored.names };
  const service = stored.conversion?.webhook?.clientConfig?.service;
  if (service) service.port ??= 443;
  stored.versions.forEach((version, index) => {
    const root = versions[index]?.schema?.openAPIV3Schema;
    const liveRoot = live.versions.find(({ name }) => name === version.name)?.schema?.openAPIV3Schema;
    if (root) version.schema = { openAPIV3Schema: storedSchema(root, liveRoot) as JsonObject };
  });
  return stored;
}

function isDropped(key: string, value: unknown): boolean {
  if (value == null) return true;
  return !KEEPS_ZERO.has(key) && (value === false || value === '' || (Array.isArray(value) && !value.length));
}

function withoutZeros(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutZeros);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key, member]) => member !== 0 && !isDropped(key, member))
      .map(([key, member]) => [key, withoutZeros(member)]),
  );
}

function storedSchema(node: unknown, liveNode: unknown): unknown {
  if (!isObject(node)) return node;
  const stored: JsonObject = {};
  for (const keyword in node) {
    const value = node[keyword];
    const live = isObject(liveNode) ? own(liveNode, keyword) : undefined;
    const shape = KEYWORDS.get(keyword);
    // The server drops keywords that it does not know. The live CRD shows which others it does know.
    if (isDropped(keyword, value) || (!shape && !isDocumentation(keyword) && live === undefined)) continue;
    if (shape === 'schema-map') {
      const children = Object.entries(value as JsonObject).map(([name, child]) => [
        name,
        storedSchema(child, own(live as JsonObject | undefined, name)),
      ]);
      if (children.length > 0) stored[keyword] = Object.fromEntries(children);
    } else if (shape === 'schema-list') {
      stored[keyword] = (value as unknown[]).map((child, index) =>
        storedSchema(child, (live as unknown[] | undefined)?.[index]),
      );
    } else if (shape === 'schema' || shape === 'schema-or-boolean') {
      stored[keyword] = storedSchema(value, live);
    } else {
      stored[keyword] = shape === 'rules' ? withoutZeros(value) : FLOATS.has(keyword) ? Number(value) : value;
    }
  }
  return stored;
}
