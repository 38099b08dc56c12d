//go:build integration && linux

package realapps_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// BenchmarkGuard loads a guarded and an unguarded copy of a server in turn, so
// that noise hits both alike, and reports the median rates and their ratio.
func BenchmarkGuard(b *testing.B) {
	redis := []string{"redis-benchmark", "-p", "PORT", "-q", "-n", "50000", "-t", "set"}
	b.Run("redis", func(b *testing.B) {
		compare(b, "run: redis-server --bind 127.0.0.1 --port $PORT --dir $SCRATCH_ROOT", `([\d.]+) requests per second`, redis)
	})
	for name, path := range map[string]string{"http": "/healthz", "http-file": "/style.css"} {
		b.Run(name, func(b *testing.B) {
			server := fmt.Sprintf("platform: {server: %s, product: backup, vault: dist, dist: dist}\n    homes: {backups: scratch, models: scratch}",
				world.Program(b, "testdata/platform-server"))
			compare(b, server, `Requests/sec: +([\d.]+)`, []string{"wrk", "-t1", "-c16", "-d1s", "http://127.0.0.1:PORT" + path})
		})
	}
}

func compare(b *testing.B, app, rate string, load []string) {
	w := world.New(b)
	need(b, w, load[0])
	w.Copy("testdata/platform-server/dist", "dist")
	w.Write("scratch.yaml", "apps:\n  server:\n    "+app+"\n")
	loads, rates := map[string][]string{}, map[string][]float64{}
	levels := []string{"env", "kernel"}
	for _, level := range levels {
		p := w.Spawn(world.Cmd{Args: []string{"scratch", "up", "server", "--json"}, Env: []string{"SCRATCH_GUARD=" + level}})
		var booted struct{ Ports map[string]int }
		require.NoError(b, json.Unmarshal([]byte(p.WaitFor(`"baseURL"`)), &booted))
		for _, word := range load {
			loads[level] = append(loads[level], strings.ReplaceAll(word, "PORT", strconv.Itoa(booted.Ports["default"])))
		}
	}
	var ratios []float64
	for b.Loop() {
		slices.Reverse(levels)
		for _, level := range levels {
			out := w.Run(loads[level]...).Expect(0).Lacks("Non-2xx").Stdout
			match := regexp.MustCompile(rate).FindStringSubmatch(out)
			require.NotNil(b, match, out)
			value, err := strconv.ParseFloat(match[1], 64)
			require.NoError(b, err)
			rates[level] = append(rates[level], value)
		}
		ratios = append(ratios, rates["kernel"][len(ratios)]/rates["env"][len(ratios)])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(rates["env"]), "env-req/s")
	b.ReportMetric(median(rates["kernel"]), "kernel-req/s")
	b.ReportMetric(median(ratios), "kernel/env")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
