//go:build linux || windows

// Command guest runs the cases of a plan on the system under test: guest PLAN.
// Under other names it is one of the small programs that the cases need, so that a system needs no other software.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
)

// programs maps each name of this binary to its work. Each system adds its own.
var programs = map[string]func(args []string) error{
	"guest": runPlan,
	"go":    imitateGo,
	"arguments": func(args []string) error {
		_, err := fmt.Printf("%q\n", args)
		return err
	},
}

func main() {
	log.SetFlags(0)
	name := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	if programs[name] == nil {
		log.Fatalf("no program is named %s", name)
	}
	if err := programs[name](os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func runPlan(args []string) error {
	var p plan.Plan
	data, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &p); err != nil {
		return err
	}
	for _, pass := range p.Passes {
		for _, name := range pass.Cases {
			began := time.Now()
			s := &setting{Plan: p, Pass: pass}
			if err = s.reset(); err == nil {
				err = cases[name](s)
			}
			if err != nil {
				fmt.Printf("FAIL %s: %v\n", pass.Name(name), err)
			} else {
				fmt.Printf("%s(%.1f s)\n", pass.Passed(name), time.Since(began).Seconds())
			}
		}
	}
	return nil
}
