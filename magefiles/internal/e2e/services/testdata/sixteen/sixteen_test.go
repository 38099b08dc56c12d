// Package sixteen gives each of sixteen parallel tests a PostgreSQL of its own.
package sixteen

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/scratchkit/scratchkit/harness/harnesstest"
	"github.com/scratchkit/scratchkit/harness/services"
)

const tests = 16

func TestEachHasItsOwnDatabase(t *testing.T) {
	var written sync.WaitGroup
	written.Add(tests)
	for i := range tests {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			done := sync.OnceFunc(written.Done)
			defer done()
			db := harnesstest.Start(t, services.Postgres("db"))
			query(t, db.DSN(), fmt.Sprintf("create table owner as select %d", i))
			// Nobody reads until all have written, so all sixteen servers run at once.
			done()
			written.Wait()
			if owner := query(t, db.DSN(), "table owner"); owner != strconv.Itoa(i) {
				t.Errorf("the table holds %q", owner)
			}
		})
	}
}

func query(t *testing.T, dsn, sql string) string {
	t.Helper()
	out, err := exec.Command("psql", "-XAtq", dsn, "-c", sql).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", sql, err, out)
	}
	return strings.TrimSpace(string(out))
}
