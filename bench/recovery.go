package main

import (
	"context"
	"os"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/graph"
)

func init() {
	register(Case{Name: "recovery", Peer: "-", About: "graph-wcc in one process: checkpoint 1,000 changes, stop dead, resume, double the workers", Run: recovery})
}

func recovery(ctx context.Context, t *Trial) error {
	wcc := incremental{program: func(_ *timely.Graph, edges pairs) pairs { return graph.WCC(graph.Directed(edges)) }, oracle: componentsAnswer}
	if !t.First() {
		return nil
	}
	dir, err := os.MkdirTemp("", "gyre-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c := &changer{graph: t.uniformGraph(1_000_000, 10_000_000), first: true}
	config := timely.Config{Workers: t.Config.Workers, Checkpoints: timely.Checkpoints{Store: checkpoint.Dir(dir), Every: -1}}
	if err := wcc.start(ctx, t, c, config, time.Now); err != nil {
		return err
	}
	defer func() { c.run.Close() }()
	for _, step := range []struct {
		name    string
		changes int
	}{{"first", 0}, {"next", t.Size("batch", 1000, 50)}} {
		if _, err := c.timed(ctx, 1, step.changes); err != nil {
			return err
		}
		if err := c.run.Checkpoint(ctx); err != nil {
			return err
		}
		status := c.run.Recovery()
		t.Report(step.name+"_pause_ms", status.Pause.Seconds()*1e3)
		t.Report(step.name+"_kib", float64(status.Bytes)/1024)
	}
	// Close takes no checkpoint, so the next start finds what a kill would leave.
	if err := c.run.Close(); err != nil {
		return err
	}
	answerAfter := func(metric string, disturb func() error) error {
		start := time.Now()
		if err := disturb(); err != nil {
			return err
		}
		c.run.Epoch()
		_, err := c.timed(ctx, 1, 2)
		t.Report(metric, time.Since(start).Seconds())
		return err
	}
	if err := answerAfter("resume_s", func() error { return wcc.start(ctx, t, c, config, time.Now) }); err != nil {
		return err
	}
	if err := answerAfter("rescale_s", func() error { return c.run.Rescale(ctx, timely.Shape{Workers: 2 * config.Workers}) }); err != nil {
		return err
	}
	return c.run.Finish(ctx)
}
