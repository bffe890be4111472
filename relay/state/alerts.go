package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"outflow/internal/bytesize"
	"outflow/protocol/api"
)

// mostAlertTables is how many tables one alert names.
const mostAlertTables = 100

// Alerting says what is worth an alert, and who is told.
type Alerting struct {
	// Webhooks has the kinds that each endpoint is sent.
	Webhooks    map[string][]api.AlertKind
	AgentLost   time.Duration
	RetainedLog int64
}

func (a Alerting) wants(kind api.AlertKind) bool {
	for _, kinds := range a.Webhooks {
		if slices.Contains(kinds, kind) {
			return true
		}
	}
	return false
}

// alertOfRun announces each failure, and the first success after one. What a step's failure means is for its pipeline to say.
func (t *tx) alertOfRun(run api.Run, compares bool) {
	if run.Parent != "" && run.Status != api.Succeeded || run.Status == api.Cancelled || !t.store.Alerting.wants(api.RunFailed) {
		return
	}
	agent, _, _ := strings.Cut(run.From, "/")
	alert := api.Alert{Kind: api.RunFailed, Job: run.Name, Run: run.ID, Agent: agent}
	what := cmp.Or(run.Name, "the copy from "+run.From+" to "+run.To)
	if compares {
		what = "the comparison of " + what
	}
	if run.Status == api.Succeeded {
		var since int64
		if t.one("DELETE FROM alerts WHERE kind = $1 AND subject = $2 RETURNING since", []any{string(api.RunFailed), what}, &since) {
			alert.Since, alert.Text = moment(since), fmt.Sprintf("Run %s of %s succeeded.", run.ID, what)
			t.tell(alert, api.Resolved)
		}
		return
	}
	for _, table := range run.Tables {
		if table.Status == api.Failed {
			addTable(&alert, table.Name)
		}
	}
	alert.Text = fmt.Sprintf("Run %s of %s failed. See `outflow runs show %[1]s`.", run.ID, what)
	t.raise(what, alert)
	t.tell(alert, api.Firing)
}

func addTable(alert *api.Alert, name string) {
	if alert.TableCount++; alert.TableCount <= mostAlertTables {
		alert.Tables = append(alert.Tables, name)
	}
}

func (t *tx) raise(subject string, alert api.Alert) {
	t.exec("INSERT INTO alerts (kind, subject, since, body) VALUES ($1, $2, $3, $4) ON CONFLICT (kind, subject) DO NOTHING",
		string(alert.Kind), subject, t.now, t.encode(alert))
}

// conditions are alerts of one kind, by what each is about.
type conditions map[string]api.Alert

func (t *tx) firing(kind api.AlertKind) conditions {
	firing := conditions{}
	var subject, body string
	var since int64
	t.each("SELECT subject, since, body FROM alerts WHERE kind = $1", []any{string(kind)}, []any{&subject, &since, &body}, func() {
		var alert api.Alert
		t.decode(body, &alert)
		alert.Since = moment(since)
		firing[subject] = alert
	})
	return firing
}

// ReviewAlerts announces the agents, tables and logs that have gone wrong, or are well again. Any relay may call it at any time.
// Listening is how long this relay has been able to hear agents, since a silence of its own is not theirs.
func (s *Store) ReviewAlerts(ctx context.Context, listening time.Duration) error {
	for kind, find := range map[api.AlertKind]func(*tx, conditions) conditions{
		api.AgentLost:   func(t *tx, firing conditions) conditions { return t.lostAgents(firing, listening) },
		api.TableStale:  (*tx).staleConditions,
		api.LogRetained: (*tx).longLogs,
	} {
		if !s.Alerting.wants(kind) {
			continue
		}
		var begun, over conditions
		compare := func(t *tx) {
			over = t.firing(kind)
			begun = find(t, over)
			for subject := range begun {
				if _, known := over[subject]; known {
					delete(begun, subject)
					delete(over, subject)
				}
			}
		}
		err := s.look(ctx, compare)
		if err == nil && len(begun)+len(over) > 0 {
			err = s.change(ctx, func(t *tx) {
				compare(t)
				t.changeAlerts(over, api.Resolved)
				t.changeAlerts(begun, api.Firing)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// changeAlerts makes one event of each condition, but one of all the tables of a job.
func (t *tx) changeAlerts(changed conditions, status string) {
	var events []*api.Alert
	byJob := map[string]*api.Alert{}
	for _, subject := range slices.Sorted(maps.Keys(changed)) {
		alert := changed[subject]
		if status == api.Firing {
			t.raise(subject, alert)
		} else {
			t.exec("DELETE FROM alerts WHERE kind = $1 AND subject = $2", string(alert.Kind), subject)
		}
		if alert.Kind != api.TableStale || byJob[alert.Job] == nil {
			events, byJob[alert.Job] = append(events, &alert), &alert
		}
		if alert.Kind == api.TableStale {
			addTable(byJob[alert.Job], subject)
		}
	}
	for _, alert := range events {
		if alert.Text = describe(*alert, status == api.Firing); status == api.Resolved {
			alert.Bytes = 0
		}
		t.tell(*alert, status)
	}
}

func describe(a api.Alert, firing bool) string {
	switch {
	case a.Kind == api.AgentLost && firing:
		return fmt.Sprintf("Agent %s is not connected. Its runs wait.", a.Agent)
	case a.Kind == api.AgentLost:
		return fmt.Sprintf("Agent %s is no longer missing.", a.Agent)
	case a.Kind == api.LogRetained && firing:
		return fmt.Sprintf("%s keeps %s of log for the feed %s. Run its job, or remove it with `outflow capture remove`.", a.From, bytesize.Format(a.Bytes), a.Feed)
	case a.Kind == api.LogRetained:
		return fmt.Sprintf("%s no longer keeps too much log for the feed %s.", a.From, a.Feed)
	}
	tables := a.Tables[0] + " is"
	if a.TableCount > 1 {
		tables = fmt.Sprintf("%s and %d more are", a.Tables[0], a.TableCount-1)
	}
	if firing {
		return fmt.Sprintf("%s stale. See `outflow runs list --job %s`.", tables, a.Job)
	}
	return tables + " no longer stale."
}

// lostAgents finds those of which no machine has been heard.
func (t *tx) lostAgents(firing conditions, listening time.Duration) conditions {
	lost, patience := conditions{}, t.store.Alerting.AgentLost
	for _, agent := range t.strings("SELECT agent FROM nodes WHERE revoked_at = 0 AND agent <> $1 GROUP BY agent HAVING max(last_seen) < $2 AND min(enrolled_at) < $2",
		BuiltIn.Agent, t.now-patience.Microseconds()) {
		if _, known := firing[agent]; known || listening >= patience {
			lost[agent] = api.Alert{Kind: api.AgentLost, Agent: agent}
		}
	}
	return lost
}

func (t *tx) staleConditions(conditions) conditions {
	stale := conditions{}
	for _, table := range t.staleTables("") {
		stale[table.Table] = api.Alert{Kind: api.TableStale, Job: table.Job}
	}
	return stale
}

// longLogs keeps a feed among them until it is well below the limit, so that one which hovers there is told of once.
func (t *tx) longLogs(firing conditions) conditions {
	long, limit := conditions{}, t.store.Alerting.RetainedLog
	for _, log := range t.retainedLogs() {
		subject := log.From + " " + log.Feed
		if _, known := firing[subject]; log.Bytes >= limit || known && log.Bytes >= limit-limit/5 {
			long[subject] = api.Alert{Kind: api.LogRetained, From: log.From, Feed: log.Feed, Bytes: log.Bytes}
		}
	}
	return long
}

func (t *tx) tell(alert api.Alert, status string) {
	alert.ID, alert.Status, alert.At = strings.ToLower(rand.Text()), status, moment(t.now)
	for webhook, kinds := range t.store.Alerting.Webhooks {
		if slices.Contains(kinds, alert.Kind) {
			t.queueAlert(webhook, alert)
		}
	}
}
