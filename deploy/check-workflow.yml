# `xla-bisect check` on each pull request that moves the pin, with no server. Copy this to .github/workflows/check-pin.yml.
name: Check the XLA pin

# This event runs the default branch's workflow, with a token that can write. The pull request is only ever read, as git
# objects. Never check it out here. Add `paths` with the file of your pin, so that other pull requests take no runner.
# In a public repository an admin must first allow `pull_request_target` in an Actions policy; GitHub blocks it there.
on:
  pull_request_target:
    types: [opened, reopened, synchronize]

permissions: {}

jobs:
  check:
    runs-on: [self-hosted, linux]  # it keeps its mirror of XLA between jobs
    timeout-minutes: 30
    concurrency:
      group: check-pin-${{ github.event.number }}
      cancel-in-progress: true
    permissions:
      checks: write
      contents: read
      pull-requests: write
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      HEAD: ${{ github.event.pull_request.head.sha }}
      PR: ${{ github.event.number }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Check
        env:
          XLA_BISECT_GITHUB_TOKEN: ${{ github.token }}
          XLA_BISECT_GITHUB_URL: ${{ github.api_url }}
        run: |
          helper="!f() { echo username=x-access-token; echo password=\$XLA_BISECT_GITHUB_TOKEN; }; f"
          git -c credential.helper="$helper" fetch --quiet origin "$BASE" "$HEAD"
          # A release branch has its own config. The checkout is the default branch's, and serves where it has none.
          if git cat-file -e "$BASE:xla-bisect.toml" 2>/dev/null; then git checkout --quiet "$BASE" -- xla-bisect.toml; fi
          # The output quotes the pull request, which must not be able to give the runner commands.
          echo "::stop-commands::$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')"
          # Exit 1 means a certain finding, which the check run shows. If this job failed too, /bisect would hunt its log.
          xla-bisect check --config xla-bisect.toml --repo "$GITHUB_REPOSITORY" --consumer . \
            --base "$BASE" --head "$HEAD" --comment "$PR" || [ $? = 1 ]
