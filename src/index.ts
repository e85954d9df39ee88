// The library: two commands, for tests and for other tools. It prints nothing and leaves nothing running.
import type { Crd } from './crd/types.ts';
import { DEFAULT_POLICY, type Policy } from './policy/policy.ts';
import type { Report } from './report/types.ts';
import { manifestsIn, noCrdsIn } from './sources/crds.ts';
import { noteSource } from './sources/origin.ts';
import { stringifyExact } from './util/exact-json.ts';
import type { JsonObject } from './util/json.ts';
import { NO_PROGRESS } from './util/progress.ts';

export type { Report, ReportCluster, ReportCrd, ReportFinding } from './report/types.ts';

/** Parsed manifests: one, or a list. Lists are unwrapped, and kinds other than CRDs are passed over. */
export type Manifests = object | readonly unknown[];

export interface DiffOptions {
  /** What a policy file holds, such as `{ rules: { 'field-removed': 'warn' } }`, or the path of one. */
  policy?: object | string;
}

export interface CheckOptions extends DiffOptions {
  /** The path of a kubeconfig. Without one, the cluster is found as kubectl finds it. */
  kubeconfig?: string;
  /** Given several, or `allContexts`, a cluster that is out of reach is reported in `clusters`. */
  context?: string | string[];
  allContexts?: boolean;
  /** Whose exceptions apply, if not the caller's. */
  as?: string;
  asGroup?: string | string[];
  /** Names every affected object, not the first few. */
  allObjects?: boolean;
}

/** What `crd-guard diff -o json` prints. A denial is a finding, and only bad input throws. */
export async function diff(
  oldCrds: Manifests,
  newCrds: Manifests,
  options: DiffOptions = {},
): Promise<Report> {
  const [before, after] = [read(oldCrds, 'oldCrds'), read(newCrds, 'newCrds')];
  const command = await import('./commands/diff.ts');
  return asJson(await command.diff(before, after, { policy: await policyOf(options) }));
}

/** What `crd-guard check -o json` prints. It changes nothing, and throws when the cluster is out of reach. */
export async function check(newCrds: Manifests, options: CheckOptions = {}): Promise<Report> {
  const { crds, objects } = read(newCrds, 'newCrds');
  if (crds.size === 0 && objects.length > 0) throw noCrdsIn('newCrds');
  const { policy: given, context } = options;
  const name = typeof given === 'string' ? `the file ${given}` : 'the one that was given';
  const policy = given === undefined ? undefined : { policy: await policyOf(options), name };
  const { proposeFiles } = await import('./plan/plan.ts');
  const command = await import('./commands/check.ts');
  const report = await command.check(async () => ({ ...proposeFiles(crds), objects }), {
    ...options,
    policy,
    context: [context ?? []].flat(),
    asGroup: [options.asGroup ?? []].flat(),
    environment: process.env,
    failOn: 'deny',
    progress: NO_PROGRESS,
  });
  return asJson(report);
}

/** Going through text gives the arguments the checks that a file gets, and leaves the caller's objects alone. */
function read(manifests: Manifests, name: string): { crds: Map<string, Crd>; objects: JsonObject[] } {
  if (typeof manifests !== 'object' || manifests === null) {
    throw new TypeError(`${name} must be a parsed manifest or a list of them`);
  }
  const items = [manifests].flat();
  const { crds, objects } = manifestsIn([{ name, text: stringifyExact({ items }) }]);
  if (crds.size + objects.length === 0 && items.length > 0) throw noCrdsIn(name);
  // There is no file for a finding to point to.
  for (const manifest of [...crds.values(), ...objects]) noteSource(manifest, undefined);
  return { crds, objects };
}

async function policyOf({ policy }: DiffOptions): Promise<Policy> {
  if (policy === undefined) return DEFAULT_POLICY;
  if (typeof policy === 'string') return (await import('./sources/policy-file.ts')).readPolicy(policy);
  return (await import('./policy/parse.ts')).parsePolicy(policy);
}

/** Drops the members that are `undefined`. */
function asJson(report: Report): Report {
  return JSON.parse(JSON.stringify(report)) as Report;
}
