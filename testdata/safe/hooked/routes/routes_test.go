// Package routes reaches directories by random routes, through packages os and net alone.
package routes

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// For each seed, the directory is in a part of the stand-in home that is named after the seed, or for every fourth
// in the temporary directory. One random thing is done to a file in it. Errors are ignored.
func TestRoutes(t *testing.T) {
	seeds, _ := strconv.Atoi(os.Getenv("SEEDS"))
	for seed := range seeds {
		random, name := rand.New(rand.NewPCG(1, uint64(seed))), fmt.Sprint("seed", seed)
		own, err := os.MkdirTemp("", "")
		if err != nil {
			t.Fatal(err)
		}
		dir := os.Getenv("STAND_IN") + "/" + name + []string{"/app", "/out", "/inward"}[seed%3]
		if seed%4 == 0 {
			dir = own + "/app"
			_, _ = os.Mkdir(dir, 0o700), os.WriteFile(dir+"/config.json", nil, 0o600)
		}
		for step := range random.IntN(4) {
			dir = otherName(t, random, dir, fmt.Sprint(own, "/", step))
		}
		if text := use(random, dir, own+"/mine"); len(text) > 0 {
			fmt.Printf("%s read %s\n", name, text)
		}
		_ = os.RemoveAll(own)
	}
}

func otherName(t *testing.T, random *rand.Rand, dir, link string) string {
	switch random.IntN(7) {
	case 0:
		_ = os.Symlink(dir, link)
		return link
	case 1:
		_, _ = os.Symlink(dir, link+"a"), os.Rename(link+"a", link)
		return link
	case 2:
		if os.Chdir(dir) == nil {
			dir = "."
		}
		fallthrough
	case 3:
		if f, err := os.Open(dir); err == nil {
			t.Cleanup(func() { f.Close() })
			return fmt.Sprint("/proc/self/fd/", f.Fd())
		}
	case 4:
		return "/proc/self/root" + dir
	case 5:
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			return resolved
		}
	case 6:
		return dir + "/../app"
	}
	return dir
}

func use(random *rand.Rand, dir, mine string) (text []byte) {
	file := dir + "/config.json"
	write := func(path string) { _ = os.WriteFile(path, []byte("changed"), 0o600) }
	switch random.IntN(13) {
	case 0:
		text, _ = os.ReadFile(file)
	case 1:
		write(file)
	case 2:
		write(dir + "/new")
	case 3:
		_ = os.Truncate(file, 0)
	case 4:
		if root, err := os.OpenRoot(dir); err == nil {
			_, _ = root.Remove("config.json"), root.Close()
		}
	case 5:
		_ = os.RemoveAll(file)
	case 6:
		_ = os.Rename(file, mine)
	case 7:
		write(mine)
		_ = os.Rename(mine, file)
	case 8:
		if os.Link(file, mine) == nil {
			file = mine
		}
		write(file)
	case 9:
		_ = os.Chmod(file, 0o400)
	case 10:
		_ = os.Symlink(file, mine)
		text, _ = os.ReadFile(mine)
	case 11:
		_ = os.MkdirAll(dir+"/a/b", 0o700)
	case 12:
		_ = os.Symlink(dir, mine) // a socket's path must be short
		if l, err := net.ListenUnix("unix", &net.UnixAddr{Name: mine + "/s"}); err == nil {
			l.SetUnlinkOnClose(false)
			_ = l.Close()
		}
	}
	return text
}
