import type { DeletionMessage } from '../../rules/messages/deletion.ts';
import { shellWord } from '../../util/shell.ts';
import type { Wording } from './wording.ts';

export const DELETION_WORDING: Wording<DeletionMessage> = {
  'objects-terminating': () => 'the deletion will hang on objects that wait for their finalizers',
  'advise-finalizers': ({ crd }) =>
    "Never remove the CRD's own finalizer, which strands them in etcd. Run their operator until they are gone, " +
    `or skip its cleanup: kubectl get ${shellWord(crd)} --all-namespaces -o json | kubectl patch -f - --type=merge -p '{"metadata":{"finalizers":null}}'`,
};
