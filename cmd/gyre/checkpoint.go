package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/checkpoint/s3store"
)

func init() { commands = append(commands, checkpointCommand) }

// openStore opens a folder or an s3:// URL. It neither reads nor writes the store.
func openStore(ctx context.Context, location string) (checkpoint.Store, error) {
	switch scheme, _, isURL := strings.Cut(location, "://"); {
	case location == "":
		return nil, errors.New("the checkpoint location is empty")
	case !isURL:
		return checkpoint.Dir(location), nil
	case scheme == "s3":
		return s3store.Open(ctx, location)
	default:
		return nil, fmt.Errorf("checkpoints go in a folder or at s3://bucket/prefix, not at %s://", scheme)
	}
}

func checkpointCommand(in *invocation) *cobra.Command {
	inspect := func(
		name, short string,
		read func(context.Context, checkpoint.Store) (checkpoint.Info, error), report func(checkpoint.Info) []byte,
	) *cobra.Command {
		return &cobra.Command{
			Use: name + " DIR-or-URL", Short: short, Args: oneArgument("a folder or an s3:// URL"),
			RunE: func(command *cobra.Command, args []string) error {
				store, err := openStore(command.Context(), args[0])
				if err != nil {
					return err
				}
				in.started = true
				info, err := read(command.Context(), store)
				if err != nil {
					return fmt.Errorf("%s: %w", args[0], err)
				}
				_, err = in.stdout.Write(report(info))
				return err
			},
		}
	}
	command := &cobra.Command{
		Use: "checkpoint list|verify DIR-or-URL", Short: "Inspect the checkpoint that a job would resume from",
		RunE: func(*cobra.Command, []string) error { return errors.New("checkpoint needs list or verify") },
	}
	command.AddCommand(
		inspect("list", "Describe the checkpoint and the states in it", checkpoint.Describe, checkpointRows),
		inspect("verify", "Read all of the checkpoint and test its checksums", checkpoint.Verify, func(info checkpoint.Info) []byte {
			return fmt.Appendf(nil, "checkpoint %d is sound: epoch %d, %d bytes\n", info.Number, info.Epoch, info.Bytes)
		}),
	)
	return command
}

func checkpointRows(info checkpoint.Info) (text []byte) {
	escape := strings.NewReplacer("\t", `\t`, "\n", `\n`, `\`, `\\`)
	row := func(kind string, cells ...any) {
		text = append(text, kind...)
		for _, cell := range cells {
			text = append(append(text, '\t'), escape.Replace(fmt.Sprint(cell))...)
		}
		text = append(text, '\n')
	}
	row("checkpoint", info.Number)
	row("epoch", info.Epoch)
	row("time", info.Time.Format(time.RFC3339))
	row("attempt", info.Attempt)
	row("version", info.Version)
	row("processes", info.Processes)
	row("workers", info.Workers)
	row("bytes", info.Bytes)
	for _, name := range slices.Sorted(maps.Keys(info.Parameters)) {
		row("parameter", name, info.Parameters[name])
	}
	for _, state := range info.States {
		row("state", state.Stage, state.Name, state.Parts, state.Bytes)
	}
	return text
}
