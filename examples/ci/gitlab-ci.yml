# Copy to .gitlab-ci.yml. docs/pull-requests.md lists the variables: mark every one as protected.
# A branch can edit this file, so every job with a secret runs in a pipeline of the default branch, which only a
# maintainer can start: Build, Pipelines, New pipeline.
spec:
  inputs:
    job:
      description: "`preview` takes only config/ from the merge request. `preview-code` and `review` run its code with the secrets."
      options: [apply, apply-destructive, preview, preview-code, review]
      default: apply
    number:
      description: The merge request's number
      regex: ^[0-9]*$
      default: ""
    commit:
      description: The full hash of its commit that you have read. `preview` takes the newest without it.
      regex: ^([0-9a-f]{40})?$
      default: ""
---
variables:
  PULUMI_PARALLEL: "32"
  JOB: $[[ inputs.job ]]
  NUMBER: "$[[ inputs.number ]]"
  COMMIT: "$[[ inputs.commit ]]"

.install: &install |
  curl -fsSL https://get.pulumi.com | sh -s -- --version 3.277.0
  python3 -m venv .venv
  .venv/bin/pip install -r requirements.txt
  export PATH="$PWD/.venv/bin:$HOME/.pulumi/bin:$PATH"

.fetch: &fetch |
  git fetch --quiet origin "refs/merge-requests/${NUMBER:?Give the number of the merge request.}/head"
  if [ "$JOB" = preview ]; then
    COMMIT=${COMMIT:-$(git rev-parse FETCH_HEAD)}
  else
    git checkout --quiet --detach "${COMMIT:?Give the hash of the commit that you have read.}"
  fi

default:
  image: python:3.13
  # GitLab's default of an hour would end an upgrade in the middle. A runner's own limit must allow it.
  timeout: 8h
  before_script: [*install]

# All that a merge request runs by itself.
request:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_BRANCH_PROTECTED != "true"
  parallel:
    matrix:
      - SCOPE: [production, production-preview, review/cleanup]
  environment:
    name: $SCOPE
    action: verify
  before_script: []
  script:
    - |
      if [ -n "${PULUMI_CONFIG_PASSPHRASE-}${AWS_SECRET_ACCESS_KEY-}${OS_CLIENT_CONFIG_FILE-}${COMMENT_TOKEN-}" ]; then
        echo 'Every branch can read the variables of this environment. Mark them as protected, and change them.' >&2
        exit 2
      fi

preview:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "web" && $JOB =~ /^preview/
  environment:
    name: production-preview
    action: prepare
  variables:
    PULUMI_STACK: prod
    GIT_DEPTH: "0"
  before_script: [*fetch, *install]
  script:
    - |
      status=0 taken="with its own code"
      if [ "$JOB" = preview ]; then
        taken="only config/, with the code of main"
        kubewright checkout --markdown "$COMMIT" config/prod.yaml >plan.md || status=$?
      fi
      if [ "$status" = 0 ]; then kubewright plan --format markdown >plan.md || status=$?; fi
      printf '\nFor commit %s: %s.\n' "$COMMIT" "$taken" >>plan.md
      printf 'PRIVATE-TOKEN: %s\n' "$COMMENT_TOKEN" |
        curl --silent --show-error --fail --output /dev/null --header @- --data-urlencode body@plan.md \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$NUMBER/notes"
      case $status in 0 | 3 | 4) ;; *) exit "$status" ;; esac

# A change that loses data waits for a pipeline that is run by hand with the job `apply-destructive`.
apply:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && ($CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "web") && $JOB =~ /^apply/
  resource_group: production
  environment:
    name: production
  variables:
    PULUMI_STACK: prod
  script:
    - |
      status=0
      kubewright plan --out plan.json || status=$?
      case $status/$JOB in
      0/*) ;;
      3/* | 4/apply-destructive) kubewright up --stack "$PULUMI_STACK" --plan plan.json ;;
      4/*) echo 'This change loses data. To apply it, run a pipeline with the job apply-destructive.' >&2 && exit 4 ;;
      *) exit "$status" ;;
      esac

review:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "web" && $JOB == "review"
  resource_group: review-$NUMBER
  environment:
    name: review/$NUMBER
    deployment_tier: testing
  variables:
    PULUMI_STACK: pr-$NUMBER
  before_script: [*fetch, *install]
  script:
    - |
      grep -q '^ttl: *[0-9]' config/review.yaml || { echo 'config/review.yaml needs a line like "ttl: 8h".' >&2 && exit 2; }
      pulumi stack select --create "$PULUMI_STACK"
      pulumi config set file config/review.yaml
      pulumi up --yes --skip-preview --suppress-outputs

# Give the default branch an hourly pipeline schedule, for these jobs.
.hourly:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "schedule"
  resource_group: reap
  environment:
    name: review/cleanup
    deployment_tier: testing
    action: access

review-stop:
  extends: .hourly
  script:
    - |
      numbers=$(pulumi stack ls --json | sed -nE 's|.*"name": "(.*/)?pr-([0-9]+)".*|\2|p')
      for number in $numbers; do
        state=$(printf 'PRIVATE-TOKEN: %s\n' "$COMMENT_TOKEN" |
          curl --silent --show-error --fail --header @- "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$number" |
          python3 -c 'import json, sys; print(json.load(sys.stdin)["state"])')
        case $state in
        closed | merged) pulumi destroy --stack "pr-$number" --yes --skip-preview --suppress-outputs --remove ;;
        esac
      done

reap:
  extends: .hourly
  script:
    - kubewright reap --yes --remove

# It refuses while the default branch has an edit that is not applied.
reconcile:
  extends: .hourly
  resource_group: production
  environment:
    name: production
    deployment_tier: production
  script:
    - kubewright reconcile --once --stack prod
