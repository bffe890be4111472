package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"outflow/protocol/api"
	"outflow/test/testenv"
)

const fromSite = "from: {agent: site, connection: db}"

func (b *bench) pipelineWorks() []work {
	return []work{{"pipeline of 20 steps", b.betweenSteps}, {"pipeline over 500 small tables", b.forEach}, {"pipeline with a sql step", b.sqlStep}}
}

// pipeline times the whole command that runs a pipeline.
func (s *site) pipeline(steps string) (sample, api.Run, error) {
	cpu, started := s.agent.CPU()+s.rig.Relay.CPU(), time.Now()
	result := s.rig.Command("kind: pipeline\nsteps:\n"+steps, "outflow", "run", "-f", "-", "--json")
	measured := sample{Wall: time.Since(started).Seconds(), CPU: (s.agent.CPU() + s.rig.Relay.CPU() - cpu).Seconds()}
	run, err := result.Run()
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("the pipeline failed: %s", result.Err)
	}
	return measured, run, err
}

// betweenSteps measures a chain of one-row copies, from the end of each one's run to the storing of the next.
func (b *bench) betweenSteps(name string) error {
	const length = 20
	site, err := b.site(testenv.Postgres)
	if err != nil {
		return err
	}
	defer site.close()
	if err := site.addSmallTables("one_row", 1, 1); err != nil {
		return err
	}
	var ours []sample
	var gaps []time.Duration
	for range *runs {
		site.copies++
		var steps strings.Builder
		for i, after := 0, ""; i < length; i, after = i+1, fmt.Sprint("s", i) {
			fmt.Fprintf(&steps, "- {name: s%d, after: [%s], copy: {%s, to: {destination: lake, path: %d}, tables: [{name: one_row0, as: t%[1]d}]}}\n", i, after, fromSite, site.copies)
		}
		our, run, err := site.pipeline(steps.String())
		if err != nil {
			return err
		}
		ours = append(ours, our)
		var last api.Run
		for i, step := range run.Steps {
			child, err := site.rig.Outflow("runs", "show", step.Run, "--json").Run()
			if err != nil {
				return err
			}
			if i > 0 {
				gaps = append(gaps, child.CreatedAt.Sub(*last.EndedAt))
			}
			last = child
		}
	}
	slices.Sort(gaps)
	b.record(name, site, median(ours))
	b.judge(name, "ms between steps, median", gaps[len(gaps)/2].Seconds()*1000, 50)
	b.judge(name, "ms between steps, longest", gaps[len(gaps)-1].Seconds()*1000, 50)
	return site.check(fmt.Sprint("t", length-1), "-", 1)
}

// forEach times a look-up of a control table, and a copy of its own for each row.
func (b *bench) forEach(name string) error {
	const rowsEach = 100
	site, err := b.site(testenv.Postgres)
	if err != nil {
		return err
	}
	defer site.close()
	if err := site.addSmallTables("small_", smallTables, rowsEach); err != nil {
		return err
	}
	if err := site.server.Exec(database, fmt.Sprintf("CREATE TABLE IF NOT EXISTS control AS SELECT 'small_' || generate_series(0, %d) AS name", smallTables-1)); err != nil {
		return err
	}
	var ours []sample
	for range *runs {
		site.copies++
		our, run, err := site.pipeline(fmt.Sprintf(`
- {name: list, lookup: {%[1]s, table: control}}
- name: load
  after: list
  for_each:
    items: ${{ steps.list.outputs.rows }}
    steps: [{name: one, copy: {%[1]s, to: {destination: lake, path: %[2]d}, tables: [{name: "${{ item.name }}", as: "{table}"}]}}]
outputs: {rows: "${{ sum(steps.load.outputs.results, .one.outputs.rows_written) }}"}`, fromSite, site.copies))
		if err != nil {
			return err
		}
		if run.Outputs["rows"] != float64(smallTables*rowsEach) {
			return fmt.Errorf("the pipeline wrote %v rows", run.Outputs["rows"])
		}
		ours = append(ours, our)
	}
	b.record(name, site, median(ours))
	b.judge(name, "seconds", median(ours).Wall, 20)
	b.judgeMemory(name, site)
	if err := site.check(fmt.Sprint("small_", smallTables-1), "-", rowsEach); err != nil {
		return err
	}
	return site.server.Exec(database, "DROP TABLE control")
}

func (s *site) addSmallTables(prefix string, count, rowsEach int) error {
	var script strings.Builder
	for i := range count {
		fmt.Fprintf(&script, "CREATE TABLE IF NOT EXISTS %s%d AS SELECT * FROM order_lines LIMIT %d;", prefix, i, rowsEach)
	}
	return s.server.Exec(database, script.String())
}
