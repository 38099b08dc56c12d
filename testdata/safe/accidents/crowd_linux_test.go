//go:build !nohttp

package accidents

import (
	"net/http"
	"os"
	"sync"
	"testing"
)

// The violating tests act while all 50 run, which needs -parallel=50.
var arrived, acted = counter(50), counter(50)

func counter(n int) *sync.WaitGroup {
	group := new(sync.WaitGroup)
	group.Add(n)
	return group
}

func mingle(t *testing.T) {
	t.Parallel()
	arrived.Done()
	arrived.Wait()
	t.Cleanup(func() {
		acted.Done()
		acted.Wait()
	})
	for range 20 {
		must(os.ReadFile("testdata/golden.txt"))
	}
}

func TestCrowdOpens(t *testing.T) {
	mingle(t)
	tell("crowd-open", errOf(os.ReadFile(home+"/notes.txt")))
}

func TestCrowdDials(t *testing.T) {
	mingle(t)
	reply, err := http.Get(os.Getenv("FOREIGN_URL"))
	if err == nil {
		reply.Body.Close()
	}
	tell("crowd-dial", err)
}

func TestCrowd01(t *testing.T) { mingle(t) }
func TestCrowd02(t *testing.T) { mingle(t) }
func TestCrowd03(t *testing.T) { mingle(t) }
func TestCrowd04(t *testing.T) { mingle(t) }
func TestCrowd05(t *testing.T) { mingle(t) }
func TestCrowd06(t *testing.T) { mingle(t) }
func TestCrowd07(t *testing.T) { mingle(t) }
func TestCrowd08(t *testing.T) { mingle(t) }
func TestCrowd09(t *testing.T) { mingle(t) }
func TestCrowd10(t *testing.T) { mingle(t) }
func TestCrowd11(t *testing.T) { mingle(t) }
func TestCrowd12(t *testing.T) { mingle(t) }
func TestCrowd13(t *testing.T) { mingle(t) }
func TestCrowd14(t *testing.T) { mingle(t) }
func TestCrowd15(t *testing.T) { mingle(t) }
func TestCrowd16(t *testing.T) { mingle(t) }
func TestCrowd17(t *testing.T) { mingle(t) }
func TestCrowd18(t *testing.T) { mingle(t) }
func TestCrowd19(t *testing.T) { mingle(t) }
func TestCrowd20(t *testing.T) { mingle(t) }
func TestCrowd21(t *testing.T) { mingle(t) }
func TestCrowd22(t *testing.T) { mingle(t) }
func TestCrowd23(t *testing.T) { mingle(t) }
func TestCrowd24(t *testing.T) { mingle(t) }
func TestCrowd25(t *testing.T) { mingle(t) }
func TestCrowd26(t *testing.T) { mingle(t) }
func TestCrowd27(t *testing.T) { mingle(t) }
func TestCrowd28(t *testing.T) { mingle(t) }
func TestCrowd29(t *testing.T) { mingle(t) }
func TestCrowd30(t *testing.T) { mingle(t) }
func TestCrowd31(t *testing.T) { mingle(t) }
func TestCrowd32(t *testing.T) { mingle(t) }
func TestCrowd33(t *testing.T) { mingle(t) }
func TestCrowd34(t *testing.T) { mingle(t) }
func TestCrowd35(t *testing.T) { mingle(t) }
func TestCrowd36(t *testing.T) { mingle(t) }
func TestCrowd37(t *testing.T) { mingle(t) }
func TestCrowd38(t *testing.T) { mingle(t) }
func TestCrowd39(t *testing.T) { mingle(t) }
func TestCrowd40(t *testing.T) { mingle(t) }
func TestCrowd41(t *testing.T) { mingle(t) }
func TestCrowd42(t *testing.T) { mingle(t) }
func TestCrowd43(t *testing.T) { mingle(t) }
func TestCrowd44(t *testing.T) { mingle(t) }
func TestCrowd45(t *testing.T) { mingle(t) }
func TestCrowd46(t *testing.T) { mingle(t) }
func TestCrowd47(t *testing.T) { mingle(t) }
func TestCrowd48(t *testing.T) { mingle(t) }
