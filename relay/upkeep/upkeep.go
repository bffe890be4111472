// Package upkeep looks after tables between their commits: in the background, and on a user's word.
// Commits and upkeep take turns at a table, so that neither wastes the other's work or deletes what it reads.
package upkeep

import (
	"context"
	"log/slog"
	"sync"

	"outflow/connectors/sink"
	"outflow/internal/budget"
	"outflow/relay/destination"
)

// Turn runs use while nothing else changes the table at a place.
type Turn func(ctx context.Context, place string, use func(context.Context) error) error

// Keeper is safe for concurrent use.
type Keeper struct {
	log    *slog.Logger
	memory *budget.Budget
	turn   Turn

	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup
	mu      sync.Mutex
	// due has an entry for each place that is being worked on, which is nil unless more is to do there.
	due map[string]*chore
}

type chore struct {
	table    sink.Maintainer
	workshop sink.Workshop
	compact  bool
}

// New returns a keeper whose merges and compactions reserve from memory.
func New(memory *budget.Budget, turn Turn, log *slog.Logger) *Keeper {
	life, end := context.WithCancel(context.Background())
	return &Keeper{log: log, turn: turn, memory: memory, life: life, end: end, due: map[string]*chore{}}
}

// Close stops the work in the background.
func (k *Keeper) Close() {
	k.mu.Lock()
	k.end()
	k.mu.Unlock()
	k.working.Wait()
}

// Workshop returns what a sink needs to encode a table's files.
func (k *Keeper) Workshop(table destination.Table, codec string) sink.Workshop {
	return sink.Workshop{Classic: table.Classic, Codec: codec, Memory: k.memory}
}

// Tidy has a table's upkeep done soon. With compact, that may join its small files.
func (k *Keeper) Tidy(place string, table sink.Maintainer, workshop sink.Workshop, compact bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.life.Err() != nil {
		return
	}
	// Each table has a worker of its own, so that none waits for another's long merge or slow store.
	if _, working := k.due[place]; !working {
		k.working.Go(func() { k.work(place) })
	}
	k.due[place] = &chore{table, workshop, compact}
}

func (k *Keeper) next(place string) *chore {
	k.mu.Lock()
	defer k.mu.Unlock()
	c := k.due[place]
	if k.due[place] = nil; c == nil || k.life.Err() != nil {
		delete(k.due, place)
		return nil
	}
	return c
}

func (k *Keeper) work(place string) {
	for c := k.next(place); c != nil; c = k.next(place) {
		var more bool
		err := k.turn(k.life, place, func(ctx context.Context) (err error) {
			more, err = c.table.Tidy(ctx, c.workshop, c.compact)
			return err
		})
		switch {
		case err != nil && k.life.Err() == nil:
			k.log.Warn("upkeep failed, and is tried again after the next commit", "table", place, "error", err)
		case more:
			k.Tidy(place, c.table, c.workshop, c.compact)
		}
	}
}
