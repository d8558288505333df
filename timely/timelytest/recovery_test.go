package timelytest_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/timelytest"
)

// verdict keeps the failure of a check that is meant to fail.
type verdict struct {
	testing.TB
	failure string
}

func (v *verdict) Fatalf(format string, args ...any) {
	v.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestAFalseClaimOfNoStateIsFound(t *testing.T) {
	v, done := &verdict{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		timelytest.CheckRecovery(v, timelytest.Schedule{}, func(in timely.Stream[int]) timely.Stream[int] {
			return timely.Unary(in, "total", exchange.Gather[int](), func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
				v.Stateless()
				total := 0
				return func(_ timely.Time, batch []int) error {
					total += batch[0]
					out.Send(total)
					return nil
				}
			})
		}, []int{1}, []int{2})
	}()
	if <-done; !strings.Contains(v.failure, "starting at epoch 1 [2]") {
		t.Errorf("got the verdict %q", v.failure)
	}
}
