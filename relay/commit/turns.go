package commit

import "sync"

type tableKey struct {
	run string
	id  int
}

// turns lets one caller at a time work on each table.
type turns struct {
	mu   sync.Mutex
	busy map[tableKey]chan struct{}
}

// take waits for the table, and returns the function that frees it.
func (t *turns) take(key tableKey) (free func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for done := t.busy[key]; done != nil; done = t.busy[key] {
		t.mu.Unlock()
		<-done
		t.mu.Lock()
	}
	if t.busy == nil {
		t.busy = map[tableKey]chan struct{}{}
	}
	done := make(chan struct{})
	t.busy[key] = done
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.busy, key)
		close(done)
	}
}
