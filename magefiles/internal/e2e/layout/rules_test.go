package layout

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const module = "github.com/scratchkit/scratchkit"

// layers may import only those before them.
var layers = []string{"internal", "ports", "harness", "platform", "magefiles"}

// stackOrder lists the packages that run a stack, each of which may import only those before it. No other package
// of harness/internal may import any but the first.
var stackOrder = []string{
	"harness/internal/event", "harness/internal/stack/plan", "harness/internal/stack/control",
	"harness/internal/stack/app", "harness/internal/stack/layer", "harness/internal/stack/database",
	"harness/internal/stack", "harness/internal/stack/suite", "harness/internal/stack/pool", "harness",
}

// breaksStackOrder reports whether a package must not import another.
func breaksStackOrder(importer, imported string) bool {
	from, to := slices.Index(stackOrder, importer), slices.Index(stackOrder, imported)
	return strings.HasPrefix(importer, "harness/internal/") && to > 0 && to > from
}

var (
	starts = regexp.MustCompile(`^(os/exec\.(Command|CommandContext|Cmd)|os\.StartProcess|net/http/cgi\.Handler` +
		`|golang.org/x/sys/execabs\.\w+|github.com/magefile/mage/(sh\.(Run|Out|Exec)|mage\.)\w*` +
		`|(syscall|golang.org/x/sys/\w+)\.(Exec|ForkExec|StartProcess|CreateProcess\w*|ShellExecute))$`)
	rawCall   = regexp.MustCompile(`\.(Raw)?Syscall\w*$`)
	rawStarts = regexp.MustCompile(`\.SYS_(EXECVE|EXECVEAT|V?FORK|CLONE3?)$`)
	prints    = regexp.MustCompile(`^(fmt\.Print\w*|log\.(Print|Fatal|Panic|Default|Output)\w*` +
		`|log/slog\.(Default|(Debug|Info|Warn|Error)(Context)?|Log|LogAttrs))$`)
	writesTo = regexp.MustCompile(`^(fmt\.Fprint\w*|io\.(WriteString|Copy\w*)|log\.New|log/slog\.New\w+Handler` +
		`|(bufio|text/tabwriter)\.NewWriter\w*|encoding/json\.NewEncoder)$`)
	ownTerminal = regexp.MustCompile(`^os\.Std(out|err)$`)
)

// seam matches the package through which every process starts, and the two packages that do that work for it.
var seam = regexp.MustCompile(`^harness/(command|internal/process/(supervisor|reexec))/`)

// lastWords may print: a re-run copy of the binary has no caller to return its error to.
const lastWords = "harness/internal/process/reexec/reexec.go"

// faults checks the Go files of a repository, whatever their build tags, and counts them.
func faults(repo fs.FS) (found []string, files int, err error) {
	err = fs.WalkDir(repo, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && (d.Name()[0] == '.' || d.Name() == "node_modules" || d.Name() == "testdata"):
			return fs.SkipDir
		case d.IsDir() || path.Ext(name) != ".go" || d.Name() == "mage_output_file.go":
			return nil
		}
		text, err := fs.ReadFile(repo, name)
		if err != nil {
			return err
		}
		s := source{name: name, positions: token.NewFileSet(), imports: map[string]string{}}
		file, err := parser.ParseFile(s.positions, name, text, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		s.check(file)
		found, files = append(found, s.faults...), files+1
		return nil
	})
	return found, files, err
}

type source struct {
	name      string
	positions *token.FileSet
	imports   map[string]string // by the name that the file uses
	faults    []string
}

func layer(name string) int {
	top, _, _ := strings.Cut(name, "/")
	return slices.Index(layers, top)
}

func (s *source) test() bool    { return strings.HasSuffix(s.name, "_test.go") }
func (s *source) library() bool { return !strings.HasPrefix(s.name, "magefiles/") }

func (s *source) fault(at ast.Node, text string) {
	s.faults = append(s.faults, fmt.Sprintf("%s:%d: %s", s.name, s.positions.Position(at.Pos()).Line, text))
}

func (s *source) check(file *ast.File) {
	if layer(s.name) < 0 {
		s.fault(file, "lies outside the layers")
		return
	}
	for _, spec := range file.Imports {
		s.checkImport(spec)
	}
	if s.test() {
		return
	}
	ast.Inspect(file, func(n ast.Node) bool {
		if !seam.MatchString(s.name) && s.startsProcess(n) {
			s.fault(n, "starts a process outside harness/command")
		}
		if s.library() && s.name != lastWords && s.prints(n) {
			s.fault(n, "prints below magefiles")
		}
		return true
	})
}

func (s *source) checkImport(spec *ast.ImportSpec) {
	imported, _ := strconv.Unquote(spec.Path.Value)
	name := path.Base(imported)
	if spec.Name != nil {
		name = spec.Name.Name
	}
	s.imports[name] = imported
	own, isOwn := strings.CutPrefix(imported, module+"/")
	switch {
	case imported == "C":
		s.fault(spec, "uses cgo")
	case name == "." && !s.test():
		s.fault(spec, "hides names behind a dot import")
	case s.library() && strings.HasPrefix(imported, "github.com/magefile/mage"):
		s.fault(spec, "imports mage below magefiles")
	case isOwn && slices.Contains(strings.Split(own, "/"), "testdata") && !s.test():
		s.fault(spec, "imports testdata outside a test")
	case isOwn && layer(own) > layer(s.name), isOwn && !s.test() && breaksStackOrder(path.Dir(s.name), own):
		s.fault(spec, "imports the wrong way: "+own)
	}
}

// qualified is "os/exec.Command" for that name under any import alias, or "".
func (s *source) qualified(n ast.Node) string {
	if selector, ok := n.(*ast.SelectorExpr); ok {
		if pkg, ok := selector.X.(*ast.Ident); ok && s.imports[pkg.Name] != "" {
			return s.imports[pkg.Name] + "." + selector.Sel.Name
		}
	}
	return ""
}

// calls reports whether n calls such a function with such a first argument.
func (s *source) calls(n ast.Node, function, first *regexp.Regexp) bool {
	call, ok := n.(*ast.CallExpr)
	return ok && len(call.Args) > 0 &&
		function.MatchString(s.qualified(call.Fun)) && first.MatchString(s.qualified(call.Args[0]))
}

func (s *source) startsProcess(n ast.Node) bool {
	return starts.MatchString(s.qualified(n)) || s.calls(n, rawCall, rawStarts)
}

func (s *source) prints(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.CallExpr:
		builtin, _ := n.Fun.(*ast.Ident)
		return builtin != nil && (builtin.Name == "print" || builtin.Name == "println") ||
			s.calls(n, writesTo, ownTerminal)
	case *ast.SelectorExpr:
		return prints.MatchString(s.qualified(n)) ||
			strings.HasPrefix(n.Sel.Name, "Write") && ownTerminal.MatchString(s.qualified(n.X))
	}
	return false
}
