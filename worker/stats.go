package worker

import (
	"slices"
	"time"

	"github.com/gyre/gyre/progress"
)

// Stats describes a whole computation at one moment, with no record's contents.
// Counters cover the time from Started to Taken. They start again when the
// computation restarts or is rescaled; [Stats.Since] narrows them to an interval.
type Stats struct {
	Started, Taken time.Time
	// Process is the one that was asked.
	Process int
	// Oldest is the oldest epoch that is not complete, or [progress.Never].
	Oldest uint64
	// Stall says in a sentence what holds that epoch, or how the computation ended.
	Stall string
	// Ended is set once the computation has finished or failed.
	Ended bool
	// Checkpointed is when the newest checkpoint was committed, if any was.
	Checkpointed time.Time
	Epochs       EpochStats

	// Stages is in an order in which only connectors from a feedback lead backwards,
	// and each loop's stages are consecutive.
	Stages     []StageStats
	Connectors []ConnectorStats
	Loops      []LoopStats // each after the loop that it is in
	Workers    []Activity
	Processes  []ProcessStats
}

// Work is what a vertex, or all of a stage's, has done and holds.
type Work struct {
	RecordsIn, RecordsOut uint64
	// Busy is the time spent in its callbacks, less the time in other stages' that
	// they called and in waits for credit.
	Busy time.Duration
	// QueuedRecords have reached the vertex and wait for it. QueuedBytes is the
	// credit that they hold, at least a quarter of a batch for each message.
	QueuedRecords, QueuedBytes int
	// StateBytes is what it reports through [scope.Vertex.ReportSize].
	StateBytes int
}

// StageStats describes a stage.
type StageStats struct {
	// ID is unique: the path of its loops, its Name, and a number if that is taken.
	ID, Name string
	// Site is the file and line that built it.
	Site string
	// Kind is "operator", "input", "ingress", "egress" or "feedback".
	Kind string
	// Loop indexes Stats.Loops, or is -1. An ingress or egress is in its own loop.
	Loop int
	// Limit is the most workers that the program lets it run on, or 0 for any number.
	Limit int
	// Frontier is the earliest time that the stage holds or may still receive. Its
	// epoch is [progress.Never] once the stage has finished.
	Frontier progress.Time
	// Variation is the variance of the time that one record takes, over the square
	// of its mean, since the computation started. It is 1 until it has been measured.
	Variation float64
	// Work is the sum of Vertices, which has one entry for each worker that runs the stage.
	Work
	Vertices []Work
}

// Skew returns the most records that one of the stage's vertices has received, over
// their mean: 1 if they are even, up to the number of vertices.
func (s StageStats) Skew() float64 {
	if s.RecordsIn == 0 {
		return 1
	}
	var most uint64
	for _, v := range s.Vertices {
		most = max(most, v.RecordsIn)
	}
	return float64(most) * float64(len(s.Vertices)) / float64(s.RecordsIn)
}

// ConnectorStats describes a connector.
type ConnectorStats struct {
	// From and To index Stats.Stages.
	From, To int
	// Output is which of the first stage's outputs it carries.
	Output int
	// Partition is "pipeline", "by key", "round-robin", "broadcast", "direct",
	// "local-first", "custom" or "gather locally".
	Partition string
	// Records is how many have been delivered.
	Records uint64
}

// LoopStats describes a loop.
type LoopStats struct {
	ID, Name string
	// Parent indexes Stats.Loops, or is -1.
	Parent int
	// Iterations is how many rounds records made in the newest complete epoch in
	// which any came round. For an inner loop it is the longest of its runs.
	Iterations int
}

// Activity describes what a worker does.
type Activity struct {
	Process int
	// Busy is the time in which it did not wait, and Overhead the part of that which
	// went on messages and progress rather than callbacks.
	Busy, Overhead time.Duration
	// Stuck indexes the stage whose callback has neither returned nor sent for 100 ms,
	// or is -1. The worker's other figures, but for Busy, date from before that.
	Stuck int
}

// ProcessStats describes a process.
type ProcessStats struct {
	// Stale is set if the process did not answer in time. Its figures, and those of
	// its workers, are the last that it gave.
	Stale bool
	// MemoryBytes is what the Go runtime holds for the whole program.
	MemoryBytes uint64
	// BytesSent and BytesReceived count traffic with other processes, before
	// compression. ProgressBytes is the part of BytesSent that was progress.
	BytesSent, BytesReceived, ProgressBytes uint64
}

// Elapsed returns the time that the counters cover.
func (s Stats) Elapsed() time.Duration { return s.Taken.Sub(s.Started) }

// Since returns s with its counters reduced to what happened after an earlier call
// to Stats on the same computation. If they started again in between, or earlier is
// the zero Stats, it returns s as it is.
func (s Stats) Since(earlier Stats) Stats {
	if !s.Started.Equal(earlier.Started) || len(s.Stages) != len(earlier.Stages) {
		return s
	}
	s.Started, s.Epochs = earlier.Taken, s.Epochs.since(earlier.Epochs)
	s.Stages = subtract(s.Stages, earlier.Stages, func(a *StageStats, b StageStats) {
		a.subtract(b.Work)
		a.Vertices, a.Busy = subtract(a.Vertices, b.Vertices, (*Work).subtract), 0
		for _, v := range a.Vertices {
			a.Busy += v.Busy
		}
	})
	s.Connectors = subtract(s.Connectors, earlier.Connectors, func(a *ConnectorStats, b ConnectorStats) {
		reduce(&a.Records, b.Records)
	})
	s.Workers = subtract(s.Workers, earlier.Workers, func(a *Activity, b Activity) {
		reduce(&a.Busy, b.Busy)
		reduce(&a.Overhead, b.Overhead)
	})
	s.Processes = subtract(s.Processes, earlier.Processes, func(a *ProcessStats, b ProcessStats) {
		reduce(&a.BytesSent, b.BytesSent)
		reduce(&a.BytesReceived, b.BytesReceived)
		reduce(&a.ProgressBytes, b.ProgressBytes)
	})
	return s
}

func subtract[T any](later, earlier []T, each func(*T, T)) []T {
	later = slices.Clone(later)
	for i := range min(len(later), len(earlier)) {
		each(&later[i], earlier[i])
	}
	return later
}

// reduce stops at 0, since the busy time of a stuck worker is an estimate.
func reduce[T ~uint64 | ~int64 | ~float64](counter *T, by T) { *counter -= min(*counter, by) }

func (w *Work) subtract(earlier Work) {
	reduce(&w.RecordsIn, earlier.RecordsIn)
	reduce(&w.RecordsOut, earlier.RecordsOut)
	reduce(&w.Busy, earlier.Busy)
}
