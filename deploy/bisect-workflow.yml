# `/bisect` with no server. Copy this to .github/workflows/bisect.yml; see docs/github.md.
name: Bisect XLA

# This event always runs the default branch's workflow, so a pull request cannot change it.
on:
  issue_comment:
    types: [created]

permissions: {}

jobs:
  # On a hosted runner, so that a stranger's comment never occupies the GPU.
  request:
    if: github.event.issue.pull_request && github.event.comment.body == '/bisect'
    runs-on: ubuntu-latest
    permissions:
      checks: read
      pull-requests: read
    outputs:
      base: ${{ steps.pull.outputs.base }}
      head: ${{ steps.pull.outputs.head }}
      merge: ${{ steps.pull.outputs.merge }}
      fork: ${{ steps.pull.outputs.fork }}
      job: ${{ steps.pull.outputs.job }}
    env:
      TOKEN: ${{ github.token }}
      COMMENTER: ${{ github.event.comment.user.login }}
      PR: ${{ github.event.issue.number }}
    steps:
      - name: Require write permission, and read the pull request
        id: pull
        run: |
          api() {
            echo "Authorization: Bearer $TOKEN" | curl --fail --silent --show-error --retry 3 --header @- \
              --header "X-GitHub-Api-Version: 2022-11-28" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1"
          }
          permission=$(api "collaborators/$COMMENTER/permission" | jq -r .permission)
          if [ "$permission" != write ] && [ "$permission" != admin ]; then
            echo "::error::/bisect needs write permission on this repository."
            exit 1
          fi
          pull=$(api "pulls/$PR")
          head=$(jq -r .head.sha <<<"$pull")
          job=
          for ((page = 1; ; page++)); do
            checks=$(api "commits/$head/check-runs?per_page=100&page=$page")
            # A workflow's token belongs to the same app, so our own check run looks like a job. It has no log.
            job=$(jq 'first(.check_runs[] | select(.conclusion == "failure" and .app.slug == "github-actions")
              | select(.name != "xla-bisect" and .name != "xla-bisect check")).id' <<<"$checks")
            if [ -n "$job" ] || [ "$(jq '.check_runs | length' <<<"$checks")" = 0 ]; then break; fi
          done
          {
            jq -r '"base=\(.base.sha)", "merge=\(.merge_commit_sha // "")", "fork=\(.head.repo.id != .base.repo.id)"' <<<"$pull"
            echo "head=$head"
            echo "job=$job"
          } >>"$GITHUB_OUTPUT"

  bisect:
    needs: request
    runs-on: [self-hosted, linux]  # add the label of your GPU runners
    # A job's token expires after a day.
    timeout-minutes: 1430
    concurrency: bisect-${{ github.event.issue.number }}
    permissions:
      actions: read
      contents: read
      pull-requests: write
    env:
      BASE: ${{ needs.request.outputs.base }}
      HEAD: ${{ needs.request.outputs.head }}
      MERGE: ${{ needs.request.outputs.merge }}
      FORK: ${{ needs.request.outputs.fork }}
      JOB: ${{ needs.request.outputs.job }}
      PR: ${{ github.event.issue.number }}
    steps:
      # The default branch, which supplies the config. The pull request's files are only used inside trials.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Fetch the pull request and its failed job's log
        env:
          TOKEN: ${{ github.token }}
        run: |
          helper="!f() { echo username=x-access-token; echo password=\$TOKEN; }; f"
          git -c credential.helper="$helper" fetch --quiet origin "$BASE" "$HEAD"
          [ -z "$MERGE" ] || git -c credential.helper="$helper" fetch --quiet origin "$MERGE" || true
          if [ -n "$JOB" ]; then
            link=$(echo "Authorization: Bearer $TOKEN" | curl --silent --header @- --output /dev/null \
              --write-out '%{redirect_url}' "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/jobs/$JOB/logs")
            curl --fail --silent --output "$RUNNER_TEMP/failed.log" --url "$link" ||
              echo "The log is gone, so the search is for whatever the new pin shows."
          fi
      - name: Bisect
        env:
          XLA_BISECT_GITHUB_TOKEN: ${{ github.token }}
          XLA_BISECT_GITHUB_URL: ${{ github.api_url }}
          # Less than the job's own limit, at which nothing could be posted.
          TIME_LIMIT: 23h
        run: |
          # CI tests the pull request merged into its base.
          if [ "$(git rev-parse --verify --quiet "$MERGE^2")" = "$HEAD" ] && ! git merge-base --is-ancestor "$MERGE^" "$HEAD"; then
            BASE=$(git rev-parse "$MERGE^") HEAD=$MERGE
          fi
          state=${XLA_BISECT_STATE:-${XDG_STATE_HOME:-$HOME/.local/state}/xla-bisect}
          # A fork's builds must not write to the caches that later bisections use.
          if [ "$FORK" = true ]; then state=$RUNNER_TEMP/state; fi
          options=(--state "$state")
          if [ -s "$RUNNER_TEMP/failed.log" ]; then options+=(--log "$RUNNER_TEMP/failed.log"); fi
          timeout --foreground "$TIME_LIMIT" \
            xla-bisect run --config xla-bisect.toml --repo "$GITHUB_REPOSITORY" --consumer . \
            --base "$(git merge-base "$BASE" "$HEAD")" --head "$HEAD" --comment "$PR" "${options[@]}"
