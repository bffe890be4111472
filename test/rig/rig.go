// Package rig runs the built programs on loopback, as a user would, for tests and benchmarks.
package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"outflow/internal/atomicfile"
	"outflow/protocol/api"
	"outflow/test/testenv"
)

// Process is a relay or an agent, which can be killed and started again.
type Process struct {
	Dir     string
	line    []string
	ready   string // in its log once it has started
	command *exec.Cmd
	exited  chan struct{}
}

// Log returns all that the process has written, over all its starts.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.Dir + ".log")
	return string(text)
}

// Launch starts the process without waiting for it.
func (p *Process) Launch() error {
	log, err := os.OpenFile(p.Dir+".log", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command, exited := testenv.Bind(exec.Command(p.line[0], p.line[1:]...)), make(chan struct{})
	command.Stdout, command.Stderr = log, log
	command.Env = append(os.Environ(), "TZ=America/St_Johns") // which no value may show
	if err := command.Start(); err != nil {
		return err
	}
	p.command, p.exited = command, exited
	go func() { _ = command.Wait(); close(exited) }()
	return nil
}

// Start starts the process and waits until it is ready.
func (p *Process) Start() error {
	before := len(p.Log())
	if err := p.Launch(); err != nil {
		return err
	}
	ready := func() error {
		if log := p.Log()[before:]; !strings.Contains(log, p.ready) {
			return fmt.Errorf("%s did not start: %s", p.line[0], log)
		}
		return nil
	}
	_ = testenv.Await(30*time.Second, func() error {
		select {
		case <-p.exited:
			return nil
		default:
			return ready()
		}
	})
	return ready()
}

// Kill is kill -9.
func (p *Process) Kill() { p.Stop(syscall.SIGKILL) }

// Stop sends a signal, and returns the exit status.
func (p *Process) Stop(signal os.Signal) int {
	_ = p.command.Process.Signal(signal) // it may have exited
	return p.Wait()
}

// Wait returns the exit status.
func (p *Process) Wait() int {
	<-p.exited
	return p.command.ProcessState.ExitCode()
}

// Rig is a relay and its agents.
type Rig struct {
	Dir, Bin string
	Relay    *Process
	// Listen is where the relay serves agents, and API its API.
	Listen, API string
	agents      []*Process
	peers       []*Rig
}

// New prepares a relay in dir with the programs in bin. Start starts it.
func New(dir, bin string) (*Rig, error) {
	r := &Rig{Dir: dir, Bin: bin}
	var listenErr, apiErr error
	r.Listen, listenErr = testenv.FreeAddress()
	r.API, apiErr = testenv.FreeAddress()
	r.Relay = &Process{Dir: filepath.Join(dir, "relay"), ready: "relay ready"}
	return r, errors.Join(listenErr, apiErr, os.MkdirAll(r.Relay.Dir, 0o700))
}

// Start starts the relay, which tells agents to dial advertise.
func (r *Rig) Start(advertise string) error {
	r.Relay.line = []string{filepath.Join(r.Bin, "outflow"), "relay", "run", "--data-dir", r.Relay.Dir, "--listen", r.Listen, "--advertise", advertise, "--api-listen", r.API}
	return r.Relay.Start()
}

// Close kills all that is running.
func (r *Rig) Close() {
	for _, peer := range r.peers {
		peer.Close()
	}
	for _, p := range append(r.agents, r.Relay) {
		if p.command != nil {
			p.Kill()
		}
	}
}

// Lake returns a folder inside the destination "lake".
func (r *Rig) Lake(path string) string { return filepath.Join(r.Relay.Dir, "lake", path) }

// Result is how a command ended.
type Result struct {
	Out, Err string
	Status   int
}

// Command runs one of the programs with the given standard input.
func (r *Rig) Command(stdin, program string, args ...string) Result {
	command := testenv.Bind(exec.Command(filepath.Join(r.Bin, program), args...))
	command.Env = append(os.Environ(), "OUTFLOW_CONFIG="+filepath.Join(r.Relay.Dir, "client.yaml"))
	var out, errOut bytes.Buffer
	command.Dir, command.Stdin, command.Stdout, command.Stderr = r.Dir, strings.NewReader(stdin), &out, &errOut
	if err := command.Run(); command.ProcessState == nil {
		return Result{Err: err.Error(), Status: -1}
	}
	return Result{out.String(), errOut.String(), command.ProcessState.ExitCode()}
}

// Outflow runs the command line.
func (r *Rig) Outflow(args ...string) Result { return r.Command("", "outflow", args...) }

// Run returns the run that a command printed with --json.
func (r Result) Run() (run api.Run, err error) {
	if err := json.Unmarshal([]byte(r.Out), &run); err != nil {
		return run, fmt.Errorf("exit status %d: %s%s", r.Status, r.Out, r.Err)
	}
	return run, nil
}

// Agent returns the next agent, without touching its folder.
func (r *Rig) Agent() *Process {
	dir := filepath.Join(r.Dir, fmt.Sprintf("agent%d", len(r.agents)))
	agent := &Process{Dir: dir, line: []string{filepath.Join(r.Bin, "outflow-agent"), "run", "--data-dir", dir}, ready: "connected to the relay"}
	r.agents = append(r.agents, agent)
	return agent
}

// Enrol enrols an agent with the given agent.yaml and further flags, and does not start it.
func (r *Rig) Enrol(name, settings string, flags ...string) (*Process, error) {
	token := r.Outflow("agent", "token", name)
	if token.Status != 0 {
		return nil, errors.New(token.Err)
	}
	return r.EnrolWith(token.Out, settings, flags...)
}

// EnrolWith is Enrol with a join token in hand.
func (r *Rig) EnrolWith(token, settings string, flags ...string) (*Process, error) {
	agent := r.Agent()
	dir := agent.Dir
	if err := errors.Join(os.MkdirAll(dir, 0o700), agent.Configure(settings)); err != nil {
		return nil, err
	}
	if enrolled := r.Command(token, "outflow-agent", append([]string{"enroll", "--data-dir", dir, "--token-file", "-"}, flags...)...); enrolled.Status != 0 {
		return nil, errors.New(enrolled.Err)
	}
	return agent, nil
}

// Configure replaces an agent's agent.yaml.
func (p *Process) Configure(settings string) error {
	return atomicfile.WritePrivate(filepath.Join(p.Dir, "agent.yaml"), []byte(settings))
}
