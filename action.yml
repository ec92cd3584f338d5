name: agentrun
description: Run a coding agent in a sandbox, and pass only if your checks do.
author: The agentrun authors
branding:
  icon: shield
  color: gray-dark

inputs:
  runtime:
    description: The agent, such as claude-code or codex.
    default: claude-code
  runtime-version:
    description: The version to install with npm. By default the one that is there, or the latest.
  prompt:
    description: What to do.
  prompt-file:
    description: A file that holds the prompt.
  judge:
    description: In place of an agent and a prompt, a change to judge, such as origin/main..HEAD.
  model:
    description: The model, as the runtime names it.
  setup:
    description: Commands that run in the sandbox first, one a line.
  setup-hosts:
    description: Hosts that are allowed during setup only, one a line.
  allow-hosts:
    description: Hosts that the agent and the checks may reach, one a line.
  checks:
    description: Commands that run afterwards and must exit 0, one a line.
  policies:
    description: Built-in policies, such as only_paths=src/**, one a line.
  timeout:
    description: Stop the agent after this long, such as 20m.
  max-turns:
    description: Stop after this many model calls.
  max-cost:
    description: Stop once the model calls have cost more than this many dollars.
  working-directory:
    description: The folder that the agent may change. The workspace by default.
  options:
    description: Any other options, one a line, each with its value and without quotes.
  pull-request:
    description: A branch to push the work to. Its pull request is opened or updated.
  github-token:
    description: The token for pull-request. The agent's step does not get it.
    default: ${{ github.token }}
  executable:
    description: An agentrun to use. By default the action builds its own source.

outputs:
  status:
    description: finished, review, failed, rejected, timeout, limit or interrupted.
    value: ${{ steps.run.outputs.status }}
  reason:
    description: One word for why the run did not finish, such as check, tests_changed or gave_up.
    value: ${{ steps.run.outputs.reason }}
  evidence:
    description: What a finished run has shown, which is proved, held or none.
    value: ${{ steps.run.outputs.evidence }}
  summary:
    description: What the checks have shown, in plain words.
    value: ${{ steps.run.outputs.summary }}
  result:
    description: The agent's answer. Pass it to a script only through a variable.
    value: ${{ steps.run.outputs.result }}
  patch:
    description: The file that holds the run's changes, for git apply.
    value: ${{ steps.run.outputs.patch }}
  reports:
    description: The folder that holds changes.patch, report.md, pr.md, report.html, junit.xml and events.jsonl.
    value: ${{ steps.run.outputs.reports }}
  pull-request-url:
    description: The pull request that was opened or updated.
    value: ${{ steps.propose.outputs.url }}

# Inputs reach the scripts only as variables, so no text in them can become a command.
runs:
  using: composite
  steps:
    - name: Install agentrun and the runtime
      shell: bash
      env:
        AGENTRUN_INPUT_RUNTIME: ${{ inputs.runtime }}
        AGENTRUN_INPUT_RUNTIME_VERSION: ${{ inputs.runtime-version }}
        AGENTRUN_INPUT_JUDGE: ${{ inputs.judge }}
        AGENTRUN_INPUT_EXECUTABLE: ${{ inputs.executable }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action/install"
    - name: Find where the work starts
      id: prepare
      if: inputs.pull-request
      shell: bash
      env:
        AGENTRUN_INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        AGENTRUN_INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        AGENTRUN_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        AGENTRUN_INPUT_JUDGE: ${{ inputs.judge }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action/prepare"
    - name: Run the agent
      id: run
      shell: bash
      env:
        AGENTRUN_INPUT_RUNTIME: ${{ inputs.runtime }}
        AGENTRUN_INPUT_PROMPT: ${{ inputs.prompt }}
        AGENTRUN_INPUT_PROMPT_FILE: ${{ inputs.prompt-file }}
        AGENTRUN_INPUT_JUDGE: ${{ inputs.judge }}
        AGENTRUN_INPUT_MODEL: ${{ inputs.model }}
        AGENTRUN_INPUT_SETUP: ${{ inputs.setup }}
        AGENTRUN_INPUT_SETUP_HOSTS: ${{ inputs.setup-hosts }}
        AGENTRUN_INPUT_ALLOW_HOSTS: ${{ inputs.allow-hosts }}
        AGENTRUN_INPUT_CHECKS: ${{ inputs.checks }}
        AGENTRUN_INPUT_POLICIES: ${{ inputs.policies }}
        AGENTRUN_INPUT_TIMEOUT: ${{ inputs.timeout }}
        AGENTRUN_INPUT_MAX_TURNS: ${{ inputs.max-turns }}
        AGENTRUN_INPUT_MAX_COST: ${{ inputs.max-cost }}
        AGENTRUN_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        AGENTRUN_INPUT_OPTIONS: ${{ inputs.options }}
        AGENTRUN_INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        AGENTRUN_TIP: ${{ steps.prepare.outputs.tip }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action/run"
    - name: Open or update the pull request
      id: propose
      if: ${{ !cancelled() && inputs.pull-request && steps.run.outputs.commit }}
      shell: bash
      env:
        AGENTRUN_INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        AGENTRUN_INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        AGENTRUN_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        AGENTRUN_BASE: ${{ steps.prepare.outputs.base }}
        AGENTRUN_TIP: ${{ steps.prepare.outputs.tip }}
        AGENTRUN_COMMIT: ${{ steps.run.outputs.commit }}
        AGENTRUN_STATUS: ${{ steps.run.outputs.status }}
        AGENTRUN_REPORTS: ${{ steps.run.outputs.reports }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action/propose"
