package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/goccy/go-yaml"

	"outflow/internal/client"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

func (b *bench) interfaceWorks() []work {
	return []work{{"interfaces", func(name string) error { return bothSizes(name, 1, b.throughInterfaces) }}}
}

// throughInterfaces starts the same copy in each way, and times it until the API says that it has committed.
func (b *bench) throughInterfaces(name string, count int, _ bool) error {
	const job = "name: rows\nfrom: {agent: site, connection: share}\nto: {destination: lake, path: '0'}\nfiles: [{as: files, match: rows.parquet}]"
	s, source, err := b.rowsSite("parquet", count)
	if err != nil {
		return err
	}
	defer s.close()
	if saved := s.rig.Command(job, "outflow", "apply", "-f", "-"); saved.Status != 0 {
		return errors.New(saved.Err)
	}
	config, err := client.LoadConfig(filepath.Join(s.rig.Relay.Dir, "client.yaml"))
	rest, clientErr := client.New(config)
	browser, signInErr := s.signIn()
	request := new(spec.Copy)
	if err := cmp.Or(err, clientErr, signInErr, yaml.Unmarshal([]byte(job), request)); err != nil {
		return err
	}
	timed := func(start func() (api.Run, error)) func() (sample, error) {
		checked := false
		return func() (sample, error) {
			if err := cmp.Or(os.RemoveAll(s.rig.Lake("0")), syncDisks()); err != nil {
				return sample{}, err
			}
			cpu, started := s.agent.CPU()+s.rig.Relay.CPU(), time.Now()
			run, err := start()
			if err == nil && run.EndedAt == nil {
				run, err = rest.Run(context.Background(), run.ID, 30*time.Second)
			}
			measured := sample{Wall: time.Since(started).Seconds(), CPU: (s.agent.CPU() + s.rig.Relay.CPU() - cpu).Seconds(), output: folderMiB(s.rig.Lake("0"))}
			if err != nil || run.Status != api.Succeeded {
				return measured, cmp.Or(err, fmt.Errorf("the run is %s: %s", run.Status, run.Error))
			}
			if !checked {
				checked, err = true, s.check("files", source, count)
			}
			return measured, err
		}
	}
	medians, err := inTurn(
		timed(func() (api.Run, error) { return s.rig.Command(job, "outflow", "run", "-f", "-", "--json").Run() }),
		timed(func() (api.Run, error) { return rest.Submit(context.Background(), request) }),
		timed(func() (api.Run, error) { return browser.runJob("rows") }),
	)
	for i, measured := range medians {
		b.record(name+", "+[]string{"command line", "REST API", "console"}[i], s, measured)
	}
	return err
}

// runJob presses a job's Run button, and loads the page of the run that it starts.
func (v *visitor) runJob(name string) (api.Run, error) {
	request, err := http.NewRequest(http.MethodPost, v.origin+"/jobs/"+name+"/run", nil)
	if err != nil {
		return api.Run{}, err
	}
	request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Sec-Fetch-Site": {"same-origin"}}
	reply, err := v.Do(request)
	if err != nil {
		return api.Run{}, err
	}
	if err = reply.Body.Close(); reply.StatusCode != http.StatusOK {
		err = errors.New(reply.Status)
	}
	return api.Run{ID: path.Base(reply.Request.URL.Path)}, err
}
