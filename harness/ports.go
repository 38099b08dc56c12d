package harness

import (
	"cmp"
	"context"

	"github.com/scratchkit/scratchkit/ports"
)

// mainPort is the key of an app's first port.
const mainPort = "default"

// portKeys lists the keys of all the app's ports.
func (s Spec) portKeys() []string {
	if !s.isServer() {
		return s.Ports
	}
	return append([]string{mainPort}, s.Ports...)
}

// portName is what dev-ports.yaml calls one of the app's ports.
func (s Spec) portName(key string) string {
	if key == mainPort {
		return cmp.Or(s.Port, s.Name)
	}
	return cmp.Or(s.Port, s.Name) + "-" + key
}

// portLeases holds the ports of one app. It does not need the app's root.
type portLeases struct {
	registry *ports.Registry
	holder   string
	held     []*ports.Lease
}

// lease leases the app's ports, and returns them by key.
func (l *portLeases) lease(ctx context.Context, spec Spec, progress *reporter) (map[string]int, error) {
	numbers := map[string]int{}
	for _, key := range spec.portKeys() {
		lease, err := l.registry.Lease(ctx, ports.Request{Name: spec.portName(key), Holder: l.holder})
		if err != nil {
			return nil, err
		}
		l.held = append(l.held, lease)
		numbers[key] = lease.Port
		if lease.Notice != "" {
			progress.notice(lease.Notice)
		}
	}
	return numbers, nil
}

func (l *portLeases) release() {
	for _, lease := range l.held {
		_ = lease.Release() // it ends with this process anyway
	}
}
