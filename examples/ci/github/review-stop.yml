# Destroys a pull request's test cluster when that is closed or merged.
# It runs the default branch's code. Never check out the pull request here.
name: Destroy the test cluster

on:
  pull_request_target:
    types: [closed]

permissions:
  actions: read
  contents: read

defaults:
  run:
    shell: bash

jobs:
  review-stop:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: review-cleanup
    concurrency:
      group: review-${{ github.event.pull_request.number }}
      cancel-in-progress: false
    env:
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
      AWS_ACCESS_KEY_ID: ${{ secrets.STATE_ACCESS_KEY }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.STATE_SECRET_KEY }}
      PULUMI_PARALLEL: "32"
      PULUMI_STACK: pr-${{ github.event.pull_request.number }}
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
        run: |
          pulumi stack select --create "$PULUMI_STACK" # It may never have been built.
          pulumi destroy --yes --skip-preview --suppress-outputs --remove
