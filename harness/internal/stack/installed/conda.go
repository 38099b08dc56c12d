package installed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/harness/command"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
)

// Download puts environments below these directories. Root uses the shared one, because it starts some services as
// nobody, who cannot enter root's home.
const userRoot, sharedRoot = "~/.local/share/scratchkit", "/opt/scratchkit"

// findManager returns the user's micromamba, mamba or conda, or "". Their shell hooks define a function in place of a
// program on PATH, and name the program in a variable.
func findManager() string {
	for _, name := range []string{"micromamba", "mamba", "conda", os.Getenv("MAMBA_EXE"), os.Getenv("CONDA_EXE")} {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}

// DownloadCommand returns the command that installs a version, or the newest one, in a place that Find searches.
// It is nil if conda-forge does not have the package.
func (p Package) DownloadCommand(version string) []string {
	if len(p.Conda) == 0 {
		return nil
	}
	root := fspath.Tilde(userRoot, fspath.Home())
	if os.Geteuid() == 0 {
		root = sharedRoot
	}
	dir := filepath.Join(root, "envs", strings.TrimSuffix(p.Conda[0]+"-"+version, "-"))
	words := []string{
		cmp.Or(findManager(), "micromamba"), "create", "-y", "-p", dir, "--override-channels", "-c", "conda-forge",
	}
	for _, name := range p.Conda {
		words = append(words, strings.TrimSuffix(name+"="+version, "="))
	}
	return words
}

// Download runs DownloadCommand, and returns the new install. The command and its output go to log.
func (p Package) Download(ctx context.Context, version string, log io.Writer) (Install, error) {
	words := p.DownloadCommand(version)
	switch {
	case words == nil:
		return Install{}, errors.New("conda-forge does not have the package")
	case findManager() == "":
		return Install{}, errors.New("there is no micromamba, mamba or conda on PATH; install one of them")
	}
	_, _ = fmt.Fprintln(log, expand.Show(words))
	if err := run(ctx, words, os.Environ(), log); err != nil {
		return Install{}, fmt.Errorf("%s failed: %w", words[0], err)
	}
	return p.Find(version)
}

// run runs a command to its end, and copies its output to log.
func run(ctx context.Context, args, env []string, log io.Writer) error {
	output, sink, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(log, output) }) // the command's result says whether it worked
	result, err := command.Run(ctx, nil, command.Cmd{Args: args, Env: env, Stdout: sink, Stderr: sink})
	sink.Close()
	copying.Wait()
	return cmp.Or(err, result.Err())
}
