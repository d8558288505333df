package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

func init() {
	register(Case{Name: "wordcount", About: "running counts of 5M words, over 500 epochs", Run: wordcount})
}

const wordsInLine = 10

type wordCount = timely.Pair[string, int64]

func wordcount(ctx context.Context, t *Trial) error {
	rounds, lines, vocabulary := t.Size("rounds", 500, 5), t.Size("lines", 1000, 41), t.Size("words", 100_000, 300)
	words := rounds * lines * wordsInLine
	t.Expect(func() Answer {
		counts, sum := make([]int64, vocabulary), int64(0)
		for j := range words {
			word := draw(j) % uint64(vocabulary)
			counts[word]++
			sum += counts[word]
		}
		return Answer{"rows": int64(words), "sum": sum}
	})
	text := writeText(t, rounds, lines, vocabulary)

	elapsed, err := t.Time(ctx, func(g *timely.Graph) {
		lines := inStep(g, rounds, func(v *timely.Vertex, epoch int, out *timely.Output[string]) {
			out.Forward(text[epoch][v.Worker()])
			text[epoch][v.Worker()] = nil
		})
		words := timely.Unary(lines, "split", exchange.Pipeline[string](), splitWords)
		counts := timely.Unary(words, "count", exchange.ByValue[string](), runningCounts)
		timely.Sink(counts, "sum", exchange.Pipeline[wordCount](), func(*timely.Vertex) timely.Recv[wordCount] {
			rows, sum := t.Tally("rows"), t.Tally("sum")
			return func(_ timely.Time, batch []wordCount) error {
				*rows += int64(len(batch))
				for _, word := range batch {
					*sum += word.Value
				}
				return nil
			}
		})
	})
	t.Report("records_per_s", float64(words)/elapsed.Seconds())
	return err
}

// splitWords cuts lines at ASCII white space. The words share their line's bytes.
func splitWords(_ *timely.Vertex, out *timely.Output[string]) timely.Recv[string] {
	return func(_ timely.Time, lines []string) error {
		for _, line := range lines {
			start := 0
			for i := range len(line) {
				if c := line[i]; c <= ' ' && (c == ' ' || '\t' <= c && c <= '\r') {
					if i > start {
						out.Send(line[start:i])
					}
					start = i + 1
				}
			}
			if start < len(line) {
				out.Send(line[start:])
			}
		}
		return nil
	}
}

// runningCounts holds an epoch's words until it is complete, then sends each with its count so far.
func runningCounts(v *timely.Vertex, out *timely.Output[wordCount]) timely.Recv[string] {
	key, _ := exchange.NewKey[string]()
	var counts exchange.Table[string, int64]
	hashes := make([]uint64, 256)
	held := scope.NewPerTime(v, func(_ timely.Time, words *[]string) error {
		for run := range slices.Chunk(*words, len(hashes)) {
			exchange.HashLeading(key, run, hashes)
			counts.Prefetch(hashes[:len(run)])
			for i, word := range run {
				count := counts.Find(hashes[i], word)
				if count == nil { // keep a copy, not the line that the word is part of
					count, _ = counts.Put(hashes[i], strings.Clone(word))
				}
				*count++
				out.Send(wordCount{Key: word, Value: *count})
			}
		}
		*words = (*words)[:0]
		return nil
	})
	return func(at timely.Time, batch []string) error {
		words := held.At(at)
		*words = append(*words, batch...)
		return nil
	}
}

// writeText returns the lines that this process's workers send, by epoch and worker.
func writeText(t *Trial, rounds, lines, vocabulary int) [][][]string {
	text := make([][][]string, rounds)
	var line []byte
	for epoch := range text {
		text[epoch] = make([][]string, t.Workers())
		for l := epoch * lines; l < (epoch+1)*lines; l++ {
			worker := l % t.Workers()
			if worker/t.Config.Workers != t.Config.Cluster.Process {
				continue
			}
			line = line[:0]
			for j := range wordsInLine {
				line = strconv.AppendUint(append(line, " w"...), draw(l*wordsInLine+j)%uint64(vocabulary), 10)
			}
			text[epoch][worker] = append(text[epoch][worker], string(line[1:]))
		}
	}
	return text
}
