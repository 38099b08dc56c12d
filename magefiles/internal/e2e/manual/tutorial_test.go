//go:build integration && linux

package manual

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const tutorial = "getting-started.md"

// The page's blocks are taken in order. Commands run as if in one terminal, and must succeed unless a comment says
// "exits with N". A text block is part of the previous commands' output. Any other block is a file, which its first
// line names.
func TestTheGettingStartedPageWorksFromTopToBottom(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "give the account a stand-in home in the user database")
	page := read(t, "docs/"+tutorial)
	blocks := fencedBlock.FindAllStringSubmatch(page, -1)
	world.Each(t, func(t *testing.T, w *world.World) {
		app{Use: "postgres"}.install(t, w)
		need(t, w, "curl")
		w.StandInAccount()
		w.PrivateNetwork() // The page names a fixed port.
		delete(w.Env, "SCRATCH_VERBOSE")
		installCommand(t, w, blocks[0][2])
		serveModules(t, w, page)
		before := w.Snapshot("~/src", "~/.cache")
		var last world.Result
		for _, block := range blocks[1:] {
			switch language, text := block[1], block[2]; language {
			case "sh":
				code := 0
				if m := regexp.MustCompile(`# exits with (\d+)`).FindStringSubmatch(text); m != nil {
					code, _ = strconv.Atoi(m[1]) // it matched only digits
				}
				last = inTerminal(w, text).Expect(code)
			case "text":
				require.Contains(t, last.Output(), strings.ReplaceAll(text, "/home/dev", w.Home))
			default:
				comment, _, _ := strings.Cut(text, "\n")
				words := strings.Fields(comment)
				require.Len(t, words, 2, "the first line of a file must be a comment with its name")
				writeInTerminal(w, words[1], text)
			}
		}
		useFixedAddress(t, w, page)
		w.AssertUnchanged(before)
		w.AssertNothingLeft()
	})
}

// useFixedAddress runs the page's tests with the fixed address and the app that its last table shows.
func useFixedAddress(t *testing.T, w *world.World, page string) {
	t.Helper()
	m := regexp.MustCompile("`(postgres://.*?)` \\| `(db: .*?)`").FindStringSubmatch(page)
	require.NotNil(t, m)
	const config = "apps: {%s}\ntest: {needs: db, env: {DATABASE_URL: %q}}\n"
	db := strings.Replace(m[2], "}", ", seed: schema.sql}", 1)
	writeInTerminal(w, "scratch.yaml", fmt.Sprintf(config, db, m[1]))
	inTerminal(w, "scratch test -- -v .").Expect(0, "--- PASS: TestFirstNote")
}

// installCommand runs commands in a checkout of scratchkit, and puts what they install first on PATH.
func installCommand(t *testing.T, w *world.World, commands string) {
	t.Helper()
	w.RequireToolkit() // The checkout that it requires is readable, and its packages are compiled already.
	checkout := w.Run("go", "list", "-m", "-f", "{{.Dir}}", world.Module).Expect(0).Stdout
	w.Env["GOBIN"] = w.Dir + "/gobin"
	w.Env["PATH"] = w.Env["GOBIN"] + ":" + w.Env["PATH"]
	w.Do(world.Cmd{Args: []string{"sh", "-ec", commands}, Dir: strings.TrimSpace(checkout)}).Expect(0)
	require.FileExists(t, w.Env["GOBIN"]+"/scratch")
}

// serveModules gives the world an empty module cache, and a proxy that has the module that the page gets.
func serveModules(t *testing.T, w *world.World, page string) {
	t.Helper()
	m := regexp.MustCompile(`go get (\S+)`).FindStringSubmatch(page)
	require.NotNil(t, m)
	proxy := world.CachedOnce(t, "manual-"+strings.ReplaceAll(m[1], "/", "-"), func(dir string) error {
		return world.Host(dir, []string{"GOMODCACHE=" + dir + "/mod", "GOFLAGS=-modcacherw"},
			"go", "mod", "download", m[1])
	})
	w.Env["GOPROXY"], w.Env["GOMODCACHE"] = "file://"+proxy+"/mod/cache/download", w.Dir+"/modules"
	w.Env["GOFLAGS"] += " -modcacherw"
}

// inTerminal runs commands with the directory and the exported variables that the previous call left.
func inTerminal(w *world.World, commands string) world.Result {
	const resume = `if [ -e "$0" ]; then . "$0"; cd "$PWD"; fi; trap 'export -p >"$0"' EXIT`
	return w.Run("sh", "-ec", resume+"\n"+commands, w.Dir+"/terminal")
}

// writeInTerminal writes a file in the terminal's directory.
func writeInTerminal(w *world.World, name, text string) {
	w.Write(strings.TrimSpace(inTerminal(w, "pwd").Expect(0).Stdout)+"/"+name, text)
}
