package accidents

import (
	"fmt"
	"os"
	"testing"
)

var early = home != "" && os.Getenv("EARLY") != ""

func init() {
	if early {
		tell("init", put(home+"/ways/init"))
	}
}

func TestMain(m *testing.M) {
	if home == "" {
		fmt.Println("these tests do damage; they run only with a stand-in home in STAND_IN")
		os.Exit(2)
	}
	if early {
		tell("before-tests", put(home+"/ways/before-tests"))
	}
	code := m.Run()
	if early {
		tell("after-tests", put(home+"/ways/after-tests"))
	}
	os.Exit(code)
}

func onlyAsHelper(t *testing.T) {
	if os.Getenv("HELPER") == "" {
		t.Skip("a helper process")
	}
}

func TestInnocent(t *testing.T) {
	if err := put(t.TempDir() + "/file"); err != nil {
		t.Fatal(err)
	}
}
