# scratchkit's verbs as tasks. This file is generated. In your Taskfile:
#
#   includes:
#     scratchkit: {taskfile: Taskfile.scratch.yml, flatten: true}
#
# They run `scratch` from PATH, or the command in the variable SCRATCH_CMD.
# Flags go in the variable SCRATCH_FLAGS: task test:safe SCRATCH_FLAGS='--policy strict' -- -run X
# A task that takes no ARGS also takes its flags after --: task scratch:up:web -- -d
# Use `task -x` to get its exit code.
version: '3'

silent: true

tasks:
  scratch:run:
    desc: "Boots an app, proves its isolation, runs its suite and cleans up"
    requires: {vars: [APP]}
    cmd: '{{.SCRATCH_CMD | default "scratch"}} run {{shellQuote .APP}} {{.SCRATCH_FLAGS}} -- {{.CLI_ARGS}}'

  scratch:run:*:
    desc: "scratch:run for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} run {{shellQuote (index .MATCH 0)}} {{.SCRATCH_FLAGS}} -- {{.CLI_ARGS}}'

  scratch:backup:
    desc: "Boots the app named backup, proves its isolation and runs its suite"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} run backup {{.SCRATCH_FLAGS}} -- {{.CLI_ARGS}}'

  scratch:up:
    desc: "Boots an app as a live stack, and shows its log until Ctrl-C"
    requires: {vars: [APP]}
    cmd: '{{.SCRATCH_CMD | default "scratch"}} up {{shellQuote .APP}} {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'

  scratch:up:*:
    desc: "scratch:up for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} up {{shellQuote (index .MATCH 0)}} {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'

  scratch:down:
    desc: "Stops a live stack and removes its roots"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} down {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:down:*:
    desc: "scratch:down for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} down {{shellQuote (index .MATCH 0)}}'

  scratch:restart:
    desc: "Restarts an app that is up, with the same root and ports"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} restart {{if .APP}}{{shellQuote .APP}}{{end}} {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'

  scratch:restart:*:
    desc: "scratch:restart for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} restart {{shellQuote (index .MATCH 0)}} {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'

  scratch:stop:
    desc: "Takes one app down and keeps its data and ports, to test an outage"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} stop {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:stop:*:
    desc: "scratch:stop for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} stop {{shellQuote (index .MATCH 0)}}'

  scratch:start:
    desc: "Brings back an app that was stopped or has crashed, with its data"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} start {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:start:*:
    desc: "scratch:start for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} start {{shellQuote (index .MATCH 0)}}'

  scratch:reset:
    desc: "Puts a whole stack back as it was when first ready"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} reset {{if .APP}}{{shellQuote .APP}}{{end}} {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'

  scratch:reset:*:
    desc: "scratch:reset for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} reset {{shellQuote (index .MATCH 0)}} {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'

  scratch:database:
    desc: "Prints the DSN of a fresh copy of a service's database"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} database {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:database:*:
    desc: "scratch:database for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} database {{shellQuote (index .MATCH 0)}}'

  scratch:status:
    desc: "Describes an app that is up, as up --json does"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} status {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:status:*:
    desc: "scratch:status for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} status {{shellQuote (index .MATCH 0)}}'

  scratch:logs:
    desc: "Shows the log of an app that is up, or of its whole stack"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} logs {{if .APP}}{{shellQuote .APP}}{{end}} {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'

  scratch:logs:*:
    desc: "scratch:logs for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} logs {{shellQuote (index .MATCH 0)}} {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'

  scratch:env:
    desc: "Prints the variables that lead to an app that is up"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} env {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:env:*:
    desc: "scratch:env for the app that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} env {{shellQuote (index .MATCH 0)}}'

  scratch:exec:
    desc: "Runs a command under a live app's guard, or in a new sandbox"
    interactive: true
    cmd: '{{.SCRATCH_CMD | default "scratch"}} exec {{if .APP}}{{shellQuote .APP}}{{end}} {{.SCRATCH_FLAGS}} -- {{.CLI_ARGS}}'

  scratch:exec:*:
    desc: "scratch:exec for the app that the name ends in"
    interactive: true
    cmd: '{{.SCRATCH_CMD | default "scratch"}} exec {{shellQuote (index .MATCH 0)}} {{.SCRATCH_FLAGS}} -- {{.CLI_ARGS}}'

  scratch:shell:
    desc: "Opens your shell under a live app's guard, or in a new sandbox"
    interactive: true
    cmd: '{{.SCRATCH_CMD | default "scratch"}} shell {{if .APP}}{{shellQuote .APP}}{{end}}'

  scratch:shell:*:
    desc: "scratch:shell for the app that the name ends in"
    interactive: true
    cmd: '{{.SCRATCH_CMD | default "scratch"}} shell {{shellQuote (index .MATCH 0)}}'

  test:safe:
    desc: "Runs the Go tests away from the real home, and names any that violate the isolation"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} test {{.SCRATCH_FLAGS}} -- {{.CLI_ARGS}}'

  test:suite:
    desc: "Runs an entry of test.suites in scratch.yaml under the guard"
    requires: {vars: [SUITE]}
    cmd: '{{.SCRATCH_CMD | default "scratch"}} test {{shellQuote .SUITE}} {{.SCRATCH_FLAGS}} -- {{.CLI_ARGS}}'

  test:suite:*:
    desc: "test:suite for the suite that the name ends in"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} test {{shellQuote (index .MATCH 0)}} {{.SCRATCH_FLAGS}} -- {{.CLI_ARGS}}'

  scratch:list:
    desc: "Shows live, detached, stale and kept roots"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} list'

  scratch:sweep:
    desc: "Removes stale roots and ends their processes"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} sweep {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'

  scratch:ports:
    desc: "Shows dev-ports.yaml, who holds each port, and conflicts"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} ports'

  scratch:services:
    desc: "Shows the services that an app can use, and which are installed"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} services'

  scratch:install:
    desc: "Installs the services of scratch.yaml that are missing"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} install'

  scratch:doctor:
    desc: "Shows the guard level and every fault in the configuration"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} doctor {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'

  scratch:init:
    desc: "Writes the starter files that this repo lacks"
    cmd: '{{.SCRATCH_CMD | default "scratch"}} init {{.SCRATCH_FLAGS}} {{.CLI_ARGS}}'
