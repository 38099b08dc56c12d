package gotest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// findGo sets tool to the go command of the toolchain that the module selects, and fills in goEnv.
// chosen is Options.Go.
func (t *target) findGo(ctx context.Context, chosen string) (err error) {
	setting := "Go"
	if chosen == "" {
		chosen, setting = os.Getenv("UNIT_GO"), "UNIT_GO"
	}
	if chosen != "" {
		delete(t.vars, "GOROOT")
		t.vars["GOTOOLCHAIN"] = "local"
	}
	here, _ := os.Getwd()
	t.tool, err = fspath.LookPath(cmp.Or(chosen, "go"), os.Getenv("PATH"), here)
	if err != nil && chosen != "" {
		return keyerr.At(fmt.Errorf("%s: %w", setting, err))
	} else if err != nil {
		return fmt.Errorf("%w; install Go, or name it in UNIT_GO", err)
	}
	if err := t.readGoEnv(ctx); err != nil {
		return err
	}
	// That call has selected the toolchain. Later calls use it directly.
	if t.tool, err = fspath.LookPath("go", filepath.Join(t.goEnv.GOROOT, "bin"), here); err != nil {
		return fmt.Errorf("%s: %w", t.goEnv.GOROOT, err)
	}
	t.vars["GOROOT"], t.vars["GOTOOLCHAIN"] = t.goEnv.GOROOT, "local"
	return nil
}

// readGoEnv runs go env. Only this call has the real home, because go may be a version manager's script.
func (t *target) readGoEnv(ctx context.Context) error {
	vars, caller := maps.Clone(t.vars), environ.Caller()
	for _, name := range toolchain.ShimVariables() {
		delete(vars, name)
		if caller[name] != "" {
			vars[name] = caller[name]
		}
	}
	cmd := t.goCommand(vars, "env", "-json", "GOROOT", "GOMOD", "GOWORK", "GOMODCACHE", "GOOS", "GOARCH")
	cmd.Detached = true // it ends at once, and a supervisor would take as long to start
	out, err := command.Output(ctx, t.box.Spec.Runner, cmd)
	if err == nil {
		err = json.Unmarshal(out, &t.goEnv)
	}
	if err != nil && strings.Contains(err.Error(), "toolchain") {
		return fmt.Errorf("%w\nTests never download. To fetch the toolchain, run in %s:  go version", err, t.dir)
	}
	return err
}
