name: crd-guard
description: Annotates the lines of a pull request that would make a CRD lose data, and fails the job on them.
inputs:
  path:
    description: The CRDs, as a file, a folder or a chart's folder.
    required: true
  base:
    description: The commit, or the branch or tag of origin, to compare with.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  policy:
    description: A policy file.
    default: ''
  fail-on:
    description: The mildest finding that fails the job, deny or warn.
    default: deny
  args:
    description: More arguments for crd-guard diff, one to a line, such as --values=ci/values.yaml.
    default: ''
outputs:
  report:
    description: A file with the report in Markdown, which fits in a comment.
    value: ${{ steps.diff.outputs.report }}
runs:
  using: composite
  steps:
    - name: Compare the CRDs
      id: diff
      shell: bash
      # Inputs reach the script as variables, so that none is ever read as code.
      env:
        CRDS: ${{ inputs.path }}
        BASE: ${{ inputs.base }}
        POLICY: ${{ inputs.policy }}
        FAIL_ON: ${{ inputs.fail-on }}
        ARGS: ${{ inputs.args }}
      run: |
        if [[ $BASE =~ ^0*$ ]]; then
          echo '::error::This event has no earlier commit to compare with. Set the input base.'
          exit 2
        fi
        if ! commit=$(git rev-parse --quiet --verify --end-of-options "$BASE^{commit}"); then
          # A depth would make a full clone shallow.
          depth=$([ "$(git rev-parse --is-shallow-repository)" = false ] || echo --depth=1)
          git fetch --quiet --no-tags $depth --end-of-options origin "${BASE#origin/}"
          commit=$(git rev-parse 'FETCH_HEAD^{commit}')
        fi
        flags=(--missing-ok "--fail-on=$FAIL_ON" ${POLICY:+"--policy=$POLICY"})
        while IFS= read -r line; do flags+=(${line:+"$line"}); done <<<"$ARGS"
        compare() {
          "$GITHUB_ACTION_PATH/scripts/run.sh" diff "${flags[@]}" "$@" -- "$commit:./$CRDS" "$CRDS"
        }
        report=$(mktemp "$RUNNER_TEMP/crd-guard-XXXXXX")
        compare -o markdown >"$report" || [ $? -eq 1 ] || exit 2
        cat "$report" >>"$GITHUB_STEP_SUMMARY"
        echo "report=$report" >>"$GITHUB_OUTPUT"
        compare -o github
