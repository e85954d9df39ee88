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
  'subresource-removed': ({ subresource }) => `the ${subresource} subresource goes`,
  'version-unserved': () => 'is no longer served, so clients that use it will fail',
  'crd-unchecked': () => 'this CRD is not fully checked',
  'version-unreadable': () => 'clients of this version cannot read the objects',
  'not-judged': ({ cause }) => `the change could not be judged: ${cause}`,
  text: ({ text }) => text,
  'advise-serving': () => 'Serve a version again, or delete the CRD if it is no longer needed.',
  'advise-list-right': ({ crd }) => `Scan again with permission to list ${shellWord(crd)} in all namespaces.`,
};
