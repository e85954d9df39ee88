- id: crd-guard
  name: crd-guard
  description: Refuses a commit that would make a CRD lose data.
  # `language: node` installs a git URL globally, where npm cannot build it.
  language: script
  entry: scripts/run.sh diff --missing-ok
  args: ['HEAD:config/crd', config/crd]
  pass_filenames: false
  # pre-commit does not count a deleted file as a change.
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
