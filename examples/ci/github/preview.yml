# Comments on a pull request with what it would do to the stack `prod`.
# This runs the branch's code with the state's key: give the environment required reviewers.
name: Preview

on: pull_request

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  preview:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment: production-preview
    permissions:
      contents: read
      pull-requests: write
    concurrency:
      group: preview-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    env:
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
      AWS_ACCESS_KEY_ID: ${{ secrets.STATE_ACCESS_KEY }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.STATE_SECRET_KEY }}
      PULUMI_PARALLEL: "32"
      PULUMI_STACK: prod
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: pulumi/actions@v6
        with:
          pulumi-version: 3.277.0
      - name: Install
        run: |
          python3 -m venv .venv
          .venv/bin/pip install -r requirements.txt
          echo "$PWD/.venv/bin" >>"$GITHUB_PATH"
      - name: Write the cloud's credentials
        env:
          CLOUDS_YAML: ${{ secrets.CLOUDS_YAML }}
        run: (umask 077 && printf '%s\n' "$CLOUDS_YAML" >clouds.yaml)
      - name: Plan
        run: |
          status=0
          kubewright plan --format markdown >plan.md || status=$?
          case $status in 0 | 3 | 4) ;; *) exit "$status" ;; esac
      - name: Comment
        # A refused preview has a report too.
        if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        env:
          TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          printf '\nFor commit %s.\n' "$COMMIT" >>plan.md
          python3 -c 'import json, sys; json.dump({"body": sys.stdin.read()}, sys.stdout)' <plan.md >comment.json
          printf 'Authorization: Bearer %s\n' "$TOKEN" |
            curl --silent --show-error --fail --output /dev/null --header @- --json @comment.json \
              "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments"
