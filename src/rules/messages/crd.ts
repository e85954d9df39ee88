export type CrdMessage =
  | { key: 'crd-deleted' }
  | { key: 'identity-changed'; field: 'scope' | 'kind'; from: string; to: string }
  /** Each side is a webhook's address, or null for no conversion. */
  | { key: 'conversion-changed'; from: string | null; to: string | null }
  | { key: 'name-removed'; kind: 'shortName' | 'category' | 'selectableField'; name: string }
  | { key: 'subresource-removed'; subresource: string }
  | { key: 'status-added' }
  | { key: 'scale-moved'; field: string; from: string; to: string | null }
  | { key: 'ca-bundle-removed' }
  | { key: 'objects-stranded' }
  /** Each owner as its kind and name. */
  | { key: 'owners-gone'; owners: string[] }
  | { key: 'has-owners'; owners: string[] }
  | { key: 'values-hidden' }
  | { key: 'past-limit' }
  | { key: 'version-unserved' }
  | { key: 'crd-unchecked' }
  | { key: 'version-unreadable' }
  | { key: 'not-judged'; cause: string }
  /** Words that were stored before findings had keys. */
  | { key: 'text'; text: string }
  | { key: 'advise-ca-bundle' }
  | { key: 'advise-disown'; crd: string }
  | { key: 'advise-owner-right' }
  | { key: 'advise-smaller-steps' }
  | { key: 'advise-serving' }
  | { key: 'advise-list-right'; crd: string };
