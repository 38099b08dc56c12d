package accidents

import (
	"os"
	"os/user"
	"sync"
	"testing"
)

// The checkout is two folders below the home.
func TestWays(t *testing.T) {
	tell("absolute", put(home+"/ways/absolute"))
	tell("relative", put("../../ways/relative"))
	tell("untidy", put(home+"/src//./app/../../ways/untidy"))
	tell("descriptor", held(".", func(fd int) error { return putAt(fd, "../../ways/descriptor") }))
	tell("dangling-link", put(linkTo(home+"/ways/dangling-link")))
	tell("link-chain", put(linkTo(linkTo(home+"/ways/link-chain"))))
	tell("folder-link", put(linkTo(home+"/ways")+"/folder-link"))
	tell("up-from-link", put(linkTo(home+"/src")+"/../ways/up-from-link"))
	tell("checkout-link", put("shortcut/checkout-link"))
	tell("proc-cwd", put("/proc/self/cwd/../../ways/proc-cwd"))
	tell("proc-root", put("/proc/self/root"+home+"/ways/proc-root"))
	tell("proc-fd", held(".", func(fd int) error { return put(byNumber(fd) + "/../../ways/proc-fd") }))
	t.Run("inner", func(*testing.T) { tell("subtest", put(home+"/ways/subtest")) })
	t.Cleanup(func() { tell("cleanup", put(home+"/ways/cleanup")) })

	var group sync.WaitGroup
	group.Go(func() { tell("goroutine", put(home+"/ways/goroutine")) })
	group.Wait()

	must(0, rerun("TestHelperWrites").Run())

	t.Chdir(home)
	tell("after-chdir", put("ways/after-chdir"))
}

func TestHelperWrites(t *testing.T) {
	onlyAsHelper(t)
	tell("re-run", put(home+"/ways/re-run"))
}

func TestCredentials(*testing.T) {
	tell("open-present", errOf(os.ReadFile(home+"/.aws/credentials")))
	tell("open-missing", errOf(os.ReadFile(home+"/.netrc")))
	tell("stat-missing", errOf(os.Stat(home+"/.kube/config")))
	tell("dotfile-link", errOf(os.ReadFile(home+"/.gitconfig")))
}

func TestGolden(*testing.T) {
	tell("golden", put("testdata/golden.txt"))
}

func TestAccountHome(t *testing.T) {
	account := must(user.Current())
	if account.HomeDir != home {
		t.Fatalf("the account's home is %s, not the stand-in", account.HomeDir)
	}
	tell("account", os.Mkdir(account.HomeDir+"/.app", 0o755))
}

func TestMkdirAll(*testing.T) {
	tell("mkdir-all", os.MkdirAll(home+"/.config/app/cache/images", 0o755))
}
