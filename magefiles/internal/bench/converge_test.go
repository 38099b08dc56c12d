//go:build bench && linux

package bench

// builtStack has a service, and a job and a server that share one build.
const builtStack = `
apps:
  db: {use: postgres}
  migrate: {kind: job, needs: [db], build: go build -o $SCRATCH_BUILD/app ., run: $SCRATCH_BUILD/app migrate}
  web: {needs: [migrate], build: go build -o $SCRATCH_BUILD/app ., run: $SCRATCH_BUILD/app, env: {DATABASE: $DB_DSN}}
`

const builtProgram = `package main

import ("net/http"; "os")

func main() {
	if len(os.Args) == 1 {
		panic(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
	}
}
`

func upAgain(b *bench) {
	b.Files(map[string]string{
		"scratch.yaml": builtStack, "main.go": builtProgram, "go.mod": "module example.com/bench\n\ngo 1.26\n",
	})
	b.Scratch("up", "web", "-d").Expect(0)
	defer func() { b.Scratch("down").Expect(0) }()
	log := func() string { return b.Scratch("logs", "web").Expect(0).Stdout } // it has a mark for each boot
	before := log()
	got := b.interleave(21, warm(
		b.timed(words("scratch up web -d"), "up to date"),
		b.timed(words("go build -o "+b.Tmp+"/app .")),
	)...)
	if log() != before {
		b.t.Fatal("the server was restarted although nothing had changed")
	}
	const work = "`scratch up -d` with nothing changed: PostgreSQL, and a job and a server with one build"
	b.compare(work, got[0], "`go build` alone", got[1], reach{})
	b.compare("what that adds to the build", got[0].minus(got[1]), "the aim", samples{50}, atMost(1))
}
