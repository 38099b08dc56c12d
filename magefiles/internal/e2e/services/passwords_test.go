//go:build integration && linux

package services_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// withoutPassword has, for each service that asks for a password, a script that succeeds if it gets in without one.
var withoutPassword = map[string]string{
	"postgres":  `psql -Xw postgres://postgres@127.0.0.1:$PORT/postgres -c 'select 1'`,
	"mariadb":   `clients mariadb "root@tcp(127.0.0.1:$PORT)/test"`,
	"mysql":     `clients mariadb "root@tcp(127.0.0.1:$PORT)/test"`,
	"redis":     `redis-cli -e -p $PORT get note`,
	"mongodb":   `mongoexport --quiet --uri mongodb://127.0.0.1:$PORT/test -c notes`,
	"nats":      `clients nats nats://127.0.0.1:$PORT`,
	"mosquitto": `mosquitto_pub -h 127.0.0.1 -p $PORT -q 1 -t note -m a`,
	"rabbitmq":  `amqp-declare-queue -u amqp://guest:guest@127.0.0.1:$PORT -q notes`,
	"garage": `curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -H x-amz-content-sha256:UNSIGNED-PAYLOAD ` +
		`-u GK000000000000000000000000:$(printf '' | sha256sum | cut -c-64) http://127.0.0.1:$PORT/test`,
	"minio": `curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -u scratchkit:scratchkit ` +
		`-H x-amz-content-sha256:UNSIGNED-PAYLOAD http://127.0.0.1:$PORT/test`,
}

// eachWithPassword runs a test for each service that asks for a password.
func eachWithPassword(t *testing.T, test func(t *testing.T, name string)) {
	for name := range withoutPassword {
		if world.Soak || name == "postgres" || slices.Contains(quick, name) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, name)
			})
		}
	}
}

// asAnotherAccount runs a script in the world's network, as an account that owns nothing.
func asAnotherAccount(w *world.World, script string, env ...string) (output string, err error) {
	const id = 54321
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = "/", append(env, "PATH="+w.Env["PATH"])
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
	err = w.Inside(func() error {
		out, err := cmd.CombinedOutput()
		output = string(out)
		return err
	})
	return output, err
}

// up boots svc as a live stack, and returns a client's variables.
func up(w *world.World) (vars map[string]string) {
	w.Scratch("up", "svc", "--detach").Expect(0)
	vars = map[string]string{}
	for line := range strings.Lines(w.Run("sh", "-c", `eval "$(scratch env svc)" && env`).Expect(0).Stdout) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		vars[name] = value
	}
	return vars
}

func TestAnotherAccountCannotUseAServiceOrFindItsPassword(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "to run a client as another account")
	eachWithPassword(t, func(t *testing.T, name string) {
		world.Each(t, func(t *testing.T, w *world.World) {
			prepare(t, w, name)
			vars := up(w)
			out, err := asAnotherAccount(w, withoutPassword[name], "PORT="+vars["SVC_PORT"])
			require.Error(t, err, out)

			password := vars["SVC_PASSWORD"]
			require.Len(t, password, 26)
			places := []string{vars["SVC_ROOT"] + "/.scratchkit/login"}
			files := w.Run("find", w.Base, "-type", "f").Expect(0).Stdout
			places = append(places, strings.Fields(files)...)
			for _, p := range w.Processes() {
				places = append(places, fmt.Sprintf("/proc/%d/cmdline", p.PID), fmt.Sprintf("/proc/%d/environ", p.PID))
			}
			list := w.Write(w.Dir+"/places", strings.Join(places, "\n"))
			out, _ = asAnotherAccount(w, `xargs grep -lsF "$WANTED" <`+list, "WANTED="+password)
			assert.Empty(t, out, "these are readable, and hold the password")
			w.Scratch("down", "svc").Expect(0)

			if w.UID != 0 {
				w.Write("scratch.yaml", fmt.Sprintf("apps:\n  svc: {use: %s, password: ''}\n", name))
				out, err = asAnotherAccount(w, withoutPassword[name], "PORT="+up(w)["SVC_PORT"])
				assert.NoError(t, err, out)
				w.Scratch("down", "svc").Expect(0)
			}
		})
	})
}

// Other programs run as nobody too, and can read all that such a service has.
func TestAServiceThatRunsAsNobodyHoldsNoPassword(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "only root starts a service as nobody")
	w := world.New(t)
	prepare(t, w, "redis")
	prepare(t, w, "mosquitto")
	w.Write("scratch.yaml", "apps:\n  cache: {use: redis}\n  svc: {use: mosquitto, needs: [cache]}\n")
	vars := up(w)
	w.Run("grep", "-rF", "-e", vars["SVC_PASSWORD"], "-e", vars["CACHE_PASSWORD"], vars["SVC_ROOT"]).Expect(1)
	found := false
	for _, p := range w.Processes() {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", p.PID)); string(name) == "mosquitto\n" {
			found = true
			w.Run("grep", "-F", "-e", vars["SVC_PASSWORD"], "-e", vars["CACHE_PASSWORD"],
				fmt.Sprintf("/proc/%d/environ", p.PID)).Expect(1)
		}
	}
	assert.True(t, found)
	w.Scratch("down", "svc").Expect(0)
}

func TestRootOfANamespaceWithoutNobodyIsToldWhy(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w, "mosquitto")
	if w.Run("unshare", "-r", "true").Code != 0 {
		world.Skip(t, "unshare cannot make a user namespace here")
	}
	r := w.Run("unshare", "-r", "scratch", "run", "svc", "--", "true")
	r.Expect(4, "to nobody", "this user namespace has no such account")
}

func TestAKnownPasswordMayHaveAnyCharacters(t *testing.T) {
	t.Parallel()
	eachWithPassword(t, func(t *testing.T, name string) {
		w := world.Unprivileged(t)
		prepare(t, w, name)
		password := `p@:/ "w'\$HOME#%?&(é)`
		if name == "mongodb" {
			password = "a+b/c=123" // its key file takes no others
		}
		text, _ := json.Marshal(password)
		w.Write("scratch.yaml", fmt.Sprintf("apps:\n  svc: {use: %s, password: %s}\n", name, text))
		// These clients do not decode every character of a URL.
		script, isSeparate := map[string]string{
			"mosquitto": `mosquitto_pub -h 127.0.0.1 -p $SVC_PORT -u scratchkit -P "$SVC_PASSWORD" -q 1 -t a -m a`,
			"rabbitmq":  `amqp-declare-queue -s 127.0.0.1 --port $SVC_PORT --password "$SVC_PASSWORD" -q a`,
		}[name]
		if isSeparate {
			w.Scratch("run", "svc", "--", "sh", "-c", script).Expect(0)
		} else {
			runSteps(w, name, "gone", "store", "stored")
		}
	})
}

// The SQL servers have their own tests, because their account also owns a database.
func TestClientsLogInWithTheGivenUsername(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"mongodb":   `mongoexport --quiet --uri "mongodb://$1:$2@127.0.0.1:$SVC_PORT/test?authSource=admin" -c notes`,
		"nats":      `clients nats nats://$1:$2@127.0.0.1:$SVC_PORT`,
		"mosquitto": `mosquitto_pub -h 127.0.0.1 -p $SVC_PORT -u $1 -P $2 -q 1 -t note -m a`,
		"rabbitmq":  `amqp-declare-queue -u amqp://$1:$2@127.0.0.1:$SVC_PORT -q a`,
		"minio": `curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -u $1:$2 ` +
			`-H x-amz-content-sha256:UNSIGNED-PAYLOAD http://127.0.0.1:$SVC_PORT/test`,
	} {
		if !world.Soak && !slices.Contains(quick, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world.Unprivileged(t)
			prepare(t, w, name)
			w.Write("scratch.yaml", "apps:\n  svc: {use: "+name+", username: Clerk-1, password: sesame123}\n")
			w.Write("login.sh", script)
			w.Scratch("run", "svc", "--", "sh", "-c", "sh login.sh Clerk-1 sesame123 && ! sh login.sh other sesame123 "+
				"&& sh suite.sh "+name+" gone store stored").Expect(0, "all steps passed")
		})
	}
}

func TestThePasswordStaysUntilItIsLostAndIsNeverPrinted(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		prepare(t, w, "redis")
		w.Write("scratch.yaml", `
apps:
  svc: {use: redis, run: redis-server --port $PORT --dir $SCRATCH_ROOT/data, dsn: "redis://127.0.0.1:$PORT/1"}
  job: {kind: job, needs: [svc], run: [sh, -c, 'echo "$0"; exit 1', $SVC_DSN]}
`)
		w.Env["REDISCLI_AUTH"] = "the caller's"
		run := func() world.Result {
			return w.Scratch("run", "svc", "--", "sh", "-c", `redis-cli -e -p $SVC_PORT get a && echo $SVC_DSN`).
				Expect(0)
		}
		first := run().Stdout
		assert.Regexp(t, `redis://default:\w{26}@127.0.0.1:\d+/1`, first)
		password := first[strings.Index(first, "default:")+8:][:26]
		run().Expect(0, password).Lacks("no snapshot fits")
		w.Scratch("run", "job", "--", "true").Expect(4, "redis://default:***@").Lacks(password)

		w.Run("sh", "-c", "rm -r "+w.Base+"/*/*/passwords").Expect(0)
		run().Expect(0, "no snapshot fits").Lacks(password)
	})
}

func TestClientVariablesLeadToTheOnlyServiceOfTheirKind(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w, "redis")
	w.Write("scratch.yaml", `
apps:
  a: {use: redis, password: known}
  b: {use: redis, password: ""}
  one: {kind: job, needs: [a], build: [sh, -c, 'test "$0" = known', $REDISCLI_AUTH], run: redis-cli -e -p $A_PORT ping}
  two: {needs: [a, b]}
`)
	w.Env["REDISCLI_AUTH"] = "callers"
	w.Write("show.sh", `echo "auth=${REDISCLI_AUTH-unset}"`)
	for app, want := range map[string]string{"one": "known", "two": "unset", "b": "unset"} {
		w.Scratch("run", app, "--", "sh", "show.sh").Expect(0, "auth="+want)
	}
}

func TestEtcdAndS3GiveNoReplyToAForeignWebPage(t *testing.T) {
	t.Parallel()
	world.Slow(t)
	for name, path := range map[string]string{"etcd": "/version", "minio": "/test"} {
		t.Run(name, func(t *testing.T) {
			w := world.Unprivileged(t)
			prepare(t, w, name)
			w.Write("ask.sh", `for origin in https://foreign.example $SVC_DSN; do
curl -sSi -H "Origin: $origin" $SVC_DSN`+path+` | grep -i allow-origin
done`)
			w.Scratch("run", "svc", "--", "sh", "ask.sh").Expect(0, "Origin: http://127.0.0.1:").Lacks("foreign", "*")
		})
	}
}
