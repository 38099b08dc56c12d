package toolchain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

var java = toolchain{
	name:     "java",
	programs: []string{"java", "javac"},
	parts:    []string{"lib/modules", "lib/jvm.cfg", "lib/server", "lib/libj*", "jre/lib", "release"},
	hidden:   []string{"conf/management/jmxremote.password"},
	project:  []string{".java-version", ".sdkmanrc", ".mvn", "pom.xml", "settings.gradle", "settings.gradle.kts"},
	caches:   []string{".m2/repository", ".gradle/caches", ".java/fonts"},
	setup:    setupJava,

	processes: []string{"java", "javac"},
	inputs:    []string{"/candidates/java/", "/installs/java/", "/.jenv/"},
}

func setupJava(_ context.Context, b *builder, in install) error {
	// The JVM ignores HOME and TMPDIR, and keeps its counters in /tmp whatever it is told.
	options := []string{"-Duser.home=" + b.req.Home, "-Djava.io.tmpdir=" + b.req.Tmp, "-XX:-UsePerfData"}
	for i, option := range options {
		if strings.ContainsAny(option, " \t\n\"'") {
			options[i] = fmt.Sprintf(`"%s"`, strings.ReplaceAll(option, `"`, `"'"'"`))
		}
	}
	b.Env["JAVA_TOOL_OPTIONS"] = strings.Join(options, " ")

	if home := os.Getenv("JAVA_HOME"); filepath.IsAbs(home) && fspath.Exists(filepath.Join(home, "bin", "java")) {
		b.Env["JAVA_HOME"] = home
		b.grant(filepath.Join(home, "bin", "java"))
	} else if in.program != "" && fspath.Exists(filepath.Join(prefix(in.program), "release")) {
		b.Env["JAVA_HOME"] = prefix(in.program)
	}
	return nil
}
