// Command make writes the overlay of level hook for another system, and prints the path of its list.
// Usage: make CACHE GOROOT GOOS GOARCH
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/overlay"
)

func main() {
	made, err := overlay.Make(os.Args[1], overlay.Toolchain{GOROOT: os.Args[2], GOOS: os.Args[3], GOARCH: os.Args[4]})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(made.File)
}
