import type { CrdMessage } from '../../rules/messages/crd.ts';
import { shellWord } from '../../util/shell.ts';
import type { Wording } from './wording.ts';

const NAME_KINDS = { shortName: 'short name', category: 'category', selectableField: 'selectable field' };

const conversion = (webhook: string | null): string => (webhook ? `the webhook at ${webhook}` : 'None');

export const CRD_WORDING: Wording<CrdMessage> = {
  'crd-deleted': () => 'the CRD would be deleted',
  'identity-changed': ({ field, from, to }) => `${field} goes from ${from} to ${to}`,
  'conversion-changed': ({ from, to }) => `conversion goes from ${conversion(from)} to ${conversion(to)}`,
  'name-removed': ({ kind, name }) => `the ${NAME_KINDS[kind]} ${name} goes`,
  'subresource-removed': ({ subresource }) =>
    `the ${subresource} subresource goes${subresource === 'status' ? ', so a PUT that leaves status out will erase it' : ''}`,
  'status-added': () =>
    'the status subresource is added, so writes of status to the main resource will be dropped',
  'scale-moved': ({ field, from, to }) =>
    `the scale subresource's ${field} goes from ${from} to ${to ?? 'none'}`,
  'ca-bundle-removed': () =>
    "the conversion webhook's caBundle is wiped, so reads that need conversion will fail with an x509 error",
  'objects-stranded': () =>
    'without its cleanup finalizer the CRD goes at once, and leaves its objects in etcd',
  'owners-gone': ({ owners }) =>
    `its ownerReferences name only what is gone (${owners.join(', ')}), so the garbage collector keeps trying to delete it`,
  'has-owners': ({ owners }) =>
    `the garbage collector deletes it once its ownerReferences are gone (${owners.join(', ')})`,
  'values-hidden': () =>
    'is no longer declared, so the next write to an object erases the value that etcd may hold',
  'past-limit': () => 'the change has more differences than one review can check',
  'version-unserved': () => 'is no longer served, so clients that use it will fail',
  'crd-unchecked': () => 'this CRD is not fully checked',
  'version-unreadable': () => 'clients of this version cannot read the objects',
  'not-judged': ({ cause }) => `the change could not be judged: ${cause}`,
  text: ({ text }) => text,
  'advise-ca-bundle': () =>
    'Keep the live caBundle: apply the manifest in place of replacing it, or check that an injector puts it back.',
  'advise-disown': ({ crd }) =>
    `To keep the CRD and its objects: kubectl patch crd ${shellWord(crd)} --type=merge -p '{"metadata":{"ownerReferences":null}}'`,
  'advise-owner-right': () => "Scan again with permission to list the owner's kind.",
  'advise-smaller-steps': () => 'Make the change in smaller steps, such as a few versions at a time.',
  'advise-serving': () => 'Serve a version again, or delete the CRD if it is no longer needed.',
  'advise-list-right': ({ crd }) => `Scan again with permission to list ${shellWord(crd)} in all namespaces.`,
};
