//go:build integration && linux

package front

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// ownTargets has no import of ours. Its test:suite has the name of one of our targets.
const ownTargets = `//go:build mage

package main

import (
	"fmt"
	"os"

	"github.com/magefile/mage/mg"
)

type Test mg.Namespace

func (Test) Suite(name string) { fmt.Println("own suite", name, os.Args[1:]) }

func Deploy() { fmt.Println("deploy", os.Args[1:]) }

func Pair(a, b string) { fmt.Println("pair", a, b) }
`

const ourImports = `//go:build mage

package main

import (
	//mage:import kit
	"github.com/scratchkit/scratchkit/magefiles/backup"
	//mage:import kit
	_ "github.com/scratchkit/scratchkit/magefiles/test"
)

var Aliases = map[string]any{"b": backup.Backup}

var Default = backup.Backup
`

const ordinaryProgram = `package main

import (
	"context"
	"fmt"
	"os"

	"github.com/scratchkit/scratchkit/magefiles/backup"
)

func main() {
	func() { _ = backup.Backup(context.Background()) }()
	fmt.Println(os.Args[1:])
}
`

func TestImportingTargetsLeavesOtherArgumentsAlone(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := withMagefile(world.New(t))
	w.Files(map[string]string{"magefiles/magefile.go": ownTargets, "program/main.go": ordinaryProgram})
	without, with := w.Dir+"/without", w.Dir+"/with"
	w.Run("go", "tool", "mage", "-compile", without).Expect(0)
	w.Write("magefiles/imports.go", ourImports)
	w.Run("go", "tool", "mage", "-compile", with).Expect(0)
	run := func(program, line string) world.Result {
		return w.Run(append([]string{program}, strings.Fields(line)...)...)
	}

	for line, code := range map[string]int{
		"deploy -- --dry-run":        2,
		"pair -- x":                  0,
		"test:suite say -- x":        2,
		"deploy test:suite say -- x": 2,
	} {
		assert.Equal(t, run(without, line).Expect(code).Output(), run(with, line).Expect(code).Output(), line)
	}
	w.Run("go", "tool", "mage", "deploy", "--", "--dry-run").Expect(2, "deploy [deploy -- --dry-run]")
	run(with, "kit:suite say test:suite say -- x").Expect(2, "say[-]own suite").Lacks("say[x]")

	for line, want := range map[string]string{
		"kit:suite say -- x":          "say[-]say[x]",
		"-t 5m b -- x":                "backup[-]backup[x]",
		"b --":                        "backup[-]",
		"-- x":                        "backup[-]backup[x]",
		"b pair 1 2 kit:suite say --": "backup[-]pair 1 2\nsay[-]",
		"pair 1 2 kit:backup -- x":    "pair 1 2\nbackup[-]backup[x]",
	} {
		assert.Equal(t, want, run(with, line).Expect(0).Stdout, line)
	}
	run(with, "kit:suite -- x").Expect(2, "needs a name before --")

	assert.Equal(t, "backup[-][scratch:backup -- x]\n", run("go", "run ./program scratch:backup -- x").Expect(0).Stdout)
}
