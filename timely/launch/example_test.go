package launch_test

import (
	"context"
	"flag"
	"fmt"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/launch"
)

func ExampleRun() {
	set := flag.NewFlagSet("job", flag.ExitOnError) // or flag.CommandLine
	var flags launch.Flags
	flags.Register(set)
	_ = set.Parse([]string{"--processes", "3", "--workers", "2"})
	flags.Args = []string{"-test.run=^ExampleRun$"} // only because this is a test

	err := launch.Run(context.Background(), flags, func(_ context.Context, cfg timely.Config) error {
		// Build a graph and pass cfg to timely.Start here.
		if cfg.Cluster.Process == 0 {
			fmt.Println(cfg.Cluster.Processes(), "processes of", cfg.Workers, "workers")
		}
		return nil
	})
	fmt.Println("error:", err)
	// Output:
	// 3 processes of 2 workers
	// error: <nil>
}
