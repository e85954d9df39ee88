// What `helm uninstall` will do with a release's CRDs, as warnings: Helm ignores a denial here.
import { readLiveCrds } from '../../cluster/live-crds.ts';
import type { Crd, KubeObject } from '../../crd/types.ts';
import { conversionService, isManifestOf, manifestsAmong } from '../../plan/manifests.ts';
import { isKeptOnUninstall, isKeptOnUpgrade } from '../../plan/marks.ts';
import { type Release, releaseId } from '../../plan/release.ts';
import { reviewChange, type ReviewOptions } from '../../review/review-change.ts';
import { isDenied, type Judgement, type Verdict, waive } from '../../review/verdict.ts';
import { conversionChanged } from '../../rules/conversion-changed.ts';
import { crdDeleted } from '../../rules/crd-deleted.ts';
import type { Message } from '../../rules/messages/index.ts';
import type { Finding } from '../../rules/types.ts';
import { ROOT } from '../../schema/path.ts';
import { scanCrds } from '../../sources/rendered.ts';
import { groupBy } from '../../util/group-by.ts';
import { mayChangeRecord, permitted } from './author.ts';
import { documentsOf, hasHookBefore, readObjects } from './contents.ts';
import type { GateRequest, GateResult } from './gate.ts';
import { withRevisions } from './revisions.ts';

interface Uninstall {
  release: Release;
  reviewing: ReviewOptions;
  /** Whether Helm deletes this object as one of the release's. */
  deletes: (object: { kind: string; name: string; namespace?: string }) => boolean;
}

export async function reviewUninstall(request: GateRequest, isEnforced: boolean): Promise<GateResult> {
  const { cluster, release, key, rights, reviewing, deadline } = request;
  const { crds: templated } = await scanCrds([release.manifest], deadline);
  const { crds: standalone } = await scanCrds([...release.crdFiles, ...release.hooks], deadline);
  const names = [...new Set([...templated.keys(), ...standalone.keys()])].sort();
  if (names.length === 0) return { verdicts: [] };

  const live = await readLiveCrds(cluster.client, names, deadline());
  const existing = names.flatMap((name) => {
    const crd = live.get(name);
    return crd ? [{ name, crd, template: templated.get(name) }] : [];
  });
  const possible = await permitted(rights, existing, ({ template }) => (template ? 'delete' : 'read'));
  const manifests = manifestsAmong(await readObjects(documentsOf(release), deadline));
  const deleted = groupBy(
    manifests.filter((one) => !isKeptOnUninstall(one)),
    ({ metadata }) => metadata.name,
  );
  const deletes: Uninstall['deletes'] = (object) =>
    deleted.get(object.name)?.some((one) => isManifestOf(one, object, release.namespace)) ?? false;
  const uninstall = { release, reviewing, deletes };

  const fates = await Promise.all(
    possible.map(async ({ crd, template }) => {
      if (!template || isKeptOnUninstall(template))
        return { verdict: keptByHelm(crd, template), stays: true };
      const verdict = await reviewChange({ type: 'deletion', before: crd }, reviewing);
      return isEnforced
        ? { verdict, stays: isDenied(verdict) }
        : { verdict: waive(verdict, { by: 'audit' }), stays: false };
    }),
  );
  const fails = fates.some(({ verdict }) => isDenied(verdict));
  const areNotesRepeated = !hasHookBefore(release, 'delete');
  const verdicts = await Promise.all(
    fates.map(async ({ verdict, stays }) =>
      stays ? explainStay(verdict, fails, uninstall) : { ...verdict, areNotesRepeated },
    ),
  );
  if (!(await mayChangeRecord(rights, names))) return { verdicts };
  return { verdicts, remember: (releases) => withRevisions(releases, key, []) };
}

/** `template` is missing for a CRD from `crds/` or a hook. */
function keptByHelm(crd: Crd, template: Crd | undefined): Verdict {
  const finding: Finding = {
    rule: crdDeleted,
    message: { key: 'kept-by-helm', isTemplate: Boolean(template) },
  };
  return { crd, judgements: [{ finding, action: 'warn' }] };
}

/** The CRD stays, but objects of it and its conversion webhook may go with the release. */
async function explainStay(verdict: Verdict, fails: boolean, uninstall: Uninstall): Promise<Verdict> {
  const { crd } = verdict;
  const { release, reviewing, deletes } = uninstall;
  const service = conversionService(crd);
  const needsService = service !== undefined && deletes({ kind: 'Service', ...service });
  const rollback = [release.name, String(release.revision), '-n', release.namespace];
  // Only an uninstall that fails leaves a release to go back to.
  const advice: Message = fails
    ? { key: 'advise-after-uninstall', hasLivePolicy: isKeptOnUpgrade(crd), needsService, rollback }
    : { key: 'advise-install-again' };

  const extraFindings = [deletedAllTheSame(crd, uninstall)];
  if (needsService) {
    const message = { key: 'service-uninstalled', service: `${service.namespace}/${service.name}` } as const;
    extraFindings.push({ rule: conversionChanged, message, advice });
  }
  const { judgements: losses } = await reviewChange({ type: 'none', before: crd, extraFindings }, reviewing);
  const losesObjects = losses.some(({ evidence }) => evidence?.affected);
  const asKept = (judgement: Judgement): Judgement => {
    const { finding, action, evidence } = judgement;
    if (action !== 'deny') return judgement;
    const probe = finding.probe && ({ ...finding.probe, harm: 'kept' } as const);
    return {
      action: 'warn',
      finding: { ...finding, message: { key: 'kept-by-guard' }, probe, advice },
      // Named here, an object would read as kept.
      evidence: losesObjects ? undefined : evidence,
    };
  };
  const warnings = losses.map(({ finding, evidence }): Judgement => ({ finding, evidence, action: 'warn' }));
  return { ...verdict, token: undefined, judgements: [...verdict.judgements.map(asKept), ...warnings] };
}

function deletedAllTheSame({ spec }: Crd, { release, deletes }: Uninstall): Finding {
  const goes = ({ metadata: { name, namespace, ownerReferences = [] } }: KubeObject): boolean =>
    deletes({ kind: spec.names.kind, name, namespace }) ||
    (namespace !== undefined && deletes({ kind: 'Namespace', name: namespace })) ||
    (ownerReferences.length > 0 && ownerReferences.every((owner) => deletes({ ...owner, namespace })));
  return {
    rule: crdDeleted,
    // Evidence is shared between findings that say the same, so this one says whose manifest it rests on.
    message: { key: 'deleted-with-release', release: releaseId(release), revision: release.revision },
    silent: 'unless-used',
    probe: { path: ROOT, harm: 'would-go', prepare: () => (object) => goes(object as KubeObject) },
  };
}
