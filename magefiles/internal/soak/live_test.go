//go:build soak && linux

package soak

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// An edit is what changes in a checkout between `up` and `run --reuse`.
type edit string

const (
	editCode    edit = "code"
	editSetting edit = "setting"
	addApp      edit = "add an app"
	removeApp   edit = "remove an app"
	// breakBuild is an edit of the code, after an attempt with a build that fails.
	breakBuild edit = "break the build"
	// abandon is an edit of the code, after an attempt whose client is killed.
	abandon edit = "abandon"
)

var allEdits = []edit{editCode, editSetting, addApp, removeApp, breakBuild, abandon}

// A liveRun is a developer's loop on one live stack. The process of `up` is the run that a plan's victim refers to.
type liveRun struct {
	s   *soak
	w   *world.World
	dir string
	// setting and code are what the checkout holds now, and what the app must answer with.
	setting, code string
	hasWorker     bool
	steps         []step
}

// A step is a finished command, with the exit code that it must have unless a kill came first.
type step struct {
	result world.Result
	want   int
	ended  time.Time
}

func (l *liveRun) write() {
	config := l.s.config + fmt.Sprintf("    build: cp code $SCRATCH_BUILD/code\n"+
		"    env: {SETTING: %s, CODE: $SCRATCH_BUILD/code}\n", l.setting)
	if l.hasWorker {
		config = strings.Replace(config, "needs: [seed]", "needs: [seed, worker]", 1) +
			"  worker: {kind: worker, run: sleep 86400}\n"
	}
	l.w.Write(l.dir+"/scratch.yaml", config)
	l.w.Write(l.dir+"/code", l.code)
}

func (l *liveRun) start(args ...string) *world.Proc {
	return l.w.Spawn(world.Cmd{Args: append([]string{"scratch"}, args...), Dir: l.dir})
}

func (l *liveRun) do(want int, args ...string) world.Result {
	result := l.start(args...).Wait()
	l.steps = append(l.steps, step{result, want, time.Now()})
	return result
}

// reuse returns the arguments of a run whose suite fails unless the app is up to date.
func (l *liveRun) reuse(hold time.Duration, action string) []string {
	return []string{"run", "tenant", "--reuse", "--", hold.String(), action, l.setting + l.code}
}

func (l *liveRun) edit(p plan) {
	switch p.edit {
	case editSetting:
		l.setting = newWord()
	case addApp, removeApp:
		l.hasWorker = !l.hasWorker
	case breakBuild:
		_ = os.Remove(l.dir + "/code") // the step fails otherwise
		l.do(4, l.reuse(0, "")...)
		fallthrough
	default:
		l.code = newWord()
	}
	l.write()
	if p.edit == abandon {
		client := l.start(l.reuse(0, "")...)
		time.Sleep(time.Duration(p.moment * float64(l.s.typical.Load())))
		l.w.Kill(client.PID, syscall.SIGKILL)
		client.Wait()
	}
}

func newWord() string { return fmt.Sprint("v", rand.Uint32()) }

// awaitRoot returns the root of the app once `up` is ready, or "" if that has ended first.
func awaitRoot(up *world.Proc) string {
	var app struct{ Root string }
	for began := time.Now(); !up.Exited() && time.Since(began) < world.Patience; time.Sleep(20 * time.Millisecond) {
		if json.Unmarshal([]byte(up.SoFar().Stdout), &app) == nil {
			break
		}
	}
	return app.Root
}

func (s *soak) attemptLive(t *testing.T, p plan) *run {
	l := &liveRun{s: s, w: s.w.For(t), dir: <-s.checkouts, setting: newWord(), code: newWord()}
	defer func() { s.checkouts <- l.dir }()
	l.hasWorker = p.edit == removeApp
	l.write()

	r, began, up := &run{plan: p}, time.Now(), l.start("up", "tenant", "--json")
	var killer sync.WaitGroup
	if p.victim != nobody {
		killer.Go(func() {
			time.Sleep(time.Duration(p.moment * float64(s.typicalLive.Load())))
			r.killedAt = kill(l.w, up, p)
		})
	}
	var dataErr error
	root := awaitRoot(up)
	if root != "" {
		dataErr = os.WriteFile(root+"/by-hand", nil, 0o644)
		l.edit(p)
		r.result = l.do(0, l.reuse(p.hold, p.action)...)
		if dataErr == nil && p.action != "reset" {
			_, dataErr = os.Stat(root + "/by-hand")
		}
		l.do(0, "down")
	}
	l.steps = append(l.steps, step{up.Wait(), 0, time.Now()})
	killer.Wait()
	if p.victim == nobody {
		s.typicalLive.Store(int64(time.Since(began)))
	}
	r.readSuite()
	s.mu.Lock()
	s.runs = append(s.runs, r)
	s.mu.Unlock()

	assert.Empty(t, r.fault, "%+v\n%s", p, r.result)
	for _, step := range l.steps {
		allowed := []int{step.want}
		if r.killed() && step.ended.After(r.killedAt) {
			allowed = []int{0, 1, 2, 4, 128 + int(syscall.SIGKILL)}
		}
		assert.Contains(t, allowed, step.result.Code, "%+v\n%s", p, step.result)
		assert.NotContains(t, step.result.Stderr, "panic", "%+v", p)
	}
	if !r.killed() {
		assert.True(t, r.done, "%+v\n%s", p, r.result)
		assert.Equal(t, root, r.root, "the suite must use the live stack")
		assert.NoError(t, dataErr, "data was lost after %+v", p)
	}
	return r
}
