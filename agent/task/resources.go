package task

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"outflow/agent/config"
	"outflow/connectors/storage/share"
	"outflow/internal/budget"
	"outflow/internal/memlimit"
	"outflow/protocol/wire"
)

// sizes is how one reader divides its share of the memory budget: a part in hand, a part on its way,
// a batch, and the copies that the largest row makes on its way through.
type sizes struct {
	share            int64
	part, batch, row int
	// file is the size at which a part is ended: at most part.
	file int
	wide bool
}

const (
	usualShare  = 56 << 20
	largestPart = 128 << 20
)

// divide returns one reader's sizes, and how many readers a copy may have. That leaves a share for
// other copies. A wide reader has all the memory, for the sake of large rows. So has one that must write files
// of a size, if it is not 0, that a share has no room for.
func divide(memory int64, wide bool, file int64) (one sizes, readers int) {
	total, cores := memory-memlimit.Overhead, max(runtime.GOMAXPROCS(0), 2)
	shares := max(4, min(int64(cores)+1, total/usualShare))
	one = sizes{share: total / shares}
	one.part, one.batch = int(min(one.share/4, largestPart)), int(min(one.share/16, 4<<20))
	readers = min(cores, int(shares)-1)
	if one.wide = wide || file > int64(one.part); one.wide {
		one.share, readers = total, 1
		one.part = max(one.part, int(min(file, total/4, wire.MaxPart/2)))
	}
	one.file = int(min(cmp.Or(file, largestPart), int64(one.part)))
	one.row = int(min(one.share/6, 512<<20))
	return one, readers
}

// besideParsers returns the sizes for a reader of files, whose read-ahead and list come out of the same share.
func (s sizes) besideParsers() sizes {
	s.part /= 4
	s.file = s.part
	return s
}

// resources is what all tasks share: the memory budget, and each connection's cap.
type resources struct {
	mu          sync.Mutex
	memory      *budget.Budget
	connections map[string]*budget.Budget
}

// budgets returns the two budgets, at the sizes that the settings now give them.
func (r *resources) budgets(settings *config.Config, connection *config.Connection, given *budget.Budget) (memory, connections *budget.Budget) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memory == nil {
		r.memory, r.connections = cmp.Or(given, budget.New(0)), map[string]*budget.Budget{}
	}
	if r.connections[connection.Name] == nil {
		r.connections[connection.Name] = budget.New(0)
	}
	r.memory.Resize(settings.Memory - memlimit.Overhead)
	r.connections[connection.Name].Resize(int64(connection.MaxConnections))
	return r.memory, r.connections[connection.Name]
}

// reserve waits for one reader's connections and memory, and adds as many more readers as are free now.
// Connections always come first, so whoever holds memory is never waiting.
func (s *session) reserve(ctx context.Context, wide bool, file int64, waiting func(what string)) (one sizes, readers int, release func(), err error) {
	one, most := divide(s.settings.Memory, wide, file)
	take := func(from *budget.Budget, amount int64, what string) error {
		if from.TryReserve(amount) {
			return nil
		}
		if s.share == nil {
			s.source.Close() // it may hold a connection that is not reserved
		}
		waiting(what + ", which other runs are using")
		defer waiting("")
		return from.Reserve(ctx, amount)
	}
	// A database has a connection for each reader, and one more. All readers of a share use the same few.
	first, each := int64(2), int64(1)
	if s.share != nil {
		first, each = int64(min(share.MostConnections, s.connection.MaxConnections)), 0
	}
	if err := take(s.connections, first, "connections to "+s.connection.Name); err != nil {
		return one, 0, nil, err
	}
	if err := take(s.memory, one.share, "the agent's memory"); err != nil {
		s.connections.Release(first)
		return one, 0, nil, err
	}
	more, releaseMore := s.reserveFree(most-1, each, one.share)
	return one, 1 + more, func() {
		releaseMore()
		s.memory.Release(one.share)
		s.connections.Release(first)
	}, nil
}

// reserveFree takes the connections and memory for as many readers as are free now, up to most.
func (s *session) reserveFree(most int, connections, memory int64) (readers int, release func()) {
	for ; readers < most && (connections == 0 || s.connections.TryReserve(connections)); readers++ {
		if !s.memory.TryReserve(memory) {
			s.connections.Release(connections)
			break
		}
	}
	return readers, func() {
		s.memory.Release(int64(readers) * memory)
		s.connections.Release(int64(readers) * connections)
	}
}
