package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

func init() {
	for _, about := range [][2]string{
		{"wcc", "Label each vertex with the least id in its weakly connected component"},
		{"scc", "Label each vertex with the least id in its strongly connected component"},
		{"bfs", "Count the hops from --source to each vertex that it reaches"},
		{"sssp", "Find the distance from --source to each vertex that it reaches"},
		{"pagerank", "Rank the vertices by PageRank"},
		{"cdlp", "Find communities by label propagation"},
		{"lcc", "Find each vertex's local clustering coefficient"},
		{"triangles", "Count the triangles at each vertex"},
		{"kcore", "Find each vertex's core number"},
	} {
		commands = append(commands, func(in *invocation) *cobra.Command { return graphCommand(in, about[0], about[1]) })
	}
}

// A graphJob is one of the graph commands, with its flags.
type graphJob struct {
	*session
	options          graphio.Options
	header, noHeader bool
	delimiter        string
	source           string
	iterations       int
	damping          float64
	changes          string
	markEpochs       bool

	file *graphio.File
	log  *changeLog // in process 0, with --changes
}

func graphCommand(in *invocation, name, about string) *cobra.Command {
	j := new(graphJob)
	command := &cobra.Command{
		Use: name + " GRAPH", Short: about, Args: oneArgument("a GRAPH file, or - for standard input"),
		Long: about + ".\nGRAPH is an edge list, Matrix Market or DIMACS file, plain, gzip or zstd; - is standard input.",
	}
	flags := command.Flags()
	switch name {
	case "bfs", "sssp":
		flags.StringVar(&j.source, "source", "", "start from vertex `V` (required)")
	case "pagerank":
		flags.IntVar(&j.iterations, "iterations", 20, "run `N` iterations")
		flags.Float64Var(&j.damping, "damping", 0.85, "follow an edge with this `chance`")
	case "cdlp":
		flags.IntVar(&j.iterations, "iterations", 10, "run `N` iterations")
	}
	flags.StringVar(&j.changes, "changes", "", `follow the lines "+ from to [weight]", "- from to [weight]" and "commit" in `+"`FILE`, which may be a pipe")
	flags.BoolVar(&j.markEpochs, "mark-epochs", false, `end each epoch's rows with "epoch  commit"`)
	flags.BoolVar(&j.options.Undirected, "undirected", false, "make each edge stand for its reverse too")
	flags.StringVar(&j.options.Vertices, "vertices", "", "add the vertices in `FILE`, one a row")
	flags.BoolVar(&j.header, "header", false, "the first row names the columns")
	flags.BoolVar(&j.noHeader, "no-header", false, "the first row is data")
	flags.StringVar(&j.delimiter, "delimiter", "", "split fields at this `character`, or at tab or space")
	command.MarkFlagsMutuallyExclusive("header", "no-header")
	return in.job(command, job{
		check: func(args []string) error { return j.check(name, args[0]) },
		inputs: func(args []string) []string {
			if j.options.Vertices != "" {
				return []string{args[0], j.options.Vertices}
			}
			return args
		},
		run: func(ctx context.Context, s *session, args []string) error {
			j.session = s
			return j.run(ctx, args[0])
		},
	})
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch len(args) {
		case 0:
			return fmt.Errorf("%s needs %s", command.Name(), what)
		case 1:
			return nil
		}
		return fmt.Errorf("%s takes one argument, and %q is a second", command.Name(), args[1])
	}
}

func (j *graphJob) check(name, path string) error {
	switch j.delimiter {
	case "tab", `\t`:
		j.delimiter = "\t"
	case "space":
		j.delimiter = " "
	}
	switch {
	case j.source == "" && (name == "bfs" || name == "sssp"):
		return fmt.Errorf("%s needs --source, the vertex to start from", name)
	case j.iterations < 0:
		return fmt.Errorf("--iterations is %d and cannot be negative", j.iterations)
	case !(j.damping >= 0 && j.damping <= 1):
		return fmt.Errorf("--damping is %v and must be from 0 to 1", j.damping)
	case len(j.delimiter) > 1 || strings.ContainsAny(j.delimiter, "\"#%\r\n0123456789"):
		return fmt.Errorf("--delimiter is %q and must be tab, space or one ASCII character other than a digit, quote, comment mark or line end", j.delimiter)
	case j.markEpochs && j.changes == "":
		return errors.New("--mark-epochs needs --changes")
	case j.changes == "-" && (path == "-" || j.options.Vertices == "-"):
		return errStdinTwice
	case j.delimiter != "":
		j.options.Delimiter = j.delimiter[0]
	}
	if j.header {
		j.options.Header = graphio.WithHeader
	} else if j.noHeader {
		j.options.Header = graphio.NoHeader
	}
	return nil
}

// run computes with the narrowest ids that the input is known to fit, and starts
// again if it needs wider ones.
func (j *graphJob) run(ctx context.Context, given string) (err error) {
	path, name := j.copies.path(given)
	j.options.Name = name
	j.options.Vertices, j.options.VerticesName = j.copies.path(j.options.Vertices)
	if j.file, err = graphio.Open(ctx, path, j.options); err != nil {
		return err
	}
	defer j.file.Close()
	for flag, value := range map[string]any{
		"source": j.source, "iterations": j.iterations, "damping": j.damping, "undirected": j.file.Undirected(),
		"header": j.options.Header, "delimiter": j.delimiter, "mark-epochs": j.markEpochs,
	} {
		j.parameters[flag] = fmt.Sprint(value)
	}

	kind, err := j.savedIDs(ctx)
	if err != nil {
		return err
	}
	if kind = max(kind, j.file.IDKind()); j.source != "" {
		kind = max(kind, graphio.KindOf(j.source))
	}
	attempts := [...]func(context.Context, *graphJob) error{once[uint32], once[uint64], once[graphio.Name]}
	if j.changes != "" {
		kind, attempts[graphio.Uint64IDs], attempts[graphio.NameIDs] = max(kind, graphio.Uint64IDs), followIntegers, followNames
	}
	if err := j.checkReplayable(j.changes); err != nil {
		return err
	}
	for ; ; kind++ {
		// With checkpoints, output may lag, so wider ids go through all the changes again.
		if j.changes != "" && j.first() && (j.log == nil || j.checkpointed()) {
			var stop func()
			if j.log, stop, err = openChanges(ctx, j.changes, j.name == "sssp"); err != nil {
				return err
			}
			defer stop()
		}
		j.parameters[idsParameter] = strconv.Itoa(int(kind))
		// From another process, an error is only text.
		if err = attempts[kind](ctx, j); err == nil || kind == graphio.NameIDs || !strings.Contains(err.Error(), graphio.ErrWiderID.Error()) {
			return err
		}
		if err := j.saveIDs(ctx, kind+1); err != nil {
			return err
		}
	}
}

// sourceID returns --source, which fits N, or the zero id if the job has none.
func sourceID[N graphio.ID](j *graphJob) N {
	id, _ := graphio.ParseID[N](j.source)
	return id
}

// load reads the job's graph, and shows how far that has got.
func load[N graphio.ID, E any](j *graphJob, g *timely.Graph, read func(*timely.Graph, *graphio.File) graphio.Streams[N, E]) (edges timely.Stream[E], vertices timely.Stream[N]) {
	streams, size := read(g, j.file), j.file.Size()
	j.bar.follow(func() (read, total int64) { return scaled(streams.Bytes(), size, j.config.Cluster.Processes()) })
	return streams.Edges, streams.Vertices
}
