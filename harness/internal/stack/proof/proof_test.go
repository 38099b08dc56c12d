//go:build unix

package proof

import (
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func rules(links map[string]string) Rules {
	return Rules{
		Roots:     []Root{{"/base/root", "scratch root"}, {"/base/shared", "shared home"}},
		RealHomes: []string{"/home/dev"}, Dir: "/home/dev/src", Tilde: "/base/root/home",
		Follow: func(path string) fspath.Route {
			return fspath.Walk(path, true, func(name string) (string, error) {
				if target, ok := links[name]; ok {
					return target, nil
				}
				return "", fs.ErrInvalid
			})
		},
	}
}

func TestParseFindsTheStatePaths(t *testing.T) {
	for reply, want := range map[string][]Entry{
		`{"paths": {"a": "x", "b": {"c": ["/y", 1, null]}}, "other": "/z"}`: {{"a", "x"}, {"b.c[0]", "/y"}},

		`{"other": "/z", "paths": ["/x"]}`: {{"paths[0]", "/x"}},
		`{"paths": "/x", "paths": "/y"}`:   {{"paths", "/x"}, {"paths", "/y"}},
		`{"paths": null, "other": "/z"}`:   nil,

		"\xef\xbb\xbf" + `{"a": {"paths": "word"}, "b": "~", "c": "C:\\x", "n": 1e999}`: {{"b", "~"}, {"c", `C:\x`}},

		`{"a": "HTTPS://example.com/x", "b": "redis://127.0.0.1:6379/0"}`: nil,

		`{"a": "file:///x", "b": "sqlite://data/x.db"}`: {{"a", "file:///x"}, {"b", "sqlite://data/x.db"}},
	} {
		got, err := Parse([]byte(reply))
		require.NoError(t, err, reply)
		assert.Equal(t, want, got, reply)
	}
}

func TestParseRefusesWhatProvesNothing(t *testing.T) {
	for reply, says := range map[string]string{
		" \n":                           "empty",
		`["/x"]`:                        "not a JSON object",
		`{"a": "/x"} {"a": "/y"}`:       "not a JSON object",
		strings.Repeat(" ", MaxReply+1): "over 1 MiB",
		`{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}": "nests deeper",
		`{"paths":[` + strings.Repeat(`"/",`, 2*maxStrings) + "1]}":         "over 20000 paths",
	} {
		_, err := Parse([]byte(reply))
		assert.ErrorContains(t, err, says)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"paths": {"a": ["/x", {"b": "~"}]}}`, `{"a": "file:/%zz", "": {"": "x:/"}}`, `{"paths":`, `[]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		entries, err := Parse(reply)
		if err != nil {
			return
		}
		proven, problems := rules(nil).Judge(entries)
		require.Equal(t, max(1, len(entries)), len(proven)+len(problems), "every entry is judged")
		var decoded map[string]any
		if json.Unmarshal(reply, &decoded) == nil {
			var found []string
			for _, e := range entries {
				found = append(found, e.Path)
			}
			require.Subset(t, found, stringsIn(decoded["paths"]))
		}
	})
}

func stringsIn(value any) (all []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case []any:
		for _, item := range v {
			all = append(all, stringsIn(item)...)
		}
	case map[string]any:
		for _, item := range v {
			all = append(all, stringsIn(item)...)
		}
	}
	return all
}

func TestJudgeResolvesBeforeItCompares(t *testing.T) {
	r := rules(map[string]string{"/base/root/out": "/home/dev/.app", "/link": "base", "/base/root/loop": "loop"})
	for given, says := range map[string]string{
		"/base/root":                "",
		"/link/shared/new/file":     "",
		"~/.config":                 "",
		"../../../base/root/x":      "",
		"file:///base/root/a%20b":   "",
		"/base/root2":               "outside every root",
		"/base/root/../x":           "leads to /base/x, outside every root",
		"/base/root/out/x":          "leads to /home/dev/.app/x, inside the real home",
		"/base/root/out/../x":       "leads to /home/dev/x",
		"data":                      "leads to /home/dev/src/data",
		"sqlite:////home/dev/x.db":  "leads to /home/dev/x.db",
		"jdbc:sqlite:/home/dev/x":   "leads to /home/dev/x,",
		"jdbc:h2:file:/base/root/x": "",
		"file:/base/root/%2e%2e/up": "leads to /base/up",
		"/base/root/loop":           "a loop of links",
		"":                          "no path",
		"/x\x1b[2J":                 `"/x\x1b[2J"`,
	} {
		proven, problems := r.Judge([]Entry{{"key", given}})
		if says == "" {
			assert.Empty(t, problems, given)
			assert.Len(t, proven, 1, given)
		} else if assert.Len(t, problems, 1, given) {
			assert.Contains(t, problems[0], says)
		}
	}
}

func TestEveryHomeMustBeUsedUnlessSkipped(t *testing.T) {
	r := rules(nil)
	r.Homes = []Home{
		{"vaults", "/base/root/vaults", "FLEET_VAULTS_DIR"},
		{"models", "/base/shared", "FLEET_MODELS_DIR"},
	}
	entries := []Entry{{"homes.vaults", "/home/dev/v"}, {"dist.css", "/srv"}, {"distant", "/base/root/x"}}
	_, problems := r.Judge(entries)
	require.Len(t, problems, 3)
	assert.Equal(t, `home "vaults" is /home/dev/v, inside the real home; the app must honour FLEET_VAULTS_DIR`,
		problems[0])
	assert.Contains(t, problems[2], `no path in home "models"`)

	r.Skip, entries[0].Path = []string{"dist", "models"}, "/base/root/vaults/a"
	proven, problems := r.Judge(entries)
	assert.Empty(t, problems)
	assert.Equal(t, []Proven{
		{"homes.vaults", "/base/root/vaults/a", "scratch root"},
		{"distant", "/base/root/x", "scratch root"},
	}, proven)
}

// The model walks the same links with no code in common with the proof.
func TestAPathIsProvenExactlyWhenItEndsInARoot(t *testing.T) {
	links := map[string]string{
		"/base/root/out": "/home/dev", "/home/dev/in": "/base/root", "/base/shared/out": "/base/root2",
	}
	element := rapid.SampledFrom([]string{
		"base", "root", "root2", "shared", "home", "dev", "in", "out", "..", "..", ".", "",
	})
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom([]string{"/", "/base", "/base/root", "/base/shared", "/home/dev"}).Draw(t, "start")
		elements, at := rapid.SliceOfN(element, 0, 8).Draw(t, "elements"), start
		for _, e := range elements {
			at = path.Join(at, e)
			if links[at] != "" {
				at = links[at]
			}
		}
		inside := strings.HasPrefix(at+"/", "/base/root/") || strings.HasPrefix(at+"/", "/base/shared/")

		// A good path beside it must not hide a bad one.
		drawn := start + "/" + strings.Join(elements, "/")
		proven, problems := rules(links).Judge([]Entry{{"good", "/base/root"}, {"drawn", drawn}})
		require.Equal(t, inside, len(problems) == 0, "%s: %v", at, problems)
		if inside {
			require.Equal(t, at, proven[1].Path)
		}
	})
}
