package project

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the schema and the reference in docs")

type doc = map[string]any

// schemaOf describes what a shape reads. A key with no value counts as absent, so null fits everywhere.
func schemaOf(s shape) doc {
	switch s.form {
	case "choice":
		values := []any{}
		for _, c := range s.choices {
			if values = append(values, c); c == "1" {
				values = append(values, 1)
			}
		}
		return doc{"enum": append(values, nil)}
	case "object":
		properties := doc{}
		for _, k := range s.keys {
			property := schemaOf(k.shape)
			if property["$ref"] != nil { // Draft 7 ignores the neighbours of a $ref.
				property = doc{"allOf": []any{property}}
			}
			property["description"], properties[k.name] = k.doc, property
		}
		return doc{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	case "named":
		return doc{"type": []string{"object", "null"}, "additionalProperties": schemaOf(s.entry())}
	case "either":
		return doc{"anyOf": []any{schemaOf(s.either[0]), schemaOf(s.either[1])}}
	}
	return ref(s.form)
}

func ref(form string) doc { return doc{"$ref": "#/definitions/" + form} }

func schema(t *testing.T) string {
	oneOrList := func(form string) doc {
		return doc{"anyOf": []any{ref("text"), doc{"type": "array", "items": ref(form)}}}
	}
	root := schemaOf(fileShape(new(Project)))
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", "scratch.yaml"
	root["patternProperties"] = doc{"^x-": doc{"description": "A place for anchors. It is not read."}}
	definitions := doc{
		"text":     doc{"type": []string{"string", "number", "boolean", "null"}},
		"boolean":  doc{"enum": []any{true, false, 1, 0, "1", "0", "true", "false", "yes", "no", "on", "off", nil}},
		"duration": doc{"type": []string{"string", "null"}, "pattern": `^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+$`},
		"texts":    oneOrList("text"),
		"command":  oneOrList("text"),
		"commands": oneOrList("command"),
		"textMap":  doc{"type": []string{"object", "null"}, "additionalProperties": ref("text")},
	}
	root["definitions"] = definitions
	walk(fileShape(new(Project)), func(s shape) {
		if schemaOf(s)["$ref"] != nil {
			assert.Contains(t, definitions, s.form)
		}
	})
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	require.NoError(t, enc.Encode(root))
	return b.String()
}

func walk(s shape, visit func(shape)) {
	visit(s)
	for _, k := range s.keys {
		walk(k.shape, visit)
	}
	for _, other := range s.either {
		walk(other, visit)
	}
	if s.entry != nil {
		walk(s.entry(), visit)
	}
}

func TestTheSchemaIsMadeFromTheLoadersKeys(t *testing.T) {
	const path = "../../docs/scratch.schema.json"
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(schema(t)), 0o644))
	}
	have, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.JSONEq(t, schema(t), string(have), "run: go test ./magefiles/project -run Schema -update")
}

func TestThisReposOwnFileHasNoFaults(t *testing.T) {
	p, err := Load(".")
	require.NoError(t, err)
	assert.Subset(t, p.Apps(), []string{"backup", "backup-ui"})
	assert.NoError(t, p.Check())
}
