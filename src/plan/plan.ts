// What a release, or a set of files, does to each CRD. The gate, `check` and `apply` all start from here.
import { RESOURCE_POLICY } from '../crd/ownership.ts';
import type { Crd } from '../crd/types.ts';
import type { JsonObject } from '../util/json.ts';
import { isHookOf, isKeptOnUpgrade } from './marks.ts';
import type { ChartName, Operation, ReleaseName } from './release.ts';
import { isSameCrd, writtenByApply, writtenByHelm, writtenByHook } from './written.ts';

export type CrdChange = 'create' | 'update' | 'unchanged' | 'leave stale' | 'delete';

/** The CRDs that someone is about to install. */
export interface Proposal {
  /** Missing for plain files, and for a chart that is checked with no release. */
  release?: ReleaseName & { serverSide: boolean };
  /** Missing when `release` is. */
  operation?: Operation;
  /** From `templates/`: Helm writes these, and deletes them once they leave the manifest. */
  templated: ReadonlyMap<string, Crd>;
  /** From hooks: Helm writes each only on its events, and never deletes it. */
  hooks: ReadonlyMap<string, Crd>;
  /** From `crds/`, or from plain files. */
  standalone: ReadonlyMap<string, Crd>;
  /** What is done with the standalone ones: `helm upgrade` ignores them, and Helm 3's install only creates. */
  standaloneAre: 'ignored' | 'created' | 'written';
  /** The CRDs in the manifest that Helm compares this one with. */
  previous: readonly string[];
  /** The release's chart in this revision, and before it: in the last one and, if that failed, the deployed one. */
  charts?: { before: ChartName[]; after: ChartName };
  /** The other manifests that come with the CRDs, hooks included. Missing when they are not known. */
  objects?: readonly JsonObject[];
  /** The arguments with which `crd-guard apply` would write the standalone ones. */
  applyArguments?: string[];
}

export interface Step {
  name: string;
  change: CrdChange;
  /** Where the manifest comes from. A CRD that has left the release has neither. */
  source?: 'templated' | 'hook' | 'standalone';
  manifest?: Crd;
  live?: Crd;
  /** The live CRD once the manifest is written over it. */
  after?: Crd;
  note?: string;
}

/** Plain manifests, which are written as they are. */
export function proposeFiles(standalone: ReadonlyMap<string, Crd>): Proposal {
  return { templated: new Map(), hooks: new Map(), standalone, standaloneAre: 'written', previous: [] };
}

export function namesIn({ templated, hooks, standalone, previous }: Proposal): string[] {
  return [...new Set([...templated.keys(), ...hooks.keys(), ...standalone.keys(), ...previous])].sort();
}

/** `live` holds those of `namesIn(proposal)` that the cluster has. */
export function planSteps(proposal: Proposal, live: ReadonlyMap<string, Crd>): Step[] {
  const previous = new Set(proposal.previous);
  return namesIn(proposal).flatMap((name): Step[] => {
    const current = live.get(name);
    const [template, standalone] = [proposal.templated.get(name), proposal.standalone.get(name)];
    if (template) return [templateStep(proposal, template, current)];
    const isDropped = current && previous.has(name);
    if (isDropped && !isKeptOnUpgrade(current)) {
      const note = standalone && 'it moves from templates/ to crds/';
      return [{ name, change: 'delete', live: current, note }];
    }
    const note = isDropped ? `it leaves the release, and ${RESOURCE_POLICY} keeps it` : undefined;
    const hook = proposal.hooks.get(name);
    const own = standalone && standaloneStep(proposal, standalone, current);
    const step =
      hook && (!own || own.change === 'leave stale') ? (hookStep(proposal, hook, current) ?? own) : own;
    if (step) return [{ note, ...step }];
    return current ? [{ name, change: 'unchanged', live: current, note }] : [];
  });
}

function templateStep({ release }: Proposal, manifest: Crd, live: Crd | undefined): Step {
  const step = { name: manifest.metadata.name, source: 'templated', manifest, live } as const;
  if (!live) return { ...step, change: 'create' };
  const after = release
    ? writtenByHelm(live, manifest, release, release.serverSide)
    : writtenByApply(live, manifest);
  return { ...step, after, change: isSameCrd(live, after) ? 'unchanged' : 'update' };
}

/** A hook that runs on install alone goes stale as `crds/` does, and counts as standalone. */
function hookStep(proposal: Proposal, manifest: Crd, live: Crd | undefined): Step | undefined {
  const { release, operation = live ? 'upgrade' : 'install' } = proposal;
  if (!isHookOf(manifest, operation)) {
    return isHookOf(manifest, 'install') ? standaloneStep(proposal, manifest, live) : undefined;
  }
  const step = { name: manifest.metadata.name, source: 'hook', manifest, live } as const;
  if (!live) return { ...step, change: 'create' };
  if (release && !release.serverSide) {
    return { ...step, change: 'unchanged', note: 'its hook will fail, as the CRD exists' };
  }
  const after = writtenByHook(live, manifest);
  return { ...step, after, change: isSameCrd(live, after) ? 'unchanged' : 'update' };
}

function standaloneStep({ standaloneAre }: Proposal, manifest: Crd, live: Crd | undefined): Step {
  const step = { name: manifest.metadata.name, source: 'standalone', manifest, live } as const;
  if (!live) return { ...step, change: standaloneAre === 'ignored' ? 'leave stale' : 'create' };
  const after = writtenByApply(live, manifest);
  if (isSameCrd(live, after)) return { ...step, after, change: 'unchanged' };
  return { ...step, after, change: standaloneAre === 'written' ? 'update' : 'leave stale' };
}
