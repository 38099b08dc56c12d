package harness

import (
	"errors"
	"fmt"
	"slices"
)

// Kind says what an app's command does. The empty string means Server.
type Kind string

// The values of [Spec.Kind].
const (
	// Server listens on its $PORT until it is stopped.
	Server Kind = "server"
	// Worker runs until it is stopped, and has no $PORT. Without a probe it is ready once it has started.
	Worker Kind = "worker"
	// Job runs to its end, and has no $PORT. It is ready once it has exited with 0.
	Job Kind = "job"
)

// isGroup reports whether the app has no command, and only stands for those it needs.
func (s Spec) isGroup() bool { return len(s.Run) == 0 && len(s.Needs) > 0 }

// isServer reports whether the app has a $PORT and a URL.
func (s Spec) isServer() bool { return !s.isGroup() && (s.Kind == "" || s.Kind == Server) }

// staysUp reports whether the app has a process once it is ready.
func (s Spec) staysUp() bool { return !s.isGroup() && s.Kind != Job }

// checkKind refuses the settings that mean nothing for the app's kind.
func (s Spec) checkKind(errs *keyedErrors) {
	if !slices.Contains([]Kind{"", Server, Worker, Job}, s.Kind) {
		errs.add(fmt.Errorf("%q is not a kind of app; use server, worker or job", s.Kind), "kind")
		return
	}
	if !slices.Contains([]string{"", "http", "https"}, s.Scheme) {
		errs.add(fmt.Errorf("%q is not a scheme; use http or https", s.Scheme), "scheme")
	}
	type setting struct {
		key   string
		isSet bool
	}
	refuse := func(why string, settings ...setting) {
		for _, one := range settings {
			if one.isSet {
				errs.add(errors.New(why), one.key)
			}
		}
	}
	needPort := []setting{{"paths", s.Paths != ""}, {"scheme", s.Scheme != ""}}
	switch {
	case s.isGroup():
		refuse("an app without run is only a group of those it needs; give it run, or remove this key", append(needPort,
			setting{"kind", s.Kind != ""}, setting{"build", len(s.Build) > 0}, setting{"init", len(s.Init) > 0},
			setting{"ready", !s.Ready.IsZero() || s.ReadyTimeout != 0}, setting{"stdin", s.OpenStdin},
			setting{"port", s.Port != ""}, setting{"ports", len(s.Ports) > 0},
		)...)
	case s.Kind == Job:
		refuse("a job has no port; remove this key", needPort...)
		refuse("a job is ready when it exits with 0, so it takes only timeout", setting{"ready", !s.Ready.IsZero()})
	case s.Kind == Worker:
		refuse("a worker has no port; remove this key", needPort...)
		refuse("a worker has no port for tcp or http; use log or command",
			setting{"ready", !s.Ready.IsZero() && s.Ready.NeedsPort()})
	}
}
