package yamlfile_test

import (
	"testing"

	"outflow/internal/yamlfile"
)

func TestSetKeepsAllOtherLines(t *testing.T) {
	for before, after := range map[string]string{
		"":                           "all:\n  b:\n    x: 1\n",
		"# all:\n#   b: 2":           "# all:\n#   b: 2\nall:\n  b:\n    x: 1\n",
		"all: {} # none\r\nz: 1\r\n": "all: # none\n  b:\n    x: 1\nz: 1\n",
		"all:\n    a: 1 # kept\n\n# about z\nz: 1\n":                     "all:\n    a: 1 # kept\n    b:\n      x: 1\n\n# about z\nz: 1\n",
		"b: 0\nall:\n  \"b\":\n    old: 1\n\n    b: 2\n  # c\n  bb: 3\n": "b: 0\nall:\n  b:\n    x: 1\n  # c\n  bb: 3\n",
		"all: {a: 1}\n": "",
	} {
		got, err := yamlfile.Set("f", []byte(before), []string{"all", "b"}, "\nx: 1")
		if string(got) != after || (err != nil) != (after == "") {
			t.Errorf("%q became %q, %v", before, got, err)
		}
	}
}
