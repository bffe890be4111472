package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"outflow/test/testenv"
)

func TestTheSchemaAgreesWithTheManual(t *testing.T) {
	program := filepath.Join(programs(t), "outflow")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	printed, err := exec.Command(program, "schema").Output()
	must(err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(printed))
	must(err)
	compiler := jsonschema.NewCompiler()
	must(compiler.AddResource("outflow.json", document))
	schema, err := compiler.Compile("outflow.json")
	must(err)
	check := func(text string) error {
		data, err := yaml.YAMLToJSON([]byte(text))
		must(err)
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		must(err)
		return schema.Validate(value)
	}

	for _, page := range []string{"jobs.md", "files.md", "change-capture.md", "definitions.md", "pipelines.md", "triggers.md"} {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", page))
		must(err)
		examples := regexp.MustCompile("(?s)```yaml\n(?:#[^\n]*\n)?(kind: .*?)```").FindAllStringSubmatch(string(text), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, example := range examples {
			must(check(example[1]))
		}
	}
	for _, wrong := range []string{"kind: cop", "tabels: []", "kind: pipeline\ntables: []", "kind: pipeline\nsteps: [{retries: many}]", "kind: pipeline\nsteps: [{copy: {form: x}}]"} {
		if check(wrong) == nil {
			t.Errorf("the schema accepts %s", wrong)
		}
	}
}
