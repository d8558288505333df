package launch

import (
	"errors"
	"fmt"
	"testing"

	"github.com/gyre/gyre/exchange"
)

func TestADeathIsExplainedWhicheverProcessNoticesFirst(t *testing.T) {
	lost := func(how string) error {
		return &exchange.PeerError{Process: 2, Err: fmt.Errorf("%w: %s", exchange.ErrPeerLost, how)}
	}
	own, sibling, death := lost("connection closed"), lost("connection reset"), lost("signal: killed")
	for _, first := range []error{own, sibling, death} {
		if got := rootCause(t.Context(), own, first, []error{nil, sibling, death}); !errors.Is(got, death) {
			t.Errorf("after %q came first, it gave %q", first, got)
		}
	}
}
