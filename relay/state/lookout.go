package state

import (
	"context"
	"sync"
	"time"
)

// lookoutInterval bounds how late a waiting node learns what no signal announces, such as that a lease has expired.
const lookoutInterval = 500 * time.Millisecond

// lookout asks the state, once for all the nodes that wait, which agents have work. An idle agent so costs no query.
type lookout struct {
	signals signals
	mu      sync.Mutex
	waiting int
	stop    context.CancelFunc
}

func (l *lookout) join(s *Store, agent string) (nudges <-chan struct{}, leave func()) {
	nudges, stop := l.signals.listen(agent)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting++; l.waiting == 1 {
		var ctx context.Context
		ctx, l.stop = context.WithCancel(context.Background())
		go l.watch(ctx, s)
	}
	return nudges, func() {
		stop()
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.waiting--; l.waiting == 0 {
			l.stop()
		}
	}
}

func (l *lookout) watch(ctx context.Context, s *Store) {
	ticker := time.NewTicker(lookoutInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		var agents []string
		_ = s.look(ctx, func(t *tx) { // the next tick tries again
			agents = t.strings(`SELECT agent FROM tasks WHERE status = 'queued' AND behind = ''
				UNION SELECT agent FROM tasks WHERE status = 'leased' AND expires_at < $1`, t.now)
		})
		l.signals.send(agents)
	}
}
