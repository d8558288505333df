//go:build unix

package timely_test

import (
	"syscall"
	"testing"
)

func TestFrozenPeerFailsTheOpenEpoch(t *testing.T) { losePeer(t, syscall.SIGSTOP) }
