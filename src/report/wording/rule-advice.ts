import { own } from '../../util/json.ts';

const FOR_VALIDATION_RULES = 'Bring those objects in line with the new schema first, or relax it.';

const BY_RULE: Record<string, string> = {
  'conversion-changed': 'Check that objects can still be listed in every served version.',
  'crd-deleted':
    'Delete the objects first if they should go. To keep them, keep the CRD: in a chart, annotate its template with helm.sh/resource-policy: keep.',
  'crd-stale': 'Helm does not upgrade crds/. Run `crd-guard apply` on the chart.',
  'crd-unprotected':
    "Annotate the CRD's template with helm.sh/resource-policy: keep, and upgrade the release.",
  'default-changed':
    'Where the old value matters, set it in the manifests and write those objects first: one that never stored it flips at once.',
  'deletion-pending': 'To keep the CRD and its objects, remove that ownerReference from the CRD.',
  'field-removed': 'Keep the field in the schema, or make sure that no object or client needs it.',
  'fields-hidden':
    'Declare the field in the schema again before anything writes to those objects, and its values reappear.',
  'helm-downgrade': 'Check that the older version is meant, and that it can read what the newer one wrote.',
  'identity-changed':
    'Keep the scope and kind, or make a new CRD and copy the objects over. Recreating this one deletes them.',
  'managed-fields-stale': 'Repair the managedFields of those objects.',
  'manifest-pruned': 'Upgrade the CRD to one that declares the field, or take the field out of the manifest.',
  'name-removed': 'Update the scripts and field selectors that use the name.',
  'objects-invalid':
    'Edit those objects to fit the schema. As they are, they cannot be restored from a backup.',
  'objects-stranded':
    'Leave the finalizer on the CRD, and let its objects go first: start their controller, or remove their own finalizers.',
  'objects-unlistable':
    'Put any dropped version back in spec.versions, and repair the conversion webhook if there is one.',
  'owner-changed':
    'While the old release lists this CRD, it can overwrite or delete it. Annotate the CRD with helm.sh/resource-policy=keep, and upgrade that release without it.',
  'stored-version-removed': 'Keep the version until no object is stored in it.',
  'stored-version-unmigrated': 'Rewrite every object before the trim.',
  'subresource-changed':
    'Check that controllers write status through /status, and that autoscalers find the replicas at the new path.',
  'subresource-removed': 'Check that no controller or autoscaler uses the subresource.',
  'type-changed':
    'Keep the type and add a new field for the new one, or clear the field in those objects first.',
  'unclassified-change': 'crd-guard cannot judge this keyword: check the change yourself.',
  'unknown-fields-pruned':
    'Declare the fields that those objects hold, or set x-kubernetes-preserve-unknown-fields there.',
  'version-lossy': 'Give that version the same fields, or convert between the versions with a webhook.',
  'version-removed':
    'Move clients and manifests to a version that is still served first. Helm can neither upgrade nor uninstall a release that holds an object in this one.',
  'change-unjudged': 'Check the change, and run `crd-guard scan`.',
  'internal-error':
    'Check the change yourself. Unless it is past a limit, this is a fault in crd-guard: please report it.',
};

/** The way forward for a finding that brings no advice of its own. */
export function ruleAdvice(ruleId: string): string {
  return own(BY_RULE, ruleId) ?? FOR_VALIDATION_RULES;
}
