//go:build integration && linux

package services_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func writeScript(t *testing.T, w *world.World, path, text string) {
	t.Helper()
	require.NoError(t, os.Chmod(w.Write(path, "#!/bin/sh\nset -e\n"+text+"\n"), 0o755))
}

// withoutMongoDB leaves the world only the system's own programs, among which Debian has no MongoDB.
func withoutMongoDB(t *testing.T, w *world.World) {
	t.Helper()
	w.Env["PATH"] = filepath.Dir(world.ScratchBin(t)) + ":/usr/bin:/bin"
	w.Env["SCRATCH_GUARD"] = "kernel"
	if regexp.MustCompile(`mongodb +yes`).MatchString(w.Scratch("services").Expect(0).Stdout) {
		world.Skip(t, "MongoDB is installed for all users")
	}
	w.Write("scratch.yaml", "apps:\n  other: {run: sleep 600, kind: worker}\n  db: {use: mongodb, run: mongod}\n")
}

func TestAMissingProgramGivesTheCommandThatInstallsIt(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		withoutMongoDB(t, w)
		writeScript(t, w, w.Tmp+"/bin/conda", "exit 1")
		w.Env["PATH"] += ":" + w.Tmp + "/bin"
		const install = "conda create -n mongodb -c conda-forge mongodb"
		const message = "scratch.yaml:3: db: use: mongod is not installed; install it with: " + install
		w.Scratch("run", "db", "--", "true").Expect(2, message)
		w.Scratch("doctor").Expect(2, message)
		assert.Regexp(t, `(?m)^mongodb +no +`+install+`$`, w.Scratch("services").Expect(0).Stdout)
		w.Scratch("run", "other", "--", "true").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestAnUnknownServiceGivesTheNearestName(t *testing.T) {
	t.Parallel()
	world.Each(t, func(_ *testing.T, w *world.World) {
		w.Write("scratch.yaml", "apps:\n  db: {use: postgresql}\n")
		w.Scratch("run", "db", "--", "true").
			Expect(2, `scratch.yaml:2: db: use: there is no service "postgresql"; did you mean "postgres"?`).
			Lacks("no command")
	})
}

// The environment is where the advice for a missing program puts it.
func TestAnInstallInTheHomeIsFoundAndOnlyItsProgramsAreReadable(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		withoutMongoDB(t, w)
		env := w.Path("~/miniforge3/envs/mongodb")
		w.Write(env+"/share/message", "Waiting for connections\n")
		w.Write(env+"/var/data", "Waiting for connections\n")
		writeScript(t, w, env+"/bin/helper", `cat "$1"`)
		writeScript(t, w, env+"/bin/mongod", "helper "+env+"/share/message; exec sleep 600")
		w.Scratch("services").Expect(0, env+"/bin/mongod")
		// The suite gets the install's other programs.
		w.Scratch("run", "db", "--", "helper", env+"/share/message").Expect(0, "isolation proven by the kernel guard")

		writeScript(t, w, env+"/bin/mongod", "helper "+env+"/var/data; exec sleep 600")
		w.Scratch("run", "db", "--", "true").Expect(3, env+"/var/data", "real home")
		w.Env["SCRATCH_GUARD"] = "env"
		w.Scratch("run", "db", "--", "true").Expect(0)
	})
}

func TestAProgramInASharedDirectoryDoesNotOpenItsNeighbours(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	withoutMongoDB(t, w)
	private := w.Write("~/.local/share/notes", "Waiting for connections\n")
	writeScript(t, w, "~/.local/bin/mongod", "cat "+private+"; exec sleep 600")
	w.Env["PATH"] += ":" + w.Path("~/.local/bin")
	w.Scratch("run", "db", "--", "true").Expect(3, private, "real home")
}

// Like the real programs, this server refuses data that another version has made.
func TestAnotherVersionOfTheProgramGetsANewSnapshot(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		bin := w.Tmp + "/postgres/bin"
		w.Env["PATH"] = bin + ":" + w.Env["PATH"]
		w.Write("scratch.yaml", "apps:\n  db: {use: postgres}\n")
		writeScript(t, w, bin+"/initdb", `mkdir "$2"; postgres --version > "$2/version"; date +%N > "$2/made"`)
		install := func(version string) {
			writeScript(t, w, bin+"/postgres", strings.ReplaceAll(`if [ "$1" = --version ]; then exec echo V; fi
grep -x V "$2/version"
echo ready to accept connections
exec sleep 600`, "V", version))
		}
		data := func() string {
			return w.Scratch("run", "db", "--", "cat", "$SCRATCH_ROOT/data/version", "$SCRATCH_ROOT/data/made").
				Expect(0).Stdout
		}
		install("15")
		first := data()
		assert.Equal(t, first, data(), "the second run starts from the snapshot")
		install("16")
		second := data()
		assert.Regexp(t, `^16\n`, second)
		assert.Equal(t, second, data())
	})
}

func TestInstallGetsTheMissingVersionThatARunOnlyNames(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	withoutMongoDB(t, w)
	w.Write("scratch.yaml", "apps:\n  any: {use: mongodb}\n  db: {use: mongodb, version: 7.0, run: mongod}\n")
	writeScript(t, w, w.Tmp+"/old/mongod", "echo db version v7.01.3")
	writeScript(t, w, w.Tmp+"/mongod", "[ $1 != --version ] || exec echo db version v7.0.9\n"+
		"echo Waiting for connections; exec sleep 600")
	writeScript(t, w, w.Tmp+"/bin/micromamba",
		`echo "$@" >>`+w.Tmp+`/calls; mkdir -p $4/bin; cp `+w.Tmp+`/mongod $4/bin`)
	w.Env["PATH"] = w.Tmp + "/bin:" + w.Tmp + "/old:" + w.Env["PATH"]
	env := w.Path("~/.local/share/scratchkit/envs/mongodb-7.0")
	call := "create -y -p " + env + " --override-channels -c conda-forge mongodb=7.0"

	w.Scratch("run", "db", "--", "true").Expect(2,
		"scratch.yaml:3: db: version: mongod 7.0 is not installed, only 7.01.3",
		"run scratch install", "micromamba "+call)
	assert.NoFileExists(t, w.Tmp+"/calls")
	for range 2 {
		w.Scratch("install").Expect(0, "db: "+env+"/bin/mongod")
	}
	assert.Equal(t, call+"\n", w.Read(w.Tmp+"/calls"))
	assert.Regexp(t, `(?m)^mongodb +yes +7\.01\.3 .*\nmongodb +yes +7\.0\.9 `, w.Scratch("services").Expect(0).Stdout)
	w.Scratch("run", "db", "--", "true").Expect(0, "isolation proven")

	w.Write("scratch.yaml", "apps:\n  db: {use: mongodb, version: 6}\n  broker: {use: mosquitto, version: 99}\n")
	writeScript(t, w, w.Tmp+"/bin/micromamba", "echo nothing provides it; exit 1")
	w.Scratch("install").Expect(2, "nothing provides it", "micromamba failed", "conda-forge does not have it")
}

func TestACopyOfTheRabbitMQWrapperIsPassedOver(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	for _, file := range []string{"wrapper/rabbitmq-server", "real/bin/rabbitmq-server", "real/bin/rabbitmq-env"} {
		writeScript(t, w, w.Tmp+"/"+file, "exit 1")
	}
	w.Mkdir(w.Tmp + "/real/plugins/rabbit-4.1.2")
	w.Env["PATH"] = w.Tmp + "/wrapper:" + w.Tmp + "/real/bin:" + w.Env["PATH"]
	listing := w.Scratch("services").Expect(0).Lacks("/wrapper/").Stdout
	assert.Regexp(t, `rabbitmq +yes +4\.1\.2 +`+w.Tmp+`/real/bin/rabbitmq-server`, listing)
}

func TestAMosquittoThatCannotReadItsConfigurationNamesAppArmor(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	writeScript(t, w, w.Tmp+"/bin/mosquitto", `echo "Error: Unable to open config file $2."; exit 3`)
	w.Env["PATH"] = w.Tmp + "/bin:" + w.Env["PATH"]
	w.Write("scratch.yaml", "apps:\n  svc: {use: mosquitto}\n")
	w.Scratch("run", "svc", "--", "true").Expect(4, "AppArmor may confine")
}
