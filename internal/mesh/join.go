package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/gyre/gyre/exchange"
)

// shapeGrace is how long a process stays to tell others of a difference in
// the cluster's shape, when it cannot know who else is to come.
const shapeGrace = time.Second

// A vote is what a joining process repeats to each peer. Its view names the
// Connect call of every process, or is zero while one is missing. A process
// that hears its own view from everyone sends it once more as final, and then
// the connection belongs to yamux. So a mesh is never part old and part new.
type vote struct {
	View  digest
	Final bool
}

func writeVote(w io.Writer, v vote) error { return binary.Write(w, binary.LittleEndian, v) }

func readVote(r io.Reader) (v vote, err error) {
	err = binary.Read(r, binary.LittleEndian, &v)
	return v, err
}

// A joiner is one call of Connect. Each connection has a goroutine, which posts
// events to run; only run touches the fields below events.
type joiner struct {
	cluster     exchange.Cluster
	credentials *credentials
	graph       []string
	greeting    greeting
	tasks       sync.WaitGroup
	events      chan func()

	peers    []peerState
	vote     vote // ours, as last sent
	mismatch *mismatch
	fatal    error
	stranger error // the last connection turned away
}

type peerState struct {
	*seat       // nil while not connected
	met   bool  // greetings were compared at least once
	err   error // why it is not connected
}

// A seat is a candidate that takes part in the vote.
type seat struct {
	*candidate
	vote vote
	left chan struct{} // closed when it is dropped
}

func (j *joiner) post(ctx context.Context, event func()) bool {
	select {
	case j.events <- event:
		return true
	case <-ctx.Done():
		return false
	}
}

// attend reports a candidate's votes, and returns when it is no longer in use.
func (j *joiner) attend(ctx context.Context, c *candidate) {
	s := &seat{candidate: c, left: make(chan struct{})}
	if !j.post(ctx, func() { j.admit(s) }) {
		_ = c.socket.Close()
		return
	}
	for {
		_ = c.socket.SetReadDeadline(time.Now().Add(j.cluster.SilenceTimeout))
		v, err := readVote(c.conn)
		j.post(ctx, func() {
			if s.vote = v; err != nil && j.peers[s.peer].seat == s {
				j.drop(s.peer, err)
			}
		})
		if err != nil || v.Final {
			break
		}
	}
	select {
	case <-s.left:
	case <-ctx.Done():
	}
}

func (j *joiner) run(ctx context.Context) (*Mesh, error) {
	defer j.dropAll(nil)
	deadline := time.NewTimer(j.cluster.JoinTimeout)
	defer deadline.Stop()
	beat := time.NewTicker(beatInterval(j.cluster.SilenceTimeout))
	defer beat.Stop()
	var grace <-chan time.Time
	for {
		select {
		case event := <-j.events:
			event()
		case <-beat.C:
			if !j.vote.Final {
				j.cast(j.vote)
			}
		case <-grace:
			return nil, j.mismatch
		case <-deadline.C:
			return nil, j.giveUp(fmt.Errorf("did not join within %v: %w", j.cluster.JoinTimeout, context.DeadlineExceeded))
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return nil, context.Cause(ctx)
			}
			return nil, j.giveUp(fmt.Errorf("had not joined: %w", context.Cause(ctx)))
		}
		switch {
		case j.fatal != nil:
			return nil, j.fatal
		case j.mismatch == nil:
			if m := j.tally(ctx); m != nil {
				return m, nil
			}
		case j.all(func(p peerState) bool { return p.met }):
			// Each process differs from some other, so all have now seen it.
			return nil, j.mismatch
		case j.mismatch.shape && grace == nil:
			grace = time.After(shapeGrace)
		}
	}
}

// all reports whether test holds for every other process.
func (j *joiner) all(test func(peerState) bool) bool {
	for i, p := range j.peers {
		if i != j.cluster.Process && !test(p) {
			return false
		}
	}
	return true
}

// tally moves the vote on, and returns the mesh once it is final everywhere.
func (j *joiner) tally(ctx context.Context) *Mesh {
	view := j.view()
	for i, p := range j.peers {
		if p.seat != nil && p.vote.Final && p.vote.View != view {
			j.drop(i, errors.New("it joined without this process"))
			return j.tally(ctx)
		}
	}
	if view != j.vote.View {
		j.cast(vote{View: view})
	}
	if view == (digest{}) || !j.all(func(p peerState) bool { return p.vote.View == view }) {
		return nil
	}
	if !j.vote.Final {
		j.cast(vote{View: view, Final: true})
	}
	if !j.all(func(p peerState) bool { return p.vote.Final }) {
		return nil
	}
	return j.form(ctx)
}

func (j *joiner) view() digest {
	calls := make([]string, len(j.peers))
	for i, p := range j.peers {
		switch {
		case i == j.cluster.Process:
			calls[i] = j.greeting.Call
		case p.seat == nil:
			return digest{}
		default:
			calls[i] = p.theirs.Call
		}
	}
	return digestLines(calls)
}

// cast sends our vote. A connection that fails is reported by its reader.
func (j *joiner) cast(v vote) {
	j.vote = v
	for _, p := range j.peers {
		if p.seat != nil {
			_ = p.socket.SetWriteDeadline(time.Now().Add(j.cluster.SilenceTimeout))
			_ = writeVote(p.conn, v)
		}
	}
}

// form turns the seats into a mesh, or drops them all and returns nil.
func (j *joiner) form(ctx context.Context) *Mesh {
	m := newMesh(j.cluster, j.greeting.Note)
	errs := make([]error, len(j.peers))
	var opening sync.WaitGroup
	for i, p := range j.peers {
		if p.seat == nil {
			continue
		}
		m.notes[i] = p.theirs.Note
		opening.Go(func() {
			defer context.AfterFunc(ctx, func() { _ = p.socket.Close() })()
			_ = p.socket.SetDeadline(time.Now().Add(j.cluster.SilenceTimeout))
			m.links[i], errs[i] = newLink(m, p.candidate)
		})
	}
	opening.Wait()
	for _, l := range m.links {
		if l != nil {
			m.peers = append(m.peers, l)
			m.neighbours = m.neighbours || !l.remote
			m.tasks.Go(l.writeLoop)
			m.tasks.Go(l.beatLoop)
		}
	}
	for i, err := range errs {
		if err != nil {
			m.Abort(m.lost(i, err)) // others may have their mesh already
			j.dropAll(err)
			return nil
		}
	}
	clear(j.peers) // the connections are the mesh's now
	return m
}

// admit seats a candidate. Of two processes with one index, the younger is the
// replacement and the older a leftover.
func (j *joiner) admit(s *seat) {
	p := &j.peers[s.peer]
	if p.seat != nil && p.theirs.Started > s.theirs.Started {
		s.leave()
		return
	}
	j.drop(s.peer, nil)
	p.seat, p.met, p.err = s, true, nil
}

// drop closes the connection to a peer. After our final vote, which cannot be
// taken back, it closes the others too.
func (j *joiner) drop(peer int, why error) {
	p := &j.peers[peer]
	if p.seat == nil {
		return
	}
	p.leave()
	p.seat, p.err = nil, why
	if j.vote.Final {
		j.dropAll(nil)
	}
}

func (j *joiner) dropAll(why error) {
	j.vote = vote{}
	for i := range j.peers {
		j.drop(i, why)
	}
}

func (s *seat) leave() {
	_ = s.socket.Close()
	close(s.left)
}

// differs records err if it is a mismatch.
func (j *joiner) differs(err error) bool {
	m, ok := errors.AsType[*mismatch](err)
	if !ok {
		return false
	}
	if j.mismatch == nil || m.shape && !j.mismatch.shape {
		j.mismatch = m
	}
	if m.peer >= 0 && m.peer < len(j.peers) {
		j.peers[m.peer].met = true
	}
	return true
}

func (j *joiner) dialFailed(to int, err error) {
	j.peers[to].err = err
	if !j.differs(err) && hopeless(err) {
		j.fatal = &exchange.PeerError{Process: to, Address: j.cluster.Hosts[to], Err: err}
	}
}

func (j *joiner) turnedAway(from net.Addr, err error) {
	if !j.differs(err) {
		j.stranger = fmt.Errorf("turned away %v: %w", from, err)
	}
}

func (j *joiner) acceptFailed(err error) {
	if j.stranger = err; errors.Is(err, net.ErrClosed) {
		j.fatal = fmt.Errorf("process %d: %w", j.cluster.Process, err)
	}
}

// giveUp returns an error that names the processes still awaited.
func (j *joiner) giveUp(cause error) error {
	if j.mismatch != nil {
		return j.mismatch
	}
	var absent, undecided []int
	for i, p := range j.peers {
		switch {
		case i == j.cluster.Process:
		case p.seat == nil:
			absent = append(absent, i)
		case p.vote != j.vote:
			undecided = append(undecided, i)
		}
	}
	var details strings.Builder
	if len(absent) == 0 {
		absent = undecided
		details.WriteString("; it reached this process but not all the others")
	}
	if len(absent) == 0 {
		return cause
	}
	first := absent[0]
	if err := j.peers[first].err; err != nil {
		fmt.Fprintf(&details, "; last error: %v", err)
	} else if j.stranger != nil {
		fmt.Fprintf(&details, "; %v", j.stranger)
	}
	for _, i := range absent[1:] {
		fmt.Fprintf(&details, "; nor did process %d (%s)", i, j.cluster.Hosts[i])
	}
	return &exchange.PeerError{Process: first, Address: j.cluster.Hosts[first], Err: fmt.Errorf("%w%s", cause, details.String())}
}
