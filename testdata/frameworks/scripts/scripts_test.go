// Package scripts reads files in the folder STAND_IN from each kind of testscript command.
package scripts

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"peek": func() { _, _ = os.ReadFile(os.Args[1]) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("STAND_IN", os.Getenv("STAND_IN"))
		return nil
	}})
}
