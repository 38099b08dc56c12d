// Package suggest writes the fixes of violations as YAML for scratch.yaml: as a block to paste, or into the file.
package suggest

import (
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/ports/yamltree"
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
