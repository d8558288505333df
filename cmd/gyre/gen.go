package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/spf13/cobra"

	"github.com/gyre/gyre/timely/graph/graphio"
)

// maxSortedEdges take about 10 GiB.
const maxSortedEdges = 1 << 30

func init() { commands = append(commands, genCommand) }

func genCommand(in *invocation) *cobra.Command {
	var nodes, edges, seed uint64
	var shuffle, unsorted bool
	var graph graphio.Generator
	command := &cobra.Command{
		Use: "gen uniform|rmat|grid --nodes N", Short: "Write a generated graph as an edge list",
		Args: oneArgument("a kind of graph: uniform, rmat or grid"), ValidArgs: []string{"uniform", "rmat", "grid"},
	}
	flags := command.Flags()
	flags.Uint64Var(&nodes, "nodes", 0, "use the vertices 0 to `N`-1 (required)")
	flags.Uint64Var(&edges, "edges", 0, "make `M` edges; not for grid (default 10 a vertex)")
	flags.Uint64Var(&seed, "seed", 1, "the same seed `S` gives the same graph")
	flags.BoolVar(&shuffle, "shuffle", false, "renumber the vertices at random")
	flags.BoolVar(&unsorted, "unsorted", false, "write the edges as they are made, in constant memory")
	check := func(args []string) (err error) {
		if !flags.Changed("edges") {
			edges = 10 * nodes
		}
		switch {
		case nodes == 0:
			return errors.New("gen needs --nodes, of at least 1")
		case args[0] == "uniform":
			graph, err = graphio.Uniform(nodes, edges, seed)
		case args[0] == "rmat":
			graph, err = graphio.RMAT(nodes, edges, seed)
		case args[0] != "grid":
			return fmt.Errorf("the kinds of graph are uniform, rmat and grid, not %q", args[0])
		case flags.Changed("edges"):
			return errors.New("a grid takes no --edges: they follow from --nodes")
		default:
			graph, err = graphio.Grid(nodes)
		}
		if err == nil && graph.Edges() > maxSortedEdges && !unsorted {
			return fmt.Errorf("more than %d edges need --unsorted", maxSortedEdges)
		}
		return err
	}
	return in.job(command, job{check: check, run: func(ctx context.Context, s *session, _ []string) error {
		if shuffle {
			graph = graph.Shuffled(seed)
		}
		if s.bar.hide(); !s.first() {
			return nil
		}
		if s.delivers() { // there is no computation to resume, or to open the file
			if err := s.out.open(ctx, s.output, s.stdout); err != nil {
				return err
			}
		}
		each := inOrder
		if unsorted {
			each = eachBatch
		}
		return s.out.commit(func(w io.Writer) error {
			return each(ctx, graph, func(edges []uint64) error { return writeEdges(w, edges) })
		})
	}})
}

// eachBatch passes on a graph's edges, each a word with the first vertex above the second.
func eachBatch(ctx context.Context, graph graphio.Generator, use func(edges []uint64) error) error {
	batch := make([]graphio.Edge[uint32], min(graph.Edges(), 1<<17))
	words := make([]uint64, len(batch))
	for made := uint64(0); made < graph.Edges(); made += uint64(len(batch)) {
		n := graph.Fill(batch, made)
		for i, e := range batch[:n] {
			words[i] = uint64(e.From)<<32 | uint64(e.To)
		}
		if err := cmp.Or(use(words[:n]), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// inOrder is eachBatch for sorted edges. It makes them twice, to count and then to fill
// ranges of vertices, each of which is sorted in the cache.
func inOrder(ctx context.Context, graph graphio.Generator, use func(edges []uint64) error) error {
	const rangeBits = 8
	shift := 32 + max(bits.Len64(graph.Nodes()-1)-rangeBits, 0)
	var sizes [1 << rangeBits]int
	var ranges [1 << rangeBits][]uint64
	err := eachBatch(ctx, graph, func(edges []uint64) error {
		for _, e := range edges {
			sizes[e>>shift]++
		}
		return nil
	})
	for i, size := range sizes {
		ranges[i] = make([]uint64, 0, size)
	}
	err = cmp.Or(err, eachBatch(ctx, graph, func(edges []uint64) error {
		for _, e := range edges {
			ranges[e>>shift] = append(ranges[e>>shift], e)
		}
		return nil
	}))
	var sorted []uint64
	for i := 0; i < len(ranges) && err == nil; i++ {
		sorted = sorted[:0]
		for _, at := range graphio.Order(ranges[i]) {
			sorted = append(sorted, ranges[i][at])
		}
		ranges[i], err = nil, cmp.Or(use(sorted), ctx.Err())
	}
	return err
}

func writeEdges(out io.Writer, edges []uint64) error {
	return writeInOrder(out, len(edges), func(text []byte, from, to int) []byte {
		for _, e := range edges[from:to] {
			text = append(appendInt(append(appendInt(text, uint32(e>>32)), '\t'), uint32(e)), '\n')
		}
		return text
	})
}
