package yamlfile

import (
	"regexp"
	"slices"
	"strings"

	"outflow/internal/fault"
)

// Set returns the file with the key at the end of path given a value, which is YAML: on one line, or a block
// that starts with a line end. It works on the text, so that comments and all other lines stay as they are.
func Set(name string, data []byte, path []string, value string) ([]byte, error) {
	text, err := plainText(name, data)
	if err != nil {
		return nil, err
	}
	lines := slices.Collect(strings.Lines(string(text)))
	if last := len(lines) - 1; last >= 0 {
		lines[last] = strings.TrimSuffix(lines[last], "\n") + "\n"
	}
	from, to, indent := 0, len(lines), ""
	for depth, key := range path {
		if first := slices.IndexFunc(lines[from:to], holdsData); first >= 0 {
			indent = indentOf(lines[from+first])
		}
		opener := regexp.MustCompile(`^` + indent + `["']?` + regexp.QuoteMeta(key) + `["']?\s*:(\s+\{\s*\})?(\s.*)?\n$`)
		at := from + slices.IndexFunc(lines[from:to], opener.MatchString)
		if at < from {
			at, lines = to, slices.Insert(lines, to, indent+key+":\n")
		}
		from, to = at+1, blockEnd(lines, at)
		if depth == len(path)-1 {
			entry := strings.ReplaceAll(indent+key+": "+value, "\n", "\n"+indent+"  ")
			lines = slices.Replace(lines, at, to, strings.Replace(entry, ": \n", ":\n", 1)+"\n")
			break
		}
		rest := opener.FindStringSubmatch(lines[at])[2]
		if holdsData(rest) {
			return nil, fault.New(fault.Invalid, "%s has `%s` on one line, which cannot be added to", name, key).Fix("Edit the file by hand.")
		}
		lines[at], indent = indent+key+":"+rest+"\n", indent+"  "
	}
	return []byte(strings.Join(lines, "")), nil
}

func holdsData(line string) bool {
	line = strings.TrimSpace(line)
	return line != "" && line[0] != '#'
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " "))] }

// blockEnd returns the index after the last line that belongs to the key at the given one.
func blockEnd(lines []string, at int) int {
	end := at + 1
	for i := end; i < len(lines); i++ {
		if !holdsData(lines[i]) {
			continue
		}
		if len(indentOf(lines[i])) <= len(indentOf(lines[at])) {
			break
		}
		end = i + 1
	}
	return end
}
