// Package command runs the programs that relay.yaml names, with no shell.
//
// The relay does not wait on a program itself. It starts an attendant, which is this same executable, and which runs
// the program and leaves its output and its outcome in a folder. So a program outlives a crash of the relay, and runs once.
package command

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"outflow/certs/secret"
	"outflow/certs/vault"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/protocol/spec"
)

// Config is an entry of `commands`.
type Config struct {
	Program   string                 `json:"program"`
	Args      []string               `json:"args"`
	AllowArgs []string               `json:"allow_args" nonull:"true"`
	Dir       string                 `json:"dir"`
	Env       map[string]string      `json:"env"`
	Secrets   map[string]*secret.Ref `json:"secrets"`
}

// Program is a Config that has been checked.
type Program struct {
	config  Config
	allowed []*regexp.Regexp
	secrets map[string]func(context.Context) (string, error)
}

var (
	// launchers run whatever their arguments name.
	launchers = regexp.MustCompile(`(?i)^((ba|da|z|k|fi|a|c|tc)?sh|cmd|powershell|pwsh|env|sudo|xargs|busybox|pyw?|(python|pypy|perl|ruby|php)[\d.]*|node|deno|java|rscript|uvx?|npx|docker|podman|ssh|spark-submit)(\.exe|\.cmd)?$`)
	// joiners make a command line of their arguments, and hand it to a shell, whatever script it starts with.
	joiners = regexp.MustCompile(`(?i)^(ssh|cmd|powershell|pwsh)(\.exe)?$`)
	// namesCode finds a script, or an option that is followed by a module or by code, among arguments on lines of their own.
	namesCode = regexp.MustCompile(`(?mi)^[^-].*\.(py|pyz|sh|bash|ps1|bat|cmd|pl|rb|php|[mc]?js|ts|jar|r)$|^-[mc]\n.`)
	variable  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// Open checks the entries. Relative paths start at dir. Secrets is nil without Vault.
func Open(configs map[string]Config, dir string, secrets *vault.Client) (programs map[string]*Program, err error) {
	programs = map[string]*Program{}
	for name, config := range configs {
		if err = spec.CheckIdentifier("command", name); err == nil {
			programs[name], err = config.open(dir, secrets)
		}
		if err != nil {
			return nil, fmt.Errorf("command %s: %w", name, err)
		}
	}
	return programs, nil
}

func (c Config) open(dir string, client *vault.Client) (p *Program, err error) {
	if c.Program == "" {
		return nil, fault.New(fault.Invalid, "it has no program").Fix("Give its path, or a name on the relay's PATH.")
	}
	if c.AllowArgs == nil && launchers.MatchString(filepath.Base(c.Program)) && !namesCode.MatchString(strings.Join(c.Args, "\n")) {
		return nil, fault.New(fault.Invalid, "a step's arguments could make %s run any code", c.Program).Fix("Put the script under `args`, or list what a step may pass under `allow_args`.")
	}
	asFile := slices.ContainsFunc(c.Args, func(arg string) bool { return strings.EqualFold(arg, "-File") })
	if c.AllowArgs == nil && joiners.MatchString(filepath.Base(c.Program)) && !asFile {
		return nil, fault.New(fault.Invalid, "%s would hand a step's arguments to a shell", c.Program).
			Fix("List what a step may pass under `allow_args`, or give PowerShell its script with -File.")
	}
	c.Program, c.Dir = fileurl.Program(dir, c.Program), fileurl.From(dir, c.Dir)
	p = &Program{config: c, secrets: map[string]func(context.Context) (string, error){}}
	for _, pattern := range c.AllowArgs {
		if _, err := regexp.Compile(pattern); err != nil {
			return nil, fault.New(fault.Invalid, "allow_args: %w", err).Fix("Give regular expressions, each for a whole argument.")
		}
		p.allowed = append(p.allowed, regexp.MustCompile(`^(?:`+pattern+`)$`))
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(c.Env)), slices.Collect(maps.Keys(c.Secrets))) {
		ref, isSecret := c.Secrets[name]
		if !variable.MatchString(name) || isSecret && ref == nil {
			return nil, fault.New(fault.Invalid, "%q is not a variable's name, or has no value", name).Fix("Write it like DBT_PASSWORD: {env: DBT_PASSWORD}.")
		}
		if isSecret {
			if p.secrets[name], err = client.Reader(name, ref, dir); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

// admit checks a step's own arguments.
func (p *Program) admit(args []string) error {
	// Windows hands these to cmd.exe, whatever we ask.
	batch := slices.Contains([]string{".bat", ".cmd"}, strings.ToLower(filepath.Ext(p.config.Program)))
	for _, arg := range args {
		if p.config.AllowArgs != nil && !slices.ContainsFunc(p.allowed, func(r *regexp.Regexp) bool { return r.MatchString(arg) }) {
			return fault.New(fault.Denied, "the argument %.200q is not among the command's `allow_args`", arg).Fix("Change it, or widen those in relay.yaml.")
		}
		if batch && strings.ContainsAny(arg, "&|<>^%!\"()\r\n") {
			return fault.New(fault.Invalid, "a batch file would take a part of %.200q for a command", arg).Fix("Name the program that the file starts instead.")
		}
	}
	return nil
}

// inherited are the relay's variables that a program gets. The others may hold the relay's secrets.
var inherited = []string{"PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", "SystemRoot", "PATHEXT", "TEMP", "TMP", "USERPROFILE"}

// environment returns the program's variables, and the values of those that are secret.
func (p *Program) environment(ctx context.Context) (env, secrets []string, err error) {
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range p.config.Env {
		env = append(env, name+"="+value)
	}
	for name, read := range p.secrets {
		value, err := read(ctx)
		if err != nil {
			return nil, nil, fmt.Errorf("secret %s: %w", name, err)
		}
		env, secrets = append(env, name+"="+value), append(secrets, value)
	}
	return env, secrets, nil
}
