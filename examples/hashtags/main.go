// Hashtags finds the top hashtag in each user's community, on a live stream of posts.
// A community is a connected component of the graph of who has lately mentioned whom.
// It is the showcase of the Naiad paper (Murray et al., SOSP 2013), over made-up posts.
//
//	go run ./examples/hashtags [--rate 20000] [--span 30s]
//
// Type a user's name, such as user7, to ask about them. End the input to stop.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
	"github.com/gyre/gyre/timely/window"
)

// A Post mentions one user, who may be its author.
type Post struct {
	Author, Mention, Tag string
	Time                 time.Time
}

// A Trend is a hashtag and how often a community has used it. Uses come first, so
// the greatest Trend is the most used.
type Trend struct {
	Uses int64
	Tag  string
}

// An index answers questions from any goroutine while the dataflow keeps it current.
type index struct {
	communities *collection.View[string, string] // each user's, named for its least member
	trends      *collection.View[string, Trend]  // each community's
}

func newIndex(in timely.Stream[Post], span time.Duration) index {
	posts, _ := window.Assign(in, func(p Post) time.Time { return p.Time }, 0) // they come in order
	mentions := window.Recent(window.KeyBy(posts, func(p Post) (string, string) { return p.Author, p.Mention }), span)
	tags := window.Recent(window.KeyBy(posts, func(p Post) (string, string) { return p.Author, p.Tag }), span)

	communities := graph.WCC(graph.Undirected(mentions))
	type use struct{ community, tag string }
	uses := collection.Count(collection.Join(communities, tags, func(_, community, tag string) (use, collection.Unit) {
		return use{community, tag}, collection.Unit{}
	}))
	trends := collection.Max(collection.Map(uses, func(u use, n int64) (string, Trend) { return u.community, Trend{n, u.tag} }))
	return index{collection.NewView(communities), collection.NewView(trends)}
}

// ask reads both views at one epoch, so that they agree.
func (x index) ask(ctx context.Context, epoch uint64, user string) (string, error) {
	communities, err := x.communities.At(ctx, epoch)
	if err != nil {
		return "", err
	}
	community, active := communities.Get(user)
	if !active {
		return fmt.Sprintf("%s has not posted or been mentioned lately", user), nil
	}
	trends, err := x.trends.At(ctx, epoch)
	trend, _ := trends.Get(community) // every community has an author
	return fmt.Sprintf("%s is with %s, where #%s leads (uses: %d)", user, community, trend.Tag, trend.Uses), err
}

func main() {
	rate := flag.Int("rate", 20_000, "posts a second")
	span := flag.Duration("span", 30*time.Second, "how long a post counts")
	flag.Parse()
	fmt.Fprintf(os.Stderr, "Ask about user0 to user%d, one a line.\n", users-1)
	if err := run(context.Background(), os.Stdin, os.Stdout, *rate, *span); err != nil {
		fmt.Fprintln(os.Stderr, "hashtags:", err)
		os.Exit(1)
	}
}

const tick = 20 * time.Millisecond

func run(ctx context.Context, questions io.Reader, answers io.Writer, rate int, span time.Duration) error {
	g := timely.NewGraph()
	input, posts := timely.NewInput[Post](g, "posts")
	x := newIndex(posts, span)
	c, err := timely.Start(ctx, g, timely.Config{})
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.AutoAdvance(timely.Cadence{Every: tick}); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	asked := make(chan struct{})
	group.Go(func() error {
		defer close(asked)
		lines := bufio.NewScanner(questions)
		for lines.Scan() {
			// Ending the epoch makes the answer cover every post sent before the question.
			began := time.Now()
			answer, err := x.ask(ctx, c.Advance(), strings.TrimSpace(lines.Text()))
			if err != nil {
				return err
			}
			fmt.Fprintf(answers, "%s [%v]\n", answer, time.Since(began).Round(time.Microsecond))
		}
		return lines.Err()
	})
	group.Go(func() error {
		r, ticks := rand.New(rand.NewPCG(1, 1)), time.Tick(tick)
		for start, sent := time.Now(), 0; ; {
			select {
			case <-asked:
				return nil
			case now := <-ticks:
				for ; sent < int(now.Sub(start).Seconds()*float64(rate)); sent++ {
					if err := input.Send(ctx, randomPost(r, users, now)); err != nil {
						return err
					}
				}
			}
		}
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return c.Finish(context.WithoutCancel(ctx))
}

const users = 100_000

var topics = strings.Fields("art chess cooking cycling film football gardening golang jazz maps poetry space")

// randomPost mostly mentions a neighbour, and favours the neighbourhood's topic.
func randomPost(r *rand.Rand, users int, at time.Time) Post {
	const neighbourhood = 20
	author := r.IntN(users)
	mention, topic := author-author%neighbourhood+r.IntN(neighbourhood), author/neighbourhood
	if r.IntN(500) == 0 {
		mention = r.IntN(users)
	}
	if r.IntN(2) == 0 {
		topic = r.IntN(len(topics))
	}
	return Post{fmt.Sprint("user", author), fmt.Sprint("user", mention), topics[topic%len(topics)], at}
}
