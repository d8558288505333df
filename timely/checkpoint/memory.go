package checkpoint

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"sync"
)

// Memory returns an empty store that lasts as long as the process. It suits tests.
func Memory() Store { return &memory{objects: map[string][]byte{}} }

type memory struct {
	mu      sync.RWMutex
	objects map[string][]byte
}

func (m *memory) Create(ctx context.Context, name string, data ...[]byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	joined := bytes.Join(data, nil)
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, taken := m.objects[name]; taken {
		return &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
	}
	m.objects[name] = joined
	return nil
}

func (m *memory) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.RLock()
	data, ok := m.objects[name]
	m.mu.RUnlock()
	if !ok {
		return &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	if copy(p, data[min(offset, int64(len(data))):]) < len(p) {
		return &fs.PathError{Op: "read", Path: name, Err: io.EOF}
	}
	return nil
}

func (m *memory) List(ctx context.Context) (map[string]int64, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	sizes := make(map[string]int64, len(m.objects))
	for name, data := range m.objects {
		sizes[name] = int64(len(data))
	}
	return sizes, ctx.Err()
}

func (m *memory) Delete(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, name)
	return nil
}
