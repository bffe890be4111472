package pipeline_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/pipeline"
	"outflow/relay/state"
	"outflow/test/testenv"
)

func TestEachConditionOnEachEnding(t *testing.T) {
	onBoth(t, func(r *relay) {
		for ending, first := range map[string]string{"succeeded 1": "do: ok;", "failed 1": "do: fail;", "skipped 0": "if: 1 > 2, do: ok;"} {
			status, _, _ := strings.Cut(ending, " ")
			for condition, runsAfter := range map[string][]string{
				"a": {"succeeded"}, "[a]": {"succeeded"}, "{a: succeeded}": {"succeeded"}, "{a: failed}": {"failed"}, "{a: skipped}": {"skipped"},
				"{a: completed}": {"succeeded", "failed"}, "{a: [failed, skipped]}": {"failed", "skipped"},
			} {
				want, rest := "succeeded", "b skipped 0, c skipped 0"
				if status == "failed" { // whatever runs after it
					want = "failed"
				}
				if slices.Contains(runsAfter, status) {
					rest = "b succeeded 1, c succeeded 1"
				}
				r.ends(r.launch(fmt.Sprintf("steps: [{name: a, %s}, {name: b, after: %s, do: ok;}, {name: c, after: {b: completed}, do: ok;}]", first, condition)),
					fmt.Sprintf("%s: a %s, %s", want, ending, rest))
			}
		}
	})
}

func TestConditionsOnSeveralStepsMustAllHold(t *testing.T) {
	r := newRelay(t, testenv.SQLite)
	ended := r.ends(r.launch(`
outputs: {said: "${{ steps.either.outputs.said }}"}
steps:
  - {name: both, after: [a, b], do: ok;}
  - {name: a, do: ok;}
  - {name: b, allow_failure: true, do: fail;}
  - {name: either, after: {a: completed, b: completed}, if: "steps.a.status == 'succeeded' || steps.b.status == 'succeeded'", do: "${{ steps.b.error }} ${{ steps.b.outputs.code + 1 }}";}
`), "succeeded: both skipped 0, a succeeded 1, b failed 1, either succeeded 1")
	r.has(fmt.Sprint(ended.Outputs), "it broke 8")
}

func TestRetriesAndTimeOuts(t *testing.T) {
	r := newRelay(t, testenv.SQLite)
	id := r.launch("steps: [{name: a, retries: 2, retry_interval: 1ms, do: flaky;}, {name: b, retries: 1, retry_interval: 0s, do: flaky;}]")
	r.ends(id, "failed: a succeeded 3, b failed 2")
	logs, err := r.store.Logs(r.Context(), id, "b")
	r.must(err)
	r.has(logs[0].Text, "doing flaky\n--- try 2\ndoing flaky\n")

	r.has(r.ends(r.launch("steps: [{name: a, timeout: 20ms, retries: 1, retry_interval: 0s, do: hang;}, {name: b, after: {a: failed}, do: ok;}]"),
		"failed: a failed 2, b succeeded 1").Error, "step a: the step timed out after 20ms")
	late, err := r.store.Run(r.Context(), r.launch("timeout: 50ms\nsteps: [{name: a, retries: 5, do: hang;}]"), time.Minute)
	r.must(err)
	r.has(string(late.Status)+late.Error, "failedthe run timed out after 50ms")
	r.has(r.ends(r.launch("steps: [{name: a, do: ok;}, {name: b, after: a, retries: 9, do: '${{ steps.a.outputs.sad }}';}]"),
		"failed: a succeeded 1, b failed 1").Error, "Did you mean `said`")
}

func TestARetryContinuesFromWhatFailed(t *testing.T) {
	onBoth(t, func(r *relay) {
		id := r.launch(`steps:
  - {name: a, do: ok;}
  - {name: loop, after: a, for_each: {items: [ok, fail], steps: [{name: x, do: ok;}, {name: y, after: x, do: "${{ item }}";}]}}
  - {name: next, after: loop, do: ok;}
  - {name: alert, after: {loop: failed}, do: ok;}
  - {name: tidy, after: {loop: completed}, for_each: {items: [1], steps: [{name: z, do: ok;}]}}`)
		const first = "loop[0].x succeeded 1, loop[0].y succeeded 1, loop[1].x succeeded 1, loop[1].y "
		r.has(r.ends(id, "failed: a succeeded 1, loop failed 1, "+first+"failed 1, next skipped 0, alert succeeded 1, tidy succeeded 1, tidy[0].z succeeded 1").Error,
			"1 of 2 items failed", "loop[1].y: it broke")
		r.stop()
		r.start()
		r.mended.Store(true)
		r.calls = nil
		_, err := r.Retry(r.Context(), id)
		r.must(err)
		r.ends(id, "succeeded: a succeeded 1, loop succeeded 2, "+first+"succeeded 2, next succeeded 1, alert skipped 1, tidy succeeded 2, tidy[0].z succeeded 1")
		if len(r.calls) != 3 {
			r.Fatal(r.calls)
		}
	})
}

func TestLoopsNestAndBoundTheirWidth(t *testing.T) {
	r := newRelay(t, testenv.SQLite)
	nested := r.ends(r.launch(`
outputs: {last: "${{ steps.o.outputs.results[1].i.outputs.results[0].x.outputs.said }}"}
steps:
  - {name: o, for_each: {items: [[], [b]], as: list, steps: [{name: i, for_each: {items: "${{ list }}", steps: [{name: x, do: "${{ item }}${{ index }}";}]}}]}}`),
		"succeeded: o succeeded 1, o[0].i succeeded 1, o[1].i succeeded 1, o[1].i[0].x succeeded 1")
	r.has(fmt.Sprint(nested.Outputs), "b0")

	id := r.launch("steps: [{name: l, for_each: {items: '${{ 1..100 }}', parallel: 2, steps: [{name: x, do: hang;}]}}]")
	<-r.hanging
	<-r.hanging
	_, err := r.Cancel(r.Context(), id)
	r.must(err)
	r.ends(id, "cancelled: l cancelled 1, l[0].x cancelled 1, l[1].x cancelled 1")
	r.has(r.ends(r.launch("steps: [{name: l, for_each: {items: '${{ 1..10001 }}', steps: [{name: x, do: ok;}]}}]"), "failed: l failed 1").Error, "at most 10000 items")
}

func TestATryIsResumedWithTheSameValues(t *testing.T) {
	onBoth(t, func(r *relay) {
		id := r.launch("steps: [{name: a, do: ok;}, {name: b, after: a, lookup: {from: {agent: a, connection: c}, table: hang, select: '${{ now() }} ${{ step.id }}'}}]")
		before := <-r.hanging
		r.stop()
		r.mended.Store(true)
		r.start()
		r.has(fmt.Sprint(r.ends(id, "succeeded: a succeeded 1, b succeeded 1").Steps[1].Outputs), "note:noted")
		if after := r.calls[2]; len(r.calls) != 3 || !after.Resumed || after.ID != before.ID || after.Step.Lookup.Select[0] != before.Step.Lookup.Select[0] {
			r.Fatalf("%+v became %+v", before, after)
		}
	})
}

func TestAStepIsToldOfACancellationThatCameWhileTheRelayWasDown(t *testing.T) {
	r := newRelay(t, testenv.SQLite)
	id := r.launch("steps: [{name: a, do: hang;}, {name: b, after: {a: [failed, skipped]}, do: ok;}]")
	<-r.hanging
	r.stop()
	r.must(r.store.CancelPipeline(r.Context(), id))
	r.start()
	if r.ends(id, "cancelled: a cancelled 1, b cancelled 0"); !(<-r.hanging).Resumed {
		r.Fatal("the step was not resumed")
	}
}

func TestTheLeaderFindsARunWhoseRelayHasGone(t *testing.T) {
	r := newRelay(t, testenv.Postgres)
	id := r.launch("steps: [{name: a, do: hang;}]")
	<-r.hanging
	r.stop()
	r.ahead.Add(int64(time.Second))
	gone, err := r.store.TakeDrive(r.Context(), id)
	r.must(err)
	r.leads.Store(0)
	r.mended.Store(true)
	r.start()
	r.must(testenv.Await(time.Minute, func() error {
		if r.leads.Load() == 0 {
			return errors.New("there is no leader")
		}
		return nil
	}))
	if current, _ := r.store.Run(r.Context(), id, 0); current.Status != api.Running {
		r.Fatalf("a run under another's lease is %s", current.Status)
	}
	r.ahead.Add(int64(2 * state.LeaseTime))
	r.ends(id, "succeeded: a succeeded 1")
	if err := r.store.SaveSteps(r.Context(), gone.Drive, state.StepChange{}); fault.KindOf(err) != fault.Stale {
		r.Fatal(err)
	}
}

func TestAStartHappensOnceAndKeepsItsDefinitions(t *testing.T) {
	onBoth(t, func(r *relay) {
		apply := func(texts ...string) error {
			var request api.Apply
			for _, text := range texts {
				d, err := parse(text)
				r.must(err)
				request.Definitions = append(request.Definitions, d)
			}
			_, err := r.Apply(r.Context(), request)
			return err
		}
		const outer = "name: outer\nparameters: {day: {type: time}}\noutputs: {x: '${{ steps.b.outputs.x }}'}\n" +
			"steps: [{name: a, do: hang;}, {name: b, after: a, pipeline: inner, with: {n: '${{ params.day.Day() + trigger.at.Year() }}'}}]"
		r.must(apply(outer, "name: inner\nparameters: {n: 0}\noutputs: {x: '${{ params.n + 1 }}'}\nsteps: [{name: a, do: ok;}]"))
		r.has(fmt.Sprint(apply("name: inner\nparameters: {n: 0}\nsteps: [{name: a, pipeline: outer, with: {day: 2027-01-01}}]")), "pipelines start each other")
		start := pipeline.Start{
			Name: "outer", Key: "k", Alone: true,
			Trigger: map[string]any{"at": time.Date(2000, 1, 20, 0, 0, 0, 0, time.UTC)}, With: map[string]any{"day": "${{ trigger.at }}"},
		}
		launch := func() state.Launched {
			prepared, err := r.Prepare(r.Context(), start)
			r.must(err)
			launched, err := r.store.Launch(r.Context(), prepared)
			r.must(err)
			return launched
		}
		first, again := launch(), launch()
		start.Key = "other"
		if skipped := launch(); again != (state.Launched{Run: first.Run, Repeated: true}) || skipped != (state.Launched{Run: first.Run, Skipped: true}) {
			r.Fatal(first, again, skipped)
		}
		<-r.hanging
		r.must(apply("name: inner\nparameters: {n: 0}\nsteps: [{name: changed, do: ok;}]"))
		r.stop()
		r.mended.Store(true)
		r.start()
		r.has(fmt.Sprint(r.ends(first.Run, "succeeded: a succeeded 1, b succeeded 1").Outputs), "2021")
	})
}

func TestWrongDefinitionsAreRefusedBeforeTheyRun(t *testing.T) {
	const from = "from: {agent: a, connection: c}"
	for text, want := range map[string]string{
		"steps: []":          "0 entries",
		"steps: [{name: a}]": "exactly one of",
		"steps: [{name: a, copy: x, pipeline: y}]":                                                                     "this has 2",
		"steps: [{name: a, do: ok;}, {name: a, do: ok;}]":                                                              "two steps are named a",
		"steps: [{name: a, after: b, do: ok;}, {name: b, after: a, do: ok;}]":                                          "a after b after a",
		"steps: [{name: load, do: ok;}, {name: b, after: lod, do: ok;}]":                                               "`load`",
		"steps: [{name: a, do: ok;}, {name: b, after: {a: faild}, do: ok;}]":                                           "`failed`",
		"steps: [{name: a, do: ok;}, {name: b, do: '${{ steps.a.status }}';}]":                                         "only those that it comes after",
		"steps: [{name: a-b, do: ok;}, {name: c, after: a-b, if: steps.a-b.status, do: ok;}]":                          `steps["a-b"]`,
		"steps: [{name: a, do: '${{ params.x }}';}]":                                                                   "Declare it",
		"steps: [{name: a, do: '${{ item }}';}]":                                                                       `no "item" here`,
		"steps: [{name: a, do: '${{ 1 + }}';}]":                                                                        "unexpected token",
		"steps: [{name: a, do: '${{ 1';}]":                                                                             "not closed",
		"steps: [{name: a, timeout: soon, do: ok;}]":                                                                   "not a length of time",
		"steps: [{name: a, with: {x: 1}, do: ok;}]":                                                                    "`with` is for",
		"steps: [{name: a, for_each: {items: text, steps: [{name: b, do: ok;}]}}]":                                     "not a list",
		"steps: [{name: a, for_each: {items: [1], steps: [{name: b, do: '${{ itm }}';}]}}]":                            "step a: step b: lookup: table:",
		"parameters: {n: {type: integer, default: x}}\nsteps: [{name: a, do: ok;}]":                                    "not of the type integer",
		"steps: [{name: a, lookup: {" + from + ", query: \"select '${{ run.id }}'\"}}]":                                "inside quotes",
		"steps: [{name: a, lookup: {" + from + ", query: select 1, statement: [{sql: drop}]}}]":                        "unknown key `statement`",
		"steps: [{name: a, copy: {" + from + ", to: {destination: d}, tables: [{name: '${{ run.id }}', mode: ful}]}}]": "`full`",
	} {
		d, err := parse(text)
		if err == nil {
			_, err = pipeline.Settle(d)
		}
		if fault.KindOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
	if _, err := pipeline.Settle(spec.Definition{}); err == nil {
		t.Error("an empty definition was accepted")
	}
}
