# Destroys the test clusters of pull requests that are closed or merged.
# By the clock, since the one event that runs the default branch's code for a pull request is often blocked.
name: Destroy test clusters

on:
  schedule:
    - cron: "2,32 * * * *"
  workflow_dispatch:

permissions:
  actions: read
  contents: read
  pull-requests: read

defaults:
  run:
    shell: bash

jobs:
  review-stop:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    environment: review-cleanup
    concurrency:
      group: reap
      cancel-in-progress: false
    env:
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
      AWS_ACCESS_KEY_ID: ${{ secrets.STATE_ACCESS_KEY }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.STATE_SECRET_KEY }}
      PULUMI_PARALLEL: "32"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check who can reach the secrets
        env:
          TOKEN: ${{ github.token }}
        run: python3 .github/workflows/gate.py review-cleanup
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
      - name: Destroy
        env:
          TOKEN: ${{ github.token }}
        run: |
          numbers=$(pulumi stack ls --json | sed -nE 's|.*"name": "(.*/)?pr-([0-9]+)".*|\2|p')
          for number in $numbers; do
            state=$(printf 'Authorization: Bearer %s\n' "$TOKEN" |
              curl --silent --show-error --fail --header @- "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pulls/$number" |
              python3 -c 'import json, sys; print(json.load(sys.stdin)["state"])')
            if [ "$state" = closed ]; then
              pulumi destroy --stack "pr-$number" --yes --skip-preview --suppress-outputs --remove
            fi
          done
