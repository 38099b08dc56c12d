package harness

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/installed"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// Software is an installed package whose programs Run and Init name. Package services fills it in.
//
// Before anything starts, the harness looks for the programs on PATH, in Dirs, and where Debian, Fedora, Homebrew
// and conda put programs. The app gets their directory on its PATH, and may read their install even in the real home.
type Software struct {
	// Programs must all belong to one install. One that has several names is written "redis-server|valkey-server".
	Programs []string
	// Dirs are more directories to search. * matches within one element, and the highest version comes first.
	Dirs []string
	// Install is the command that installs the package, for the error when it is missing.
	Install string
	// Commands are those that come with the package. An app that runs only these, with or without more arguments,
	// needs no Fallback on a machine that cannot guard it.
	Commands [][]string
}

// Find returns the path of the first program.
func (s Software) Find() (string, error) {
	install, err := s.find()
	if err != nil {
		return "", err
	}
	return install.Programs[0], nil
}

func (s Software) find() (installed.Install, error) {
	if len(s.Programs) == 0 {
		return installed.Install{}, errors.New("the software names no program")
	}
	install, err := installed.Find(s.Programs, s.Dirs)
	if err != nil && s.Install != "" {
		err = fmt.Errorf("%w; install it with: %s", err, s.Install)
	}
	return install, err
}

// indexOf says which of the programs a command starts, or returns -1.
func (s Software) indexOf(words []string) int {
	return slices.IndexFunc(s.Programs, func(program string) bool {
		return len(words) > 0 && slices.Contains(installed.Names(program), words[0])
	})
}

// runsOnlySoftware reports whether none of the commands in the app's sandbox is the user's own.
func (s Spec) runsOnlySoftware() bool {
	commands := slices.Concat([][]string{s.Run, s.Reset}, s.Init, s.Ready.Commands())
	return !slices.ContainsFunc(commands, func(words []string) bool {
		return len(words) > 0 && !slices.ContainsFunc(s.Software.Commands, func(known []string) bool {
			return len(known) > 0 && slices.Equal(known, words[:min(len(known), len(words))])
		})
	})
}

// withSoftware returns the spec as it runs on this machine, with the paths of its software in its commands.
func (s Spec) withSoftware(repo string) (Spec, error) {
	if len(s.Software.Programs) == 0 {
		return s, nil
	}
	commands := slices.Concat([][]string{s.Run}, s.Init)
	isUsed := slices.ContainsFunc(commands, func(words []string) bool { return s.Software.indexOf(words) >= 0 })
	install, err := s.Software.find()
	if err != nil && isUsed {
		return s, keyerr.At(err, "use")
	} else if err != nil {
		return s, nil // the app's own commands may start a copy that lies elsewhere
	}
	for i, words := range commands {
		if index := s.Software.indexOf(words); index >= 0 {
			commands[i] = slices.Concat([]string{expand.Quote(install.Programs[index])}, words[1:])
		}
	}
	s.Run, s.Init = commands[0], commands[1:]

	path, callersPath := "$PATH", filepath.SplitList(os.Getenv("PATH"))
	s.Allow.Read = slices.Clone(s.Allow.Read)
	for _, dir := range slices.Compact([]string{install.Dir, filepath.Dir(install.Programs[0])}) {
		if !slices.Contains(callersPath, dir) {
			path = expand.Quote(dir) + string(filepath.ListSeparator) + path
		}
		for _, part := range toolchain.InstallInHome(dir, repo) {
			s.Allow.Read = append(s.Allow.Read, expand.Quote(part))
		}
	}
	env := map[string]string{"PATH": path}
	maps.Copy(env, s.Env)
	s.Env = env
	return s, nil
}
