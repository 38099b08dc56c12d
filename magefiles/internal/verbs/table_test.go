package verbs

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/internal/starter"
)

var update = flag.Bool("update", false, "write the files that are generated from the table")

// packageDocs has the start of the comment of each package of mage targets.
var packageDocs = map[string]string{
	"scratch": "holds the mage targets that boot the apps of scratch.yaml.",
	"stack": "holds the mage targets that work on a live stack, which scratch:up starts.\n" +
		"They are apart from package scratch, because a magefile may have its own Scratch.Reset or Scratch.Down.\n" +
		`mage has no optional arguments, so give "" where the scratch command takes no app.`,
	"test":   "holds the mage targets that run unit tests under the guard.",
	"backup": "holds the mage target scratch:backup, for a repo with an app of that name.",
}

const packageHeader = `// Code generated from the table in magefiles/internal/verbs. DO NOT EDIT.

%s
//
// Import it in a magefile with the comment "//mage:import %s". A target shows its own failure, and its error
// carries the exit code. Return that error unwrapped, or mage exits with 1.
package %s

import (
	"context"

	"github.com/scratchkit/scratchkit/magefiles/internal/target"
)
`

func comment(text string) string {
	return "// " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n// ")
}

// targetFunction returns the source of a mage target. mage shows its comment as one paragraph.
func targetFunction(t Target) string {
	doc := capitalize(t.Name) + " " + t.Summary + ".\n"
	if t.Verb.Words != "" || len(t.Verb.Flags) > 0 {
		doc += "Run it as: " + t.usage() + ".\n"
	}
	if t.Verb.Details != "" {
		doc += t.Verb.Details + "\n"
	}
	for _, f := range t.Verb.Flags {
		doc += f.usage()
		if f.Variable != "" {
			doc += " or " + f.Variable
		}
		doc += ":\n" + f.Help + ".\n"
	}
	parameter, operand := "", `""`
	if t.Operand != "" {
		operand = strings.ToLower(strings.Trim(t.Operand, "[]"))
		parameter = ", " + operand + " string"
	}
	return fmt.Sprintf("\n%s\nfunc %s(ctx context.Context%s) error { return target.Do(ctx, %q, %s) }\n",
		comment(doc+Signature), capitalize(t.Name), parameter, t.Name, operand)
}

func TestGeneratedFilesMatchTheTable(t *testing.T) {
	files := map[string]string{"Taskfile.yml": taskfile()}
	for _, target := range Targets() {
		name := target.Package + "/" + target.Package + ".go"
		if files[name] == "" {
			require.Contains(t, packageDocs, target.Package)
			alias, _, _ := strings.Cut(target.FullName(), ":")
			doc := comment("Package " + target.Package + " " + packageDocs[target.Package])
			files[name] = fmt.Sprintf(packageHeader, doc, alias, target.Package)
		}
		files[name] += targetFunction(target)
	}
	for name, want := range files {
		path := filepath.Join("../..", name)
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		}
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, want, string(got), "%s is out of date; run go generate ./magefiles/internal/verbs", name)
	}
}

func TestInitGivesWayToAUsersTargetOfAnyOfOurNames(t *testing.T) {
	for _, target := range Targets() {
		if target.Package == "backup" { // init does not import it.
			continue
		}
		dir := t.TempDir()
		alias, _, _ := strings.Cut(target.FullName(), ":")
		own := fmt.Sprintf("//go:build mage\n\npackage main\n\nfunc (%s) %s() {}\n",
			capitalize(alias), capitalize(target.Name))
		require.NoError(t, os.Mkdir(filepath.Join(dir, "magefiles"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "magefiles/own.go"), []byte(own), 0o644))
		var written string
		plan, err := starter.For(dir, "", starter.Release{}, starterTargets())
		require.NoError(t, err)
		for _, f := range plan.Files {
			written += f.Text
		}
		assert.Regexp(t, `//mage:import kit`+alias+`\n.*/magefiles/`+target.Package+`"`, written, target.Name)
	}
}
