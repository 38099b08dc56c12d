// Command resets times the ways to get a seeded PostgreSQL back, for a number of rounds. It runs in the checkout that
// the benchmark has written, and prints each measure as a line "NAME=NANOSECONDS".
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// A contender gets a database on a port back, or has the port 0. With restores, the seed must be there afterwards.
type contender struct {
	name     string
	port     int
	restores bool
	work     func() error
}

func main() {
	rounds, err := strconv.Atoi(os.Args[1])
	check(err)
	tmp, ctx := os.TempDir(), context.Background()
	seeded := tmp + "/seeded"
	check(run("initdb", "-D", seeded, "-U", "app", "-A", "trust", "--no-sync"))
	maker := startBare(seeded)
	psql(maker.port, "-f", "seed.sql")
	check(maker.stop())
	check(os.Mkdir(os.Getenv("COPIES"), 0o755))
	for n := range 9 {
		check(run("cp", "-al", seeded, filepath.Join(os.Getenv("COPIES"), strconv.Itoa(n))))
	}
	check(errors.Join(run("cp", "-a", seeded, tmp+"/restarted"), run("cp", "-a", seeded, tmp+"/recopied")))
	restarted, recopied := startBare(tmp+"/restarted"), startBare(tmp+"/recopied")
	small, large, saving := startStack("seed"), startStack("large-seed"), startStack("saving-seed")

	all := []contender{
		{"reset", small.Need("db").Port(), true, func() error { return small.Reset(ctx) }},
		{"large", large.Need("large").Port(), true, func() error { return large.Reset(ctx) }},
		{"saving", saving.Need("saving").Port(), true, func() error { return saving.Reset(ctx) }},
		{"restart", restarted.port, false, func() error { return errors.Join(restarted.stop(), restarted.start()) }},
		{"recopy", recopied.port, true, func() error {
			dir := recopied.dir
			return errors.Join(recopied.quit(), run("rm", "-rf", dir), run("cp", "-a", seeded, dir), recopied.start())
		}},
		{"walk", 0, false, func() error {
			root := large.Need("large").Root()
			return filepath.Walk(root, func(_ string, _ fs.FileInfo, err error) error { return err })
		}},
	}
	for round := range rounds {
		for turn := range all {
			all[(round+turn)%len(all)].measure()
		}
	}
	check(errors.Join(small.Stop(ctx), large.Stop(ctx), saving.Stop(ctx), restarted.stop(), recopied.stop()))
}

// measure first changes the database as a test would.
func (c contender) measure() {
	if c.port != 0 {
		psql(c.port, "-c", "insert into users (name) values ('new'); update users set name = 'new' where id = 7")
	}
	began := time.Now()
	check(c.work())
	fmt.Printf("%s=%d\n", c.name, time.Since(began))
	if c.port == 0 {
		return
	}
	rows := psql(c.port, "-c", "select max(id), (select name from users where id = 7) from users")
	if (rows == "200000|user 7") != c.restores {
		log.Fatalf("after %s the database has %s", c.name, rows)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func run(args ...string) error {
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", args[0], err, out)
	}
	return nil
}

func psql(port int, args ...string) string {
	connection := fmt.Sprintf("postgres://app@127.0.0.1:%d/postgres", port)
	cmd := exec.Command("psql", append([]string{"-XAtq", "-v", "ON_ERROR_STOP=1", "-d", connection}, args...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	check(err)
	return strings.TrimSpace(string(out))
}

func startStack(name string) *harness.App {
	p, err := project.Load(".")
	check(err)
	spec, err := p.App(name)
	check(err)
	app, err := harness.Start(context.Background(), spec)
	check(err)
	return app
}

// A bare database runs without the toolkit. It is ready at the line of its log for which the stacks wait too.
type bare struct {
	dir  string
	port int
	cmd  *exec.Cmd
}

func startBare(dir string) *bare {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	check(listener.Close())
	b := &bare{dir: dir, port: listener.Addr().(*net.TCPAddr).Port}
	check(b.start())
	return b
}

func (b *bare) start() error {
	b.cmd = exec.Command("postgres", "-D", b.dir, "-h", "127.0.0.1", "-p", strconv.Itoa(b.port), "-k", "", "-F")
	output, err := b.cmd.StderrPipe()
	if err = errors.Join(err, b.cmd.Start()); err != nil {
		return err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(lines.Text(), "ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return nil
		}
	}
	return fmt.Errorf("postgres in %s ended before it was ready", b.dir)
}

func (b *bare) stop() error { return errors.Join(b.cmd.Process.Signal(os.Interrupt), b.cmd.Wait()) }

// quit stops it without saving its data, as a reset does.
func (b *bare) quit() error { return errors.Join(b.cmd.Process.Signal(syscall.SIGQUIT), b.cmd.Wait()) }
