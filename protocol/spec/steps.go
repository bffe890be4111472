package spec

import (
	"cmp"
	"strings"

	"outflow/internal/fault"
)

// Actions are the kinds of step that work outside Outflow. Each is a field that points to a struct with
// a method Validate() error; its JSON name is the kind's name, under which pipeline.Engine.Kinds has it.
//
// The relay works out expressions in every string, list, map and `any` below such a field, before each try.
// A value that is one expression keeps its type in an `any`, and in a []string a list is spliced in. Tags change that:
//
//	expr:"sql"    is left as written, for pipeline.Call.Statement
//	expr:"never"  may read only vars, as befits the name of a program or an endpoint
//
// Validate is called when a definition is applied, with a stand-in word for each expression whose value is
// not known yet; an error that quotes the word is put off. It is called again with the real values.
// A struct can be written as the bare value of its field tagged `shorthand:"true"`.
type Actions struct {
	SQL     *SQL     `json:"sql,omitempty" doc:"Land the result of a query over tables in the lakes."`
	Command *Command `json:"command,omitempty" doc:"Run a program that relay.yaml names."`
	HTTP    *HTTP    `json:"http,omitempty" doc:"Call an endpoint that relay.yaml names."`
}

// Declared are the tables that work outside Outflow reads and writes.
type Declared struct {
	Inputs  map[string]string `json:"inputs,omitempty" doc:"The tables that it reads, as NAME: DESTINATION/PATH."`
	Outputs map[string]string `json:"outputs,omitempty" doc:"The tables that it writes."`
}

func (d Declared) validate() (err error) {
	for setting, tables := range map[string]map[string]string{"inputs": d.Inputs, "outputs": d.Outputs} {
		seen := map[string]bool{}
		for name, text := range tables {
			place, placeErr := ParsePlace(text)
			if placeErr == nil && (place.Version != nil || seen[strings.ToUpper(name)]) {
				placeErr = fault.New(fault.Invalid, "%s has a version, or a name that another table has", text).Fix("Give each table its own name, and no version.")
			}
			seen[strings.ToUpper(name)] = true
			err = cmp.Or(err, within(setting, checkPlainName(name)), within(setting+"."+name, placeErr))
		}
	}
	return err
}

// Command is a step that runs a program on the relay's machine.
type Command struct {
	Name       string   `json:"name" shorthand:"true" expr:"never" doc:"An entry of commands in relay.yaml."`
	Args       []string `json:"args,omitempty" doc:"They follow the entry's own, each as it is."`
	Repeatable bool     `json:"repeatable,omitempty" doc:"Start it again if it was ended together with the relay."`
	Declared   `json:",inline"`
}

// maxArguments is well within what every system passes to a program, in bytes.
const maxArguments = 30_000

// Validate checks all that can be known without the relay.
func (c *Command) Validate() error {
	if all := strings.Join(c.Args, " "); len(all) > maxArguments || strings.ContainsRune(all, 0) {
		return fault.New(fault.Invalid, "args: a program cannot be given these").Fix("Give at most %d bytes, with no NUL.", maxArguments)
	}
	return cmp.Or(CheckIdentifier("command", c.Name), c.validate())
}
