package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/window"
)

// A Person sells and bids.
type Person struct {
	ID          int
	Name, State string
}

// An Auction takes bids of at least its reserve, from its own time until it expires.
type Auction struct {
	ID, Seller, Category, Reserve int
	Expires                       window.Instant
}

// A Bid has a price in dollar cents.
type Bid struct{ Auction, Bidder, Price int }

// Of every 50 events the first is a person, the next 3 auctions and the rest bids.
const (
	round            = 50
	auctionsPerRound = 3

	disorder       = time.Second // how far an event's time may trail its turn
	longestAuction = 20 * time.Second
	eventsPerEpoch = 200 * round
)

var states = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}

// A site is an auction site's history. Any event can be made from its number.
type site struct {
	events  int
	spacing time.Duration // between events
}

// dice returns event i's random numbers and its time.
func (s site) dice(i int) (rand.PCG, window.Instant) {
	dice := *rand.NewPCG(uint64(i), uint64(i)*0x9e3779b97f4a7c15)
	return dice, window.Instant(time.Duration(i)*s.spacing + disorder - time.Duration(roll(&dice, int(disorder))))
}

func roll(dice *rand.PCG, n int) int { return int(dice.Uint64() % uint64(n)) }

// recent picks one of the last span ids before next. Half the picks go to a few hot ones.
func recent(dice *rand.PCG, next, span int) int {
	id := next - 1 - roll(dice, min(next, span))
	if roll(dice, 2) == 0 {
		id -= id % 16
	}
	return id
}

func (s site) person(i int) window.Event[Person] {
	dice, at := s.dice(i)
	return window.Event[Person]{Time: at, Value: Person{i / round, fmt.Sprint("person ", i/round), states[roll(&dice, len(states))]}}
}

func (s site) auction(i int) window.Event[Auction] {
	dice, at := s.dice(i)
	return window.Event[Auction]{Time: at, Value: Auction{
		ID: i/round*auctionsPerRound + i%round - 1, Seller: recent(&dice, i/round+1, 1000), Category: 10 + roll(&dice, 5),
		Reserve: roll(&dice, 10_000), Expires: at + 1 + window.Instant(roll(&dice, int(longestAuction))),
	}}
}

func (s site) bid(i int) window.Event[Bid] {
	dice, at := s.dice(i)
	rounds := i/round + 1
	return window.Event[Bid]{Time: at, Value: Bid{recent(&dice, rounds*auctionsPerRound, 100), recent(&dice, rounds, 1000), 100 * (1 + roll(&dice, 100))}}
}

func (s site) people(g *timely.Graph) window.Stream[Person] { return generate(g, s, 0, 1, s.person) }

func (s site) auctions(g *timely.Graph) window.Stream[Auction] {
	return generate(g, s, 1, 1+auctionsPerRound, s.auction)
}

func (s site) bids(g *timely.Graph) window.Stream[Bid] {
	return generate(g, s, 1+auctionsPerRound, round, s.bid)
}

// generate makes the events from first to end of each round. The workers take rounds in turn.
func generate[T any](g *timely.Graph, s site, first, end int, event func(int) window.Event[T]) window.Stream[T] {
	events := timely.Source(g, "generate", func(v *timely.Vertex, out *timely.Output[window.Event[T]]) timely.Pull {
		v.Stateless() // the epoch is the position
		return func(epoch uint64) (timely.Status, error) {
			last := min(int(epoch+1)*eventsPerEpoch, s.events)
			for start := int(epoch)*eventsPerEpoch + v.Worker()*round; start < last; start += v.Workers() * round {
				for i := start + first; i < min(start+end, last); i++ {
					out.Send(event(i))
				}
			}
			if last == s.events {
				return timely.Done, nil
			}
			return timely.EndOfEpoch, nil
		}
	})
	stream, _ := window.FromEvents(events, disorder) // none can be later than that
	return stream
}
