//go:build integration && linux

package manual

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// A magefile has its targets run, and a test file its tests. Any other file gets a test that calls its functions.
func TestEveryGoSnippetRunsGreen(t *testing.T) {
	eachSnippet(t, "go", func(t *testing.T, w *world.World, text string) {
		source, err := parser.ParseFile(token.NewFileSet(), "snippet.go", text, 0)
		require.NoError(t, err)
		var functions []string
		for _, declaration := range source.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil {
				functions = append(functions, f.Name.Name)
			}
		}
		require.NotEmpty(t, functions, "a snippet without a function cannot be run")
		for _, name := range services.Names() {
			if strings.Contains(strings.ToLower(text), "services."+name+"(") {
				app{Use: name}.install(t, w)
			}
		}
		w.RequireToolkit()

		switch {
		case strings.HasPrefix(text, "//go:build mage"):
			w.Write("magefiles/magefile.go", text)
			w.Run("go", "tool", "mage", "-compile", w.Dir+"/bin/targets").Expect(0)
			for _, name := range functions {
				if ast.IsExported(name) {
					w.Run("targets", name).Expect(0)
				}
			}
			return
		case strings.Contains(text, `"testing"`):
			w.Write("snippet_test.go", text)
		default:
			w.Write("snippet.go", text)
			w.Write("snippet_test.go", fmt.Sprintf(caller, source.Name.Name, strings.Join(functions, ", ")))
			script(t, w, "notes", "exec standin")
		}
		w.Scratch("test", "--", "-v", ".").Expect(0, "--- PASS: Test", "isolation proven").Lacks("--- SKIP")
	})
}

// caller passes a context for a context, a function that does nothing for a function, and otherwise the zero value.
const caller = `package %s

import (
	"reflect"
	"testing"
)

func TestSnippet(t *testing.T) {
	for _, function := range []any{%s} {
		f := reflect.ValueOf(function)
		var args []reflect.Value
		for in := range f.Type().Ins() {
			arg := reflect.Zero(in)
			if in.String() == "context.Context" {
				arg = reflect.ValueOf(t.Context())
			} else if in.Kind() == reflect.Func {
				arg = reflect.MakeFunc(in, func([]reflect.Value) (results []reflect.Value) {
					for out := range in.Outs() {
						results = append(results, reflect.Zero(out))
					}
					return results
				})
			}
			args = append(args, arg)
		}
		for _, result := range f.Call(args) {
			if err, failed := result.Interface().(error); failed {
				t.Error(err)
			}
		}
	}
}
`
