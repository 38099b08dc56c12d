package verbs

import (
	"errors"
	"os"

	"github.com/scratchkit/scratchkit/magefiles/internal/console"
)

// maxStepSummary leaves a margin below 1 MiB, above which GitHub drops the whole summary.
const maxStepSummary = 900 << 10

// reportToGitHub writes annotations and a step summary, if this is a step of GitHub Actions.
func (c Caller) reportToGitHub(run *console.Run, err error) {
	if os.Getenv("GITHUB_ACTIONS") != "true" {
		return
	}
	workspace, path := os.Getenv("GITHUB_WORKSPACE"), os.Getenv("GITHUB_STEP_SUMMARY")
	run.Annotate(err, workspace)
	if path == "" {
		return
	}
	room := maxStepSummary
	if info, err := os.Stat(path); err == nil {
		room -= int(info.Size())
	}
	if text := run.StepSummary(err, workspace, room); text != "" {
		if err := appendText(path, text); err != nil {
			console.New(c.Stderr).Printf("GITHUB_STEP_SUMMARY was not written: %v", err)
		}
	}
}

func appendText(path, text string) error {
	f, err := openForAppending(path)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
