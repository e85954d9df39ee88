// A review does not say why a CRD is being deleted, but its sender and its metadata narrow that down.
import { owningRelease, RESOURCE_POLICY } from '../../crd/ownership.ts';
import type { Crd, User } from '../../crd/types.ts';
import { convertsByWebhook } from '../../crd/versions.ts';
import type { Judgement } from '../../review/verdict.ts';
import { stringifyExact } from '../../util/exact-json.ts';
import { shellWord } from '../../util/shell.ts';
import { clip } from '../../util/text.ts';

/** The second is its name in a controller manager that does not use service accounts. */
const GARBAGE_COLLECTORS = [
  'system:serviceaccount:kube-system:generic-garbage-collector',
  'system:kube-controller-manager',
];

/** kubectl's client-side apply copies a manifest into an annotation, which holds 256 KiB. Its next release may not fit. */
const LARGE_CRD_BYTES = 100_000;

export function isGarbageCollector(user: User | undefined): boolean {
  return GARBAGE_COLLECTORS.includes(user?.username ?? '');
}

/** The lines that say how to go on after a refused deletion. */
export function deletionAdvice(crd: Crd, { evidence }: Judgement, user: User | undefined): string[] {
  const name = shellWord(clip(crd.metadata.name, 253));
  if (isGarbageCollector(user)) return [collectorAdvice(crd)];

  const lines = [
    'This stops only the deletion of the CRD. Its objects still go if they, their owner or their namespace are deleted.',
  ];
  const service = convertsByWebhook(crd) && crd.spec.conversion?.webhook?.clientConfig?.service;
  if (service) {
    const address = clip(`${service.namespace}/${service.name}`, 130);
    lines.push(
      `They are converted by the Service ${address}. Without it they cannot be read or deleted and their namespaces hang, so keep it or put it back first.`,
    );
  }
  const release = owningRelease(crd);
  if (release)
    lines.push(
      `To keep the CRD when Helm removes its release, annotate its template with ${RESOURCE_POLICY}: keep.`,
    );
  if (!release || stringifyExact(crd.spec).length > LARGE_CRD_BYTES) {
    lines.push(
      'If you meant to update it, as with `kubectl replace --force` after "annotations: Too long", run: kubectl apply --server-side --force-conflicts -f FILE',
    );
  }
  if (evidence?.affected) {
    const scope = crd.spec.scope === 'Namespaced' ? ' --all-namespaces' : '';
    lines.push(
      `If the objects should go, delete them first, while their operator still runs to clear their finalizers: kubectl delete ${name} --all${scope}`,
    );
  }
  return lines;
}

/** Nobody reads the collector's reply, so this goes into the Event too. */
export function collectorAdvice({ metadata }: Crd): string {
  const owners = (metadata.ownerReferences ?? [])
    .slice(0, 3)
    .map(({ kind, name }) => clip(`${kind} ${name}`, 130));
  return (
    `The garbage collector deletes this CRD because of its ownerReference to ${owners.join(' and ') || 'an owner'}, and will keep trying. ` +
    `To keep it: kubectl patch crd ${shellWord(clip(metadata.name, 253))} --type=merge -p '{"metadata":{"ownerReferences":null}}'`
  );
}
