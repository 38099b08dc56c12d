package project_test

import (
	"fmt"
	"log"

	"github.com/scratchkit/scratchkit/magefiles/project"
)

// A target of your own can change a spec before it passes it to harness.Run.
func ExampleLoad() {
	p, err := project.Load(".")
	if err != nil {
		log.Fatal(err)
	}
	spec, err := p.App("backup")
	if err != nil {
		log.Fatal(err)
	}
	spec.Homes["models"] = "scratch"
	fmt.Println(spec.Name, spec.Paths, spec.Homes)
	// Output: backup /api/paths map[backups:scratch models:scratch]
}
