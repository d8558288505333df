package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gyre/gyre/timely/graph/graphio"
)

// maxSortedEdges take 8 GiB.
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
		return generate(ctx, s.out, graph, unsorted)
	}})
}

func generate(ctx context.Context, out *output, graph graphio.Generator, unsorted bool) error {
	batch := make([]graphio.Edge[uint32], 1<<17)
	var held []uint64 // the first vertex above the second
	if !unsorted {
		held = make([]uint64, 0, graph.Edges())
	}
	for made := uint64(0); made < graph.Edges() && ctx.Err() == nil; {
		n := graph.Fill(batch, made)
		for _, e := range batch[:n] {
			held = append(held, uint64(e.From)<<32|uint64(e.To))
		}
		if made += uint64(n); !unsorted {
			if made < graph.Edges() {
				continue
			}
			slices.Sort(held)
		}
		for edges := range slices.Chunk(held, len(batch)) {
			err := writeInOrder(out, len(edges), func(text []byte, from, to int) []byte {
				for _, e := range edges[from:to] {
					text = append(appendInt(append(appendInt(text, uint32(e>>32)), '\t'), uint32(e)), '\n')
				}
				return text
			})
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
		held = held[:0]
	}
	return ctx.Err()
}
