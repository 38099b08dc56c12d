//go:build linux

// Command service measures how long a ready-made service takes to be ready. It prints "time=NANOSECONDS".
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/ready"
	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/ports"
)

const usage = `usage:
  service NAME start      harness.Start, from a snapshot once the first call has made it
  service NAME cold       harness.Start with no snapshot
  service NAME init DIR   without the harness: make DIR, run the init commands and start the server
  service NAME bare DIR   without the harness: start the server on the data that init left in DIR`

func main() {
	if len(os.Args) < 3 {
		log.Fatal(usage)
	}
	service, ok := services.Lookup(os.Args[1])
	if !ok {
		log.Fatalf("no service %s", os.Args[1])
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	spec, err := service.Spec(service.Name), errors.New(usage)
	var took time.Duration
	switch mode := os.Args[2]; {
	case mode == "cold":
		spec.Snapshot = nil
		took, err = withHarness(ctx, spec)
	case mode == "start":
		spec.Snapshot = new(harness.Snapshot)
		took, err = withHarness(ctx, spec)
	case (mode == "init" || mode == "bare") && len(os.Args) == 4:
		took, err = withoutHarness(ctx, spec, os.Args[3], mode == "init")
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("time=%d\n", took)
}

func withHarness(ctx context.Context, spec harness.Spec) (time.Duration, error) {
	began := time.Now()
	app, err := harness.Start(ctx, spec)
	if err != nil {
		return 0, err
	}
	took := time.Since(began)
	return took, app.Stop(ctx)
}

// withoutHarness runs the spec's commands as plain child processes, and waits with the spec's probe.
func withoutHarness(ctx context.Context, spec harness.Spec, dir string, fresh bool) (time.Duration, error) {
	b := &bare{spec: spec, vars: map[string]string{"SCRATCH_ROOT": dir, "HOME": dir, "TMPDIR": dir, "LANG": "C.UTF-8"}}
	if err := errors.Join(b.findPrograms(), b.leasePorts(ctx), b.makeDirs(dir), b.findAccount(dir)); err != nil {
		return 0, err
	}
	logPath := dir + ".log"
	output, err := os.Create(logPath)
	if err != nil {
		return 0, err
	}
	defer output.Close()
	reader, err := os.Open(logPath)
	if err != nil {
		return 0, err
	}
	defer reader.Close()

	began := time.Now()
	for i := 0; fresh && i < len(spec.Init); i++ {
		if err := b.command(spec.Init[i], output).Run(); err != nil {
			return 0, fmt.Errorf("init: %w; see %s", err, logPath)
		}
	}
	server := b.command(spec.Run, output)
	if err := server.Start(); err != nil {
		return 0, err
	}
	port, _ := strconv.Atoi(b.vars["PORT"])
	_, err = spec.Ready.Wait(ctx, ready.Target{Port: port, Log: reader})
	took := time.Since(began)

	signal, _ := command.ParseSignal(spec.StopSignal)
	err = errors.Join(err, syscall.Kill(-server.Process.Pid, cmp.Or(signal, syscall.SIGTERM)))
	_ = server.Wait() // it may end by the signal
	return took, err
}

// bare holds what the harness would give the spec's commands.
type bare struct {
	spec    harness.Spec
	vars    map[string]string
	account *syscall.Credential
	// leases are kept so that they last until this process ends.
	leases []*ports.Lease
}

func (b *bare) findPrograms() error {
	program, err := b.spec.Software.Find()
	b.spec.Run[0], b.vars["PATH"] = program, filepath.Dir(program)+":"+os.Getenv("PATH")
	return errors.Join(err, os.Setenv("PATH", b.vars["PATH"]))
}

func (b *bare) leasePorts(ctx context.Context) error {
	for _, name := range append([]string{""}, b.spec.Ports...) {
		lease, err := new(ports.Registry).Lease(ctx, ports.Request{Name: "bare" + name})
		if err != nil {
			return err
		}
		b.leases = append(b.leases, lease)
		b.vars[strings.TrimSuffix("PORT_"+strings.ToUpper(name), "_")] = strconv.Itoa(lease.Port)
	}
	return nil
}

func (b *bare) makeDirs(dir string) error {
	return os.MkdirAll(dir+"/data", 0o700)
}

func (b *bare) findAccount(dir string) error {
	if b.spec.User == "" || os.Geteuid() != 0 {
		return nil
	}
	entry, err := user.Lookup(b.spec.User)
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(entry.Uid)
	gid, _ := strconv.Atoi(entry.Gid)
	b.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return errors.Join(os.Chown(dir, uid, gid), os.Chown(dir+"/data", uid, gid))
}

func (b *bare) expand(word string) string {
	return os.Expand(word, func(name string) string { return b.vars[name] })
}

func (b *bare) command(words []string, output *os.File) *exec.Cmd {
	cmd := exec.Command(words[0])
	for _, word := range words[1:] {
		cmd.Args = append(cmd.Args, b.expand(word))
	}
	for name, value := range b.vars {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	for name, value := range b.spec.Env {
		cmd.Env = append(cmd.Env, name+"="+b.expand(value))
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.expand(cmp.Or(b.spec.Dir, "$SCRATCH_ROOT")), output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: b.account}
	return cmd
}
