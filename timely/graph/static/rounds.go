package static

import (
	"iter"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// A program is one worker's part in an algorithm. It takes an epoch's records into
// an S, and then runs in step with the other workers.
type program[N graphio.ID, E, S, V any] struct {
	addEdges    func(*S, []E)
	addVertices func(*S, []N)
	run         func(*S, *team) answer[N, V]
}

// An answer sends a worker's results.
type answer[N graphio.ID, V any] func(*timely.Output[timely.Pair[N, V]])

// A run is a program at work on one epoch. It is a coroutine, which is resumed by
// the notification of each iteration and pauses at [team.sync].
type run[N graphio.ID, S, V any] struct {
	state  S
	team   *team
	resume func() (struct{}, bool)
	stop   func()
	answer answer[N, V]
	err    error
}

// failure is the panic that unwinds a run.
type failure struct{ err error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (r *run[N, S, V]) start(v *scope.Vertex, body func(*S, *team) answer[N, V]) {
	r.resume, r.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			switch p := recover().(type) {
			case nil:
			case failure:
				r.err = p.err
			default:
				panic(p)
			}
		}()
		r.team = newTeam(v.Context(), v.Worker(), v.Workers(), v.LocalWorkers())
		r.team.pause = func() {
			if !yield(struct{}{}) {
				panic(failure{})
			}
		}
		r.answer = body(&r.state, r.team)
	})
}

// iterate makes a loop of a program. Records enter at iteration 0, where a worker
// that gets any calls on all the others. The program starts at iteration 1, and
// what it sends in one iteration is fed back to the next.
func iterate[N graphio.ID, E, S, V any](name string, edges timely.Stream[E], vertices timely.Stream[N], p program[N, E, S, V]) timely.Stream[timely.Pair[N, V]] {
	l := loop.New(edges.Scope(), name).Limit(progress.MaxIteration)
	feedback := loop.NewFeedback[parcel](l)
	stage := scope.NewStage(l.Scope(), "round")
	edgesIn := scope.AddInput(stage, loop.Enter(l, edges), exchange.Pipeline[E]())
	parcelsIn := scope.AddInput(stage, feedback.Stream(), exchange.Custom(func(p parcel, _ int) int { return p.To }))
	var verticesIn scope.Inlet[N]
	hasVertices := vertices != timely.Stream[N]{}
	if hasVertices {
		verticesIn = scope.AddInput(stage, loop.Enter(l, vertices), exchange.Pipeline[N]())
	}
	parcelsOut, answersOut := scope.AddOutput[parcel](stage), scope.AddOutput[timely.Pair[N, V]](stage)
	feedback.Connect(parcelsOut.Stream())

	stage.Build(func(v *scope.Vertex) {
		v.Stateless()
		parcels, answers := parcelsOut.Open(v), answersOut.Open(v)
		runs := map[scope.Time]*run[N, S, V]{} // by the time of iteration 0
		v.OnClose(func() {
			for _, r := range runs {
				if r.stop != nil {
					r.stop()
				}
			}
		})
		stateAt := func(t scope.Time) *S {
			if runs[t] == nil {
				runs[t] = new(run[N, S, V])
				for to := range v.Workers() {
					parcels.Send(parcel{To: to})
				}
			}
			return &runs[t].state
		}
		edgesIn.OnRecv(v, func(t scope.Time, batch []E) error {
			p.addEdges(stateAt(t), batch)
			return nil
		})
		if hasVertices {
			verticesIn.OnRecv(v, func(t scope.Time, batch []N) error {
				p.addVertices(stateAt(t), batch)
				return nil
			})
		}
		inboxes := scope.NewPerTime(v, func(t scope.Time, inbox *[]parcel) error {
			entry := t.WithIteration(0)
			if runs[entry] == nil {
				runs[entry] = new(run[N, S, V])
			}
			r := runs[entry]
			if r.resume == nil {
				r.start(v, p.run)
			} else {
				r.team.inbox = *inbox
			}
			_, more := r.resume()
			*inbox = emptied(*inbox)
			switch {
			case more:
				parcels.SendAll(r.team.outbox)
				r.team.outbox = emptied(r.team.outbox)
			case r.err == nil:
				delete(runs, entry)
				r.answer(answers)
			}
			return r.err
		})
		parcelsIn.OnRecv(v, func(t scope.Time, batch []parcel) error {
			inbox := inboxes.At(t)
			*inbox = append(*inbox, batch...)
			return nil
		})
	})
	return loop.Leave(l, answersOut.Stream())
}

func emptied(parcels []parcel) []parcel {
	clear(parcels)
	return parcels[:0]
}
