// Package suggest writes the fixes of violations as YAML for scratch.yaml: as a block to paste, or into the file.
// Of this repository it imports harness, harness/guard, internal/yamltree and magefiles/internal/words.
package suggest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

// Patch gathers fixes into the sections of a scratch.yaml.
type Patch struct {
	// File is the current content of scratch.yaml. Nil means that there is none.
	File *yamltree.Node

	root     node
	sections []string
	fixes    []sectionFix
}

type sectionFix struct {
	section []string
	guard.Fix
	// policy, if set, is the value for the section's key of that name.
	policy guard.Strictness
}

// Add merges a fix into a section, such as {"test"} or {"apps", "web"}.
func (p *Patch) Add(section []string, fix guard.Fix) {
	n := p.root.at(section...)
	if name := strings.Join(section, "."); !slices.Contains(p.sections, name) {
		p.sections = append(p.sections, name)
		n.copy(find(p.File, section))
	}
	p.fixes = append(p.fixes, sectionFix{section: section, Fix: fix})
	addFix(n, fix)
}

// namePolicy makes a changed section select the policy under which the run found its fixes.
func (p *Patch) namePolicy(section []string, policy guard.Strictness) {
	n := p.root.at(section...)
	if policy == "" || !n.changed() {
		return
	}
	selected := guard.Standard
	if named := n.at("policy").text; named != nil {
		selected = guard.Strictness(*named)
	} else if !n.at("lease").empty() || !n.at("programs").empty() {
		selected = guard.Strict
	}
	if policy != selected {
		n.at("policy").set(string(policy))
		p.fixes = append(p.fixes, sectionFix{section: section, policy: policy})
	}
}

func addFix(n *node, fix guard.Fix) {
	if fix.Toolchain != "" {
		n.add("toolchains", fix.Toolchain)
	}
	if fix.Lease != "" {
		n.add("lease", fix.Lease)
	}
	addRules(n, "allow", fix.Allow)
	addRules(n, "ignore", fix.Ignore)
	if fix.Program != nil {
		addProgram(n.at("programs"), *fix.Program)
	}
	// A suite that is written as its command alone becomes a map once it has settings.
	if (n.text != nil || len(n.items) > 0) && n.changed() {
		run := &node{key: "run", text: n.text, items: n.items}
		*n = node{key: n.key, children: append([]*node{run}, n.children...)}
	}
}

// Line is what the fixes add, on one line. It is empty if they add nothing.
func (p *Patch) Line() string {
	return strings.TrimSuffix(strings.TrimPrefix(p.root.additions().flow(), "{"), "}")
}

// Block holds each changed section in full, with the changed lines marked. A
// key may appear only once in YAML, so a block of additions alone could not be
// pasted into a file that has the section already.
func (p *Patch) Block() string {
	if !p.root.changed() {
		return ""
	}
	return p.root.block(layout{step: "  ", mark: "  # new"}, nil, "")
}

// Sections names what Block replaces, such as "apps.web".
func (p *Patch) Sections() []string { return p.sections }

func find(n *yamltree.Node, path []string) *yamltree.Node {
	if n == nil || len(path) == 0 {
		return n
	}
	for _, pair := range n.Pairs {
		if pair.Key == path[0] {
			return find(pair.Value, path[1:])
		}
	}
	return nil
}

func addRules(section *node, key string, r guard.Rules) {
	n := section.at(key)
	n.add("read", r.Read...)
	n.add("list", r.List...)
	n.add("create", r.Create...)
	n.add("write", r.Write...)
	n.add("connect", r.Connect...)
	n.add("bind", r.Bind...)
	n.add("signal", r.Signal...)
	n.add("call", r.Call...)
}

// Findings holds the violations of one run, and says where their fixes belong.
type Findings struct {
	// Section names the part of scratch.yaml that a violation concerns, such as {"test"} or {"apps", "web"}.
	Section func(guard.Violation) []string
	// Violations are those of the run's error, and Learned those of its harness.Learned event.
	Violations, Learned []guard.Violation
	// Policy is that of a run of tests. The patch names it if the section would otherwise get another.
	Policy guard.Strictness
}

// New returns the settings that make the next run free of violations. file is the content of scratch.yaml, or nil.
func New(file *yamltree.Node, f Findings) *Patch {
	var sections [][]string
	var groups [][]guard.Violation
	for _, v := range slices.Concat(f.Learned, f.Violations) {
		section := f.Section(v)
		i := slices.IndexFunc(sections, func(s []string) bool { return slices.Equal(s, section) })
		if i < 0 {
			i, sections, groups = len(sections), append(sections, section), append(groups, nil)
		}
		groups[i] = append(groups[i], v)
	}
	p := &Patch{File: file}
	for i, section := range sections {
		for _, fix := range generalise(groups[i], find(find(file, section), []string{"programs"})) {
			p.Add(section, fix)
		}
		p.namePolicy(section, f.Policy)
	}
	return p
}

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
