package ports

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Request asks for one port.
type Request struct {
	// Name is the port's name in the registry and in its override variable.
	Name string
	// Holder is a short text, such as the app and its checkout, that is shown to
	// whoever finds the port taken, with the process id added. Every user of the
	// machine can read it.
	Holder string
	// Port, if set, is the only port that will do. The registry and the override variable are then not used.
	Port int
	// Avoid lists ports that must not be chosen, other than Port.
	Avoid []int
}

// Lease is a port that nobody else can lease until Release, or until this
// process ends. It does not occupy the port, so the app can bind it at any time.
type Lease struct {
	Port int
	// Notice says why Port is not the registered one. It is usually empty.
	Notice string

	release func() error
}

// Release gives the port up. It may be called more than once.
func (l *Lease) Release() error {
	if l == nil || l.release == nil {
		return nil
	}
	return l.release()
}

// The reasons to try another port. Any other failure ends the search.
var (
	errLeased   = errors.New("leased")
	errBusy     = errors.New("in use")
	errReserved = errors.New("not allowed for this user")
	errAvoided  = errors.New("a fixed port of this run")
)

func unavailable(err error) bool {
	return errors.Is(err, errLeased) || errors.Is(err, errBusy) || errors.Is(err, errReserved) ||
		errors.Is(err, errAvoided)
}

// browserBlocked lists the ports above 1023 to which browsers refuse to connect.
var browserBlocked = []int{
	1719, 1720, 1723, 2049, 3659, 4045, 4190, 5060, 5061, 6000, 6566,
	6665, 6666, 6667, 6668, 6669, 6679, 6697, 10080,
}

// Lease leases the port in the name's [Variable], else its registered port,
// else a free port of the band: the first, or the name's usual one after [Registry.For].
// An override that is not available is a [*ConfigError], as is a fault in the name's entry.
// If a registered port is not available, one from the band is used. A request for one very Port
// that is not available is a [*ConfigError] too.
func (r *Registry) Lease(ctx context.Context, req Request) (*Lease, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if req.Port != 0 {
		lease, err := take(req.Port, req)
		if unavailable(err) {
			err = &ConfigError{Err: fmt.Errorf("the fixed port %d is %s", req.Port, explain(ctx, req.Port, err))}
		}
		return lease, err
	}
	variable := Variable(req.Name)
	if text := os.Getenv(variable); text != "" {
		return r.leaseOverride(ctx, req, text)
	}
	if err := r.Check(req.Name); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(r.Entries, func(e Entry) bool { return Variable(e.Name) == variable })
	if i < 0 {
		return r.leaseFromBand(ctx, req)
	}
	port := r.Entries[i].Port
	lease, err := take(port, req)
	if !unavailable(err) {
		return lease, err
	}
	why := fmt.Sprintf("port %d, registered for %q, is %s", port, req.Name, explain(ctx, port, err))
	if lease, err = r.leaseFromBand(ctx, req); err != nil {
		return nil, fmt.Errorf("%s, and %w", why, err)
	}
	lease.Notice = fmt.Sprintf("%s; using %d", why, lease.Port)
	return lease, nil
}

func (r *Registry) leaseOverride(ctx context.Context, req Request, text string) (*Lease, error) {
	variable := Variable(req.Name)
	port, err := parsePort(text)
	if err != nil {
		return nil, &ConfigError{Err: fmt.Errorf("%s: %w", variable, err)}
	}
	refuse := func(why string) error {
		return &ConfigError{
			Err: fmt.Errorf("%s: port %d is %s; choose another port, or unset the variable", variable, port, why),
		}
	}
	for _, e := range r.Entries {
		if e.Port == port && Variable(e.Name) != variable {
			return nil, refuse(fmt.Sprintf("registered to %q (%s:%d)", e.Name, r.File, e.Line))
		}
	}
	lease, err := take(port, req)
	if unavailable(err) {
		return nil, refuse(explain(ctx, port, err))
	}
	return lease, err
}

func (r *Registry) leaseFromBand(ctx context.Context, req Request) (*Lease, error) {
	band := r.Band
	if band == (Band{}) {
		band = defaultBand
	}
	candidates := r.candidates(band)
	for _, port := range r.inOrderFor(req.Name, candidates) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if lease, err := take(port, req); !unavailable(err) {
			return lease, err
		}
	}
	return nil, fmt.Errorf("the band %d-%d has no free port for %q "+
		"(%d leased or in use, the rest registered or blocked by browsers); "+
		"stop some runs, widen the band in dev-ports.yaml, or set %s",
		band.Start, band.End, req.Name, len(candidates), Variable(req.Name))
}

// candidates lists the ports that band may yield. Those below 1024 are left
// out: they need privileges, and browsers block many of them.
func (r *Registry) candidates(band Band) []int {
	registered := make(map[int]bool, len(r.Entries))
	for _, e := range r.Entries {
		registered[e.Port] = true
	}
	var ports []int
	for port := max(band.Start, 1024); port <= min(band.End, 65535); port++ {
		if !registered[port] && !slices.Contains(browserBlocked, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

// inOrderFor sorts the candidates for a name: its usual port, those after it, and last the usual ports of the names
// that are leased with it. Of two names with the same hash, the later in the alphabet has the next port.
func (r *Registry) inOrderFor(name string, candidates []int) []int {
	names := slices.Compact(slices.Sorted(slices.Values(append([]string{name}, r.together...))))
	if r.checkout == "" || len(names) > len(candidates) {
		return candidates
	}
	first, owners := 0, map[int]string{}
	for _, one := range names {
		sum := sha256.Sum256([]byte(r.checkout + "\x00" + one))
		i := int(binary.BigEndian.Uint64(sum[:]) % uint64(len(candidates)))
		for owners[candidates[i]] != "" {
			i = (i + 1) % len(candidates)
		}
		if owners[candidates[i]] = one; one == name {
			first = i
		}
	}
	var own, others []int
	for _, port := range slices.Concat(candidates[first:], candidates[:first]) {
		if owner := owners[port]; owner == "" || owner == name {
			own = append(own, port)
		} else {
			others = append(others, port)
		}
	}
	return append(own, others...)
}

// take locks before it probes, so that it never binds a port that another
// holder's app is about to bind.
func take(port int, req Request) (*Lease, error) {
	if port != req.Port && slices.Contains(req.Avoid, port) {
		return nil, errAvoided
	}
	holder := req.Holder
	if holder == "" {
		holder = req.Name
	}
	unlock, err := machineLocks().lock(port, holder)
	if err == nil {
		if err = probe(port); err == nil {
			return &Lease{Port: port, release: sync.OnceValue(unlock)}, nil
		}
		if unlockErr := unlock(); unlockErr != nil {
			err = unlockErr
		}
	}
	if unavailable(err) {
		return nil, err
	}
	return nil, fmt.Errorf("lease port %d for %q: %w", port, req.Name, err)
}

// Use is the state of a port at one moment.
type Use struct {
	// Leased means that a lease is held; Busy, that something has bound the port.
	Leased, Busy bool
	// Holder is who leases the port or else listens on it, where that can be learned.
	Holder string
}

// Inspect reports on a port without leasing it. It waits at most half a second
// for a holder to name itself.
func Inspect(ctx context.Context, port int) Use {
	var use Use
	use.Holder, use.Leased = machineLocks().holder(ctx, port)
	use.Busy = errors.Is(probe(port), errBusy)
	if use.Busy && !use.Leased {
		use.Holder = listener(ctx, port)
	}
	return use
}

// explain completes the sentence "the port is ..." for an error from take.
func explain(ctx context.Context, port int, reason error) string {
	var who string
	switch {
	case errors.Is(reason, errLeased):
		who, _ = machineLocks().holder(ctx, port)
	case errors.Is(reason, errBusy):
		who = listener(ctx, port)
	default:
		return reason.Error()
	}
	if who == "" {
		who = "another process"
	}
	return reason.Error() + " by " + who
}

// sanitize makes text from another process safe to print on one line.
func sanitize(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxHolder)], "")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// maxHolder is the longest description of a holder, in bytes.
const maxHolder = 512

// locks is one way to reserve ports across all processes of the machine.
type locks interface {
	// lock fails with errLeased if someone holds the port. It does not contact the holder.
	lock(port int, holder string) (unlock func() error, err error)
	// holder reports whether someone holds the port, and who if that can be learned.
	holder(ctx context.Context, port int) (who string, leased bool)
}
