package main

import (
	"context"
	"fmt"
	"sort"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/textfile"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// apply adds an epoch to the log's net changes, unless it leaves an edge with fewer
// than no copies. It asks for the first graph's copies of the edge of change i.
func (l *changeLog) apply(epoch []namedChange, firstCopies func(i int) (int64, error), weighted bool) error {
	for _, change := range epoch {
		if l.net[change.WeightedEdge] += int64(change.Op); l.net[change.WeightedEdge] == 0 {
			delete(l.net, change.WeightedEdge)
		}
	}
	for i, change := range epoch {
		if change.Op != graphio.Remove || l.net[change.WeightedEdge] >= 0 {
			continue
		}
		copies, err := firstCopies(i)
		if err != nil {
			return err
		}
		if copies += l.net[change.WeightedEdge]; copies >= 0 {
			continue
		}
		// Go back to the line from which the count stayed below none.
		at := len(epoch)
		for copies < 0 {
			if at--; epoch[at].WeightedEdge == change.WeightedEdge {
				copies -= int64(epoch[at].Op)
			}
		}
		edge := fmt.Sprintf("%q %q", change.From, change.To)
		if weighted {
			edge += fmt.Sprint(" of weight ", change.Weight)
		}
		return &textfile.Error{File: l.name, Line: epoch[at].Line, Err: fmt.Errorf("there is no edge %s to remove", edge)}
	}
	l.applied++
	return nil
}

// edgeCounts knows how often each edge is in a file. It keeps only a 64-bit hash
// of each, sorted within a bucket.
type edgeCounts[N graphio.ID] struct {
	key        *exchange.Key[graphio.WeightedEdge[N]]
	undirected bool
	buckets    [256][]uint64
}

func countEdges[N graphio.ID](ctx context.Context, file *graphio.File, weighted bool) (*edgeCounts[N], error) {
	key, err := exchange.NewKey[graphio.WeightedEdge[N]]()
	if err != nil {
		return nil, err
	}
	c := &edgeCounts[N]{key: key, undirected: file.Undirected()}
	g := timely.NewGraph()
	var edges timely.Stream[graphio.WeightedEdge[N]]
	if weighted {
		edges = graphio.ReadWeighted[N](g, file).Edges
	} else {
		edges = timely.Map(graphio.Read[N](g, file).Edges, func(e graphio.Edge[N]) graphio.WeightedEdge[N] {
			return graphio.WeightedEdge[N]{From: e.From, To: e.To, Weight: 1}
		})
	}
	timely.Inspect(edges, func(_ timely.Time, e graphio.WeightedEdge[N]) {
		hash := c.hash(e)
		c.buckets[hash>>56] = append(c.buckets[hash>>56], hash)
	})
	if err := timely.Run(ctx, g, timely.Config{Workers: 1}); err != nil {
		return nil, err
	}
	for b, hashes := range &c.buckets {
		c.buckets[b] = make([]uint64, len(hashes))
		for i, at := range graphio.Order(hashes) {
			c.buckets[b][i] = hashes[at]
		}
	}
	return c, nil
}

func (c *edgeCounts[N]) hash(e graphio.WeightedEdge[N]) uint64 {
	if c.undirected {
		e.From, e.To = min(e.From, e.To), max(e.From, e.To)
	}
	return c.key.Hash(e)
}

func (c *edgeCounts[N]) copies(e graphio.WeightedEdge[N]) int64 {
	hash := c.hash(e)
	hashes := c.buckets[hash>>56]
	hashes = hashes[sort.Search(len(hashes), func(i int) bool { return hashes[i] >= hash }):]
	return int64(sort.Search(len(hashes), func(i int) bool { return hashes[i] > hash }))
}
