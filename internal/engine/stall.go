package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/internal/track"
)

// patience is how long a worker has to answer before it counts as stuck in a callback.
const patience = 100 * time.Millisecond

// ask has f run by every worker between two of its steps. It returns the answers
// that came in time, and the workers that are still running and gave none.
func ask[T any](p *attempt, f func(*worker) T) (answers []T, silent []*worker) {
	replies := make([]chan T, len(p.workers))
	for i, w := range p.workers {
		reply := make(chan T, 1)
		w.mu.Lock()
		if !w.exited {
			replies[i] = reply
			w.questions = append(w.questions, func(w *worker) { reply <- f(w) })
		}
		w.mu.Unlock()
		w.asked.Store(true)
		w.host.Bell.Ring()
	}
	if p.sim != nil {
		p.sim.answer(p)
	}
	deadline := time.Now().Add(patience)
	for i, reply := range replies {
		if reply == nil {
			continue
		}
		select {
		case answer := <-reply:
			answers = append(answers, answer)
		case <-time.After(max(time.Until(deadline), time.Millisecond)):
			silent = append(silent, p.workers[i])
		}
	}
	return answers, silent
}

func (w *worker) answer() {
	w.asked.Store(false)
	w.mu.Lock()
	questions := w.questions
	w.questions = nil
	w.mu.Unlock()
	for _, question := range questions {
		question(w)
	}
}

// blocker is outstanding work of the oldest epoch that waits for nothing upstream.
type blocker struct {
	track.Pointstamp
	count int64
	here  bool // the worker that saw it has a hold on it, or the records in its queue
}

func (w *worker) blockers() (found []blocker) {
	tracker := w.host.Tracker
	if tracker == nil {
		return nil
	}
	for p, count := range tracker.Outstanding() {
		b := blocker{Pointstamp: p, count: count}
		if v := w.host.Vertices[p.Location.Stage()]; v != nil && p.Location.IsInbox() {
			queued, _ := v.Queued()
			b.here = queued > 0
		} else if v != nil {
			b.here = v.Holds(p.Time)
		}
		if w.process.graph.Stages[p.Location.Stage()].Internal {
			continue
		}
		if p.Time.Epoch == tracker.Oldest() && (b.here || !tracker.Shadowed(p)) {
			found = append(found, b)
		}
	}
	return found
}

// Stall says what keeps the oldest open epoch from completing: which input is
// open, which stage holds a time or has records waiting, and which callback has
// not returned.
func (p *attempt) Stall() string {
	views, silent := ask(p, (*worker).blockers)
	var causes []string
	for _, w := range silent {
		if running := w.host.Running(); running > 0 {
			causes = append(causes, fmt.Sprintf("worker %d is still in a callback of %v", w.host.Index, p.graph.Stages[running-1]))
		}
	}
	var all []blocker
	for _, b := range slices.Concat(views...) {
		if i := slices.IndexFunc(all, func(a blocker) bool { return a.Pointstamp == b.Pointstamp }); i >= 0 {
			all[i].here = all[i].here || b.here
		} else {
			all = append(all, b)
		}
	}
	for _, b := range all {
		causes = append(causes, p.describe(b))
	}
	const most = 5
	switch {
	case len(causes) == 0:
		return "nothing in this process is outstanding"
	case len(causes) > most:
		causes = append(causes[:most], fmt.Sprintf("and %d more", len(causes)-most))
	}
	return strings.Join(causes, "; ")
}

func (p *attempt) describe(b blocker) string {
	stage := p.graph.Stages[b.Location.Stage()]
	switch {
	case b.Location.IsInbox():
		return fmt.Sprintf("%d records of %v wait for %v", b.count, b.Time, stage)
	case stage.Kind != plan.Input:
		return fmt.Sprintf("%v holds %v", stage, b.Time)
	case b.here || p.layout.Processes == 1:
		return fmt.Sprintf("%v is open at %v", stage, b.Time)
	}
	return fmt.Sprintf("%v is open at %v in another process", stage, b.Time)
}
