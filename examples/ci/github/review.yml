# Builds a test cluster for a pull request, from its config/review.yaml.
# This runs the branch's code, so a maintainer starts it. Give the environment a state and a project of its own.
name: Test cluster

on:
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
  review:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: review
    concurrency:
      group: review-${{ inputs.number }}
      cancel-in-progress: false
    env:
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
      AWS_ACCESS_KEY_ID: ${{ secrets.STATE_ACCESS_KEY }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.STATE_SECRET_KEY }}
      PULUMI_PARALLEL: "32"
      PULUMI_STACK: pr-${{ inputs.number }}
      NUMBER: ${{ inputs.number }}
      COMMIT: ${{ inputs.commit }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check who can reach the secrets
        env:
          TOKEN: ${{ github.token }}
        run: python3 .github/workflows/gate.py review
      - uses: actions/checkout@v5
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
      - name: Write the cloud's credentials
        env:
          CLOUDS_YAML: ${{ secrets.CLOUDS_YAML }}
        run: (umask 077 && printf '%s\n' "$CLOUDS_YAML" >clouds.yaml)
      - name: Build
        run: |
          grep -q '^ttl: *[0-9]' config/review.yaml || { echo 'config/review.yaml needs a line like "ttl: 8h".' >&2 && exit 2; }
          pulumi stack select --create "$PULUMI_STACK"
          pulumi config set file config/review.yaml
          pulumi up --yes --skip-preview --suppress-outputs
