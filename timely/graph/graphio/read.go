package graphio

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/gyre/gyre/internal/shared"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// Streams are the contents of a [File], all in epoch 0 and in no fixed order.
type Streams[N ID, E any] struct {
	// Edges does not have the reverses that [File.Undirected] implies.
	Edges timely.Stream[E]
	// Vertices has those that a size line or [Options.Vertices] declares, perhaps repeated.
	Vertices timely.Stream[N]

	scan *atomic.Pointer[scan[N]]
}

// Bytes returns how much text of edges this process has read, of its share of
// [File.Size]. It is safe for concurrent use.
func (s Streams[N, E]) Bytes() int64 {
	if scan := s.scan.Load(); scan != nil {
		return scan.edges.scan.Bytes()
	}
	return 0
}

// Read has all workers read a graph, without looking at its weights. Every process must
// open the same file, and keep it open until the computation ends. That fails with the
// file's first fault, or with [ErrWiderID] if an id does not fit N.
func Read[N ID](g *timely.Graph, f *File) Streams[N, Edge[N]] {
	return read(g, f, (*reader[N]).read)
}

// ReadWeighted is [Read] with weights, which are 1 where the file has none.
func ReadWeighted[N ID](g *timely.Graph, f *File) Streams[N, WeightedEdge[N]] {
	return read(g, f, (*reader[N]).readWeighted)
}

func read[N ID, E any](g *timely.Graph, f *File, readEdges func(*reader[N], []E) (int, error)) Streams[N, E] {
	stage := scope.NewStage(g.Root(), "read graph")
	edgesOut, verticesOut := scope.AddOutput[E](stage), scope.AddOutput[N](stage)
	streams := Streams[N, E]{edgesOut.Stream(), verticesOut.Stream(), new(atomic.Pointer[scan[N]])}
	var scans shared.Value[*scan[N]]
	stage.Build(func(v *timely.Vertex) {
		if v.Stateless(); v.Now().Epoch > 0 && !v.Rebuilding() { // a checkpoint has its records
			return
		}
		r := scans.Get(v, func() *scan[N] {
			local := v.LocalWorkers()
			s := newScan[N](v.Context(), f, v.Worker()/local, (v.Workers()+local-1)/local)
			streams.scan.Store(s)
			return s
		}).reader()
		edges, vertices := edgesOut.Open(v), verticesOut.Open(v)
		v.NotifyAt(v.Now())
		v.OnNotify(func(timely.Time) error {
			if err := drain(edges, func(batch []E) (int, error) { return readEdges(r, batch) }); err != nil {
				return err
			}
			return drain(vertices, r.readVertices)
		})
	})
	return streams
}

// drain sends all that read gives.
func drain[T any](out *timely.Output[T], read func([]T) (int, error)) error {
	for batch := make([]T, 2048); ; {
		n, err := read(batch)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		out.Forward(batch[:n])
	}
}
