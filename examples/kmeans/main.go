// Kmeans clusters points by Lloyd's algorithm, on two processes unless flags say
// otherwise. The points stay where they were made, and the centres go round a loop
// until they stop moving.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/launch"
)

const points = 30_000

type point struct{ X, Y float64 }

func (p point) distance(q point) float64 { return math.Hypot(p.X-q.X, p.Y-q.Y) }

// sample returns point i of three overlapping clouds.
func sample(i int) point {
	random, cloud := rand.New(rand.NewPCG(1, uint64(i))), []point{{1, 1}, {6, 2}, {3, 7}}[i%3]
	return point{cloud.X + random.NormFloat64(), cloud.Y + random.NormFloat64()}
}

type centre struct {
	At    point
	Moved float64
}

// A cluster is the sum of the points that are nearest to a centre.
type cluster struct {
	Sum   point
	Count float64
}

type assigned = timely.Pair[point, cluster]

func (c *cluster) add(d cluster) {
	*c = cluster{point{c.Sum.X + d.Sum.X, c.Sum.Y + d.Sum.Y}, c.Count + d.Count}
}

// assign keeps a worker's points, and in each round pairs them with their nearest centres.
func assign(v *timely.Vertex, out *timely.Output[assigned]) (timely.Recv[point], timely.Recv[centre]) {
	var mine []point
	rounds := scope.NewPerTime(v, func(_ timely.Time, centres *[]centre) error {
		for _, p := range mine {
			nearest := slices.MinFunc(*centres, func(a, b centre) int { return cmp.Compare(p.distance(a.At), p.distance(b.At)) })
			out.Send(assigned{Key: nearest.At, Value: cluster{p, 1}})
		}
		*centres = nil
		return nil
	})
	onPoints := func(_ timely.Time, batch []point) error { mine = append(mine, batch...); return nil }
	return onPoints, func(t timely.Time, batch []centre) error {
		centres := rounds.At(t)
		*centres = append(*centres, batch...)
		return nil
	}
}

// kMeans is for one epoch of points. A centre that no point is nearest to drops out.
func kMeans(data timely.Stream[point], guesses timely.Stream[centre]) timely.Stream[centre] {
	l := loop.New(data.Scope(), "k-means").Limit(1000)
	centres := loop.NewVariable(l, guesses)
	nearest := timely.Binary(loop.Enter(l, data), centres.Stream(), "assign", exchange.Pipeline[point](), exchange.Broadcast[centre](), assign)
	means := timely.Map(timely.Aggregate(nearest, (*cluster).add, (*cluster).add), func(c assigned) centre {
		mean := point{c.Value.Sum.X / c.Value.Count, c.Value.Sum.Y / c.Value.Count}
		return centre{mean, mean.distance(c.Key)}
	})
	centres.Set(means)
	loop.Until(l, means, func(_ int, means []centre) bool {
		return !slices.ContainsFunc(means, func(c centre) bool { return c.Moved > 1e-9 })
	})
	return centres.Result()
}

// program runs in every process.
func program(ctx context.Context, config timely.Config) error {
	g := timely.NewGraph()
	data := timely.Generate(g, "points", func(v *timely.Vertex, out *timely.Output[point]) error {
		for i := v.Worker(); i < points; i += v.Workers() {
			out.Send(sample(i))
		}
		return nil
	})
	guesses := timely.Generate(g, "guesses", func(v *timely.Vertex, out *timely.Output[centre]) error {
		if v.Worker() == 0 {
			out.SendAll([]centre{{At: point{0, 0}}, {At: point{1, 0}}, {At: point{0, 1}}})
		}
		return nil
	})
	timely.Subscribe(kMeans(data, guesses), func(_ uint64, centres []centre) error { // in process 0
		slices.SortFunc(centres, func(a, b centre) int { return cmp.Compare(a.At.X, b.At.X) })
		fmt.Println("processes:", config.Cluster.Processes())
		for _, c := range centres {
			fmt.Printf("centre: %.4f %.4f\n", c.At.X, c.At.Y)
		}
		return nil
	})
	return timely.Run(ctx, g, config)
}

func main() {
	var flags launch.Flags
	flags.Register(flag.CommandLine)
	flag.Parse()
	if flags.Processes == 0 && flags.Hosts == nil {
		flags.Processes = 2
	}
	if err := launch.Run(context.Background(), flags, program); err != nil {
		log.Fatal(err)
	}
}
