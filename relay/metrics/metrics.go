// Package metrics tells Prometheus of a relay and, through it, of its agents. Counters are of what this relay has done,
// and add up over several. Gauges are read from the state at each scrape, and are the same on all.
// No label holds a run or a table.
package metrics

import (
	"net/http"
	"regexp"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"outflow/internal/version"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/state"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	runs                  *prometheus.CounterVec
	seconds               *prometheus.HistogramVec
	rows, rejected, bytes *prometheus.CounterVec
	handler               func() http.Handler
}

// New starts every counter at zero, so that its first rise shows.
func New(store *state.Store, destinations []string) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "outflow_" + name, Help: help}, labels)
	}
	m := &Metrics{
		runs:     counter("runs_ended_total", "Runs that have ended, without those that pipelines' steps started.", "kind", "status"),
		rows:     counter("committed_rows_total", "Rows that commits have written.", "destination"),
		rejected: counter("rejected_rows_total", "Rows that commits have set aside as unfit.", "destination"),
		bytes:    counter("committed_bytes_total", "Bytes that agents sent for what was committed.", "destination"),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "outflow_run_duration_seconds", Help: "Time from a run's creation to its end.", Buckets: []float64{1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600},
		}, []string{"kind"}),
	}
	for _, kind := range []string{spec.KindCopy, spec.KindPipeline} {
		m.seconds.WithLabelValues(kind)
		for _, status := range []api.Status{api.Succeeded, api.Failed, api.Cancelled} {
			m.runs.WithLabelValues(kind, string(status))
		}
	}
	for _, destination := range destinations {
		m.Committed(destination, api.Usage{})
	}
	m.handler = sync.OnceValue(func() http.Handler { // a relay that nobody scrapes does without the collectors' memory
		registry := prometheus.NewRegistry()
		registry.MustRegister(m.runs, m.seconds, m.rows, m.rejected, m.bytes, stateCollector{store},
			collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
			collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)})),
			prometheus.NewGaugeFunc(prometheus.GaugeOpts{
				Name: "outflow_build_info", Help: "The relay's version.", ConstLabels: prometheus.Labels{"version": version.Version},
			}, func() float64 { return 1 }))
		return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	})
	return m
}

// Ended counts a run.
func (m *Metrics) Ended(run api.Run) {
	if run.Parent == "" {
		m.runs.WithLabelValues(run.Kind, string(run.Status)).Inc()
		m.seconds.WithLabelValues(run.Kind).Observe(run.EndedAt.Sub(run.CreatedAt).Seconds())
	}
}

// Committed counts what a commit has added. The figures are an agent's, and a counter must not fall.
func (m *Metrics) Committed(destination string, added api.Usage) {
	m.rows.WithLabelValues(destination).Add(float64(max(added.RowsWritten, 0)))
	m.rejected.WithLabelValues(destination).Add(float64(max(added.RowsRejected, 0)))
	m.bytes.WithLabelValues(destination).Add(float64(max(added.BytesSent, 0)))
}

func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.handler().ServeHTTP(w, r) }
