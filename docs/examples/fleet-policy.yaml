# For many clusters under GitOps, where nobody is there to copy a token.
version: 1
rules:
  # About a quarter of real upgrades remove some field. Stop only those that cost a cluster data.
  field-removed: deny-if-used
exceptions:
  - rule: field-removed
    path: .status
    action: warn
    reason: Controllers write status again
