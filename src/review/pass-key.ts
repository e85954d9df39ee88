import { createHash } from 'node:crypto';
import { schemaFingerprint } from '../crd/fingerprint.ts';
import type { Crd } from '../crd/types.ts';
import type { Finding, Probe } from '../rules/types.ts';
import { formatPath } from '../schema/path.ts';
import { canonicalJson } from '../util/json.ts';
import type { PassPlan } from './objects.ts';

/** What some probes were made from. They are functions, so only this tells that two requests ask the same. */
export interface Question {
  after?: Crd;
  findings: Finding[];
}

/** The plan with its probes in an order that does not depend on the request, and the key of its result. */
export function identify(plan: PassPlan, { after, findings }: Question): { plan: PassPlan; key: string } {
  const findingOf = new Map<Probe | undefined, Finding>(findings.map((finding) => [finding.probe, finding]));
  const described = plan.probes
    .map((probe) => ({ probe, text: describe(probe, findingOf.get(probe)) }))
    .sort((a, b) => (a.text < b.text ? -1 : Number(a.text > b.text)));
  const { uid, name, generation } = plan.crd.metadata;
  const hash = createHash('sha256').update(canonicalJson([uid, name, generation, plan.version]));
  if (after) hash.update(describeCrd(after));
  for (const { text } of described) hash.update(text);
  const probes = described.map(({ probe }) => probe);
  return { plan: { ...plan, probes }, key: hash.digest('hex').slice(0, 32) };
}

function describe({ version, harm, path }: Probe, finding: Finding | undefined): string {
  if (!finding) return canonicalJson([version, harm, formatPath(path)]);
  // The advice has what the guard remembers, on which a test may depend.
  const { rule, message, advice } = finding;
  return canonicalJson([version, harm, rule.id, finding.version, finding.path, message, advice]);
}

/** Leaves out what the API server fills in, since the release gate sees a manifest. */
function describeCrd(crd: Crd): string {
  const { versions, conversion, preserveUnknownFields } = crd.spec;
  const flags = versions.map(({ name, served, storage, subresources }) =>
    [name, Boolean(served), Boolean(storage), Boolean(subresources?.status)].join(),
  );
  const strategy = conversion?.strategy ?? 'None';
  return [schemaFingerprint(crd), ...flags, strategy, Boolean(preserveUnknownFields)].join(' ');
}
