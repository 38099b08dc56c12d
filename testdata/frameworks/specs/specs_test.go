// Package specs reads files in the folder STAND_IN from several kinds of Ginkgo node.
package specs

import (
	"os"
	"os/exec"
	"testing"

	"github.com/onsi/ginkgo/v2"
)

func TestSpecs(t *testing.T) { ginkgo.RunSpecs(t, "specs") }

var _ = ginkgo.Describe("the store", func() {
	read := func(name string) { _, _ = os.ReadFile(os.Getenv("STAND_IN") + "/" + name) }

	ginkgo.When("it is empty", func() {
		ginkgo.BeforeEach(func() { read("setup") })

		ginkgo.It("reads a file", func() { read("direct") })
	})

	ginkgo.It("starts a program", func() {
		_ = exec.Command("cat", os.Getenv("STAND_IN")+"/child").Run()
	})

	ginkgo.It("starts a goroutine", func() {
		done := make(chan struct{})
		go func() {
			defer close(done)
			read("goroutine")
		}()
		<-done
	})
})
