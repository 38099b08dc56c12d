# scratchkit's verbs as tasks. In your Taskfile:
#
#   includes:
#     scratchkit: {taskfile: Taskfile.scratch.yml, flatten: true}
#
# They run `scratch` from PATH, or the command in the variable SCRATCH_CMD.
# SCRATCH_LEARN, SCRATCH_QUIET and SCRATCH_POLICY go before the command: SCRATCH_LEARN=1 task test:safe
# Use `task -x` to get its exit code.
version: '3'

silent: true

tasks:
  scratch:backup:
    desc: Boot the app named backup, prove its isolation and run its suite
    cmd: '{{.SCRATCH_CMD | default "scratch"}} run backup -- {{.CLI_ARGS}}'

  scratch:run:
    desc: Boot the app APP, prove its isolation and run its suite
    requires: {vars: [APP]}
    cmd: '{{.SCRATCH_CMD | default "scratch"}} run {{shellQuote .APP}} -- {{.CLI_ARGS}}'

  scratch:run:*:
    desc: scratch:run for the app that the name ends in
    cmd: '{{.SCRATCH_CMD | default "scratch"}} run {{shellQuote (index .MATCH 0)}} -- {{.CLI_ARGS}}'

  scratch:up:
    desc: Boot the app APP and show its log until Ctrl-C
    requires: {vars: [APP]}
    cmd: '{{.SCRATCH_CMD | default "scratch"}} up {{shellQuote .APP}} {{.CLI_ARGS}}'

  scratch:up:*:
    desc: scratch:up for the app that the name ends in
    cmd: '{{.SCRATCH_CMD | default "scratch"}} up {{shellQuote (index .MATCH 0)}} {{.CLI_ARGS}}'

  scratch:list:
    desc: Show live, stale and kept roots
    cmd: '{{.SCRATCH_CMD | default "scratch"}} list'

  scratch:sweep:
    desc: Remove stale roots and end their processes; takes -- --all
    cmd: '{{.SCRATCH_CMD | default "scratch"}} sweep {{.CLI_ARGS}}'

  scratch:ports:
    desc: Show dev-ports.yaml, who holds each port, and conflicts
    cmd: '{{.SCRATCH_CMD | default "scratch"}} ports'

  scratch:doctor:
    desc: Show the guard level and every fault in the configuration
    cmd: '{{.SCRATCH_CMD | default "scratch"}} doctor'

  scratch:init:
    desc: Write the starter files that this repo lacks
    cmd: '{{.SCRATCH_CMD | default "scratch"}} init'

  test:safe:
    desc: Run the Go tests under the guard
    cmd: '{{.SCRATCH_CMD | default "scratch"}} test -- {{.CLI_ARGS}}'

  test:suite:
    desc: Run the suite SUITE under the guard
    requires: {vars: [SUITE]}
    cmd: '{{.SCRATCH_CMD | default "scratch"}} test {{shellQuote .SUITE}} -- {{.CLI_ARGS}}'

  test:suite:*:
    desc: test:suite for the suite that the name ends in
    cmd: '{{.SCRATCH_CMD | default "scratch"}} test {{shellQuote (index .MATCH 0)}} -- {{.CLI_ARGS}}'
