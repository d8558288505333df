// Gyre runs graph, text and window jobs on the Gyre dataflow engine. It is a thin
// client of the public packages; docs/command.md is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // for --zone, where the system has no zones

	"github.com/spf13/cobra"
)

// Exit statuses.
const (
	done        = 0
	failed      = 1
	wrongUsage  = 2
	interrupted = 130
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	// A closed output is then an error, after which temporary files are removed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// An invocation is what all commands know of one command line.
type invocation struct {
	args           []string
	stdout, stderr io.Writer
	copies         copies
	started        bool // errors before this are wrong usage
}

// commands holds the constructors of the commands. A file adds its own in init.
var commands []func(*invocation) *cobra.Command

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	in := &invocation{args: args, stdout: stdout, stderr: stderr}
	root := &cobra.Command{
		Use:   "gyre",
		Short: "Run graph, text and window jobs on every core, or on a cluster",
		Long: "Gyre runs graph, text and window jobs on every core, or on a cluster.\n" +
			"Results are sorted, tab-separated rows. To see it at work, run: gyre demo",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	in.copies.register(root)
	for _, command := range commands {
		root.AddCommand(command(in))
	}
	if len(args) == 0 {
		fmt.Fprint(stderr, root.Long, "\n\n", root.UsageString())
		return wrongUsage
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	switch command, err := root.ExecuteContextC(ctx); {
	case err == nil:
		return done
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "gyre: interrupted")
		return interrupted
	case errors.Is(err, errReaderGone):
		return failed
	case !in.started:
		fmt.Fprintf(stderr, "gyre: %v\nUsage: %s\nRun '%s --help' for more.\n", err, usageLine(command), command.CommandPath())
		return wrongUsage
	default:
		fmt.Fprintf(stderr, "gyre: %v\n", plainest(err))
		return failed
	}
}

func usageLine(command *cobra.Command) string {
	if command.HasParent() {
		return command.UseLine()
	}
	return "gyre COMMAND [flags]"
}
