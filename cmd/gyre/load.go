package main

import (
	"errors"
	"io"

	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// load reads the job's graph on every worker, as epoch 0.
func load[N graphio.ID, E any](j *graphJob, g *timely.Graph, read func(*graphio.Reader[N], []E) (int, error)) (edges timely.Stream[E], vertices timely.Stream[N]) {
	stage := scope.NewStage(g.Root(), "read graph")
	edgesOut, verticesOut := scope.AddOutput[E](stage), scope.AddOutput[N](stage)
	cluster := j.config.Cluster
	var scans shared[*graphio.Scan[N]]
	stage.Build(func(v *timely.Vertex) {
		if v.Stateless(); v.Now().Epoch > 0 {
			return
		}
		reader := scans.get(v, func() *graphio.Scan[N] {
			scan := graphio.NewScan[N](v.Context(), j.file, cluster.Process, cluster.Processes())
			j.bar.follow(func() (read, total int64) { return scaled(scan.Bytes(), j.file.Size(), cluster.Processes()) })
			return scan
		}).Reader()
		edges, vertices := edgesOut.Open(v), verticesOut.Open(v)
		v.NotifyAt(v.Now())
		v.OnNotify(func(timely.Time) error {
			if err := drain(edges, func(batch []E) (int, error) { return read(reader, batch) }); err != nil {
				return err
			}
			return drain(vertices, reader.ReadVertices)
		})
	})
	return edgesOut.Stream(), verticesOut.Stream()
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
