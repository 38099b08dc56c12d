package proc

import (
	"os"
	"strconv"
	"strings"
	"sync"
)

// listsChildren is false for a kernel that is built without those files.
var listsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

// Descendants lists every process below pid, parents first.
func Descendants(pid int) []int {
	childrenOf := children
	if !listsChildren() {
		table := map[int][]int{}
		for _, info := range All() {
			table[info.Parent] = append(table[info.Parent], info.PID)
		}
		childrenOf = func(pid int) []int { return table[pid] }
	}
	found := childrenOf(pid)
	for i := 0; i < len(found); i++ {
		found = append(found, childrenOf(found[i])...)
	}
	return found
}

func children(pid int) []int {
	var found []int
	threads, _ := Numbers(Path(pid, "task"))
	for _, tid := range threads {
		data, _ := readFile(Path(pid, "task/"+strconv.Itoa(tid)+"/children"))
		for word := range strings.FieldsSeq(string(data)) {
			if child, err := strconv.Atoi(word); err == nil {
				found = append(found, child)
			}
		}
	}
	return found
}
