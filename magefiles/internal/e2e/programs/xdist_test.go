//go:build integration && linux

package programs_test

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAListedProgramRunsInAWorkerOfXdist(t *testing.T) {
	t.Parallel()
	world.Need(t, "/usr/bin/python3")
	world.Each(t, func(t *testing.T, w *world.World) {
		if w.Run("/usr/bin/python3", "-IBc", "import xdist").Code != 0 {
			world.Skip(t, "python3-pytest-xdist is not installed")
		}
		w.Write("scratch.yaml", `test:
  suites:
    py:
      run: /usr/bin/python3 -I -m pytest -p xdist.plugin -n 1
      toolchains: [python]
      programs: {echo: {run: /bin/echo word}, uname: {run: uname -p}} # xdist itself runs uname
`)
		const test = `import os, subprocess
def test_it():
    assert os.environ["PYTEST_XDIST_WORKER"] == "gw0"
    assert subprocess.check_output(["/bin/echo", "word"]) == b"word\n"
`
		w.Write("test_it.py", test)
		w.Run("/usr/bin/python3", "-IB", "-m", "pytest", "-n", "1", "-p", "no:cacheprovider").Expect(0, "1 passed")
		w.Scratch("test", "py").Expect(0, "1 passed")

		w.Write("test_it.py", test+`os.environ["SECRET"] = "1"`+"\n")
		w.Scratch("test", "py").Expect(3, "it would see SECRET;")
	})
}
