//go:build integration && linux

package converge

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// A checkout is a model of shop's files.
type checkout struct {
	webCode, apiCode, greeting, apiOption, migrations int
	hasCache, hasAdminPort                            bool
}

func (c checkout) write(w *world.World) {
	config := strings.NewReplacer(
		"GREETING: hello", fmt.Sprint("GREETING: hello", c.greeting),
		"sh api.sh", fmt.Sprint("sh api.sh ", c.apiOption),
	).Replace(shop)
	if c.hasCache {
		config = strings.Replace(config, "[api]", "[api, cache]", 1) + "  cache: {run: testapp}\n"
	}
	if c.hasAdminPort {
		config = strings.Replace(config, "    pass:", "    ports: [admin]\n    pass:", 1)
	}
	// Every file is written each time, as by a switch to another branch and back.
	w.Files(map[string]string{
		"scratch.yaml": config, "web.sh": program(strconv.Itoa(c.webCode)),
		"api.sh": "OPTION=$1 VERSION=" + strconv.Itoa(c.apiCode) + " exec testapp",
	})
	for i := range c.migrations {
		w.Write(fmt.Sprint("migrations/table", i), "true")
	}
}

func (c checkout) edited(random *rand.Rand) checkout {
	for range random.IntN(3) {
		numbers := []*int{&c.webCode, &c.apiCode, &c.greeting, &c.apiOption}
		switch n := random.IntN(len(numbers) + 3); n - len(numbers) {
		case 0:
			c.migrations++
		case 1:
			c.hasCache = !c.hasCache
		case 2:
			c.hasAdminPort = !c.hasAdminPort
		default:
			*numbers[n] = random.IntN(3)
		}
	}
	return c
}

// changedServers names the servers of both checkouts whose program or variables differ.
func (c checkout) changedServers(old checkout) (names []string) {
	addresses := c.hasCache != old.hasCache || c.hasAdminPort != old.hasAdminPort
	for name, changed := range map[string]bool{
		"db":    addresses,
		"cache": addresses && c.hasCache && old.hasCache,
		"api":   addresses || c.apiCode != old.apiCode || c.apiOption != old.apiOption,
		"web":   addresses || c.webCode != old.webCode || c.greeting != old.greeting,
	} {
		if changed {
			names = append(names, name)
		}
	}
	return names
}

// describe returns the command line and the variables of each server, and the tables. Roots and ports are replaced by
// what they stand for, so that two stacks can be compared.
func (s stack) describe(t *testing.T) map[string][]string {
	all, pids := map[string][]string{}, s.pids(t)
	var pairs []string
	for name, a := range s {
		pairs = append(pairs, a.Root, "root of "+name)
		for key, port := range a.Ports {
			for _, before := range []string{"=", ":"} { // elsewhere, the same digits may be part of a path
				pairs = append(pairs, before+strconv.Itoa(port), before+key+" port of "+name)
			}
		}
	}
	for name, pid := range pids {
		for _, file := range []string{"cmdline", "environ"} {
			text, err := os.ReadFile(filepath.Join("/proc", pid, file))
			require.NoError(t, err)
			all[name+" "+file] = strings.Split(strings.NewReplacer(pairs...).Replace(string(text)), "\x00")
		}
		slices.Sort(all[name+" environ"])
	}
	entries, err := os.ReadDir(s["db"].Root)
	require.NoError(t, err)
	for _, entry := range entries {
		if isTable.MatchString(entry.Name()) {
			all["tables"] = append(all["tables"], entry.Name())
		}
	}
	all["apps"] = slices.Sorted(maps.Keys(s))
	return all
}

var isTable = regexp.MustCompile(`^(users|table\d+)$`)

// bootFresh describes a second stack of the checkout, which is booted for that alone.
func bootFresh(t *testing.T, w *world.World) map[string][]string {
	stdin, keepOpen, err := os.Pipe()
	require.NoError(t, err)
	defer stdin.Close()
	fresh := w.Spawn(world.Cmd{Args: strings.Fields("scratch up web --json --until-stdin-closes"), Stdin: stdin})
	defer func() {
		keepOpen.Close()
		fresh.Wait().Expect(0)
	}()
	return parse(t, fresh.WaitFor(`"baseURL"`)).describe(t)
}

func TestAfterRandomEditsTheStackIsAsAFreshOneWithItsData(t *testing.T) {
	seeds, rounds := uint64(1), 8
	if world.Soak {
		seeds, rounds = 2, 40
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			each(t, func(t *testing.T, w *world.World) { editAtRandom(t, w, rand.New(rand.NewPCG(seed, 1)), rounds) })
		})
	}
}

func editAtRandom(t *testing.T, w *world.World, random *rand.Rand, rounds int) {
	var now checkout
	now.write(w)
	s := up(t, w)
	db, rows, runs := s["db"].Root, "", 1
	for round := range rounds {
		before, old := s.pids(t), now
		rows += fmt.Sprintln("entered in round", round)
		w.Write(db+"/users", rows)
		now = now.edited(random)
		if random.IntN(4) == 0 {
			now.write(w)
			broken := []struct{ from, to string }{{"apps:", "apps: ["}, {"cp web.sh", "cp missing"}}[random.IntN(2)]
			edit(w, broken.from, broken.to)
			require.NotZero(t, w.Scratch("up", "web", "-d").Code)
			require.Equal(t, before, s.pids(t), "round %d", round)
		}
		now.write(w)
		s = up(t, w)
		if now.migrations > old.migrations {
			runs++
		}
		const format = "round %d, from %+v to %+v"
		assert.ElementsMatch(t, now.changedServers(old), s.restarted(t, before), format, round, old, now)
		assert.Equal(t, rows, w.Read(db+"/users"), format, round, old, now)
		assert.Equal(t, []int{runs, 1}, []int{s.runs(w, "migrate"), s.runs(w, "seed")}, format, round, old, now)
		require.Equal(t, bootFresh(t, w), s.describe(t), format, round, old, now)
	}
}
