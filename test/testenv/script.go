package testenv

import (
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"
	"sync"
)

// Script is a Python with the readers, which answers each line of JSON with another.
type Script struct {
	command  *exec.Cmd
	mu       sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
}

//go:embed serve.py
var serveLoop string

// StartScript runs a Python source that defines answer(request), with env added to its environment.
func StartScript(source string, env ...string) (*Script, error) {
	program, err := find("Python with deltalake, pyarrow and DuckDB", Cached("readers", "bin", "python"))
	if err != nil {
		return nil, err
	}
	command := Bind(exec.Command(program, "-c", source+"\n"+serveLoop))
	command.Stderr, command.Env = os.Stderr, append(os.Environ(), env...)
	in, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &Script{command: command, requests: json.NewEncoder(in), replies: json.NewDecoder(out)}, command.Start()
}

// Ask is safe for concurrent use.
func (s *Script) Ask(request, reply any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.requests.Encode(request); err != nil {
		return err
	}
	return s.replies.Decode(reply)
}

// Close ends a script that has started.
func (s *Script) Close() {
	_ = s.command.Process.Kill()
	_ = s.command.Wait()
}
