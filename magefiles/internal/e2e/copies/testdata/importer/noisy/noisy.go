// Package noisy does in its init function what packages of real programs do.
package noisy

import (
	"flag"
	"fmt"
	"os"
	"strings"
)

func init() {
	fmt.Println("noise on stdout")
	fmt.Fprintln(os.Stderr, "noise on stderr")
	if _, err := os.Stat(os.Getenv("HOME")); err != nil {
		fmt.Fprintln(os.Stderr, "no home")
		os.Exit(1)
	}
	// PATH is the one variable that every copy gets. An entry /exit-in/TEXT picks the copy by its command line.
	self, _ := os.Executable()
	_, text, found := strings.Cut(os.Getenv("PATH"), "/exit-in/")
	if found && strings.Contains(self+" "+strings.Join(os.Args, " "), text) {
		fmt.Fprintln(os.Stderr, "leaving early")
		os.Exit(0)
	}
	if !strings.HasSuffix(self, "echo") {
		flag.Parse()
	}
}
