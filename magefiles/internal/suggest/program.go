package suggest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

// addProgram widens the rule that the fix is about, or adds one under a free
// name. A fix without a command adds to the existing rule of its name.
func addProgram(programs *node, fix guard.Program) {
	rule := programs.at(fix.Name)
	for i := 2; len(fix.Run) > 0 && !rule.empty() && !sameCommand(rule, fix); i++ {
		rule = programs.at(fix.Name + "-" + strconv.Itoa(i))
	}
	existed := !rule.empty() || len(fix.Run) == 0
	if run := rule.at("run"); !existed && survivesJoining(fix.Run) {
		run.set(strings.Join(fix.Run, " "))
	} else if !existed {
		for _, word := range fix.Run {
			run.items = append(run.items, &node{text: &word, added: true})
		}
	}
	pin(rule, fix)

	// A rule without `from` applies to the tests. When `from` is added, it must list them too.
	switch unset := rule.at("from").empty(); {
	case len(fix.From) > 0 && unset && existed:
		rule.add("from", guard.FromTests)
	case len(fix.From) == 0 && !unset && len(fix.Run) > 0:
		rule.add("from", guard.FromTests)
	}
	rule.add("from", fix.From...)
	if fix.AnyChildren {
		rule.at("children").set("any")
	}
	if fix.AnyDescriptors {
		rule.at("descriptors").set("any")
	}
	rule.add("pass", fix.Pass...)
}

// survivesJoining reports whether a command may be written as one string, without quotes around its words.
func survivesJoining(command []string) bool {
	back, err := words.Shape(strings.Join(command, " "))
	return err == nil && slices.Equal(back, command)
}

// sameCommand reports whether a rule is about the same command as the fix. Scripts
// that tests write share their first word, and differ only by their pins.
func sameCommand(rule *node, fix guard.Program) bool {
	if !slices.Equal(command(rule), fix.Run) {
		return false
	}
	pins := rule.at("sha256")
	if fix.Run[0] == "<fixture>" && fix.SHA256 != "" {
		return slices.Equal(pins.strings(), []string{fix.SHA256})
	}
	digest, pinned := fix.Pins["<fixture>"]
	return !pinned || slices.Equal(pins.at("<fixture>").strings(), []string{digest})
}

func command(rule *node) []string {
	run := rule.at("run")
	if run.text == nil {
		return run.strings()
	}
	list, _ := words.Shape(*run.text) // The loader has accepted it.
	return list
}

// pin sets digests. The key takes one digest or a map, so where both are needed
// the program joins the map under its own name.
func pin(rule *node, fix guard.Program) {
	pins := rule.at("sha256")
	if len(fix.Pins) == 0 && (pins.text != nil || pins.empty()) {
		if fix.SHA256 != "" {
			pins.set(fix.SHA256)
		}
		return
	}
	own := fix.SHA256
	if own == "" && pins.text != nil {
		own = *pins.text
	}
	pins.text = nil
	if run := command(rule); own != "" && len(run) > 0 {
		pins.at(run[0]).set(own)
	}
	for _, path := range slices.Sorted(maps.Keys(fix.Pins)) {
		pins.at(path).set(fix.Pins[path])
	}
}
