package docs_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"outflow/test/testenv"
)

// A scrape shows only the metrics that have a series, so they are taken from the source: a name, a sentence, and labels.
var (
	declaredMetric = regexp.MustCompile(`(\bof\(|\(|Name: )"(\w+)", (?:Help: )?"([^"]+\.)"((?:, "\w+")*|, ConstLabels: .*?"\w+"|, Buckets: .*\n.*?"\w+")[):}]`)
	quotedWord     = regexp.MustCompile(`"(\w+)"`)
	scrapedSeries  = regexp.MustCompile(`(?m)^(outflow_\w+?)(?:_bucket|_sum|_count)?(?:\{(.*)\})? `)
	scrapedLabel   = regexp.MustCompile(`(\w+)="`)
)

type metric struct {
	help   string
	labels []string
}

func declaredMetrics(t *testing.T) map[string]metric {
	files, err := filepath.Glob(filepath.Join(testenv.Root(), "relay", "metrics", "*.go"))
	must(t, err)
	all := map[string]metric{}
	for _, file := range files {
		source, err := os.ReadFile(file)
		must(t, err)
		for _, match := range declaredMetric.FindAllStringSubmatch(string(source), -1) {
			name, m := strings.TrimPrefix(match[2], "outflow_"), metric{help: match[3]}
			for _, label := range quotedWord.FindAllStringSubmatch(match[4], -1) {
				m.labels = append(m.labels, label[1])
			}
			if match[1] == "of(" {
				name, m.labels = "agent_"+name, []string{"agent", "node"}
			}
			all["outflow_"+name] = m
		}
	}
	return all
}

func metricsPage(t *testing.T) string {
	page := "# Metrics\n\n[Monitoring](../monitoring.md#prometheus) says how to scrape them. Names that end in `_total` are counters, " +
		"`outflow_run_duration_seconds` is a histogram, and the others are gauges. Those that begin `outflow_agent_` are of one machine.\n" + table("metric", "labels", "meaning")
	all := declaredMetrics(t)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		page += row(code(name), code(all[name].labels...), plain(all[name].help))
	}
	return page
}

// checkScrape holds what was taken from the source against what a relay serves.
func checkScrape(t *testing.T, scrape string) {
	declared, series := declaredMetrics(t), scrapedSeries.FindAllStringSubmatch(scrape, -1)
	if len(series) < len(declared) {
		t.Errorf("the scrape is short:\n%s", scrape)
	}
	for _, s := range series {
		var labels []string
		for _, label := range scrapedLabel.FindAllStringSubmatch(s[2], -1) {
			if label[1] != "le" {
				labels = append(labels, label[1])
			}
		}
		if m, listed := declared[s[1]]; !listed || !slices.Equal(labels, slices.Sorted(slices.Values(m.labels))) {
			t.Errorf("the reference does not have %s", s[0])
		}
	}
}
