import { RESOURCE_POLICY } from '../../crd/ownership.ts';
import type { HelmMessage, StaleCause } from '../../rules/messages/helm.ts';
import type { Message } from '../../rules/messages/index.ts';
import { shellWord } from '../../util/shell.ts';
import type { Wording } from './wording.ts';

/** Leaves room for the words around the command in a reply's line of advice. */
const MAX_NAMES_IN_ADVICE = 400;

const STALE: Record<StaleCause, string> = {
  differs: "differs from the chart's crds/, which `helm upgrade` will not apply",
  missing: "is in the chart's crds/ but not in the cluster, and `helm upgrade` will not create it",
  hook: 'is written by an install hook, which `helm upgrade` will not run',
  moved: "moves to the chart's crds/, so Helm will delete it and not create it again",
};

export const HELM_WORDING: Wording<HelmMessage> = {
  'chart-downgrade': ({ chart, from, to }) => `chart ${chart} goes down from ${from} to ${to}`,
  'release-downgrade': ({ chart, from, to }) =>
    `the release's chart ${chart} goes down from ${from} to ${to}`,
  'product-downgrade': ({ label, from, to }) => `${label} goes down from ${from} to ${to}`,
  'schema-returns': () => 'returns to a schema that it had before, which looks like a rollback',
  'release-rollback': () => 'the release is rolled back, and takes this CRD with it',
  'left-to-hook': ({ finding }, word) =>
    `will be denied in mid-release unless the release's hook mends it: ${word(finding as Message)}`,
  'service-missing': ({ service, isLeaving }) =>
    `its conversion webhook's Service ${service} ${isLeaving ? 'leaves the release' : 'neither exists nor comes with this change'}, so reads that need a conversion will fail`,
  'manifest-pruned': ({ isStale }) =>
    `a manifest sets this field, which the ${isStale ? "cluster's stale " : ''}CRD will prune`,
  'deleted-with-release': ({ release }) => `Helm deletes the rest of release ${release} all the same`,
  'service-uninstalled': ({ service }) =>
    `Helm deletes its conversion webhook's Service ${service}, so reads will fail and namespaces that are deleted will hang`,
  'taken-over': ({ by, from, to }) => `${by} ${to} takes the CRD over from ${from}`,
  stale: ({ cause }) => STALE[cause],
  'if-applied': ({ isDenied, finding }, word) =>
    `${isDenied ? 'applying crds/ would be denied' : 'if crds/ is applied'}: ${word(finding as Message)}`,
  unprotected({ release, isKeptByHand }) {
    const despite = isKeptByHand
      ? `, unless the chart too sets ${RESOURCE_POLICY}: it was added by hand`
      : '';
    return `uninstalling the Helm release ${release} would delete this CRD${despite}`;
  },
  'kept-by-helm': ({ isTemplate }) =>
    `the CRD will be kept, as ${isTemplate ? `its manifest has ${RESOURCE_POLICY}` : 'Helm never deletes what crds/ or a hook installed'}`,
  'kept-by-guard': () => 'the CRD will be kept, as the guard refuses to delete it while it has objects',
  'advise-one-chart': () => 'Check that the other chart is meant, and that only one chart installs this CRD.',
  'advise-apply': ({ isHook, applyArguments }) =>
    `Helm does not upgrade ${isHook ? 'install hooks' : 'crds/'}. To check and apply them: crd-guard apply ${applyArguments.map(shellWord).join(' ')}`,
  'advise-keep'({ crd, all }) {
    const every = all.map(shellWord).join(' ');
    const [names, likewise] =
      every.length <= MAX_NAMES_IN_ADVICE
        ? [every, '']
        : [shellWord(crd), ' (and so for each of the others)'];
    return `Helm deletes a CRD that leaves the release's templates. To keep it${likewise}: kubectl annotate crd ${names} ${RESOURCE_POLICY}=keep --overwrite`;
  },
  'advise-service': () => 'Install the Service and its pods before the CRD, or with it.',
  'advise-storage-back'({ crd, version, from, to }) {
    const storage = (index: number, value: boolean): object => ({
      op: 'replace',
      path: `/spec/versions/${index}/storage`,
      value,
    });
    const patch = shellWord(JSON.stringify([storage(from, false), storage(to, true)]));
    const name = shellWord(crd);
    return `The API server refuses this too. Store the objects in ${version} first, then try again (Helm 4 needs --force-conflicts): kubectl patch crd ${name} --type=json -p ${patch} && crd-guard migrate ${name}`;
  },
  'advise-install-again': () =>
    'To reach the objects, install the chart again. If they should go, delete them and the CRD before you uninstall.',
  'advise-after-uninstall'({ hasLivePolicy, needsService, rollback }) {
    const ignored = hasLivePolicy ? ` It does not read ${RESOURCE_POLICY} on a live CRD.` : '';
    const first = needsService
      ? 'That needs the Service, so first'
      : 'If they need their controller for that, first';
    return `Helm deletes the rest and reports a failure.${ignored} If the objects should go too, delete them and uninstall again. ${first} bring the release back: helm rollback ${rollback.map(shellWord).join(' ')}`;
  },
};
