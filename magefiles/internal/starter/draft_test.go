package starter

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

const mainPackage = "package main\nfunc main() {}"

// drafted returns the text of a repo's draft, which must be valid, and its apps.
func drafted(t *testing.T, have files) (string, map[string]harness.Spec) {
	t.Helper()
	_, dir, written := apply(t, have)
	text := written["scratch.yaml"]
	p, err := project.Load(dir)
	require.NoError(t, err, text)
	require.NoError(t, p.Check(), text)
	apps := map[string]harness.Spec{}
	for _, spec := range p.Specs() {
		apps[spec.Name] = spec
	}
	return text, apps
}

func needsOf(spec harness.Spec) (names []string) {
	for _, need := range spec.Needs {
		names = append(names, need.Name)
	}
	return names
}

func TestAKnownImageBecomesAServiceWithItsSettings(t *testing.T) {
	text, apps := drafted(t, files{"db/01.sql": "", "db/02.sh": "", "rows.sql": "", "compose.yaml": `services:
  db:
    image: docker.io/library/postgres:17.2-alpine@sha256:00
    environment: {POSTGRES_USER: shop, POSTGRES_PASSWORD: "a$$b: c", PGDATA: /data}
    command: postgres -c max_connections=500 -c listen_addresses=* -c max_wal_size=/etc/x
    ports: ["127.0.0.1:5433:5432"]
    volumes:
      - data:/var/lib/postgresql/data
      - {type: bind, source: ./rows.sql, target: /docker-entrypoint-initdb.d/9.sql}
      - ./db:/docker-entrypoint-initdb.d/:ro
  cache: {image: "redis", command: [redis-server, --requirepass, open sesame], ports: [6379]}
  sql:
    image: mysql:8.4
    environment: [MYSQL_ROOT_PASSWORD=top, MYSQL_USER=u, MYSQL_PASSWORD=low, MYSQL_DATABASE=d]
    ports: [{target: 3306, published: 5433}]
  mail: {image: axllent/mailpit}
`})
	db := apps["db"]
	assert.Equal(t, []string{"17", "shop", "shop", "a$b: c", "5433"},
		[]string{db.Version, db.Database, db.Username, *db.Password, db.Port})
	assert.Equal(t, []string{"db/*.sql", "rows.sql"}, db.Seed)
	assert.Equal(t, services.Postgres("db", "-c", "max_connections=500").Run, db.Run)
	assert.Equal(t, []string{"open sesame", "", ""},
		[]string{*apps["cache"].Password, apps["cache"].Port, apps["cache"].Version})
	assert.Equal(t, []string{"u", "low", ""}, []string{apps["sql"].Username, *apps["sql"].Password, apps["sql"].Port})
	assert.Len(t, apps, 3)
	for _, unmoved := range []string{
		"PGDATA", "-c listen_addresses=*", "db/02.sh", "MYSQL_ROOT_PASSWORD", "the published port 5433", "mailpit",
	} {
		assert.Contains(t, text, unmoved)
	}
}

func TestEveryKnownImageGivesAValidService(t *testing.T) {
	for _, name := range services.Names() {
		s, _ := services.Lookup(name)
		for _, image := range append(s.Container.Images, s.Container.Variants...) {
			_, apps := drafted(t, files{"compose.yaml": "services: {0.s: {image: 'maker/" + image + ":3.1'}}"})
			assert.Equal(t, s.Spec("").Run, apps["app-0-s"].Run, image)
		}
	}
}

func TestAddressesFollowTheirServicesAndNoneLeadsOutside(t *testing.T) {
	const db, cache = "127.0.0.1:${DB_PORT}", "127.0.0.1:${REDIS_PORT}"
	cases := [][3]string{
		{"URL", "postgres://db:db@db/db?x=db", "postgres://db:db@" + db + "/db?x=db"},
		{"ALIAS", "jdbc:postgresql://pg.local:5432/a", "jdbc:postgresql://" + db + "/a"},
		{"PUBLISHED", "postgres://localhost:5433/a", "postgres://" + db + "/a"},
		{"KEYWORDS", "host=db user=db port=5432", "host=127.0.0.1 user=db port=${DB_PORT}"},
		{"DRIVER_FORM", "u:p@tcp(db:5432)/db", "u:p@tcp(" + db + ")/db"},
		{"LIST", "redis:6379,db:5432", cache + "," + db},
		{"SQL_HOST", "db", "127.0.0.1"}, {"SQL_PORT", "5432", "${DB_PORT}"},
		{"OWN", "http://localhost:8080/x", "http://127.0.0.1:${API_PORT}/x"},
		{"UNDECLARED", "http://inner:9000", "http://127.0.0.1:${INNER_PORT}"},
		{"OTHER_ACCOUNT", "mongodb://a.b:example@mongo/a", "${MONGO_DSN}"},

		{"MINE", "postgres://localhost:5432/a", ""}, {"MY_HOST", "host.docker.internal", ""},
		{"REMOTE", "postgres://db.example.com/a", ""}, {"SMTP_HOST", "mail", ""}, {"LAN", "http://10.0.0.5", ""},
		{"OTHER_PORT", "db:9187", ""},

		{"CACHE_DRIVER", "redis", "redis"}, {"LISTEN", "0.0.0.0:8080", "0.0.0.0:8080"}, {"TIME", "12:30", "12:30"},
		{"SITE_URL", "https://example.com/a", "https://example.com/a"}, {"PRICE", "$$5", "$$5"}, {"N", "null", "null"},
	}
	text, want := "", map[string]string{}
	for _, c := range cases {
		text += "      " + c[0] + ": '" + c[1] + "'\n"
		want[c[0]] = c[2]
	}
	_, apps := drafted(t, files{
		"go.mod": adopted, "cmd/api/main.go": mainPackage, "cmd/inner/main.go": mainPackage, "compose.yaml": `services:
  db: {image: postgres, ports: ["5433:5432"], networks: {n: {aliases: [pg.local]}}}
  redis: {image: redis}
  mongo: {image: mongo, environment: {MONGO_INITDB_ROOT_USERNAME: a.b, MONGO_INITDB_ROOT_PASSWORD: example}}
  mail: {image: mailhog}
  inner: {build: ., environment: {BACK: "http://api:8080", CACHE_HOST: redis}}
  api:
    build: .
    ports: ["80:8080"]
    depends_on: [inner]
    environment:
      HOME: /root
      REDIS_PORT: 6379
` + text})
	assert.Equal(t, want, apps["api"].Env)
	assert.Equal(t, []string{"inner", "db", "redis", "mongo"}, needsOf(apps["api"]))
	assert.Equal(t, map[string]string{
		"BACK": "http://127.0.0.1:${API_PORT:-0}", "CACHE_HOST": "127.0.0.1", "CACHE_PORT": "${REDIS_PORT}",
	}, apps["inner"].Env)
	assert.Equal(t, "6379", apps["redis"].Port, "for a client that is given only the host")
}

func TestNoSecretOfTheCallerOrOfAnEnvFileIsCopied(t *testing.T) {
	t.Setenv("EXPORTED", "hunter0")
	t.Setenv("TAG", "9")
	text, apps := drafted(t, files{
		"go.mod": adopted + "require github.com/lib/pq v1.10.0\n", "main.go": mainPackage,
		".env": "TAG=16\nNAME=shop\nPW=hunter1\nKEY=hunter2\nSQL_HOST=db\n" +
			"PROD=postgres://u:hunter3@prod.example.com/a\n" +
			"ODD_HOST=postgres://u:hunter4@db/a\nACCESS=hunter5\nHOOK=http://api:80/hunter6\n" +
			"SITE=hunter8.example.com\nDB_PORT=5432\n",
		"cache.env": "REDIS_PASSWORD=hunter7\nCACHE=redis://:hunter7@cache:6379/1\n",
		"compose.yaml": `services:
  db: {image: "postgres:${TAG:-15}", environment: {POSTGRES_DB: $NAME, POSTGRES_PASSWORD: "${PW:-x}"}}
  cache: {image: redis, env_file: cache.env, command: "redis-server --masterauth ${KEY}"}
  s3: {image: minio/minio, environment: {MINIO_ROOT_USER: $ACCESS, MINIO_ROOT_PASSWORD: $KEY2}}
  api:
    build: .
    ports: [80]
    env_file: [cache.env, absent.env]
    environment:
      - URL=postgres://postgres:${PW}@${SQL_HOST}/${NAME}
      - AUTH=Bearer ${KEY}
      - ODD=${ODD_HOST}
      - PROD
      - PART=postgres://${SITE}/a
      - PART_HOST=${SITE}
      - EXPORTED
      - FALLBACK=${EXPORTED:-none}
`})
	assert.NotContains(t, text, "hunter")
	assert.Equal(t, []string{"16", "shop"}, []string{apps["db"].Version, apps["db"].Database})
	assert.Nil(t, apps["db"].Password)
	assert.Nil(t, apps["cache"].Password)
	assert.Equal(t, map[string]string{
		"URL": "postgres://postgres:${DB_PASSWORD}@127.0.0.1:${DB_PORT}/shop", "PW": "${DB_PASSWORD}",
		"SQL_HOST": "127.0.0.1", "SQL_PORT": "${DB_PORT}", "AUTH": "Bearer ${KEY}", "ODD": "${DB_DSN}",
		"ODD_HOST": "${DB_DSN}", "CACHE": "${CACHE_DSN}", "REDIS_PASSWORD": "${CACHE_PASSWORD}",
		"PART": "", "PART_HOST": "", "PROD": "", "HOOK": "", "EXPORTED": "", "FALLBACK": "none",
	}, apps["api"].Env)
	assert.Equal(t, "hunter2", apps["api"].EnvDefaults["KEY"])
	assert.Contains(t, text, "absent.env")
	assert.Regexp(t, `test:\n  needs: \[db\]  # for github.com/lib/pq\n  env:\n(    .*\n)*    URL: `, text)
}

func TestNoSecretOfTheOverrideFileIsCopied(t *testing.T) {
	text, apps := drafted(t, files{"app": "",
		"compose.yaml": "services: {db: {image: postgres}, api: {build: ., command: ./app}}",
		"compose.override.yaml": `services:
  db: {environment: {POSTGRES_PASSWORD: hunter1}}
  api:
    environment: {KEY: hunter2, URL: "postgres://postgres:hunter1@db/a", PASS: hunter1, DEBUG: 1, AT: "db:5432"}
`})
	assert.NotContains(t, text, "hunter")
	assert.Equal(t, map[string]string{
		"KEY": "", "URL": "${DB_DSN}", "PASS": "${DB_PASSWORD}", "DEBUG": "1", "AT": "127.0.0.1:${DB_PORT}",
	}, apps["api"].Env)
}

func TestAPasswordInAFileThatIsNotReadBecomesARandomOne(t *testing.T) {
	text, apps := drafted(t, files{"more.env": "TZ=CET", "compose.yaml": `services:
  secret: {image: postgres, environment: {POSTGRES_PASSWORD_FILE: /run/secrets/pw}, env_file: more.env}
  absent: {image: postgres, env_file: absent.env}
  open: {image: redis}
`})
	assert.Nil(t, apps["secret"].Password)
	assert.Nil(t, apps["absent"].Password)
	assert.Equal(t, new(""), apps["open"].Password)
	for _, want := range []string{"POSTGRES_PASSWORD_FILE", "variables of more.env", "absent.env", "so it has none"} {
		assert.Contains(t, text, want)
	}
}

func TestOnlyAContainerThatStartsTheServerIsAService(t *testing.T) {
	text, apps := drafted(t, files{"ui/serve": "", "go.mod": adopted + "require github.com/nats-io/nats.go v1.0.0\n",
		"compose.yaml": `services:
  db: {image: mariadb, command: mysqld --max-connections=9}
  cache: {image: redis, command: [sh, -c, "sleep 1 && exec redis-server"]}
  keyed: {image: redis, command: sh -c "redis-server --requirepass pw"}
  load: {image: postgres, entrypoint: psql -U postgres}
  ping: {image: redis, command: [sh, -c, "redis-cli ping"]}
  ui: {image: node, working_dir: /app, command: ./serve, volumes: ["./ui:/app", "~/.aws:/aws", "up:/uploads"]}
  shop: {image: maker/shop, depends_on: [cache], environment: {CACHE: "cache:6379"}}
`})
	assert.ElementsMatch(t, []string{"db", "cache", "keyed", "ui"}, slices.Collect(maps.Keys(apps)))
	assert.Equal(t, []string{"ui", "pw"}, []string{apps["ui"].Dir, *apps["keyed"].Password})
	for _, want := range []string{
		"load, as it runs no server", "~/.aws:/aws", "up:/uploads", `  #     CACHE: "127.0.0.1:${CACHE_PORT}"`,
		"# nats: {use: nats}", "Not moved: sleep 1 && exec redis-server.",
	} {
		assert.Contains(t, text, want)
	}
}

func TestACommentSaysWhyASettingIsNotMoved(t *testing.T) {
	for want, service := range map[string]string{
		`POSTGRES_USER, as username cannot be "a.b"`: "db: {image: postgres, environment: [POSTGRES_USER=a.b]}",
		`the database "a.b", as`:                     "db: {image: postgres, environment: [POSTGRES_DB=a.b]}",
		"which may be a key of yours":                "s3: {image: minio/minio, environment: [MINIO_ROOT_USER=$KEY]}",
		"Not moved: -c fsync=on.":                    "db: {image: postgres, command: -c fsync=off -c fsync=on}",
		"compose.yaml has no services.":              "",
	} {
		text, _ := drafted(t, files{"compose.yaml": "services: {" + service + "}"})
		assert.Contains(t, text, want)
	}
}

func TestTheAccountOfEachImageIsMovedUnlessItIsAPrivateAccessKey(t *testing.T) {
	text, apps := drafted(t, files{".env": "KEY=AKIAREAL", "s3.env": "MINIO_ROOT_USER=AKIAREAL", "compose.yaml": `
services:
  mongo: {image: mongo, environment: [MONGO_INITDB_ROOT_USERNAME=clerk]}
  rabbit: {image: rabbitmq, environment: [RABBITMQ_DEFAULT_USER=clerk]}
  nats: {image: nats, command: --user clerk --pass secret}
  minio: {image: minio/minio, environment: [MINIO_ACCESS_KEY=clerk]}
  usual: {image: minio/minio}
  dotenv: {image: minio/minio, environment: [MINIO_ROOT_USER=$KEY]}
  file: {image: minio/minio, env_file: s3.env}
`})
	for _, name := range []string{"mongo", "rabbit", "nats", "minio"} {
		assert.Equal(t, "clerk", apps[name].Username, name)
	}
	assert.Equal(t, "minioadmin", apps["usual"].Username)
	assert.NotContains(t, text, "AKIAREAL")
}

func TestAMainPackageInCmdItselfIsTheReposServer(t *testing.T) {
	text, apps := drafted(t, files{"go.mod": adopted, "cmd/main.go": mainPackage,
		"compose.yaml": "services: {web: {build: ., ports: [8080]}}"})
	assert.Contains(t, apps, "web")
	assert.Contains(t, text, " ./cmd\n")
}

func TestAComposeFileElsewhereIsNamedAndItsPathsStartAtIt(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, files{"serve": "", "db.sql": "", "dev/.env": "V=16", "dev/a.env": "A=1", "dev/compose.test.yml": `
services:
  db: {image: "postgres:$V", volumes: ["../db.sql:/docker-entrypoint-initdb.d/1.sql"]}
  web: {build: .., command: ./serve, env_file: a.env}
`})
	assert.Contains(t, planFor(t, dir, Release{}).Notes[0], "Not read: dev/compose.test.yml.")

	p, err := For(dir, "dev/compose.test.yml", Release{}, targets)
	require.NoError(t, err)
	for _, want := range []string{`version: "16"`, "seed: [db.sql]", "run: [./serve]", "env_file: [dev/a.env]"} {
		assert.Contains(t, p.Files[0].Text, "\n    "+want)
	}

	write(t, dir, files{"scratch.yaml": ""})
	_, err = For(dir, "dev/compose.test.yml", Release{}, targets)
	assert.ErrorContains(t, err, "never overwritten")
}

func TestComposeFilesAsPeopleWriteThemGiveTheSameDraft(t *testing.T) {
	const tidy = "services:\n  db:\n    image: postgres:17\n    ports: [\"5433:5432\"]\n" +
		"    environment:\n      POSTGRES_PASSWORD: pw\n"
	typed := func(old, other string) string { return strings.Replace(tidy, old, other, 1) }
	body := func(have files) string {
		text, _ := drafted(t, have)
		_, rest, _ := strings.Cut(text, "\n") // the first line names the files
		return rest
	}
	want := body(files{"compose.yaml": tidy})
	require.Contains(t, want, "    version: \"17\"\n    password: pw\n    port: 5433\n")
	for name, have := range map[string]files{
		"compose.yml":    {"compose.yml": tidy, "docker-compose.yml": "["},
		"Windows":        {"docker-compose.yml": "\uFEFF" + strings.ReplaceAll(tidy, "\n", "\r\n")},
		"a list":         {"docker-compose.yaml": typed("POSTGRES_PASSWORD: ", "- POSTGRES_PASSWORD=")},
		"a long port":    {"compose.yaml": typed(`"5433:5432"`, "{published: '5433', target: 5432}")},
		"defaults":       {"compose.yaml": typed("pw", "${A:-${B-pw}}${C:+x}")},
		"an example":     {"compose.yaml": typed("pw", "${A:?}"), ".env.example": "A=p$B\nB=w"},
		"a .env on CRLF": {"compose.yaml": typed("17", "$V"), ".env": "\uFEFFexport V='17'\r\n"},
		"anchors": {"compose.yaml": "x-db: &db {image: 'postgres:17', environment: {POSTGRES_PASSWORD: pw}}\n" +
			"services: {db: {<<: *db, ports: ['5433:5432/tcp'], restart: always}}"},
		"an override": {
			"compose.yaml": "services: {db: {image: mysql, ports: ['1:2'], command: [-x], " +
				"environment: [A=1, POSTGRES_PASSWORD=pw]}}",
			"compose.override.yml": "services: {db: {image: 'postgres:17', ports: !override ['5433:5432'], " +
				"command: !reset [], environment: {A: !reset x}}}",
		},
	} {
		assert.Equal(t, want, body(have), name)
	}
}

func TestAMistakeInAFileIsNamedAndNothingIsPlanned(t *testing.T) {
	for want, have := range map[string]files{
		"compose.yaml:2: a tab":                    {"compose.yaml": "services:\n\tdb: {}"},
		"compose.yaml:2: want a map":               {"compose.yaml": "services:\n  db:postgres"},
		"compose.yaml:1: a ${ starts":              {"compose.yaml": "services: {db: {image: '${A'}}"},
		"compose.yaml:1: a ' quote":                {"compose.yaml": `services: {db: {command: "it's"}}`},
		"no space before the =":                    {"compose.yaml": "services: {db: {environment: [A = 1]}}"},
		"compose.yaml:2: this line has a no-break": {"compose.yaml": "services:\n\u00a0 db:\n    image: x\n  b: {}"},
		".env:1: ":                       {"compose.yaml": "", ".env": "A='secret"},
		"Procfile:2: want NAME: COMMAND": {"Procfile": "# web\nnpm start"},
	} {
		dir := t.TempDir()
		write(t, dir, have)
		p, err := For(dir, "", Release{}, targets)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, p.Files)

		write(t, dir, files{"scratch.yaml": ""})
		assert.NotEmpty(t, planFor(t, dir, Release{}).Files)
	}
}

func TestTheReposOwnServicesKeepTheirCommandsOrderAndHealthChecks(t *testing.T) {
	text, apps := drafted(t, files{"ui/serve": "", "migrate": "", "compose.yaml": `services:
  db: {image: postgres}
  migrate: {build: ., command: "./migrate -d postgres://db/a --price $$5", depends_on: [db]}
  ui:
    build: {context: ./ui}
    command: ./serve
    ports: ["3000:3000", 9229]
    depends_on: {migrate: {condition: service_completed_successfully}, boxed: {}}
    healthcheck: {test: "curl -f http://localhost:3000/up?a=1 || exit 1"}
  twin: {extends: ui}
  boxed: {build: ., command: [/app/boxed], cap_add: [ALL]}
`})
	migrate, ui := apps["migrate"], apps["ui"]
	assert.Equal(t, harness.Job, migrate.Kind)
	assert.Equal(t, []string{"./migrate", "-d", "postgres://127.0.0.1:${DB_PORT}/a", "--price", "$$5"}, migrate.Run)
	assert.Equal(t, []string{"migrate"}, needsOf(ui))
	assert.Equal(t, []string{"ui", "3000", "9229"}, append([]string{ui.Dir, ui.Port}, ui.Ports...))
	assert.Len(t, apps, 3)
	for _, want := range []string{
		`ready: {http: "/up?a=1"}`, "depends_on boxed", "/app/boxed", "cap_add", "ui has the port 3000", "  # twin:\n",
	} {
		assert.Contains(t, text, want)
	}
}

func TestAProcfileGivesAppsThatNeedTheServices(t *testing.T) {
	text, apps := drafted(t, files{"bin/app": "", "compose.yaml": "services: {db: {image: postgres}}",
		"Procfile": "\uFEFFweb: bin/app -p $PORT -e $STAGE\r\n\r\nrelease:bin/app migrate\r\n" +
			"jobs: N=1 bin/app work\r\nmine: bin/app redis://localhost:6379\r\n"})
	assert.Equal(t, []string{"bin/app", "-p", "$PORT", "-e", "$STAGE"}, apps["web"].Run)
	assert.Equal(t, []string{"db", "release"}, needsOf(apps["web"]))
	assert.Equal(t, []harness.Kind{harness.Job, harness.Worker},
		[]harness.Kind{apps["release"].Kind, apps["jobs"].Kind})
	assert.Contains(t, text, "  # mine:\n")
	assert.Len(t, apps, 4)
}

func TestAProcfilesProcessesHaveTheVariablesOfDotenv(t *testing.T) {
	text, apps := drafted(t, files{"app": "", "Procfile": "ui: ./app $PORT $KEY $URL",
		".env":         "KEY=hunter1\nURL=postgres://me:hunter2@localhost/dev\nCACHE=redis://localhost:6379\n",
		"compose.yaml": "services: {db: {image: postgres, ports: ['5432:5432']}}"})
	assert.NotContains(t, text, "hunter")
	assert.Equal(t, map[string]string{"URL": "${DB_DSN}", "CACHE": ""}, apps["ui"].Env)
	assert.Equal(t, "hunter1", apps["ui"].EnvDefaults["KEY"])
	assert.NotEqual(t, harness.Worker, apps["ui"].Kind)
}

func FuzzADraftIsValid(f *testing.F) {
	f.Add("db", "postgres://u:p@db:5432/a")
	f.Add("a.b", "${X:-$$}: #\n[")
	f.Fuzz(func(t *testing.T, name, value string) {
		dir := t.TempDir()
		write(t, dir, files{".git": "", "go.mod": adopted, "main.go": mainPackage, "compose.yaml": "services:\n  " +
			scalar(name) + ": {image: postgres, environment: {POSTGRES_PASSWORD: " + scalar(value) + "}}\n" +
			"  own: {build: ., environment: {A_HOST: " + scalar(value) + "}}"})
		plan, err := For(dir, "", Release{}, targets)
		if err != nil || strings.Contains(value, "\x00") {
			return
		}
		write(t, dir, files{"scratch.yaml": plan.Files[0].Text})
		p, err := project.Load(dir)
		require.NoError(t, err, plan.Files[0].Text)
		require.NoError(t, p.Check(), plan.Files[0].Text)
	})
}
