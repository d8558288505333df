package engine_test

import (
	"math/rand/v2"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

type token struct {
	ID   uint32
	Fuel int32 // how many more nodes it may pass
}

// wire is a stream, and where the oracle takes it to come from: a node's output,
// or another wire by way of a crossing.
type wire struct {
	stream       timely.Stream[token]
	node, output int
	from         *wire
	by           crossing
	unconnected  bool
}

func (w *wire) origin() (*wire, []crossing) {
	if w.from == nil {
		return w, nil
	}
	origin, crossings := w.from.origin()
	return origin, append(crossings, w.by)
}

// builder makes the same random graph in each process.
type builder struct {
	*trial
	random *rand.Rand
	nodes  int
	links  []link
	inputs []*timely.Input[token]
}

type link struct {
	wire       *wire
	to, copies int
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// build returns the graph, whose first nodes are its inputs, and its edges.
func (b *builder) build() (*timely.Graph, [][]edge) {
	g := timely.NewGraph()
	var wires []*wire
	for range 1 + b.random.IntN(2) {
		in, stream := timely.NewInput[token](g, "input")
		b.inputs, wires = append(b.inputs, in), append(wires, &wire{stream: stream, node: b.nodes})
		b.nodes++
	}
	b.node(g.Root(), b.fill(g.Root(), wires))
	edges := make([][]edge, b.nodes)
	for _, l := range b.links {
		origin, crossings := l.wire.origin()
		edges[origin.node] = append(edges[origin.node], edge{origin.output, l.to, l.copies, crossings})
	}
	return g, edges
}

func (b *builder) fill(s *scope.Scope, wires []*wire) []*wire {
	for range 1 + b.random.IntN(3) {
		if s.Depth() < progress.MaxDepth && b.nodes < 12 && b.random.IntN(2) == 0 {
			wires = append(wires, b.loop(s, wires)...)
		} else {
			wires = append(wires, b.node(s, wires)...)
		}
	}
	return wires
}

// recent favours the newest wires, so that paths are long.
func (b *builder) recent(wires []*wire) *wire {
	return wires[max(b.random.IntN(len(wires)), b.random.IntN(len(wires)))]
}

func (b *builder) loop(parent *scope.Scope, outer []*wire) (left []*wire) {
	l, by := loop.New(parent, "loop"), enters
	if b.random.IntN(4) == 0 {
		l, by = l.Serial(), entersSerially
	}
	var feedbacks []loop.Feedback[token]
	var wires []*wire
	for range 1 + b.random.IntN(3) {
		f := loop.NewFeedback[token](l)
		feedbacks, wires = append(feedbacks, f), append(wires, &wire{stream: f.Stream(), by: goesRound, unconnected: true})
	}
	for range 1 + b.random.IntN(2) {
		w := b.recent(outer)
		wires = append(wires, &wire{stream: loop.Enter(l, w.stream), from: w, by: by})
	}
	wires = b.fill(l.Scope(), wires)
	for i, f := range feedbacks {
		w := b.recent(wires)
		if origin, _ := w.origin(); origin.unconnected || b.random.IntN(2) == 0 {
			w = b.node(l.Scope(), wires, wires[i], w)[0]
		}
		f.Connect(w.stream)
		wires[i].from, wires[i].unconnected = w, false
		wires = append(wires, w)
	}
	for range 1 + b.random.IntN(2) {
		w := b.recent(wires)
		left = append(left, &wire{stream: loop.Leave(l, w.stream), from: w, by: leaves})
	}
	return left
}

func (b *builder) partition(workers int) (by exchange.Partition[token], copies int) {
	all := []exchange.Partition[token]{
		exchange.Broadcast[token](), exchange.Pipeline[token](), exchange.Pipeline[token](), exchange.Pipeline[token](),
		exchange.ByLeading[token, uint32](), exchange.ByKey(func(t token) int32 { return t.Fuel }),
		exchange.RoundRobin[token](), exchange.Gather[token](), exchange.GatherLocal[token](),
		exchange.LocalFirst[token](), exchange.ToWorker[token](b.random.IntN(workers)),
		exchange.Custom(func(t token, workers int) int { return int(t.ID) % workers }),
	}
	if i := b.random.IntN(len(all)); i > 0 {
		return all[i], 1
	}
	return all[0], workers
}

// node adds a stage that reads the given wires, or else some of the available ones.
func (b *builder) node(s *scope.Scope, available []*wire, reads ...*wire) (outputs []*wire) {
	id, stage, workers := b.nodes, scope.NewStage(s, "node"), b.processes*b.workers
	b.nodes++
	if b.random.IntN(4) == 0 {
		workers = 1 + b.random.IntN(workers)
		stage.On(workers)
	}
	serial := b.random.IntN(10) == 0
	if serial {
		stage.Serial()
	}
	if len(reads) == 0 {
		for range 1 + b.random.IntN(3) {
			reads = append(reads, b.recent(available))
		}
	}
	var inlets []scope.Inlet[token]
	for _, w := range reads {
		by, copies := b.partition(workers)
		inlets, b.links = append(inlets, scope.AddInput(stage, w.stream, by)), append(b.links, link{w, id, copies})
	}
	var outlets []scope.Outlet[token]
	for i := range 1 + b.random.IntN(2) {
		outlets = append(outlets, scope.AddOutput[token](stage))
		outputs = append(outputs, &wire{stream: outlets[i].Stream(), node: id, output: i})
	}
	notifies, watchesEpochs := b.random.IntN(4) > 0, b.random.IntN(4) == 0
	stage.Build(func(v *scope.Vertex) {
		n := &node{trial: b.trial, id: id, vertex: v, notifies: notifies, asked: map[timely.Time][]parcel{}}
		for _, outlet := range outlets {
			n.outputs = append(n.outputs, outlet.Open(v))
		}
		for i, inlet := range inlets {
			_, crossings := reads[i].origin()
			inTurn := serial || slices.Contains(crossings, entersSerially)
			inlet.OnRecv(v, func(t timely.Time, batch []token) error { return n.recv(t, batch, inTurn) })
		}
		n.start(watchesEpochs)
	})
	return outputs
}

// node is a vertex that does at random whatever a vertex may, and tells the oracle.
type node struct {
	*trial
	id       int
	vertex   *scope.Vertex
	outputs  []*scope.Output[token]
	notifies bool
	asked    map[timely.Time][]parcel
	held     []parcel
}

// parcel is tokens that wait to be sent at a time.
type parcel struct {
	at     timely.Time
	tokens []token
	hold   scope.Hold
}

func (n *node) start(watchesEpochs bool) {
	v := n.vertex
	n.vertices = append(n.vertices, n)
	v.OnWake(n.wake)
	if n.notifies {
		v.OnNotify(n.notify)
	}
	if watchesEpochs {
		n.unended++
		v.OnEpochs(func(open uint64) error {
			n.epochsPassed(n.id, open)
			for t := range n.asked {
				if t.Epoch < open {
					n.faultf("node %d was told of epoch %d before its notification at %v", n.id, open, t)
				}
			}
			if open == progress.Never {
				n.unended--
			}
			return nil
		})
	}
	if n.dice.IntN(6) == 0 {
		n.act(v.Now(), n.mint(2))
	}
}

// later returns a time at or after t.
func (n *node) later(t timely.Time) timely.Time {
	if n.dice.IntN(8) == 0 {
		t.Epoch++
	}
	if t.Depth() > 0 {
		t = t.WithIteration(t.Iteration() + n.dice.IntN(3))
	}
	return t
}

func (n *node) recv(t timely.Time, batch []token, inTurn bool) error {
	n.note(n.id, n.vertex.Worker(), t, batch)
	n.finishedBefore(n.id, n.vertex.Oldest())
	if inTurn {
		n.finishedBefore(n.id, t.Epoch)
	}
	var onward []token
	for _, token := range batch {
		if token.Fuel--; token.Fuel > 0 {
			onward = append(onward, token)
		}
	}
	n.act(t, onward)
	for _, token := range batch {
		n.consumed(n.id, stampOf(t), token.ID)
	}
	clear(batch)
	return nil
}

// act disposes of tokens in a call whose time is now.
func (n *node) act(now timely.Time, tokens []token) {
	v := n.vertex
	switch choice := n.dice.IntN(12); {
	case len(tokens) == 0:
	case choice < 3 && n.notifies:
		n.ask(now, now, tokens)
	case choice < 5 && n.notifies:
		t := n.later(now)
		n.ask(t, n.later(t), tokens)
	case choice == 5:
		at := n.later(now)
		n.held = append(n.held, parcel{at, tokens, v.Hold(at)})
		n.right(n.id, stampOf(at), 1)
		if v.Wake(); n.dice.IntN(4) == 0 {
			v.Pause()
		}
	case choice == 6:
		n.send(n.later(now), tokens)
	case choice == 7:
		n.send(now, tokens)
		v.Yield()
		n.send(now, append(n.mint(n.dice.IntN(30)), tokens...))
	default:
		n.send(now, tokens)
	}
	if n.notifies && n.dice.IntN(6) == 0 {
		t := n.later(now)
		v.CleanUpAt(t)
		n.asked[t] = slices.Clip(n.asked[t])
	}
}

func (n *node) ask(t, at timely.Time, tokens []token) {
	if t == at {
		n.vertex.NotifyAt(t)
	} else {
		n.vertex.NotifyAtFor(t, at)
	}
	n.asked[t] = append(n.asked[t], parcel{at: at, tokens: tokens})
	n.right(n.id, stampOf(at), 1)
}

func (n *node) send(t timely.Time, tokens []token) {
	tokens = slices.Clone(tokens[:min(len(tokens), n.budget)])
	n.budget -= len(tokens)
	output := n.dice.IntN(len(n.outputs))
	for _, token := range tokens {
		n.sent(n.id, output, stampOf(t), token.ID)
	}
	switch out, way := n.outputs[output], n.dice.IntN(4); {
	case way == 0 || t != n.vertex.Now():
		out.SendAt(t, tokens...)
	case way == 1:
		out.SendAll(tokens)
	case way == 2:
		out.Forward(tokens)
	default:
		for _, token := range tokens {
			out.Send(token)
		}
	}
}

func (n *node) notify(t timely.Time) error {
	n.note(n.id, n.vertex.Worker(), t, nil)
	n.notifications++
	parcels, asked := n.asked[t]
	if delete(n.asked, t); !asked {
		n.faultf("node %d was notified of %v without asking", n.id, t)
	}
	n.notified(n.id, stampOf(t))
	for other := range n.asked {
		if a, b := stampOf(other), stampOf(t); a.epoch <= b.epoch && !b.loopsBefore(a) {
			n.faultf("node %d was notified of %v before %v", n.id, t, other)
		}
	}
	for _, p := range parcels {
		if n.dice.IntN(5) == 0 {
			t := n.later(p.at)
			n.ask(t, t, p.tokens)
		} else {
			n.send(p.at, p.tokens)
		}
		n.right(n.id, stampOf(p.at), -1)
	}
	return nil
}

func (n *node) wake() error {
	if len(n.held) > 0 && n.dice.IntN(3) == 0 {
		i := n.dice.IntN(len(n.held))
		p := n.held[i]
		p.hold.Use()
		half := len(p.tokens) / 2
		n.send(p.at, p.tokens[half:])
		n.right(n.id, stampOf(p.at), -1)
		if half == 0 {
			n.held = slices.Delete(n.held, i, i+1)
			p.hold.Release()
		} else {
			n.held[i] = parcel{n.later(p.at), p.tokens[:half], p.hold}
			n.right(n.id, stampOf(n.held[i].at), 1)
			p.hold.Advance(n.held[i].at)
		}
	}
	if len(n.held) > 0 {
		n.vertex.Wake()
	} else {
		n.vertex.Resume()
	}
	return nil
}
