package docs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"outflow/internal/cli/agentcli"
	"outflow/internal/cli/outflowcli"
	"outflow/relay/destination"
	"outflow/test/testenv"
)

var programs = []string{"outflow", "outflow-agent"}

// tree returns a program's commands, with no flag set.
func tree(t *testing.T, program string) *cobra.Command {
	if runtime.GOOS != "linux" {
		t.Skip("some commands exist only on Linux")
	}
	root := agentcli.Root(nil)
	if program == "outflow" {
		root = outflowcli.Root(destination.Connectors{}, nil)
	}
	root.InitDefaultCompletionCmd()
	return root
}

// family returns a command and all below it that are not hidden.
func family(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		if !child.Hidden {
			all = append(all, family(child)...)
		}
	}
	return all
}

var (
	shellWord     = regexp.MustCompile(`#.*|\d?[<>]+\s*&?\S+|[|&;\n]|(?:'[^']*'|"(?:[^"\\]|\\.)*"|[^\s|&;'"])+`)
	notAnArgument = regexp.MustCompile(`^(#|\d?[<>]|\.\.\.$)`)
	placeholder   = regexp.MustCompile(`^[A-Z_]+$`)
)

// commandLines returns the words of each command in a script that starts one of our programs.
// The brackets and dots of a synopsis are dropped.
func commandLines(script string) (all [][]string) {
	var words []string
	for _, word := range shellWord.FindAllString(strings.ReplaceAll(script, "\\\n", " ")+"\n", -1) {
		switch {
		case strings.Trim(word, "|&;\n") == "":
			if len(words) > 0 && slices.Contains(programs, words[0]) {
				all = append(all, words)
			}
			words = nil
		case notAnArgument.MatchString(word):
		case len(words) == 0 && (word == "sudo" || word == "until" || word == "$" || strings.Contains(word, "=")):
		default:
			words = append(words, strings.TrimPrefix(strings.Trim(word, `[]'"`), "bin/"))
		}
	}
	return all
}

// checkCommand parses a command line without running it. One that is only mentioned may lack what is required.
func checkCommand(t *testing.T, words []string, whole bool) error {
	command, rest, err := tree(t, words[0]).Find(words[1:])
	if err != nil {
		return err
	}
	command.InitDefaultHelpFlag()
	flags := command.Flags()
	for i, word := range rest[:max(len(rest)-1, 0)] {
		if flag := flags.Lookup(strings.TrimPrefix(word, "--")); flag != nil && placeholder.MatchString(rest[i+1]) {
			rest[i+1] = strings.Trim(flag.DefValue, "[]") // which is of the right type
		}
	}
	if last := len(rest) - 1; !whole && last >= 0 && (flags.Lookup(strings.TrimPrefix(rest[last], "--")) != nil || len(rest[last]) == 2 && flags.ShorthandLookup(rest[last][1:]) != nil) {
		rest = rest[:last] // a mention may leave out the value
	}
	if err := command.ParseFlags(rest); err != nil {
		return err
	}
	switch {
	case command.HasSubCommands() && flags.NArg() > 0:
		return fmt.Errorf("there is no command %s", flags.Arg(0))
	case !whole && flags.NArg() == 0, flags.Changed("help"):
		return nil
	case !whole:
		return command.ValidateArgs(flags.Args())
	case !command.Runnable():
		return errors.New("a command is missing")
	}
	if flag := flags.Lookup("data-dir"); flag != nil {
		flag.Changed = true // an installed service supplies it
	}
	return errors.Join(command.ValidateArgs(flags.Args()), command.ValidateRequiredFlags(), command.ValidateFlagGroups())
}

func TestEveryCommandLineIsOneThatTheProgramsTake(t *testing.T) {
	checked := 0
	check := func(at place, script string, whole bool) {
		for _, words := range commandLines(script) {
			checked++
			if err := checkCommand(t, words, whole); err != nil {
				t.Errorf("%s: %s: %v", at, strings.Join(words, " "), err)
			}
		}
	}
	commands := slices.Concat(family(tree(t, "outflow")), family(tree(t, "outflow-agent")))
	for _, p := range manual(t) {
		for _, b := range blocksIn("sh", p) {
			check(b.place, b.text, true)
		}
		for _, l := range p.prose {
			for _, span := range spans(l.text) {
				check(l.place, span, false)
				name, isFlag := strings.CutPrefix(strings.Fields(span + " .")[0], "--")
				if isFlag && name != "help" && !slices.ContainsFunc(commands, func(c *cobra.Command) bool { return c.Flag(name) != nil }) {
					t.Errorf("%s: no command has the flag --%s", l.place, name)
				}
			}
		}
	}
	if checked < 150 {
		t.Errorf("only %d command lines were found", checked)
	}
}

var advised = regexp.MustCompile("`(outflow(?:-agent)? [a-z][^`\"\n]*)`")

// Errors and notes tell users what to type, so they are a part of the manual.
func TestEveryCommandThatAMessageAdvisesExists(t *testing.T) {
	checkout := os.DirFS(testenv.Root())
	for _, folder := range []string{"agent", "certs", "connectors", "installer", "internal", "protocol", "relay"} {
		must(t, fs.WalkDir(checkout, folder, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			source, err := fs.ReadFile(checkout, name)
			for _, match := range advised.FindAllSubmatch(source, -1) {
				for _, words := range commandLines(string(match[1])) {
					if err := checkCommand(t, words, false); err != nil {
						t.Errorf("%s: %s: %v", name, match[0], err)
					}
				}
			}
			return err
		}))
	}
}

func TestAWrongCommandLineIsNoticed(t *testing.T) {
	for _, script := range []string{
		"outflow cpy", "outflow runs", "outflow runs shew ID", "outflow runs show", "outflow runs list -n many",
		"sudo outflow-agent install --tokn T", "true && outflow copy a/b c \\\n --tables x", "outflow copy a/b c # --table x", "outflow schema extra > file",
	} {
		if lines := commandLines(script); len(lines) != 1 || checkCommand(t, lines[0], true) == nil {
			t.Errorf("%q passes, as %q", script, lines)
		}
	}
}
