package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/textfile"
)

// A bookmark puts a hash of the changes so far in each checkpoint, so that a job which
// resumes can tell a file that has grown from one that was edited. A nil one does nothing.
type bookmark struct {
	input *timely.Input[place]
	hash  xxh3.Hasher
	at    place
	saved atomic.Pointer[place]
}

// A place is a number of commits and their hash.
type place struct{ Commits, Hash uint64 }

func (s *session) newBookmark(g *timely.Graph) *bookmark {
	if !s.checkpointed() {
		return nil
	}
	b := new(bookmark)
	b.saved.Store(new(place))
	var places timely.Stream[place]
	b.input, places = timely.NewInput[place](g, "places")
	stage := scope.NewStage(g.Root(), "bookmark").On(1)
	inlet := scope.AddInput(stage, places, exchange.Gather[place]())
	stage.Build(func(v *timely.Vertex) {
		last := scope.NewValue[place](v, "place", scope.Single)
		v.OnRestore(func() error {
			b.saved.Store(new(*last))
			return nil
		})
		inlet.OnRecv(v, func(_ timely.Time, batch []place) error {
			for _, p := range batch {
				if p.Commits > last.Commits {
					*last = p
				}
			}
			return nil
		})
	})
	return b
}

var errChangesEdited = errors.New("the input has changed since the checkpoint")

// pass takes the next commit of a log, and fails if the checkpoint had others up to there.
func (b *bookmark) pass(log *changeLog, epoch []namedChange) error {
	if b == nil {
		return nil
	}
	for _, c := range epoch {
		fmt.Fprintf(&b.hash, "%d %q %q %v\n", c.Op, c.From, c.To, c.Weight)
	}
	fmt.Fprintln(&b.hash)
	b.at = place{b.at.Commits + 1, b.hash.Sum64()}
	if saved := *b.saved.Load(); saved.Commits == b.at.Commits && saved != b.at {
		return &textfile.Error{File: log.name, Err: fmt.Errorf("%w: its first %d commits are not those that were read "+
			"(if the last had no commit line, what is appended must start with one)", errChangesEdited, saved.Commits)}
	}
	return nil
}

// send adds the place of the last commit to the open epoch.
func (b *bookmark) send(ctx context.Context) error {
	if b == nil {
		return nil
	}
	return b.input.Send(ctx, b.at)
}

// end fails if a log has ended before the checkpoint's place.
func (b *bookmark) end(log *changeLog) error {
	if b == nil || b.at.Commits >= b.saved.Load().Commits {
		return nil
	}
	return &textfile.Error{File: log.name, Err: fmt.Errorf("%w: it has %d commits, and had %d", errChangesEdited, b.at.Commits, b.saved.Load().Commits)}
}
