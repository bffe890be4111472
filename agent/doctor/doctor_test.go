package doctor

import (
	"testing"
	"time"

	"outflow/protocol/api"
)

func TestSkewIsMeasuredAndNamed(t *testing.T) {
	for ahead, want := range map[time.Duration]api.Check{
		time.Second:      {Verdict: api.Pass, Detail: "1s ahead of the relay's"},
		-7 * time.Minute: {Verdict: api.Warn, Detail: "7m0s behind the relay's"},
	} {
		if got := judgeSkew(ahead); got.Verdict != want.Verdict || got.Detail != want.Detail || (got.Fix == "") != (got.Verdict == api.Pass) {
			t.Error(got)
		}
	}
}
