package ordinary

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"mime"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestTempDir(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir+"/a/b", os.DirFS("testdata")))
	check(t, os.Rename(dir+"/a/b/sample.txt", dir+"/moved"))
	check(t, os.Link(dir+"/moved", dir+"/a/linked"))
	check(t, errOf(filepath.EvalSymlinks(dir+"/moved")))
	root, err := os.OpenRoot(dir)
	check(t, err)
	defer root.Close()
	check(t, root.WriteFile("a/new", nil, 0o644))

	loose, err := os.MkdirTemp("", "loose")
	check(t, err)
	check(t, os.RemoveAll(loose))
}

func TestUserFolders(t *testing.T) {
	for _, find := range []func() (string, error){os.UserHomeDir, os.UserConfigDir, os.UserCacheDir} {
		dir, err := find()
		check(t, err)
		check(t, os.MkdirAll(dir+"/ordinary", 0o755))
		check(t, os.Remove(dir+"/ordinary"))
	}
}

func TestSetenvAndChdir(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Chdir(os.Getenv("HOME"))
	check(t, os.WriteFile("relative", nil, 0o644))
	check(t, errOf(os.Getwd()))
}

func TestUserDatabase(t *testing.T) {
	me, err := user.Current()
	check(t, err)
	check(t, errOf(user.Lookup(me.Username)))
	check(t, errOf(user.LookupGroupId(me.Gid)))
	check(t, errOf(me.GroupIds()))
	if _, err := user.Lookup("no-such-user"); err == nil {
		t.Error("found a user that does not exist")
	}
}

func TestTimeZones(t *testing.T) {
	zone, err := time.LoadLocation("Asia/Tokyo")
	check(t, err)
	if hour := time.Unix(0, 0).Local().In(zone).Hour(); hour != 9 {
		t.Errorf("hour %d", hour)
	}
	t.Log(time.Now().Zone())
}

func TestSystemData(t *testing.T) {
	check(t, errOf(x509.SystemCertPool()))
	check(t, errOf(os.Hostname()))
	check(t, errOf(os.Executable()))
	check(t, os.WriteFile(os.DevNull, []byte(rand.Text()), 0o644))
	if mime.TypeByExtension(".html") == "" {
		t.Error("no MIME table")
	}
}

func TestTestdata(t *testing.T) {
	check(t, errOf(os.ReadFile("testdata/sample.txt")))
	check(t, filepath.WalkDir(".", func(_ string, _ os.DirEntry, err error) error { return err }))
	dir, err := os.Getwd()
	check(t, err)
	check(t, errOf(filepath.EvalSymlinks(dir)))
}

func TestHelperProcess(t *testing.T) {
	if word := os.Getenv("HELPER_SAYS"); word != "" {
		fmt.Fprint(os.NewFile(3, "extra"), word)
		time.Sleep(time.Hour)
	}
	r, w, err := os.Pipe()
	check(t, err)
	cmd := exec.Command(os.Args[0], "-test.run=^TestHelperProcess$")
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), "HELPER_SAYS=hello"), []*os.File{w}
	check(t, cmd.Start())
	w.Close()
	said := make([]byte, 5)
	check(t, errOf(r.Read(said)))
	check(t, cmd.Process.Kill())
	if err := cmd.Wait(); err == nil || string(said) != "hello" {
		t.Errorf("the helper said %q and ended with %v", said, err)
	}
}

func ExampleReverse() {
	fmt.Printf("%s\n", Reverse([]byte("abc")))
	// Output: cba
}

func BenchmarkReverse(b *testing.B) {
	for b.Loop() {
		Reverse([]byte("abc"))
	}
}

func FuzzReverse(f *testing.F) {
	f.Add([]byte("abc"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if !bytes.Equal(Reverse(Reverse(data)), data) {
			t.Error("not its own inverse")
		}
	})
}
