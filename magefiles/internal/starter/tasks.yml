# scratchkit's verbs as tasks. In your Taskfile:
#
#   includes:
#     scratchkit: {taskfile: Taskfile.scratch.yml, flatten: true}
#
# They run `scratch` from PATH, or the command in the variable SCRATCH_CMD.
# Variables such as SCRATCH_LEARN and SCRATCH_REUSE go before the command: SCRATCH_LEARN=1 task test:safe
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
    desc: Boot the app APP and show its log until Ctrl-C; takes -- -d
    requires: {vars: [APP]}
    cmd: '{{.SCRATCH_CMD | default "scratch"}} up {{shellQuote .APP}} {{.CLI_ARGS}}'

  scratch:up:*:
    desc: scratch:up for the app that the name ends in
    cmd: '{{.SCRATCH_CMD | default "scratch"}} up {{shellQuote (index .MATCH 0)}} {{.CLI_ARGS}}'

  scratch:down:
    desc: Stop the live stack, or the one that has the app APP
    cmd: '{{.SCRATCH_CMD | default "scratch"}} down {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:down:*:
    desc: scratch:down for the app that the name ends in
    cmd: '{{.SCRATCH_CMD | default "scratch"}} down {{shellQuote (index .MATCH 0)}}'

  scratch:restart:
    desc: Restart the live app APP; takes -- --build
    cmd: '{{.SCRATCH_CMD | default "scratch"}} restart {{if .APP}}{{shellQuote .APP}}{{end}} {{.CLI_ARGS}}'

  scratch:restart:*:
    desc: scratch:restart for the app that the name ends in
    cmd: '{{.SCRATCH_CMD | default "scratch"}} restart {{shellQuote (index .MATCH 0)}} {{.CLI_ARGS}}'

  scratch:reset:
    desc: Put the live stack back as it was when first ready
    cmd: '{{.SCRATCH_CMD | default "scratch"}} reset {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:reset:*:
    desc: scratch:reset for the app that the name ends in
    cmd: '{{.SCRATCH_CMD | default "scratch"}} reset {{shellQuote (index .MATCH 0)}}'

  scratch:status:
    desc: Describe the live app APP, and fail after a crash or a violation
    cmd: '{{.SCRATCH_CMD | default "scratch"}} status {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:status:*:
    desc: scratch:status for the app that the name ends in
    cmd: '{{.SCRATCH_CMD | default "scratch"}} status {{shellQuote (index .MATCH 0)}}'

  scratch:logs:
    desc: Show the logs of the live stack, or of its app APP; takes -- -f
    cmd: '{{.SCRATCH_CMD | default "scratch"}} logs {{if .APP}}{{shellQuote .APP}}{{end}} {{.CLI_ARGS}}'

  scratch:logs:*:
    desc: scratch:logs for the app that the name ends in
    cmd: '{{.SCRATCH_CMD | default "scratch"}} logs {{shellQuote (index .MATCH 0)}} {{.CLI_ARGS}}'

  scratch:env:
    desc: Print the variables that lead to the live app APP
    requires: {vars: [APP]}
    cmd: '{{.SCRATCH_CMD | default "scratch"}} env {{shellQuote .APP}}'

  scratch:env:*:
    desc: scratch:env for the app that the name ends in
    cmd: '{{.SCRATCH_CMD | default "scratch"}} env {{shellQuote (index .MATCH 0)}}'

  scratch:exec:
    desc: Run the command after -- under the guard of the live app APP, or in a new sandbox
    interactive: true
    cmd: '{{.SCRATCH_CMD | default "scratch"}} exec {{if .APP}}{{shellQuote .APP}}{{end}} -- {{.CLI_ARGS}}'

  scratch:exec:*:
    desc: scratch:exec for the app that the name ends in
    interactive: true
    cmd: '{{.SCRATCH_CMD | default "scratch"}} exec {{shellQuote (index .MATCH 0)}} -- {{.CLI_ARGS}}'

  scratch:shell:
    desc: Open your shell under the guard of the live app APP, or in a new sandbox
    interactive: true
    cmd: '{{.SCRATCH_CMD | default "scratch"}} shell {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:shell:*:
    desc: scratch:shell for the app that the name ends in
    interactive: true
    cmd: '{{.SCRATCH_CMD | default "scratch"}} shell {{shellQuote (index .MATCH 0)}}'

  scratch:list:
    desc: Show live, stale and kept roots
    cmd: '{{.SCRATCH_CMD | default "scratch"}} list'

  scratch:sweep:
    desc: Remove stale roots and end their processes; takes -- --all
    cmd: '{{.SCRATCH_CMD | default "scratch"}} sweep {{.CLI_ARGS}}'

  scratch:ports:
    desc: Show dev-ports.yaml, who holds each port, and conflicts
    cmd: '{{.SCRATCH_CMD | default "scratch"}} ports'

  scratch:services:
    desc: Show the services that `use` takes, and which are installed
    cmd: '{{.SCRATCH_CMD | default "scratch"}} services'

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
