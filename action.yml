name: xla-bisect triage
description: Records the environment of each green run. On a red one, finds the package and release that broke it.
inputs:
  test:
    description: The command that runs the tests, such as `pytest tests`.
    required: true
  outcome:
    description: How they ended. Give `job.status`, or the outcome of their step.
    required: true
  project:
    description: The project's folder.
    default: .
  name:
    description: Tells this job from others. Each job of a matrix needs its own.
    default: ${{ github.job }}
  token:
    description: "Needs `issues: write`."
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Fetch the last green run's environment
      if: inputs.outcome == 'failure'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/xla-bisect-green
        key: xla-bisect-${{ inputs.name }}-run-${{ github.run_id }}
        restore-keys: xla-bisect-${{ inputs.name }}-run-
    - name: Install xla-bisect beside the job's own environment
      if: inputs.outcome == 'success' || inputs.outcome == 'failure'
      shell: bash
      run: |
        /usr/bin/python3 -m venv "$RUNNER_TEMP/xla-bisect"
        "$RUNNER_TEMP/xla-bisect/bin/pip" install --quiet -c "$GITHUB_ACTION_PATH/requirements.lock" "$GITHUB_ACTION_PATH"
    - name: Record or triage
      if: inputs.outcome == 'success' || inputs.outcome == 'failure'
      shell: bash
      env:
        TEST: ${{ inputs.test }}
        OUTCOME: ${{ inputs.outcome }}
        PROJECT: ${{ inputs.project }}
        NAME: ${{ inputs.name }}
        XLA_BISECT_GITHUB_TOKEN: ${{ inputs.token }}
        XLA_BISECT_GITHUB_URL: ${{ github.api_url }}
      run: |
        # uv and Poetry keep the job's environment here, without activating it.
        if [ -z "${VIRTUAL_ENV:-}" ] && [ -x "$PROJECT/.venv/bin/python" ]; then
          PATH=$(realpath "$PROJECT/.venv/bin"):$PATH
        fi
        # The project's own commits since the green run are suspects too.
        if [ "$OUTCOME" = failure ] && [ "$(git -C "$PROJECT" rev-parse --is-shallow-repository)" = true ]; then
          git -C "$PROJECT" fetch --quiet --deepen=200 || true
        fi
        "$RUNNER_TEMP/xla-bisect/bin/xla-bisect" nightly --outcome "$OUTCOME" --test "$TEST" --project "$PROJECT" \
          --record "$RUNNER_TEMP/xla-bisect-green/green.txt" --state "$RUNNER_TEMP/xla-bisect-state" \
          --summary "$GITHUB_STEP_SUMMARY" --repo "$GITHUB_REPOSITORY" --name "$NAME"
    - name: Keep this run's environment
      if: inputs.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/xla-bisect-green
        key: xla-bisect-${{ inputs.name }}-run-${{ github.run_id }}-${{ github.run_attempt }}
