package checkpoint_test

import (
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/storetest"
	"github.com/gyre/gyre/timely/checkpoint"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMemory(t *testing.T) {
	storetest.Contract(t, func(*testing.T) snapshot.Store { return checkpoint.Memory() })
}

func TestDir(t *testing.T) {
	storetest.Contract(t, func(t *testing.T) snapshot.Store { return checkpoint.Dir(filepath.Join(t.TempDir(), "not", "yet")) })
}
