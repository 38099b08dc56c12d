package tmpfs

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestUsableMemoryIsTheLowestLimit(t *testing.T) {
	const groups, top = "proc/self/cgroup", "sys/fs/cgroup/"
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no groups": {nil, 8 << 20},
		"no limit":  {map[string]string{groups: "0::/a\n", top + "a/memory.max": "max\n"}, 8 << 20},
		"a limit above what is available": {
			map[string]string{groups: "0::/\n", top + "memory.max": "99999999\n"}, 8 << 20,
		},
		"a parent's limit": {
			map[string]string{groups: "0::/a/b\n", top + "a/b/memory.max": "900\n", top + "a/memory.max": "700\n"}, 700,
		},
		"throttling": {map[string]string{groups: "0::/a\n", top + "a/memory.high": "600\n"}, 600},
		"version 1, in a container": {
			map[string]string{groups: "3:cpu:/\n4:memory:/docker/x\n", top + "memory/memory.limit_in_bytes": "500\n"},
			500,
		},
		"no figure": {map[string]string{"proc/meminfo": ""}, 0},
	} {
		system := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 9999 kB\nMemAvailable:   8192 kB\n")}}
		for file, text := range c.files {
			system[file] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, c.want, usableMemory(system), name)
	}
}
