package gotest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// These are the flags of go test. go also accepts the flags of the test binary with the prefix "test.".
const (
	goValueFlags = " C asmflags buildmode compiler covermode coverpkg exec gccgoflags gcflags installsuffix ldflags" +
		" mod modfile o overlay p pgo pkgdir tags toolexec vet debug-actiongraph debug-runtime-trace debug-trace" +
		" bench benchtime blockprofile blockprofilerate count coverprofile cpu cpuprofile fuzz fuzzminimizetime" +
		" fuzztime list memprofile memprofilerate mutexprofile mutexprofilefraction outputdir parallel run shuffle" +
		" skip timeout trace "
	goSwitches = " a asan buildvcs c cover json linkshared modcacherw msan n race trimpath work x" +
		" artifacts benchmem failfast fullpath short v "
)

// bypassesGuard reports whether a flag would add an unguarded tool, or other sources, to the run.
func bypassesGuard(name string) bool {
	return name == "exec" || name == "toolexec" || name == "overlay"
}

func flagName(word string) (name string, hasValue bool) {
	name, _, hasValue = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(word, "-"), "-"), "=")
	return name, hasValue
}

// goArgs is what the driver needs to know about the user's arguments.
type goArgs struct {
	packages []string
	// packagesAt is the index of the first package among the arguments. The others follow it directly.
	packagesAt int
	// loading holds the flags that change which modules are needed.
	loading  []string
	failFast bool
	race     bool
	// runsNothing is set if tests are only to be listed or compiled, or the commands printed.
	runsNothing bool
	// coverProfile is the value of -coverprofile.
	coverProfile string
	// coverPackages is the value of -coverpkg.
	coverPackages string
}

func parseGoArgs(args []string) (parsed goArgs, err error) {
	// After a flag that it does not know, or a list of packages, go takes no more packages.
	closed := false
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			if !closed {
				parsed.packagesAt = i - len(parsed.packages)
				parsed.packages = append(parsed.packages, args[i])
			}
			continue
		}
		name, hasValue := flagName(args[i])
		listed := func(flags string) bool { return strings.Contains(flags, " "+strings.TrimPrefix(name, "test.")+" ") }
		first := i
		if listed(goValueFlags) && !hasValue && i+1 < len(args) {
			i++
		}
		closed = closed || len(parsed.packages) > 0 || !listed(goValueFlags) && !listed(goSwitches)
		value := args[i]
		if hasValue {
			_, value, _ = strings.Cut(value, "=")
		}
		on, _ := strconv.ParseBool(value)
		on = on || !hasValue
		switch strings.TrimPrefix(name, "test.") {
		case "failfast":
			parsed.failFast = on
		case "race":
			parsed.race = on
		case "list":
			parsed.runsNothing = parsed.runsNothing || value != ""
		case "c", "n":
			parsed.runsNothing = parsed.runsNothing || on
		case "coverprofile":
			parsed.coverProfile = value
		case "coverpkg":
			parsed.coverPackages = value
		}
		switch {
		case name == "args":
			return parsed, nil
		case bypassesGuard(name):
			const advice = "use plain go test for that"
			return parsed, fmt.Errorf("-%s would run or build something that the guard does not hold; %s", name, advice)
		case name == "C":
			return parsed, errors.New("-C is not supported; run the tests from that folder")
		case name == "tags", name == "mod", name == "modfile":
			parsed.loading = append(parsed.loading, args[first:i+1]...)
		}
	}
	return parsed, nil
}

// cleanGoFlags removes the flags that bypass the guard from GOFLAGS, and returns their names.
func cleanGoFlags(value string) (kept string, dropped []string) {
	var words []string
	for value = strings.TrimSpace(value); value != ""; value = strings.TrimSpace(value) {
		// This splits words as go does: a quote counts only at the start of a word.
		end := strings.IndexAny(value+" ", " \t\r\n")
		word := value[:end]
		if quote := value[0]; quote == '"' || quote == '\'' {
			if inner, _, closed := strings.Cut(value[1:], string(quote)); closed {
				word, end = inner, len(inner)+2
			}
		}
		if name, _ := flagName(word); bypassesGuard(name) {
			dropped = append(dropped, "-"+name)
		} else {
			words = append(words, value[:end])
		}
		value = value[end:]
	}
	return strings.Join(words, " "), dropped
}

// testFlags are the arguments that go gives a test binary: first go's own flags, as -test.NAME=VALUE, and then the
// user's arguments.
type testFlags []string

// get returns a flag's last value, which is the one that counts.
func (f testFlags) get(name string) (value string, set bool) {
	for _, word := range f {
		if word == "--" {
			break
		}
		if found, hasValue := flagName(word); found == "test."+name && strings.HasPrefix(word, "-") {
			value, set = "true", true
			if hasValue {
				_, value, _ = strings.Cut(word, "=")
			}
		}
	}
	return value, set
}

func (f testFlags) value(name string) string {
	value, _ := f.get(name)
	return value
}

// with returns a copy in which a flag has a new value. An empty value removes the flag.
func (f testFlags) with(name, value string) testFlags {
	rest := slices.DeleteFunc(slices.Clone(f), func(word string) bool {
		return strings.HasPrefix(word, "-test."+name+"=")
	})
	if value == "" {
		return rest
	}
	return append(testFlags{"-test." + name + "=" + value}, rest...)
}
