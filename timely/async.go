package timely

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/ring"
	"github.com/gyre/gyre/scope"
)

// Async is [Map] for a slow function, such as a call to a database or a service. Up
// to limit calls run at once in each process, on goroutines of their own, while the
// workers get on with other stages. Further records wait, and slow their senders.
//
// A result has its record's time, which is not complete until all its calls have
// returned. Results come in no fixed order. An error or panic ends the computation,
// so time-outs and retries belong in call. It must return soon after ctx is
// cancelled, and may be repeated for a record after a restore.
func Async[T, U any](in Stream[T], limit int, call func(ctx context.Context, record T) (U, error)) Stream[U] {
	if limit < 1 {
		in.Scope().Refuse(fmt.Errorf("async has a limit of %d calls: it must be at least 1", limit))
	}
	slots := make(chan struct{}, max(limit, 1))
	return keepingTime(Unary(in, "async", exchange.Pipeline[T](), func(v *Vertex, out *Output[U]) Recv[T] {
		v.Stateless()
		ctx, cancel := context.WithCancel(v.Context())
		a := &async[T, U]{vertex: v, out: out, call: call, ctx: ctx, slots: slots, open: map[Time]*calls{}}
		v.OnWake(a.collect)
		v.OnClose(func() {
			cancel()
			a.goroutines.Wait()
		})
		return a.receive
	}))
}

type async[T, U any] struct {
	vertex     *Vertex
	out        *Output[U]
	call       func(context.Context, T) (U, error)
	ctx        context.Context
	slots      chan struct{} // one for each call under way in the process
	open       map[Time]*calls
	unanswered int
	goroutines sync.WaitGroup

	mu       sync.Mutex
	waiting  ring.Ring[Pair[*calls, T]]
	answered []Pair[*calls, U]
	running  int
	err      error
}

// calls is what a time is waiting for.
type calls struct {
	hold       scope.Hold
	unanswered int
}

func (a *async[T, U]) receive(t Time, batch []T) error {
	c := a.open[t]
	if c == nil {
		c = &calls{hold: a.vertex.Hold(t)}
		a.open[t] = c
	}
	c.unanswered += len(batch)
	if a.unanswered += len(batch); a.full() {
		a.vertex.Pause()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, record := range batch {
		a.waiting.Push(Pair[*calls, T]{c, record})
		if a.running < cap(a.slots) {
			a.running++
			a.goroutines.Go(a.serve)
		}
	}
	return nil
}

// full reports whether each goroutine has its next record at hand.
func (a *async[T, U]) full() bool { return a.unanswered/2 >= cap(a.slots) }

// serve makes calls until no record waits.
func (a *async[T, U]) serve() {
	for {
		a.mu.Lock()
		if a.waiting.Len() == 0 || a.err != nil || a.ctx.Err() != nil {
			a.running--
			a.mu.Unlock()
			return
		}
		next := a.waiting.Pop()
		a.mu.Unlock()
		select {
		case a.slots <- struct{}{}:
			a.answer(next.Key, next.Value)
		case <-a.ctx.Done():
		}
	}
}

var errCallExited = errors.New("the call ran runtime.Goexit")

func (a *async[T, U]) answer(c *calls, record T) {
	var result U
	err := errCallExited
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
		<-a.slots
		a.mu.Lock()
		if err == nil {
			a.answered = append(a.answered, Pair[*calls, U]{c, result})
		} else if a.err == nil {
			a.err = err
		}
		a.mu.Unlock()
		a.vertex.Wake()
	}()
	result, err = a.call(a.ctx, record)
}

// collect sends the results that have come, on the worker.
func (a *async[T, U]) collect() error {
	a.mu.Lock()
	answered, err := a.answered, a.err
	a.answered = nil
	a.mu.Unlock()
	if err != nil && a.ctx.Err() == nil { // a cancelled call is not the cause
		return err
	}
	var using *calls
	for _, answer := range answered {
		c := answer.Key
		if c != using {
			using = c
			c.hold.Use()
		}
		a.out.Send(answer.Value)
		if c.unanswered--; c.unanswered == 0 {
			delete(a.open, c.hold.Time())
			c.hold.Release()
		}
	}
	if a.unanswered -= len(answered); !a.full() {
		a.vertex.Resume()
	}
	return nil
}
