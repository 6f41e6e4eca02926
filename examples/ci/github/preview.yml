# Comments on a pull request with what it would do to the stack `prod`.
# By itself it runs the code of `main`, and takes only config/ from the branch.
# The branch's own code runs only when a maintainer starts this by hand.
name: Preview

on:
  workflow_run:
    workflows: [Pull request]
    types: [completed]
  workflow_dispatch:
    inputs:
      number:
        description: The pull request's number
        required: true
      commit:
        description: The full hash of its commit. You have read its code, which will run with the secrets.
        required: true

permissions:
  actions: read
  contents: read

defaults:
  run:
    shell: bash

jobs:
  preview:
    if: >-
      github.event_name == 'workflow_dispatch' ||
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.conclusion == 'success' &&
      github.event.workflow_run.head_repository.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment: production-preview
    permissions:
      actions: read
      contents: read
      pull-requests: write
    concurrency:
      group: preview-${{ inputs.number || github.event.workflow_run.pull_requests[0].number }}
      cancel-in-progress: true
    env:
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
      AWS_ACCESS_KEY_ID: ${{ secrets.STATE_ACCESS_KEY }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.STATE_SECRET_KEY }}
      PULUMI_PARALLEL: "32"
      PULUMI_STACK: prod
      NUMBER: ${{ inputs.number || github.event.workflow_run.pull_requests[0].number }}
      COMMIT: ${{ inputs.commit || github.event.workflow_run.head_sha }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0
      - name: Check who can reach the secrets
        env:
          TOKEN: ${{ github.token }}
        run: python3 .github/workflows/gate.py production-preview
      - uses: actions/checkout@v5
        if: github.event_name == 'workflow_dispatch'
        with:
          persist-credentials: false
          ref: ${{ inputs.commit }}
      - uses: pulumi/actions@v6
        with:
          pulumi-version: 3.277.0
      - name: Install
        run: |
          python3 -m venv .venv
          .venv/bin/pip install -r requirements.txt
          echo "$PWD/.venv/bin" >>"$GITHUB_PATH"
      - name: Take the branch's cluster file
        if: github.event_name != 'workflow_dispatch'
        run: kubewright checkout --markdown "$COMMIT" config/prod.yaml >plan.md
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
        run: |
          taken="only config/, with the code of main"
          if [ "$GITHUB_EVENT_NAME" = workflow_dispatch ]; then taken="with its own code"; fi
          printf '\nFor commit %s: %s.\n' "$COMMIT" "$taken" >>plan.md
          python3 -c 'import json, sys; json.dump({"body": sys.stdin.read()}, sys.stdout)' <plan.md >comment.json
          printf 'Authorization: Bearer %s\n' "$TOKEN" |
            curl --silent --show-error --fail --output /dev/null --header @- --json @comment.json \
              "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments"
