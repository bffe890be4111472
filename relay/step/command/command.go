package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"outflow/internal/atomicfile"
	"outflow/internal/child"
	"outflow/internal/fault"
	"outflow/internal/jsonvalue"
	"outflow/internal/suggest"
	"outflow/protocol/spec"
	"outflow/relay/pipeline"
)

// Kind is the step `command`.
type Kind struct {
	Programs map[string]*Program
	// Folder holds a folder for each try that is under way.
	Folder string
	// Attendant is the arguments with which this executable calls Attend.
	Attendant []string
	// Locate returns the path or URL by which other programs know a table.
	Locate func(spec.Place) string
}

// Check implements pipeline.Kind. Arguments wait for Run, since a stand-in would not pass for their values.
func (k *Kind) Check(step *spec.Step) error {
	if name := step.Command.Name; k.Programs[name] == nil {
		return fault.New(fault.NotFound, "relay.yaml has no command named %s", name).
			Fix("%s A step runs only what is listed under `commands`.", suggest.Hint(name, slices.Collect(maps.Keys(k.Programs))))
	}
	return nil
}

// note is saved before a program starts, and again with its outcome.
type note struct {
	Outcome *outcome `json:"outcome,omitempty"`
}

var errLost = fault.New(fault.Failed, "the program was ended together with the relay, and may have done a part of its work").
	Fix("Check what it did, and use `outflow runs retry`. If it is safe to start again, give the step `repeatable: true`.")

// Run implements pipeline.Kind.
func (k *Kind) Run(ctx context.Context, call *pipeline.Call) (_ pipeline.Outputs, err error) {
	t := &try{Kind: k, call: call, step: call.Step.Command, folder: filepath.Join(k.Folder, call.ID)}
	var saved note
	if begun := call.Saved(&saved); saved.Outcome == nil {
		saved.Outcome, err = t.see(ctx, begun)
		if errors.Is(err, errLost) && t.step.Repeatable && os.RemoveAll(t.folder) == nil {
			fmt.Fprintln(call.Log, "The program was ended together with the relay, and starts again.")
			saved.Outcome, err = t.see(ctx, false)
		}
		if errors.Is(err, pipeline.ErrHandedOver) {
			return nil, err
		}
		if err == nil {
			if err := call.Save(saved); err != nil {
				return nil, err
			}
		}
	}
	if _ = os.RemoveAll(t.folder); err != nil { // it holds nothing that is still needed
		return nil, err
	}
	ended, outputs := saved.Outcome, pipeline.Outputs{}
	_ = jsonvalue.Decode(ended.Result, &outputs) // it is an object, or empty
	if outputs["exit_code"] = ended.ExitCode; ended.Failure == "" {
		return outputs, nil
	} else if ctx.Err() != nil {
		return outputs, context.Cause(ctx)
	}
	return outputs, fault.New(fault.Failed, "%s: %s", t.step.Name, strings.TrimSuffix(fmt.Sprintf("%s: %.500s", ended.Failure, ended.LastLine), ": ")).
		Fix("`outflow runs logs %s` shows its output.", call.Run)
}

type try struct {
	*Kind
	call   *pipeline.Call
	step   *spec.Command
	folder string
}

func (t *try) path(name string) string { return filepath.Join(t.folder, name) }

// see starts the program unless it has been, and follows it to its end.
func (t *try) see(ctx context.Context, begun bool) (*outcome, error) {
	gone := make(chan error, 1)
	switch {
	case begun && !exists(t.folder): // another machine has it
		return nil, errLost
	case exists(t.path(startedFile)):
		fmt.Fprintln(t.call.Log, "The relay has started again. This is the program's output from its start:")
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	default:
		if err := t.launch(ctx, gone); err != nil {
			return nil, err
		}
	}
	var logged int64
	var exited bool
	var failure error
	for stopping := ctx.Done(); ; {
		// Only after this is the log whole, and the outcome there if it will ever be.
		over := exists(t.path(startedFile)) && t.unattended()
		if logged += t.forward(logged); over {
			return t.outcome()
		} else if exited && !exists(t.path(startedFile)) {
			return nil, fault.New(fault.Failed, "the program could not be started: %w", cmp.Or(failure, fs.ErrNotExist)).Fix("Check the free space in %s.", t.Folder)
		}
		select {
		case failure = <-gone:
			exited = true
		case <-time.After(5 * glance):
		case <-stopping:
			if stopping = nil; errors.Is(context.Cause(ctx), pipeline.ErrHandedOver) {
				return nil, pipeline.ErrHandedOver
			}
			if err := os.WriteFile(t.path(stopFile), nil, 0o600); err != nil {
				return nil, err
			}
		}
	}
}

func (t *try) unattended() bool {
	lock := flock.New(t.path(lockFile))
	defer lock.Close()
	free, err := lock.TryLock()
	return free || err != nil
}

// forward copies the program's output, from an offset on, to the step's log.
func (t *try) forward(offset int64) int64 {
	file, err := os.Open(t.path(logFile))
	if err != nil {
		return 0
	}
	defer file.Close()
	n, _ := io.Copy(t.call.Log, io.NewSectionReader(file, offset, 2*logStart)) // the rest comes next time
	return n
}

func (t *try) outcome() (ended *outcome, err error) {
	data, err := os.ReadFile(t.path(outcomeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errLost
	} else if err != nil {
		return nil, err
	}
	return ended, json.Unmarshal(data, &ended)
}

// launch starts an attendant, and tells gone when that has exited.
func (t *try) launch(ctx context.Context, gone chan<- error) error {
	o, err := t.order(ctx)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err = cmp.Or(err, atomicfile.MkdirAll(t.path(workFolder), 0o700)); err != nil {
		return err
	}
	if err := t.call.Save(note{}); err != nil {
		return err
	}
	encoded, _ := json.Marshal(o) // texts always encode
	attendant := exec.Command(self, t.Attendant...)
	attendant.Stdin, attendant.Env = bytes.NewReader(encoded), []string{}
	if err := child.Detach(attendant); err != nil {
		return err
	}
	go func() { gone <- attendant.Wait() }()
	return nil
}

func (t *try) order(ctx context.Context) (o order, err error) {
	program := t.Programs[t.step.Name]
	if err := program.admit(t.step.Args); err != nil {
		return o, err
	}
	o = order{Folder: t.folder, Dir: cmp.Or(program.config.Dir, t.path(workFolder)), Args: slices.Concat(program.config.Args, t.step.Args)}
	if o.Program, err = exec.LookPath(program.config.Program); err == nil {
		_, err = os.Stat(cmp.Or(program.config.Dir, o.Program))
	}
	if err != nil {
		return o, fault.New(fault.Failed, "command %s: %w", t.step.Name, err).Fix("Install the program on the relay's machine, or correct its entry in relay.yaml.")
	}
	if o.Env, o.Secrets, err = program.environment(ctx); err != nil {
		return o, err
	}
	o.Env = append(o.Env, "OUTFLOW_RUN="+t.call.Run, "OUTFLOW_PIPELINE="+t.call.Pipeline, "OUTFLOW_STEP="+t.call.Path,
		fmt.Sprint("OUTFLOW_ATTEMPT=", t.call.Attempt), "OUTFLOW_RESULT="+t.path(resultFile))
	for prefix, tables := range map[string]map[string]string{"OUTFLOW_INPUT_": t.step.Inputs, "OUTFLOW_OUTPUT_": t.step.Outputs} {
		for name, text := range tables {
			place, _ := spec.ParsePlace(text) // the step is valid
			o.Env = append(o.Env, prefix+strings.ToUpper(name)+"="+t.Locate(place))
		}
	}
	return o, nil
}
