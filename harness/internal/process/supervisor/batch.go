package supervisor

import (
	"fmt"
	"path/filepath"
	"strings"
)

func isBatchFile(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return extension == ".cmd" || extension == ".bat"
}

// batchCommandLine returns the line that makes cmd.exe start a batch file with exactly these arguments.
//
// Windows runs a batch file through cmd.exe, which reads | & < > ^ and %NAME% in arguments as its own syntax.
// Inside quotes only % is still read, and the quotes also last through a script that passes on %*, as npx.cmd does.
func batchCommandLine(script string, args []string) (string, error) {
	var words []string
	for _, word := range append([]string{script}, args...) {
		if strings.ContainsAny(word, "\r\n") {
			return "", fmt.Errorf("%s is a batch file, which cannot take an argument with a line break: %q",
				script, word)
		}
		words = append(words, quoteForBatch(word))
	}
	// /e:on allows the empty substring below, /v:off keeps ! plain, and /d skips the user's start-up commands.
	return `cmd.exe /e:on /v:off /d /s /c "` + strings.Join(words, " ") + `"`, nil
}

func quoteForBatch(word string) string {
	if word != "" && !strings.ContainsAny(word, " \t\"%&|<>^(),;=!") {
		return word
	}
	var b strings.Builder
	backslashes := 0
	for _, r := range word {
		switch r {
		case '"':
			// The program reads backslashes before a quote as escapes, and two quotes as one.
			b.WriteString(strings.Repeat(`\`, backslashes) + `""`)
		case '%':
			// An empty substring of a variable follows, so that no %NAME% remains.
			b.WriteString("%%cd:~,%")
		default:
			b.WriteRune(r)
		}
		if backslashes++; r != '\\' {
			backslashes = 0
		}
	}
	return `"` + b.String() + strings.Repeat(`\`, backslashes) + `"`
}
