//go:build bench && linux

package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/ports"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func manyFiles(b *bench) {
	for i := range 10_000 {
		b.Write(fmt.Sprintf("data/%d/%d", i/100, i%100), strings.Repeat(rand.Text(), 40))
	}
	b.fixture("10,000 files of 1 KiB", "99/99", 7)
}

func oneGiB(b *bench) {
	file, err := os.Create(b.Mkdir("data") + "/large")
	require.NoError(b.t, err)
	// Random, so that nothing can treat it as a hole.
	_, err = io.CopyN(file, rand.Reader, 1<<30)
	require.NoError(b.t, err)
	require.NoError(b.t, file.Close())
	b.fixture("one file of 1 GiB", "large", 15)
}

// fixture measures the folder data by what it adds to a run. The file last must arrive.
func (b *bench) fixture(what, last string, rounds int) {
	b.useServer("0s")
	b.Write("scratch.yaml", server+"  furnished: {<<: *server, fixtures: {data: data}}\n")
	b.Run("sync", "-f", ".").Expect(0) // or the first rounds would compete with the write-back
	copied := b.Dir + "/copy"
	cp, rm := b.timed(words("cp -a data "+copied)), b.timed(words("rm -rf "+copied))
	got := b.interleave(rounds, warm(
		b.timed(words("scratch run furnished -- test -s $SCRATCH_ROOT/data/"+last), guarded),
		b.timed(words("scratch run server -- test -d $SCRATCH_ROOT"), guarded),
		func(round int) float64 { return cp(round) + rm(round) },
	)...)
	require.Empty(b.t, b.Roots(), "the removal is part of the work")
	b.compare("what a fixture of "+what+" adds to a run", got[0].minus(got[1]),
		"`cp -a` and `rm -rf`", got[2], atMost(1))
}

// growth compares a start among ten times as many of something. A start among none shows the fixed cost.
func (b *bench) growth(what string, few int, among func(n int) world.Cmd) {
	var all []contender
	for _, n := range []int{10 * few, few, 0} {
		cmd := among(n)
		cmd.Args = strings.Fields("scratch run server -- true")
		all = append(all, b.timed(cmd, guarded))
	}
	got := b.interleave(31, warm(all...)...)
	b.compare(fmt.Sprintf("a run among %d %s", 10*few, what), got[0], fmt.Sprint("among ", few), got[1], atMost(10))
	b.compare("the same", got[0], "among none", got[2], reach{})
}

// keptRoots copies one real kept root, which is quicker than a thousand runs.
func keptRoots(b *bench) {
	b.useServer("0s")
	b.Do(world.Cmd{Args: strings.Fields("scratch run server -- true"), Env: []string{"SCRATCH_KEEP=1"}}).Expect(0)
	roots := slices.DeleteFunc(b.Roots(), func(root string) bool { return strings.Contains(root, "/server-suite-") })
	require.Len(b.t, roots, 1)
	const marker = "/.scratchkit/marker"
	model := roots[0]
	bases := map[int][]string{}
	b.growth("kept roots", 100, func(n int) world.Cmd {
		base := b.Mkdir(fmt.Sprint(b.Dir, "/among", n))
		for range n {
			name := "server-sk" + strings.ToLower(rand.Text()[:8])
			root := b.Copy(model, base+"/"+name)
			b.Write(root+marker, strings.ReplaceAll(b.Read(model+marker), filepath.Base(model), name))
		}
		bases[n] = []string{"SCRATCH_BASE=" + base}
		return world.Cmd{Env: bases[n]}
	})
	for n, env := range bases {
		list := b.Do(world.Cmd{Args: []string{"scratch", "list"}, Env: env}).Expect(0)
		require.Equal(b.t, n, strings.Count(list.Stdout, "\nkept "), "the copies must count as kept roots")
	}
}

// leasedPorts gives each count a band of its own, leased from its start, so that a run has to pass every lease.
func leasedPorts(b *bench) {
	b.Env["DELAY"] = "0s"
	next := 24000
	b.growth("leased ports", 50, func(n int) world.Cmd {
		dir := fmt.Sprint("among", n)
		b.Write(dir+"/scratch.yaml", server)
		registry, err := ports.Load(b.Write(dir+"/dev-ports.yaml", fmt.Sprintf("band: %d-%d\n", next, next+999)))
		require.NoError(b.t, err)
		next += 1000
		for range n {
			lease, err := registry.Lease(b.t.Context(), ports.Request{Name: "bench-crowd"})
			require.NoError(b.t, err)
			b.t.Cleanup(func() { _ = lease.Release() })
		}
		return world.Cmd{Dir: dir}
	})
}
