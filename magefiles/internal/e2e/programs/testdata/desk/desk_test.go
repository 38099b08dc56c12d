package desk

import (
	"flag"
	"fmt"
	"net"
	"os"
	"testing"
)

var fail = flag.String("fail", "", "the test that fails")

func listen() error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	return l.Close()
}

func mustListen(t testing.TB) {
	if err := listen(); err != nil {
		t.Fatal(err)
	}
}

// check depends on a file that no other test reads.
func check(t *testing.T) {
	if text, err := os.ReadFile("testdata/" + t.Name()); string(text) != "good\n" || t.Name() == *fail || Same(1) != 1 {
		t.Errorf("text %q, error %v", text, err)
	}
}

func TestPlain(t *testing.T) {
	check(t)
	for _, name := range []string{"a", "b"} {
		t.Run(name, func(t *testing.T) { t.Log(Half(2)) })
	}
}

func TestServe(t *testing.T) {
	if testing.Short() {
		t.Skip("short")
	}
	t.Parallel()
	check(t)
	mustListen(t)
}

func TestServeNothing(t *testing.T) {
	t.Parallel()
	t.Log(Half(4))
}

func TestTable(t *testing.T) {
	for _, name := range []string{"a", "b"} {
		t.Run(name, func(t *testing.T) { mustListen(t) })
	}
}

func ExampleDouble() {
	fmt.Println(Double(2), listen())
	// Output: 4 <nil>
}

func FuzzServe(f *testing.F) {
	f.Add(1)
	f.Fuzz(func(t *testing.T, _ int) { mustListen(t) })
}

func BenchmarkServe(b *testing.B) { mustListen(b) }

func BenchmarkPlain(*testing.B) { Half(2) }
