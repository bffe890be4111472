package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"outflow/internal/yamlfile"
)

func TestCommonSlipsAreUnderstoodOrExplained(t *testing.T) {
	for text, want := range map[string]string{
		"text: !!str 00450":     "{00450 []}",
		"<<: {text: 00450}":     "{00450 []}",
		"text: NULL":            "{NULL []}",
		"text:":                 "{ []}",
		"list: 007":             "{ [007]}",
		"list: sales.*":         "{ [sales.*]}",
		"text: >\nlist: []":     `">="`,
		"text: >=":              `">="`,
		"text: !=\nlist: []":    `">="`,
		"{text: decimal(18,2)}": `"decimal(18,2)"`,
		"{text: a, lsit: [a]}":  "Did you mean `list`?",
	} {
		var into struct {
			Text string   `json:"text"`
			List []string `json:"list"`
		}
		err := yamlfile.Decode("f", []byte(text), &into)
		if got := fmt.Sprint(into, err); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
