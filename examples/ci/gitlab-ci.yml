# Copy to .gitlab-ci.yml. docs/pull-requests.md lists the variables, and the environments to protect.
# `preview` and `review` run the branch's code with a state's key, so they are manual and keep forks out.

default:
  image: python:3.13
  before_script:
    - curl -fsSL https://get.pulumi.com | sh -s -- --version 3.277.0
    - python3 -m venv .venv
    - .venv/bin/pip install -r requirements.txt
    - export PATH="$PWD/.venv/bin:$HOME/.pulumi/bin:$PATH"

variables:
  PULUMI_PARALLEL: "32"

.on-request:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
      when: manual
      allow_failure: true

preview:
  extends: .on-request
  interruptible: true
  environment:
    name: production-preview
    action: prepare
  variables:
    PULUMI_STACK: prod
  script:
    - |
      status=0
      kubewright plan --format markdown >plan.md || status=$?
      printf '\nFor commit %s.\n' "$CI_COMMIT_SHA" >>plan.md
      printf 'PRIVATE-TOKEN: %s\n' "$COMMENT_TOKEN" |
        curl --silent --show-error --fail --output /dev/null --header @- --data-urlencode body@plan.md \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      case $status in 0 | 3 | 4) ;; *) exit "$status" ;; esac

# A change that loses data waits for a pipeline that is run by hand with DESTRUCTIVE=true.
apply:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && ($CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "web")
  resource_group: production
  environment:
    name: production
  variables:
    PULUMI_STACK: prod
  script:
    - |
      status=0
      kubewright plan || status=$?
      case $status/${DESTRUCTIVE-} in
      0/*) ;;
      3/* | 4/true) pulumi up --yes --skip-preview --suppress-outputs ;;
      4/*) echo 'This change loses data. To apply it, run a pipeline with DESTRUCTIVE=true.' >&2 && exit 4 ;;
      *) exit "$status" ;;
      esac

review:
  extends: .on-request
  resource_group: review-$CI_MERGE_REQUEST_IID
  environment:
    name: review/$CI_MERGE_REQUEST_IID
    deployment_tier: testing
    on_stop: review-stop
  variables:
    PULUMI_STACK: pr-$CI_MERGE_REQUEST_IID
  script:
    - |
      grep -q '^ttl: *[0-9]' config/review.yaml || { echo 'config/review.yaml needs a line like "ttl: 8h".' >&2 && exit 2; }
      pulumi stack select --create "$PULUMI_STACK"
      pulumi config set file config/review.yaml
      pulumi up --yes --skip-preview --suppress-outputs

# GitLab runs it when the merge request is closed or merged.
review-stop:
  extends: .on-request
  resource_group: review-$CI_MERGE_REQUEST_IID
  environment:
    name: review/$CI_MERGE_REQUEST_IID
    deployment_tier: testing
    action: stop
  variables:
    PULUMI_STACK: pr-$CI_MERGE_REQUEST_IID
  script:
    - |
      pulumi stack select --create "$PULUMI_STACK" # It may never have been built.
      pulumi destroy --yes --skip-preview --suppress-outputs --remove

# Give the default branch an hourly pipeline schedule.
reap:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: reap
  environment:
    name: review/cleanup
    deployment_tier: testing
    action: access
  script:
    - kubewright reap --yes --remove
