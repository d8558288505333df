package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"

	"github.com/gyre/gyre/timely"
)

// errDry says that a reader has nothing now, and will wake its vertex.
var errDry = errors.New("nothing to read yet")

// A queue carries values from a goroutine that may block to a vertex that may not.
type queue[T any] struct {
	wake func()
	most int

	mu     sync.Mutex
	room   sync.Cond
	values []T
	taken  int
	err    error // follows the values
}

func newQueue[T any](most int, wake func()) *queue[T] {
	q := &queue[T]{wake: wake, most: most}
	q.room.L = &q.mu
	return q
}

// put waits for room, and reports false if the queue has been closed.
func (q *queue[T]) put(values ...T) bool {
	q.mu.Lock()
	for len(q.values) >= q.most && q.err == nil {
		q.room.Wait()
	}
	open, first := q.err == nil, len(q.values) == 0
	q.values = append(q.values, values...)
	q.mu.Unlock()
	if first {
		q.wake()
	}
	return open
}

// close ends the queue from either side.
func (q *queue[T]) close(err error) {
	q.mu.Lock()
	if q.err == nil {
		q.err = err
	}
	q.mu.Unlock()
	q.room.Signal()
	q.wake()
}

// Read takes values. Only after errDry will more of them wake the vertex.
func (q *queue[T]) Read(into []T) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := copy(into, q.values[q.taken:])
	if q.taken += n; q.taken == len(q.values) {
		clear(q.values)
		q.values, q.taken = q.values[:0], 0
		q.room.Signal()
	}
	switch {
	case n > 0:
		return n, nil
	case q.err != nil:
		return 0, q.err
	}
	return 0, errDry
}

// fill runs produce on a new goroutine, and then closes the queue with its error,
// its panic or io.EOF. The end of ctx closes the queue too.
func (q *queue[T]) fill(ctx context.Context, produce func(context.Context) error) {
	stop := context.AfterFunc(ctx, func() { q.close(ctx.Err()) })
	go func() {
		err := errors.New("the input's goroutine exited")
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
			}
			stop()
			q.close(cmp.Or(err, io.EOF))
		}()
		err = produce(ctx)
	}()
}

// unblocked returns a reader of a pipe that gives errDry rather than wait.
func unblocked(v *timely.Vertex, pipe io.Reader) io.Reader {
	q := newQueue[byte](blockBytes, v.Wake)
	q.fill(v.Context(), func(context.Context) error {
		for buffer := make([]byte, 64<<10); ; {
			if n, err := pipe.Read(buffer); !q.put(buffer[:n]...) || err != nil {
				return err
			}
		}
	})
	return q
}
