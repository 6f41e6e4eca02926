# Has no secret, since a branch can edit this file. When it ends, GitHub starts preview.yml as `main` has it.
name: Pull request

on: pull_request

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  request:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - name: Check that no secret reaches a branch
        env:
          EXPOSED: ${{ secrets.PULUMI_CONFIG_PASSPHRASE != '' || secrets.STATE_SECRET_KEY != '' || secrets.CLOUDS_YAML != '' }}
        run: |
          if [ "$EXPOSED" != false ]; then
            echo 'Every branch can read the secrets of the repository. Move them to its environments, and change them.' >&2
            exit 2
          fi
