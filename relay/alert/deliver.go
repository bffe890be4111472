package alert

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"outflow/internal/backoff"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/state"
	"outflow/relay/step/endpoint"
)

const (
	// No other relay tries an alert until hold has passed, which is well after the call has ended.
	callTimeout, hold = 15 * time.Second, 30 * time.Second
	// lastWords is how long a relay that stops waits for a call, whose alert would otherwise be sent twice.
	lastWords            = 5 * time.Second
	firstPause, topPause = 500 * time.Millisecond, 5 * time.Minute
	// refusals is how often a webhook may call an alert malformed, before it is dropped so that later ones get through.
	refusals = 3
)

func (a *Alerts) deliver(ctx context.Context, webhook string) {
	sending, stop := endpoint.Lingering(ctx, lastWords)
	defer stop()
	for ctx.Err() == nil {
		if delivery, err := a.store.TakeAlert(ctx, webhook, hold, time.Hour); err != nil {
			_ = backoff.Sleep(ctx, time.Second) // review reports a state that is away
		} else if delivery != nil {
			a.try(sending, webhook, delivery)
		}
	}
}

func (a *Alerts) try(ctx context.Context, webhook string, d *state.Delivery) {
	log := a.log.With("webhook", webhook, "alert", d.ID, "kind", d.Kind, "status", d.Status)
	if d.Run != "" {
		log = log.With("run", d.Run)
	}
	reply, err := a.send(ctx, webhook, d.Alert)
	record := func() error { return a.store.DropAlert(ctx, d) }
	switch {
	case err == nil:
		log.Info("alert sent")
	case reply.Malformed() && d.Try >= refusals || a.store.Now().Sub(d.At) > state.AlertPatience:
		log.Error("alert given up", "tries", d.Try, "error", err)
	default:
		pause := min(max(firstPause<<min(d.Try-1, 16), reply.RetryAfter), topPause)
		log.Warn("alert will be sent again", "after", pause.String(), "error", err)
		record = func() error { return a.store.DelayAlert(ctx, d, pause) }
	}
	for record() != nil {
		if backoff.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

func (a *Alerts) send(ctx context.Context, webhook string, alert api.Alert) (endpoint.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return a.webhooks[webhook].Do(ctx, endpoint.Call{Request: spec.Request{Body: alert}, Headers: map[string]string{"Idempotency-Key": alert.ID}})
}

// Test sends each webhook a message at once, and says how it answered.
func (a *Alerts) Test(ctx context.Context) (checks []api.Check, err error) {
	if len(a.webhooks) == 0 {
		return nil, fault.New(fault.Invalid, "relay.yaml names no webhook").Fix("List one of its `endpoints` under `alerts.webhooks`, and restart the relay.")
	}
	alert := api.Alert{ID: strings.ToLower(rand.Text()), Kind: api.AlertTest, Status: api.Firing, At: a.store.Now().UTC(), Text: "This is a test of Outflow's alerts."}
	for _, name := range slices.Sorted(maps.Keys(a.webhooks)) {
		check := api.Check{Name: name, Verdict: api.Pass, Detail: "it took the alert"}
		if _, err := a.send(ctx, name, alert); err != nil {
			check.Verdict, check.Detail = api.Fail, err.Error()
		}
		checks = append(checks, check)
	}
	return checks, nil
}
