package upkeep_test

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"

	"outflow/connectors/sink"
	"outflow/internal/budget"
	"outflow/internal/turn"
	"outflow/relay/upkeep"
)

// untidy needs some rounds of upkeep.
type untidy struct {
	sink.Maintainer
	rounds int
}

func (u *untidy) Tidy(context.Context, sink.Workshop, bool) (more bool, err error) {
	u.rounds--
	return u.rounds > 0, nil
}

func TestABusyTableHoldsUpOnlyItsOwnUpkeep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns turn.Turns[string]
		keeper := upkeep.New(budget.New(1<<20), func(ctx context.Context, place string, use func(context.Context) error) error {
			defer turns.Take(place)()
			return use(ctx)
		}, slog.New(slog.DiscardHandler))
		defer keeper.Close()
		busy, other := &untidy{rounds: 2}, &untidy{rounds: 3}
		free := turns.Take("busy")
		keeper.Tidy("busy", busy, sink.Workshop{}, true)
		synctest.Wait()
		keeper.Tidy("other", other, sink.Workshop{}, true)
		if synctest.Wait(); busy.rounds != 2 || other.rounds != 0 {
			t.Errorf("the busy table has %d rounds left, and the other %d", busy.rounds, other.rounds)
		}
		free()
		if synctest.Wait(); busy.rounds != 0 {
			t.Errorf("%d rounds are left", busy.rounds)
		}
	})
}
