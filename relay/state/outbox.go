package state

import (
	"context"
	"time"

	"outflow/protocol/api"
)

// mostAlertEvents bounds what waits for one webhook. The oldest go first.
const mostAlertEvents = 10_000

func webhookTopic(name string) string { return "webhook " + name }

func (t *tx) queueAlert(webhook string, alert api.Alert) {
	var last int64
	t.one("SELECT coalesce(max(number), 0) FROM alert_events WHERE webhook = $1", []any{webhook}, &last)
	t.exec("INSERT INTO alert_events (webhook, number, id, created_at, body) VALUES ($1, $2, $3, $4, $5)", webhook, last+1, alert.ID, t.now, t.encode(alert))
	t.exec("DELETE FROM alert_events WHERE webhook = $1 AND number <= $2", webhook, last+1-mostAlertEvents)
	t.topics = append(t.topics, webhookTopic(webhook))
}

// Delivery is one relay's try at sending an alert.
type Delivery struct {
	api.Alert
	// Try counts from 1.
	Try     int
	webhook string
	number  int64
}

// TakeAlert waits up to patience for a webhook's oldest alert to be due, and keeps it from other relays for hold.
// Later ones wait behind it, so that they arrive in order. It returns nil if there is none.
func (s *Store) TakeAlert(ctx context.Context, webhook string, hold, patience time.Duration) (taken *Delivery, err error) {
	oldest := func(t *tx) {
		var due int64
		var body string
		d := &Delivery{webhook: webhook}
		if taken = nil; t.one("SELECT number, tries + 1, due_at, body FROM alert_events WHERE webhook = $1 ORDER BY number LIMIT 1", []any{webhook}, &d.number, &d.Try, &due, &body) && due <= t.now {
			t.decode(body, &d.Alert)
			taken = d
		}
	}
	err = s.signals.await(ctx, webhookTopic(webhook), patience, func() (bool, error) {
		if err := s.look(ctx, oldest); taken == nil || err != nil {
			return false, err
		}
		err := s.change(ctx, func(t *tx) {
			if oldest(t); taken != nil {
				t.exec("UPDATE alert_events SET tries = $1, due_at = $2 WHERE webhook = $3 AND number = $4", taken.Try, t.now+hold.Microseconds(), webhook, taken.number)
			}
		})
		return taken != nil, err
	})
	if err != nil {
		return nil, err
	}
	return taken, nil
}

// DropAlert forgets an alert that has been delivered or given up.
func (s *Store) DropAlert(ctx context.Context, d *Delivery) error {
	return s.change(ctx, func(t *tx) {
		t.exec("DELETE FROM alert_events WHERE webhook = $1 AND number = $2 AND id = $3", d.webhook, d.number, d.ID)
	})
}

// DelayAlert has an alert tried again after a pause, unless another relay has taken it since.
func (s *Store) DelayAlert(ctx context.Context, d *Delivery, pause time.Duration) error {
	return s.change(ctx, func(t *tx) {
		t.exec("UPDATE alert_events SET due_at = $1 WHERE webhook = $2 AND number = $3 AND id = $4 AND tries = $5", t.now+pause.Microseconds(), d.webhook, d.number, d.ID, d.Try)
	})
}
