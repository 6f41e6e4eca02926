# Applies `main` to the stack `prod`. A change that loses data waits for a maintainer to run this by hand.
name: Apply

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      destructive:
        description: Also apply a change that loses data
        type: boolean
        default: false

permissions:
  actions: read
  contents: read

defaults:
  run:
    shell: bash

jobs:
  apply:
    runs-on: ubuntu-24.04
    environment: production
    concurrency:
      group: production
      cancel-in-progress: false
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
      - name: Check who can reach the secrets
        env:
          TOKEN: ${{ github.token }}
        run: python3 .github/workflows/gate.py production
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
      - name: Apply
        env:
          DESTRUCTIVE: ${{ inputs.destructive }}
        run: |
          status=0
          kubewright plan --out plan.json || status=$?
          case $status/$DESTRUCTIVE in
          0/*) ;;
          3/* | 4/true) kubewright up --stack "$PULUMI_STACK" --plan plan.json ;;
          4/*) echo 'This change loses data. To apply it, run this workflow by hand with "destructive".' >&2 && exit 4 ;;
          *) exit "$status" ;;
          esac
