package selfcheck

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"
)

// The jobs that a copy of the running binary can have.
const (
	checkerRole = "checker"
	commitRole  = "commit"
	waitRole    = "wait"
)

// roleFlag comes after a plain word, so that flag.Parse in a user's init function stops before it.
const roleFlag = "--scratchkit-check"

// answerMark starts a copy's answer. The init functions of a magefile may print other lines.
const answerMark = "scratchkit-answer: "

func roleArgs(role string, args ...string) []string {
	return append([]string{"copy", roleFlag, role}, args...)
}

// literal returns a command of one word in which nothing expands.
func literal(program string) []string { return []string{strings.ReplaceAll(program, "$", "$$")} }

func init() {
	if len(os.Args) < 4 || os.Args[1] != "copy" || os.Args[2] != roleFlag {
		return
	}
	if err := play(os.Args[3], os.Args[4:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func play(role string, args []string) error {
	switch {
	case role == checkerRole && len(args) == 1:
		outcomes, err := checkAll(args[0])
		if err != nil {
			return err
		}
		return answer(outcomes)
	case role == commitRole && len(args) == 2:
		return commit(args[0], args[1])
	case role == waitRole:
		return answerAndWait()
	}
	return fmt.Errorf("%s is for scratch doctor --check alone", roleFlag)
}

// answerAndWait is the process that an accident kills. It ends with the checker in any case.
func answerAndWait() error {
	if err := answer(os.Getpid()); err != nil {
		return err
	}
	time.Sleep(math.MaxInt64)
	return nil
}

func answer(value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Printf("\n%s%s\n", answerMark, data)
	}
	return err
}

// readAnswer calls run with a file for the output of a copy, and decodes the answer in it.
func readAnswer(value any, run func(output *os.File) error) error {
	source, sink, err := os.Pipe()
	if err != nil {
		return err
	}
	defer source.Close()
	decoded := make(chan error, 1)
	go func() {
		var others strings.Builder
		for lines := bufio.NewScanner(source); lines.Scan(); {
			if text, isAnswer := strings.CutPrefix(lines.Text(), answerMark); isAnswer {
				decoded <- json.Unmarshal([]byte(text), value)
				return
			}
			others.WriteString("\n" + lines.Text())
		}
		decoded <- fmt.Errorf("a copy of this program gave no answer%s", &others)
	}()
	err = run(sink)
	sink.Close()
	return errors.Join(err, <-decoded)
}
