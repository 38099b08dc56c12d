package suggest_test

import (
	"flag"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/suggest"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func parse(t require.TestingT, text string) *yamltree.Node {
	tree, err := yamltree.Parse("scratch.yaml", []byte(text))
	require.NoError(t, err, text)
	return tree
}

func patched(t require.TestingT, file string, fixes ...guard.Fix) *suggest.Patch {
	p := &suggest.Patch{File: parse(t, file)}
	for _, fix := range fixes {
		p.Add([]string{"test"}, fix)
	}
	return p
}

func write(paths ...string) guard.Fix { return guard.Fix{Allow: guard.Rules{Write: paths}} }

func TestFixesMergeIntoOneBlock(t *testing.T) {
	p := patched(t, "", write("~/.config/app"), guard.Fix{Lease: "./..."}, write("~/.config/app", "/srv/a b"))
	assert.Equal(t, "test:\n  allow:\n    write: [~/.config/app, \"/srv/a b\"]  # new\n  lease: [./...]  # new\n",
		p.Block())
	assert.Equal(t, "test: {allow: {write: [~/.config/app]}}", patched(t, "", write("~/.config/app")).Line())
}

func TestBlockKeepsWhatTheSectionHasAndLineOnlyWhatIsNew(t *testing.T) {
	p := patched(t, `
x-common: &common {packages: [], env: {A: 010, B: , C: ~, D: "x: y"}}
apps: {web: {run: web}}
test:
  <<: *common
  allow: {write: out}
  suites: {py: {run: pytest -m "not slow"}}
`, write("/srv"))
	assert.Equal(t, `test:
  packages: []
  env:
    A: 010
    B: null
    C: ~
    D: "x: y"
  allow:
    write: [out, /srv]  # new
  suites:
    py:
      run: pytest -m "not slow"
`, p.Block())
	assert.Equal(t, "test: {allow: {write: [/srv]}}", p.Line())
}

func TestNothingIsSuggestedWhenNothingWouldChange(t *testing.T) {
	assert.Empty(t, patched(t, "", guard.Fix{}).Block())
	assert.Empty(t, patched(t, "test: {allow: {write: /srv}}", write("/srv")).Block())
}

func TestEachAppGetsItsOwnSection(t *testing.T) {
	p := &suggest.Patch{File: parse(t, "apps: {web: {run: web}, db: {run: db}, idle: {run: idle}}")}
	p.Add([]string{"apps", "db"}, guard.Fix{Toolchain: "java"})
	p.Add([]string{"apps", "web"}, guard.Fix{Ignore: guard.Rules{Call: []string{"io_uring_setup"}}})
	assert.Equal(t, []string{"apps.db", "apps.web"}, p.Sections())
	assert.Equal(t, "apps:\n  db:\n    run: db\n    toolchains: [java]  # new\n  web:\n    run: web\n    ignore:\n"+
		"      call: [io_uring_setup]  # new\n", p.Block())
}

func TestProgramFixesWidenTheirRuleAndNeverReplaceAnother(t *testing.T) {
	const file = "test: {programs: {git: {run: git log <source>}, check: {run: [./check], sha256: old}, double: " +
		"{run: <fixture>, sha256: one}}}"
	for want, fix := range map[string]guard.Program{
		`git: {from: [tests, check], pass: [A]}`: {Name: "git", From: []string{"check"}, Pass: []string{"A"}},
		`git: {descriptors: any}`: {
			Name: "git", Run: []string{"git", "log", "<source>"}, AnyDescriptors: true,
		},
		`git-2: {run: "git push", from: [check]}`: {
			Name: "git", Run: []string{"git", "push"}, From: []string{"check"},
		},
		`check: {sha256: new}`:                         {Name: "check", SHA256: "new"},
		`check: {sha256: {./check: old, lib.sh: new}}`: {Name: "check", Pins: map[string]string{"lib.sh": "new"}},
		`double-2: {run: "<fixture>", sha256: another}`: {
			Name: "double", Run: []string{"<fixture>"}, SHA256: "another",
		},
	} {
		p := patched(t, file, guard.Fix{Program: &fix}, guard.Fix{Program: &fix})
		assert.Equal(t, "test: {programs: {"+want+"}}", p.Line())
		assert.Contains(t, p.Block(), `{run: "git log <source>"`)
	}
}

func TestAnyBytesComeBackFromPrintableYAML(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("-.~=0aN :#[]?,'\"\\\n"))),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		rule := guard.Program{Name: text.Draw(t, "name"), Run: rapid.SliceOfN(text, 1, 4).Draw(t, "run")}
		kept := rapid.String().Draw(t, "kept")
		p := patched(t, "test: {env: {A: "+strconv.Quote(kept)+"}}", guard.Fix{Program: &rule})
		for _, doc := range []string{p.Block(), p.Line()} {
			require.False(t, strings.ContainsFunc(doc, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }),
				doc)
			section := parse(t, doc).Pairs[0].Value.Pairs
			got := section[len(section)-1].Value.Pairs[0]
			require.Equal(t, rule.Name, got.Key)
			run, _ := words.Shape(got.Value.Pairs[0].Value.Value)
			for _, item := range got.Value.Pairs[0].Value.Items {
				run = append(run, item.Value)
			}
			require.Equal(t, rule.Run, run)
		}
		require.Equal(t, kept, parse(t, p.Block()).Pairs[0].Value.Pairs[0].Value.Pairs[0].Value.Value)
	})
}
