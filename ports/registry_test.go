package ports

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/internal/yamltree"
)

func parse(text string) (*Registry, error) {
	root, err := yamltree.Parse("f", []byte(text))
	if err != nil {
		return nil, &ConfigError{Err: err}
	}
	r, err := decode("f", root)
	if err != nil {
		return nil, err
	}
	return r, r.Check()
}

func summary(entries []Entry) string {
	var parts []string
	for _, e := range entries {
		parts = append(parts, fmt.Sprintf("%s=%d", e.Name, e.Port))
	}
	return strings.Join(parts, " ")
}

var shapes = []struct{ text, want string }{
	{"", ""},
	{"ports:", ""},
	{"ports: {a: 1, b: {port: 2, description: x}}", "a=1 b=2"},
	{"a: 1\nb: '2'\nc: {port: \"3\"}", "a=1 b=2 c=3"},
	{"web: {dev: 1, e2e: {ui: 2, api: {port: 3}}}", "web-dev=1 web-e2e-ui=2 web-e2e-api=3"},
	{"web: {ports: {dev: 1}}", "web-dev=1"},
	{"- {port: 1, name: a}\n- {port: 2, service: b}", "a=1 b=2"},
	{"ports: [{port: 1, name: a}, {b: 2}]", "a=1 b=2"},
	{"services: [{port: 1, service: a, replicas: 3}, {name: idle, replicas: 3}]", "a=1"},
	{"web: [{port: 1, name: dev}]\napi: [{port: 2, name: dev}]", "web-dev=1 api-dev=2"},
	{"a: 1/tcp\nb: {port: 2/UDP}\nc: [3/tcp]", "a=1 b=2 c-3=3"},
	{"a:1\nb:2", "a=1 b=2"},
	{"ports:\n  a:1\n  b:2/tcp\nweb:\n  dev:3\nimage: redis:7", "a=1 b=2 web-dev=3"},
	{"ports: {a:1, b: 2}\nmore: [c:3]", "a=1 b=2 more-c=3"},
	{"reserved: [1, 2]", "reserved-1=1 reserved-2=2"},
	{"a: {port: 1, timeout: 30, debug_port: 2, ports: {admin: 3}}", "a=1 a-debug_port=2 a-admin=3"},
	{"version: 2\nowner: web team\nschema: 1.5\nstrict: true\ntags: [x]\nspare: 5-9\nold: {start: 5, end: 9}\na: 1",
		"a=1"},
	{"a: {port: auto}\nb: {port: }\nc: {version: 1, d: 2}", "c-d=2"},
	{"x: &d {description: shared}\nports: {a: {<<: *d, port: 1}}", "a=1"},
}

func TestEveryShapeOfRegistryLoads(t *testing.T) {
	for _, tt := range shapes {
		r, err := parse(tt.text)
		require.NoError(t, err, tt.text)
		assert.Equal(t, tt.want, summary(r.Entries), tt.text)
		assert.Equal(t, Band{15100, 15999}, r.Band, tt.text)
	}
}

func TestBandHasSeveralSpellings(t *testing.T) {
	for _, text := range []string{"2000-2010", "'2000 - 2010'", "{start: 2000, end: '2010'}", "[2000, 2010]"} {
		r, err := parse("band: " + text)
		require.NoError(t, err, text)
		assert.Equal(t, &Registry{File: "f", Band: Band{2000, 2010}}, r, text)
	}
}

func TestBadBandIsAFault(t *testing.T) {
	for text, want := range map[string]string{
		"15100":              "expected a range",
		"{start: 1}":         "expected a range",
		"9-5":                "lower port first",
		"1-70000":            "out of range",
		"{start: a, end: 2}": "not a port",
	} {
		_, err := parse("a: 1\nband: " + text)
		assert.ErrorContains(t, err, "f:2: band: ", text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAllFaultsAreReportedAtOnceInLineOrder(t *testing.T) {
	_, err := parse(`a-b: 1
a_b: 2
c: 1
d: 70000
e: {port: 151o0}
a: {b: 3}
list: [{port: 4}]
f: 0
`)
	require.ErrorAs(t, err, new(*ConfigError))
	assert.EqualError(t, err, `f:2: "a_b" and "a-b" (line 1) both give the variable DEV_PORT_A_B; rename one
f:3: "c" and "a-b" (line 1) both have port 1; give each its own
f:4: "d": port 70000 is out of range; use a number from 1 to 65535
f:5: "e": "151o0" is not a port; use a number from 1 to 65535
f:6: "a-b" is already registered on line 1; keep one
f:7: port 4 has no name; add "name" or "service"
f:8: "f": port 0 is out of range; use a number from 1 to 65535`)
}

func TestAFaultyEntryStopsOnlyItsOwnName(t *testing.T) {
	file := filepath.Join(t.TempDir(), "dev-ports.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`slots: 8
ports_per_slot: 8
dev: {db: 5432}
test: {db: 5432}
timeout_ms: 90000
docs: 15,020
api: localhost:15021
`), 0o600))
	r, err := Load(file)
	require.NoError(t, err)
	lease, err := r.Lease(t.Context(), Request{Name: "web"})
	require.NoError(t, err)
	require.NoError(t, lease.Release())
	for name, want := range map[string]string{
		"dev-db": "both have port 5432", "test-db": "both have port 5432", "timeout_ms": "out of range",
		"docs": `:6: "docs": "15,020" is not a port`, "api": "is not a port",
	} {
		_, err := r.Lease(t.Context(), Request{Name: name})
		assert.ErrorAs(t, err, new(*ConfigError), name)
		assert.ErrorContains(t, err, want, name)
	}
}

func TestFindLooksUpwardsButNotPastTheCheckout(t *testing.T) {
	outer := t.TempDir()
	repo := filepath.Join(outer, "dépôt un")
	deep := filepath.Join(repo, "a", "b")
	require.NoError(t, os.MkdirAll(deep, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(outer, "dev-ports.yaml"), []byte("outer: 1"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(repo, ".git"), nil, 0o600))
	r, err := Find(deep)
	require.NoError(t, err)
	assert.Equal(t, &Registry{Band: Band{15100, 15999}}, r)

	file := filepath.Join(repo, "dev-ports.yml")
	require.NoError(t, os.WriteFile(file, []byte("ports:\n  a: {port: 2, description: docs}"), 0o600))
	r, err = Find(deep)
	require.NoError(t, err)
	assert.Equal(t, file, r.File)
	assert.Equal(t, []Entry{{Name: "a", Port: 2, Description: "docs", Line: 2}}, r.Entries)

	require.NoError(t, os.WriteFile(file, []byte("ports:\n\ta: 2"), 0o600))
	_, err = Find(deep)
	assert.ErrorAs(t, err, new(*ConfigError))
	assert.ErrorContains(t, err, file+":2: a tab")
}

func TestRandomRegistriesReadAlikeInEveryShapeAndKeepTheBandClear(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var want []Entry
		var flat, nested, list strings.Builder
		for i, offset := range random.Perm(100)[:random.IntN(20)] {
			port := 6640 + offset
			want = append(want, Entry{Name: fmt.Sprintf("g%d-x", i), Port: port})
			fmt.Fprintf(&flat, "g%d-x: '%d'\n", i, port)
			fmt.Fprintf(&nested, "g%d:\n  x: {port: %d}\n", i, port)
			fmt.Fprintf(&list, "- {service: g%d-x, port: %d}\n", i, port)
		}
		band := Band{6600 + random.IntN(80), 6680 + random.IntN(80)}
		var free []int
		for port := band.Start; port <= band.End; port++ {
			blocked := 6665 <= port && port <= 6669 || port == 6679 || port == 6697
			if !blocked && !strings.Contains(summary(want), fmt.Sprint("=", port)) {
				free = append(free, port)
			}
		}
		for _, text := range []string{flat.String(), nested.String(), list.String()} {
			r, err := parse(text)
			require.NoError(t, err, text)
			require.Equal(t, summary(want), summary(r.Entries), text)
			require.Equal(t, free, r.candidates(band), text)
		}
	}
}

func TestHolderTextCannotDisturbATerminal(t *testing.T) {
	assert.Equal(t, "web [2J in /é x", sanitize("web\x1b[2J\r\n in\u202e/é\xff x\x00"))
	assert.Len(t, sanitize(strings.Repeat("x", 5000)), maxHolder)
}

func FuzzRegistry(f *testing.F) {
	for _, tt := range shapes {
		f.Add(tt.text)
	}
	f.Add("band: {start: 9, end: 5}\n\ta: &x [*x]")
	f.Add("\xff\xfea\x00:\x00 \x001\x00")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parse(text)
		if err != nil {
			require.ErrorAs(t, err, new(*ConfigError))
			require.ErrorAs(t, err, new(*yamltree.Error))
			return
		}
		require.True(t, 1 <= r.Band.Start && r.Band.Start <= r.Band.End && r.Band.End <= 65535, r.Band)
		seen := map[any]bool{}
		for _, e := range r.Entries {
			require.True(t, e.Name != "" && e.Line > 0 && 1 <= e.Port && e.Port <= 65535, e)
			require.False(t, seen[e.Port] || seen[Variable(e.Name)], e)
			seen[e.Port], seen[Variable(e.Name)] = true, true
		}
	})
}
