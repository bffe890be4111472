package metrics

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"outflow/protocol/api"
	"outflow/relay/state"
)

type stateCollector struct{ store *state.Store }

// Describe names nothing, which leaves it to each scrape to check the metrics.
func (stateCollector) Describe(chan<- *prometheus.Desc) {}

// Collect fails the scrape if the state cannot be read, since missing gauges would clear their alerts.
func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	gauges, gaugesErr := c.store.Gauges(context.Background())
	agents, agentsErr := c.store.Agents(context.Background())
	if err := errors.Join(gaugesErr, agentsErr); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	s := scrape{out, c.store.Now()}
	s.runs(gauges)
	for webhook := range c.store.Alerting.Webhooks {
		s.family("webhook_backlog", "Alerts that a webhook has not taken yet.", "webhook")(float64(gauges.Unsent[webhook]), webhook)
	}
	s.agents(agents, gauges.HeardSince)
}

type scrape struct {
	out chan<- prometheus.Metric
	now time.Time
}

// family returns what reports one series of a gauge, or of a counter if that is what its name says.
func (s scrape) family(name, help string, labels ...string) func(value float64, labels ...string) {
	description, kind := prometheus.NewDesc("outflow_"+name, help, labels, nil), prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return func(value float64, labels ...string) {
		// A label that is not UTF-8 costs its own series, and not the scrape.
		if metric, err := prometheus.NewConstMetric(description, kind, value, labels...); err == nil {
			s.out <- metric
		}
	}
}

func truth(so bool) float64 {
	if so {
		return 1
	}
	return 0
}

func unix(t time.Time) float64 { return float64(max(t.UnixMilli(), 0)) / 1000 }

func (s scrape) runs(g state.Gauges) {
	open := s.family("runs_open", "Runs that are queued or running, without those that pipelines' steps started.", "status")
	for status, count := range g.Open {
		open(float64(count), string(status))
	}
	s.family("oldest_queued_run_seconds", "How long the oldest queued run has waited.")(truth(!g.OldestQueued.IsZero()) * max(s.now.Sub(g.OldestQueued).Seconds(), 0))

	failed := s.family("job_last_run_failed", "1 if the last run of a saved copy or pipeline failed.", "name")
	succeeded := s.family("job_last_success_timestamp_seconds", "When a run of a saved copy or pipeline last succeeded, or 0.", "name")
	for _, job := range g.Jobs {
		failed(truth(job.Status == api.Failed), job.Job)
		succeeded(unix(job.SucceededAt), job.Job)
		g.Stale[job.Job] += 0
	}
	stale := s.family("job_stale_tables", "Tables that a saved copy or pipeline should have brought up to date.", "name")
	for job, count := range g.Stale {
		stale(float64(count), job)
	}
	triggers := s.family("job_failing_triggers", "Triggers of a saved copy or pipeline that cannot fire.", "name")
	for job, count := range g.FailingTriggers {
		triggers(float64(count), job)
	}
	retained := s.family("source_retained_log_bytes", "Log that a source keeps for a feed, as last seen.", "source", "feed")
	for _, log := range g.Logs {
		retained(float64(log.Bytes), log.From, log.Feed)
	}
}

func (s scrape) agents(agents []api.Agent, heardSince time.Time) {
	// of returns what reports a machine's series.
	of := func(name, help string) func(api.Agent, float64) {
		report := s.family("agent_"+name, help, "agent", "node")
		return func(a api.Agent, value float64) { report(value, a.Name, a.Node) }
	}
	var (
		info        = s.family("agent_info", "What a machine runs, and how it is connected.", "agent", "node", "version", "transport")
		up          = of("up", "1 if the machine has been heard in the last 15 seconds.")
		seen        = of("last_seen_timestamp_seconds", "When it was last heard, or 0.")
		expiry      = of("certificate_expiry_timestamp_seconds", "When its certificate ends.")
		drained     = of("drained", "1 if it is given no new work.")
		runs        = of("runs", "Copies that it has in hand.")
		slots       = of("slots", "Copies that it runs at once.")
		cpu         = of("cpu_seconds_total", "Processor time that its process has used.")
		resident    = of("resident_memory_bytes", "Its resident memory.")
		heap        = of("heap_live_bytes", "What its last garbage collection found alive.")
		limit       = of("memory_limit_bytes", "Its limits.memory.")
		goroutines  = of("goroutines", "Its goroutines.")
		descriptors = of("open_fds", "Its open files and sockets, or its handles on Windows.")
		started     = of("start_time_seconds", "When its process started, by its own clock.")
	)
	for _, a := range agents {
		if a.Status == "revoked" || a.Name == state.BuiltIn.Agent {
			continue
		}
		online := a.LastSeen.After(heardSince)
		info(1, a.Name, a.Node, a.Version, a.Transport)
		up(a, truth(online))
		seen(a, unix(a.LastSeen))
		expiry(a, unix(a.CertificateExpires))
		drained(a, truth(strings.HasPrefix(a.Status, "drain")))
		runs(a, float64(len(a.Runs)))
		slots(a, float64(a.Slots))
		if p := a.Process; p != nil && online {
			cpu(a, p.CPUSeconds)
			resident(a, float64(p.Resident))
			heap(a, float64(p.Heap))
			limit(a, float64(p.Budget))
			goroutines(a, float64(p.Goroutines))
			descriptors(a, float64(p.Descriptors))
			started(a, float64(p.Started))
		}
	}
}
