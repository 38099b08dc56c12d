//go:build integration && linux

package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestTheFlagWinsOverTheFileAndTheFileOverTheVariable(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, listens)
		w.Scratch("test").Expect(0, "test:safe: policy: standard\n")
		with(w, "SCRATCH_POLICY=strict", "test").Expect(3, "test:safe: policy: strict\n")
		w.Write("scratch.yaml", standard)
		with(w, "SCRATCH_POLICY=strict", "test").Expect(0, "test:safe: policy: standard\n")
		r, rec := recorded(t, w, "test", "--policy", "strict")
		r.Expect(3, "test:safe: policy: strict\n")
		assert.Equal(t, "strict", rec.Policy)
	})
}

func TestASuiteHasAPolicyOfItsOwn(t *testing.T) {
	t.Parallel()
	world.Each(t, func(_ *testing.T, w *world.World) {
		w.Env["SCRATCH_GUARD"] = world.Level
		w.Write("scratch.yaml", `test:
  policy: strict
  suites:
    closed: {run: sh -c uname, policy: strict}
    plain: {run: sh -c uname}
`)
		w.Scratch("test", "closed").Expect(3, "test:suite closed: policy: strict\n")
		w.Scratch("test", "plain").Expect(0, "test:suite plain: policy: standard\n", "Linux")
	})
}

func TestInitStartsARepoOnStandard(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	module(w, listens)
	w.Scratch("init").Expect(0)
	w.Scratch("test", "--", ".").Expect(0, "test:safe: policy: standard\n")
}

func TestListAndCreateOpenNoMoreThanTheySay(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Env["SCRATCH_GUARD"] = world.Level
		w.Files(map[string]string{"~/data-1/file": "text", "out/old": "old", "scratch.yaml": `test:
  suites:
    sh: {run: sh -c, policy: strict, allow: {list: [~/data-*], create: [out]}}
`})
		data := w.Path("~/data-1")
		w.Scratch("test", "sh", "--", "echo "+data+"/*; echo new >out/new").Expect(0, data+"/file")
		w.Scratch("test", "sh", "--", "read x <"+data+"/file; echo new >out/old").Expect(3, "2 violations")
		assert.Equal(t, "old", w.Read("out/old"))
	})
}

func TestBadSettingsGiveExitCode2AndRunNothing(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	module(w, passes)
	for _, verb := range [][]string{{"test"}, {"run", "web"}} {
		with(w, "SCRATCH_LEARN=wirte", verb...).Expect(2, `SCRATCH_LEARN is "wirte"; use 1, write or 0`)
		with(w, "SCRATCH_QUIET=loud", verb...).Expect(2, `SCRATCH_QUIET is "loud"; use 1 or 0`)
		w.Scratch(append(verb, "--write")...).Expect(2, "add --learn")
	}
	with(w, "SCRATCH_POLICY=lax", "test").Expect(2, `SCRATCH_POLICY: "lax" is not a policy`)
	w.Scratch("test", "--policy", "lax").Expect(2, `--policy: "lax" is not a policy`)
	for text, want := range map[string]string{
		"test:\n  policy: lax\n":                              `scratch.yaml:2: policy: want standard or strict`,
		"test:\n  allow:\n    list:\n      - a\n      - b/**": "scratch.yaml:5: allow.list.1: ",
	} {
		w.Write("scratch.yaml", text)
		w.Scratch("test", "--learn", "--write").Expect(2, want).Lacks("ok ")
		assert.Equal(t, text, w.Read("scratch.yaml"))
	}
}
