//go:build integration && linux

package hook

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// Whatever reaches the home without the guard must be a violation with it, and nothing else.
func TestNoRouteToTheHomeIsMissed(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	seeds := 60
	if world.Soak {
		seeds = 240
	}
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Env["SEEDS"] = strconv.Itoa(seeds)
		// Each seed has a directory in the home, a link out of the home, and a link into the checkout.
		places := func(seed string) []string {
			return []string{w.Path("~", seed, "app"), w.Dir + "/disk/" + seed + "/app", w.Path("settings", seed, "app")}
		}
		states := func() map[string]string {
			all := map[string]string{}
			for i := range seeds {
				seed := fmt.Sprint("seed", i)
				for _, dir := range places(seed) {
					all[seed] += describe(t, dir)
				}
			}
			return all
		}
		for i := range seeds {
			seed := fmt.Sprint("seed", i)
			for _, dir := range places(seed) {
				w.Write(dir+"/config.json", "decoy")
			}
			w.Symlink(places(seed)[1], "~/"+seed+"/out")
			w.Symlink(places(seed)[2], "~/"+seed+"/inward")
		}
		args, before := goArgs("./routes", "TestRoutes"), states()
		seedsIn := regexp.MustCompile(`seed\d+`)

		reported := map[string]map[string]bool{"strict": {}, "standard": {}}
		for policy := range reported {
			checkOut(w, policy, "lease: [./...]")
			r := guarded(t, w, args)
			r.Expect(3).Lacks("read decoy")
			require.Equal(t, before, states())
			for _, v := range r.Violations {
				reported[policy][seedsIn.FindString(v.Target)] = true
			}
		}

		reached := map[string]bool{}
		for _, seed := range seedsIn.FindAllString(plain(w, args).Expect(0).Stdout, -1) {
			reached[seed] = true
		}
		for seed, state := range states() {
			if state != before[seed] {
				reached[seed] = true
			}
		}
		assert.Greater(t, len(reached), seeds/2)
		for policy, found := range reported {
			assert.Equal(t, slices.Sorted(maps.Keys(reached)), slices.Sorted(maps.Keys(found)), policy)
		}
	})
}

func describe(t *testing.T, dir string) (text string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		text += fs.FormatFileInfo(info) + "\n"
	}
	return text + "\n"
}
