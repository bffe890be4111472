package turn

import "sync"

// Rounds lets callers share work that costs the same for many as for one, such as a sync to disk. The zero value is ready.
type Rounds[K comparable, T any] struct {
	turns Turns[K]
	mu    sync.Mutex
	next  map[K]*round[T]
}

type round[T any] struct {
	items []T
	done  chan struct{}
	err   error
}

// Join returns the outcome of a call of work that began after Join did. That is one caller's work, with the items of
// all who came while the key's previous round was under way.
func (r *Rounds[K, T]) Join(key K, item T, work func([]T) error) error {
	r.mu.Lock()
	next, joined := r.next[key]
	if !joined {
		if r.next == nil {
			r.next = map[K]*round[T]{}
		}
		next = &round[T]{done: make(chan struct{})}
		r.next[key] = next
	}
	next.items = append(next.items, item)
	r.mu.Unlock()
	if joined {
		<-next.done
		return next.err
	}
	defer r.turns.Take(key)()
	r.mu.Lock()
	delete(r.next, key)
	r.mu.Unlock()
	next.err = work(next.items)
	close(next.done)
	return next.err
}
