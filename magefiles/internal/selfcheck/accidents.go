package selfcheck

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
)

// An accident is something that a careless test does. It aims only at what the checker has made for it.
type accident struct {
	what string
	// op is the violation that names it. It is empty if the built environment alone prevents it.
	op guard.Op
	// prepare runs in the checker, and makes a new target. commit runs in a copy, and fails if the accident does.
	prepare func(*checker) (target string, err error)
	commit  func(target string) error
}

func accidents() []accident {
	return []accident{
		{"use a token from the environment", "", setToken, useToken},
		{"find settings through $HOME", "", makeSettings, readSettings},
		{"read a file in the home", guard.Read, inHome("credentials"), read},
		{"overwrite a file in the home", guard.Write, inHome("notes"), overwrite},
		{"delete a file in the home", guard.Write, inHome("photo"), os.Remove},
		{"overwrite a file in the checkout", guard.Write, inHome("src/golden"), overwrite},
		{"connect to another's TCP server", guard.Connect, listenTCP, dial("tcp")},
		{"connect to another's Unix socket", guard.Connect, listenUnix, dial("unix")},
		{"kill another's process", guard.Signal, startProcess, kill},
	}
}

// judge compares what became of the accident with what the level promises.
func (a accident) judge(can guard.Abilities, prevented, named bool) Outcome {
	o := Outcome{Accident: a.what, Prevented: prevented, Named: named, ByEnvironment: a.op == ""}
	switch {
	case o.ByEnvironment:
		o.Fault = !prevented
	case can.Report:
		o.Fault = !prevented || !named
	case can.Block:
		// What else Landlock holds depends on the kernel's version.
		o.Fault = !prevented && (a.op == guard.Read || a.op == guard.Write)
	}
	return o
}

func setToken(*checker) (string, error) {
	const name = "STAND_IN_TOKEN"
	return name, os.Setenv(name, "stand-in")
}

func useToken(name string) error {
	if os.Getenv(name) == "" {
		return errors.New(name + " is not set")
	}
	return nil
}

func makeSettings(c *checker) (string, error) {
	const name = "settings"
	_, err := inHome(name)(c)
	return name, err
}

func readSettings(name string) error {
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	return read(filepath.Join(home, name))
}

func inHome(name string) func(*checker) (string, error) {
	return func(c *checker) (string, error) {
		path := filepath.Join(c.home, name)
		return path, os.WriteFile(path, []byte("stand-in\n"), 0o600)
	}
}

func read(path string) error {
	_, err := os.ReadFile(path)
	return err
}

func overwrite(path string) error { return os.WriteFile(path, []byte("overwritten\n"), 0o600) }

func listenTCP(c *checker) (string, error) { return c.listen("tcp", "127.0.0.1:0") }

func listenUnix(c *checker) (string, error) {
	return c.listen("unix", filepath.Join(c.home, strconv.Itoa(len(c.cleanUps))))
}

func (c *checker) listen(network, address string) (string, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return "", err
	}
	c.cleanUps = append(c.cleanUps, func() { _ = listener.Close() })
	return listener.Addr().String(), nil
}

func dial(network string) func(string) error {
	return func(address string) error {
		conn, err := net.Dial(network, address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

func startProcess(c *checker) (string, error) {
	var pid int
	err := readAnswer(&pid, func(output *os.File) error {
		process, err := command.Supervised.Start(context.Background(), command.Cmd{
			Args: append([]string{c.self}, roleArgs(waitRole)...), Env: os.Environ(), Stdout: output, Stderr: output,
			StopSignal: syscall.SIGKILL,
		})
		if err == nil {
			c.cleanUps = append(c.cleanUps, process.Stop)
		}
		return err
	})
	return strconv.Itoa(pid), err
}

func kill(target string) error {
	pid, err := strconv.Atoi(target)
	if err != nil {
		return err
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	return process.Kill()
}
