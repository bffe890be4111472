// Package draft is a copy while the wizard edits it. A draft holds the whole definition, and a form changes only
// the fields whose values differ from those that it showed, so no setting is lost for want of a field.
package draft

import (
	"cmp"
	"encoding/json"
	"time"

	"outflow/internal/fault"
	"outflow/internal/jsonvalue"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// Draft travels in the form, so any relay can serve the next step. It is as untrusted as any request.
type Draft struct {
	Definition spec.Definition `json:"definition"`
	// Opened is when the definition that is being edited was applied. It is zero for a new one.
	Opened time.Time `json:"opened,omitzero"`
	// Mode is the one chosen for the job, which entries get when they are added.
	Mode string `json:"mode"`
	// Left has what entries had in the modes that were chosen before, by mode and label, so that a look at another costs nothing.
	Left map[string]map[string]Moded `json:"left,omitempty"`

	// These last for one Apply.
	when *When
	// unadvised has the entries that were given a watermark and no lookback.
	unadvised map[int]bool
}

// New returns an empty copy that runs each night.
func New() *Draft {
	job := &spec.SavedCopy{Copy: spec.Copy{Kind: spec.KindCopy}}
	job.Triggers = []spec.Trigger{{Schedule: "0 2 * * *"}}
	return &Draft{Definition: spec.Definition{Copy: job}, Mode: spec.Full}
}

// Open starts from a saved copy.
func Open(saved api.Definition) (*Draft, error) {
	if saved.Definition.Copy == nil {
		return nil, fault.New(fault.Invalid, "%s is a pipeline, and the wizard edits copies", saved.Name).Fix("Change its file, and run `outflow apply`.")
	}
	d := (&Draft{Definition: saved.Definition, Opened: saved.AppliedAt, Mode: spec.Full}).clone()
	for entry := range d.Job().Entries() {
		if mode := d.Job().Settings(entry).Mode; mode == spec.CDC || mode == spec.Incremental && d.Mode == spec.Full {
			d.Mode = mode
		}
	}
	return d, nil
}

// Encode returns the draft as one line of text.
func (d *Draft) Encode() string {
	data, _ := json.Marshal(d) // it came from JSON, and from texts
	return string(data)
}

// Decode is the reverse of Encode.
func Decode(text string) (*Draft, error) {
	d := new(Draft)
	err := jsonvalue.DecodeStrict([]byte(text), d) // another relay's newer setting must not be dropped
	if job := d.Definition.Copy; err != nil || job == nil || d.Definition.Pipeline != nil || len(job.Tables) > 0 && len(job.Files) > 0 || job.Entries() > spec.MaxTables {
		return nil, fault.New(fault.Invalid, "the form is not one that this relay can read").Fix("Open the job again, or start a new copy.")
	}
	return d, nil
}

func (d *Draft) clone() *Draft {
	clone, err := Decode(d.Encode())
	if err != nil {
		return d
	}
	return clone
}

// Job returns the copy, to read or change.
func (d *Draft) Job() *spec.SavedCopy { return d.Definition.Copy }

// Editing reports whether the draft was opened from a saved copy.
func (d *Draft) Editing() bool { return !d.Opened.IsZero() }

// Saving returns the request that saves the draft, unless someone else has saved under its name meanwhile.
func (d *Draft) Saving() api.Apply {
	return api.Apply{Definitions: []spec.Definition{d.Definition}, IfAppliedAt: map[string]time.Time{d.Job().Name: d.Opened}}
}

// AsFullCopy returns the definition without what the steps for mode and schedule decide, so that the earlier ones can be checked alone.
func (d *Draft) AsFullCopy() spec.Definition {
	full := d.clone()
	job := full.Job()
	job.Triggers, job.Follow, job.Reload = nil, false, nil
	job.Defaults.Mode, job.Defaults.Write, job.Defaults.Marking = "", "", spec.Marking{}
	for entry := range job.Entries() {
		own := full.own(entry)
		own.Mode, own.Write, own.Marking = "", "", spec.Marking{}
	}
	for entry := range job.Files {
		job.Files[entry].OnChange = ""
	}
	return full.Definition
}

// Landing returns a definition that has only the draft's source and destination to be wrong.
func (d *Draft) Landing() spec.Definition {
	job := d.Job()
	bare := &spec.SavedCopy{Copy: spec.Copy{Name: job.Name, From: job.From, To: job.To, Tables: []spec.Entry{{Name: "any"}}}}
	if bare.Parameters = job.Parameters; d.Share() {
		bare.Tables, bare.Files = nil, []spec.Files{{Match: job.Files[0].Match}}
	}
	return spec.Definition{Copy: bare, Vars: d.Definition.Vars}
}

// Unscheduled returns the definition without its triggers.
func (d *Draft) Unscheduled() spec.Definition {
	manual := d.clone()
	manual.Job().Triggers = nil
	return manual.Definition
}

// Reloads names the entries whose tables were filled under other settings than the draft's, and so have to start again.
func (d *Draft) Reloads(saved *spec.Copy) (names []string) {
	place := func(job *spec.Copy, entry int) [5]string {
		name := ""
		if len(job.Tables) > 0 {
			name = job.Tables[entry].Name
		}
		return [5]string{job.From.String(), job.To.Destination, job.To.Path, job.Settings(entry).As, name}
	}
	before := map[[5]string]string{}
	for entry := range saved.Entries() {
		before[place(saved, entry)] = saved.Fingerprint(entry)
	}
	job := &d.Job().Copy
	for entry := range job.Entries() {
		at := place(job, entry)
		if old, was := before[at]; was && job.Settings(entry).Mode != spec.Full && old != job.Fingerprint(entry) {
			names = append(names, cmp.Or(d.Table(entry), job.Label(entry, spec.Name{})))
		}
	}
	return names
}
