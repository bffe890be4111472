package spec

import (
	"bytes"
	"cmp"
	"encoding/json"

	"outflow/internal/fault"
)

// Task is what an agent is asked to do. Exactly one field is set.
type Task struct {
	Copy    *Copy    `json:"copy,omitempty"`
	Tables  *Tables  `json:"tables,omitempty"`
	Browse  *Browse  `json:"browse,omitempty"`
	Advise  *Advise  `json:"advise,omitempty"`
	Preview *Preview `json:"preview,omitempty"`
	Look    *Look    `json:"look,omitempty"`
	Feeds   *Feeds   `json:"feeds,omitempty"`
	Lookup  *Lookup  `json:"lookup,omitempty"`
	Upkeep  Upkeep   `json:"upkeep,omitempty"`
}

// Upkeep is a task about the agent itself.
type Upkeep string

// The kinds of upkeep.
const (
	Check  Upkeep = "check"
	Rotate Upkeep = "rotate"
)

// Tables asks which tables a connection offers.
type Tables struct {
	From    From   `json:"from"`
	Pattern string `json:"pattern,omitempty"`
}

func (t *Tables) validate() error {
	if t.Pattern == "" {
		return t.From.Validate()
	}
	_, err := ParsePattern(t.Pattern)
	return cmp.Or(t.From.Validate(), err)
}

// Preview asks for a table's first rows.
type Preview struct {
	From  From   `json:"from"`
	Table string `json:"table"`
	Rows  int    `json:"rows"`
	// Read is for a file.
	Read *Read `json:"read,omitempty"`
}

// MaxPreviewRows bounds a preview.
const MaxPreviewRows = 1000

// Validate checks the task.
func (t Task) Validate() error {
	switch {
	case t.Copy != nil:
		return t.Copy.Validate()
	case t.Lookup != nil:
		return t.Lookup.Validate()
	case t.Feeds != nil:
		return t.Feeds.validate()
	case t.Look != nil:
		return t.Look.validate()
	case t.Upkeep != "":
		return oneOf("upkeep", t.Upkeep, Check, Rotate)
	case t.Tables != nil:
		return t.Tables.validate()
	case t.Browse != nil:
		return t.Browse.validate()
	case t.Advise != nil:
		return t.Advise.validate()
	case t.Preview != nil:
		if t.Preview.Rows < 1 || t.Preview.Rows > MaxPreviewRows {
			return fault.New(fault.Invalid, "a preview cannot show %d rows", t.Preview.Rows).Fix("Ask for 1 to %d.", MaxPreviewRows)
		}
		_, err := ParsePattern(t.Preview.Table)
		if t.Preview.Read != nil {
			err = cmp.Or(err, within("read", t.Preview.Read.Validate()))
		}
		return cmp.Or(t.Preview.From.Validate(), err)
	}
	return fault.New(fault.Invalid, "the task is empty")
}

// DecodeTask reads and checks a task. An unknown setting is an error: to ignore one, such as a new
// kind of filter, would copy the wrong rows.
func DecodeTask(data []byte) (Task, error) {
	var task Task
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&task); err != nil {
		return task, fault.New(fault.Invalid, "the agent does not understand this request: %w", err).
			Fix("Upgrade the agent, or leave that setting out.")
	}
	return task, task.Validate()
}

// Connection names the connection that the task needs, or is empty.
func (t Task) Connection() string {
	switch {
	case t.Copy != nil:
		return t.Copy.From.Connection
	case t.Tables != nil:
		return t.Tables.From.Connection
	case t.Browse != nil:
		return t.Browse.From.Connection
	case t.Advise != nil:
		return t.Advise.From.Connection
	case t.Preview != nil:
		return t.Preview.From.Connection
	case t.Look != nil:
		return t.Look.From.Connection
	case t.Feeds != nil:
		return t.Feeds.From.Connection
	case t.Lookup != nil:
		return t.Lookup.From.Connection
	}
	return ""
}
