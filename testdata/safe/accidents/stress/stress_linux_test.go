// Package stress floods the guard. It leaves out package net, so that its binary is static and starts quickly.
package stress

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

var home = os.Getenv("STAND_IN")

func TestMain(m *testing.M) {
	switch {
	case home == "":
		fmt.Println("these tests run only with a stand-in home in STAND_IN")
		os.Exit(2)
	case len(os.Args) == 2 && os.Args[1] == "child":
		if !refused("process") {
			os.Exit(1)
		}
	default:
		m.Run()
	}
}

func refused(name string) bool {
	_, err := syscall.Open(home+"/"+name, syscall.O_CREAT|syscall.O_WRONLY, 0o644)
	return errors.Is(err, syscall.EACCES)
}

// inThreads has each of n threads do its work a number of times.
func inThreads(t *testing.T, n, times int, work func(thread, turn int) bool) {
	var group sync.WaitGroup
	for thread := range n {
		group.Go(func() {
			runtime.LockOSThread()
			for turn := range times {
				if !work(thread, turn) {
					t.Errorf("thread %d, turn %d: wrong answer", thread, turn)
					return
				}
			}
		})
	}
	group.Wait()
}

// hear prints the process's id, and waits for USR1.
func hear(word string) {
	heard := make(chan os.Signal, 1)
	signal.Notify(heard, syscall.SIGUSR1)
	fmt.Println(word, os.Getpid(), os.Getppid())
	<-heard
}

func TestProcesses(t *testing.T) {
	inThreads(t, 8, 1250, func(_, _ int) bool { return exec.Command(os.Args[0], "child").Run() == nil })
}

func TestThreads(t *testing.T) {
	dir := t.TempDir()
	inThreads(t, 64, 200, func(thread, _ int) bool {
		name := "thread-" + strconv.Itoa(thread)
		return os.WriteFile(dir+"/"+name, nil, 0o644) == nil && refused(name)
	})
}

func TestStorm(t *testing.T) {
	dir := t.TempDir()
	hear("braced")
	inThreads(t, 4, 2500, func(_, turn int) bool {
		name := "storm-" + strconv.Itoa(turn%500)
		return os.WriteFile(dir+"/"+name, nil, 0o644) == nil && refused(name)
	})
}

// TestMillion repeats one violation, then makes as many that all differ.
func TestMillion(t *testing.T) {
	inThreads(t, 1, 1_000_000, func(_, turn int) bool {
		if turn%100_000 == 0 {
			fmt.Printf("reached %d.\n", turn)
		}
		if turn < 500_000 {
			return refused("again")
		}
		return refused("new-" + strconv.Itoa(turn))
	})
	hear("flooded")
}
