package window

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// A Handler reacts to one key's events, with a state of S and results of U.
type Handler[K comparable, V, S, U any] struct {
	// OnEvent is called for each event.
	OnEvent func(c *Context[K, S, U], value V)
	// OnTimer is called once for each time given to [Context.SetTimer], after the
	// events of that time.
	OnTimer func(c *Context[K, S, U])
	// TTL, if set, makes a key's state and timers expire this long after its last event.
	TTL time.Duration
	// OnExpire, if set, has a last look at a state that was not cleared, when it
	// expires or the input ends.
	OnExpire func(c *Context[K, S, U])
}

// A Context is a [Handler]'s view of one key. It is valid until the call returns.
type Context[K comparable, S, U any] struct {
	Key K
	// Time is that of the event, timer or expiry.
	Time Instant

	memory *memory[S]
	vertex *timely.Vertex
	out    *timely.Output[Event[U]]
	rules  timerRules
}

type timerRules struct {
	latest         *Instant // of all keys' events; nil if the Handler has no OnTimer
	ringing, ended bool
}

// memory is what a Handler has left for a key.
type memory[S any] struct {
	state  S
	timers []Instant // in order
	last   Instant   // the time of the last call
	expiry Instant
	live   bool // there is a state
}

// State returns the key's state for editing. It starts as the zero S, and is kept
// until it expires or is cleared.
func (c *Context[K, S, U]) State() *S {
	c.memory.live = true
	return &c.memory.state
}

// Emit sends a result, which bears c.Time.
func (c *Context[K, S, U]) Emit(result U) { c.out.Send(Event[U]{result, c.Time}) }

// SetTimer asks for OnTimer at an instant. Asking again adds nothing. From OnEvent,
// an instant in the past means now. From OnTimer it must be in the future. Once
// the input has ended, a timer at or after the last event of any key can set no other,
// so that a repeating one stops.
func (c *Context[K, S, U]) SetTimer(at Instant) {
	switch {
	case c.rules.latest == nil:
		c.vertex.Fail(errors.New("a timer was set, but the Handler has no OnTimer"))
	case at > lastInstant:
		c.vertex.Fail(fmt.Errorf("a timer was set for %v, after the year 2199", at))
	case c.rules.ringing && at <= c.Time:
		c.vertex.Fail(fmt.Errorf("the timer at %v set another for %v, which is not later", c.Time, at))
	case c.rules.ringing && c.rules.ended && c.Time >= *c.rules.latest:
		return
	}
	at = max(at, c.Time)
	if i, set := slices.BinarySearch(c.memory.timers, at); !set {
		c.memory.timers = slices.Insert(c.memory.timers, i, at)
	}
}

// CancelTimer undoes [Context.SetTimer].
func (c *Context[K, S, U]) CancelTimer(at Instant) {
	if i, set := slices.BinarySearch(c.memory.timers, at); set {
		c.memory.timers = slices.Delete(c.memory.timers, i, i+1)
	}
}

// Clear discards the key's state and timers. A key with neither takes no memory.
func (c *Context[K, S, U]) Clear() {
	*c.memory = memory[S]{last: c.memory.last, expiry: c.memory.expiry}
}

// Process calls a handler with each key's events and timers in order of time, once
// the watermark has passed them. Events of the same time come in the order of
// [exchange.NewOrder], or in no fixed order if V has none.
func Process[K comparable, V, S, U any](in Keyed[K, V], handler Handler[K, V, S, U]) Stream[U] {
	if handler.OnEvent == nil {
		in.events.Scope().Refuse(errors.New("a Handler needs OnEvent"))
	}
	if handler.TTL != 0 {
		in.events.Scope().Refuse(checkSpan("the TTL", handler.TTL))
	}
	return process(in, "process", handler)
}

func process[K comparable, V, S, U any](in Keyed[K, V], name string, handler Handler[K, V, S, U]) Stream[U] {
	order, _ := exchange.NewOrder[V]()
	stage := scope.NewStage(in.events.Scope(), name)
	var times scope.Inlet[Instant]
	if handler.OnTimer != nil {
		times = scope.AddInput(stage, latestTimes(in.events), exchange.Broadcast[Instant]())
	}
	results := operateIn(stage, in, func(v *timely.Vertex, key *exchange.Key[K], out *timely.Output[Event[U]]) operator[K, V] {
		var latest *Instant
		if handler.OnTimer != nil {
			latest = scope.NewValue[Instant](v, "latest", scope.Replicated)
			*latest = Beginning
			times.OnRecv(v, func(_ timely.Time, batch []Instant) error {
				*latest = max(*latest, slices.Max(batch))
				return nil
			})
		}
		return &processor[K, V, S, U]{
			Handler: handler, order: order, store: newStore(v, key, (*agenda[V, S]).due),
			context: Context[K, S, U]{vertex: v, out: out, rules: timerRules{latest: latest}},
		}
	})
	return Stream[U]{results, in.watermarks}
}

// latestTimes gives the latest time in each batch.
func latestTimes[T any](events timely.Stream[Event[T]]) timely.Stream[Instant] {
	return timely.Unary(events, "latest event", exchange.Pipeline[Event[T]](), func(v *timely.Vertex, out *timely.Output[Instant]) timely.Recv[Event[T]] {
		v.Stateless()
		return func(_ timely.Time, batch []Event[T]) error {
			latest := Beginning
			for i := range batch {
				latest = max(latest, batch[i].Time)
			}
			out.Send(latest)
			return nil
		}
	})
}

// agenda is one key's memory, and its events that the watermark has not passed.
type agenda[V, S any] struct {
	memory[S]
	events backlog[V]
}

// next returns the watermarks that release the next event, timer and expiry.
func (a *agenda[V, S]) next() (event, timer, expiry Instant) {
	event, timer, expiry = a.events.next().Add(1), End, End
	if len(a.timers) > 0 {
		timer = a.timers[0] + 1
	}
	if a.live || len(a.timers) > 0 {
		expiry = a.expiry
	}
	return event, timer, expiry
}

func (a *agenda[V, S]) due() Instant {
	event, timer, expiry := a.next()
	return min(event, timer, expiry)
}

type processor[K comparable, V, S, U any] struct {
	Handler[K, V, S, U]
	order   func(a, b V) int
	store   *store[K, agenda[V, S]]
	context Context[K, S, U]
	tied    []V
}

func (p *processor[K, V, S, U]) add(batch []keyed[K, V]) {
	for i, number := range find(p.store, batch) {
		e := &batch[i]
		p.store.edit(number).events.push(Event[V]{e.Value.Value, e.Time})
		p.store.arm(number, e.Time+1)
	}
}

func (p *processor[K, V, S, U]) complete(previous, watermark Instant) {
	c := &p.context
	c.rules.ended = watermark == End
	p.store.visit(watermark, func(k K, a *agenda[V, S]) bool {
		c.Key, c.memory = k, &a.memory
		for a.live || a.events.any || len(a.timers) > 0 {
			switch event, timer, expiry := a.next(); {
			case min(event, timer, expiry) > watermark:
				return true
			case event <= timer && event <= expiry && a.events.any:
				p.deliver(a)
			case timer <= expiry && len(a.timers) > 0:
				c.Time, a.last, a.timers, c.rules.ringing = timer-1, timer-1, a.timers[1:], true
				p.OnTimer(c)
				c.rules.ringing = false
			default:
				if c.Time = expiry; expiry == End {
					c.Time = max(a.last, previous)
				}
				if p.OnExpire != nil && a.live {
					p.OnExpire(c)
				}
				c.Clear()
			}
		}
		return false
	})
}

// deliver hands over the events of the earliest time.
func (p *processor[K, V, S, U]) deliver(a *agenda[V, S]) {
	at, expiry := a.events.next(), End
	if p.TTL > 0 {
		expiry = at.Add(p.TTL)
	}
	for p.tied = p.tied[:0]; a.events.next() == at; {
		p.tied = append(p.tied, a.events.pop().Value)
	}
	if len(p.tied) > 1 && p.order != nil {
		slices.SortFunc(p.tied, p.order)
	}
	for _, value := range p.tied {
		p.context.Time, a.last, a.expiry = at, at, expiry
		p.OnEvent(&p.context, value)
	}
	clear(p.tied)
}
