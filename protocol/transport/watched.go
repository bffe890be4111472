package transport

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"outflow/internal/backoff"
)

// bulk is the least write that shows the network to be taking data. Smaller ones, such as
// heartbeats, would fit the kernel's buffer for hours.
const bulk = 4 << 10

// watched is a connection that closes itself when it stalls, or when a better transport works again.
type watched struct {
	secured
	moved atomic.Bool
	// asked says that something has been written since the last read.
	asked atomic.Bool
	stop  context.CancelFunc
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.secured.Read(p)
	if n > 0 {
		w.moved.Store(true)
		w.asked.Store(false)
	}
	return n, err
}

func (w *watched) Write(p []byte) (int, error) {
	w.asked.Store(true)
	n, err := w.secured.Write(p)
	if n >= bulk {
		w.moved.Store(true)
	}
	return n, err
}

func (w *watched) Close() error {
	w.stop()
	// A goodbye must not wait for a stalled link.
	_ = w.SetWriteDeadline(time.Now())
	return w.secured.Close()
}

func (d *Dialer) watch(conn secured, taken way) *watched {
	ctx, stop := context.WithCancel(context.Background())
	w := &watched{secured: conn, stop: stop}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open == nil {
		d.open = map[*watched]bool{}
	}
	d.current, d.open[w] = taken.kind, true
	d.prefer(taken.address)
	context.AfterFunc(ctx, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.open, w)
	})
	go d.leaveIfStalled(ctx, w, taken)
	go d.leaveForBetter(ctx, w, taken)
	return w
}

func (d *Dialer) leaveIfStalled(ctx context.Context, w *watched, taken way) {
	const looks = 10
	ticker := time.NewTicker(cmp.Or(d.Patience, defaultPatience) / looks)
	defer ticker.Stop()
	for still := 0; still < looks; still++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if w.moved.Swap(false) {
			still = -1
		} else if still == looks/5 && w.asked.Load() {
			go d.leaveForAnother(ctx, taken)
		}
	}
	d.mu.Lock()
	if d.stalled == nil {
		d.stalled = map[Kind]time.Time{}
	}
	d.stalled[taken.kind] = time.Now()
	d.mu.Unlock()
	_ = w.Close()
}

func (d *Dialer) leaveForBetter(ctx context.Context, w *watched, taken way) {
	for backoff.Sleep(ctx, cmp.Or(d.Recheck, defaultRecheck)) == nil {
		kinds, _ := d.candidates(d.Route(), taken.address)
		if slices.ContainsFunc(kinds[:max(slices.Index(kinds, taken.kind), 0)], func(better Kind) bool { return d.Probe(ctx, better) == nil }) {
			_ = w.Close()
			return
		}
	}
}
