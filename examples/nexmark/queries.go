package main

import (
	"slices"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/window"
)

const (
	span = 10 * time.Second
	step = 2 * time.Second
)

// passThrough is query 0.
func passThrough(g *timely.Graph, s site) timely.Stream[Bid] { return s.bids(g).Values() }

// inEuros is query 1.
func inEuros(g *timely.Graph, s site) timely.Stream[Bid] {
	return timely.Map(s.bids(g).Values(), func(b Bid) Bid { return Bid{b.Auction, b.Bidder, b.Price * 908 / 1000} })
}

// selection is query 2: the bids on some auctions.
func selection(g *timely.Graph, s site) timely.Stream[Bid] {
	return timely.Filter(s.bids(g).Values(), func(b Bid) bool { return b.Auction%123 == 0 })
}

// An Offer is a seller's auction.
type Offer struct {
	Seller  Person
	Auction int
}

// localOffers is query 3: who sells in category 10 in three states. The join has no
// window, so it is one of collections.
func localOffers(g *timely.Graph, s site) timely.Stream[Offer] {
	locals := window.Filter(s.people(g), func(p Person) bool { return p.State == "OR" || p.State == "ID" || p.State == "CA" })
	sellers := window.Table(window.KeyBy(locals, func(p Person) (int, Person) { return p.ID, p }), nil)
	listed := window.Filter(s.auctions(g), func(a Auction) bool { return a.Category == 10 })
	auctions := window.Table(window.KeyBy(listed, func(a Auction) (int, int) { return a.ID, a.Seller }), nil)
	offers := collection.Join(sellers, collection.Transpose(auctions), func(_ int, p Person, auction int) (Person, int) { return p, auction })
	return timely.Map(offers.Changes(), func(c collection.Change[Person, int]) Offer { return Offer{c.Key, c.Value} })
}

// An Average is the mean price of a category's sales so far.
type Average struct{ Category, Sales, Price int }

// averagePrices is query 4: a new average whenever an auction ends in a sale.
func averagePrices(g *timely.Graph, s site) timely.Stream[Average] {
	type offer = timely.Pair[Auction, int]
	auctions := window.KeyBy(s.auctions(g), func(a Auction) (int, Auction) { return a.ID, a })
	bids := window.KeyBy(s.bids(g), func(b Bid) (int, int) { return b.Auction, b.Price })
	offers := window.IntervalJoin(auctions, bids, 0, longestAuction, func(_ int, a window.Event[Auction], price window.Event[int]) offer {
		return offer{Key: a.Value, Value: price.Value}
	})

	type sale = timely.Pair[int, int] // category and price
	sales := window.Process(offers, window.Handler[Auction, int, int, sale]{
		OnEvent: func(c *window.Context[Auction, int, sale], price int) {
			if c.Time < c.Key.Expires && price >= c.Key.Reserve {
				*c.State() = max(*c.State(), price)
				c.SetTimer(c.Key.Expires)
			}
		},
		OnTimer: func(c *window.Context[Auction, int, sale]) {
			c.Emit(sale{Key: c.Key.Category, Value: *c.State()})
			c.Clear()
		},
	})

	type takings struct{ sales, total int }
	return window.Process(sales, window.Handler[int, int, takings, Average]{
		OnEvent: func(c *window.Context[int, takings, Average], price int) {
			t := c.State()
			t.sales, t.total = t.sales+1, t.total+price
			c.Emit(Average{c.Key, t.sales, t.total / t.sales})
		},
	}).Values()
}

// A Top is one of the items with the highest score in the window that ends at End.
type Top[T any] struct {
	End   window.Instant
	Item  T
	Score int
}

// hotItems is query 5: the auctions with the most bids in the last 10 s, every 2 s.
func hotItems(g *timely.Graph, s site) timely.Stream[Top[int]] {
	bids := window.KeyBy(s.bids(g), func(b Bid) (int, struct{}) { return b.Auction, struct{}{} })
	counts := window.Aggregate(bids, window.Sliding(span, step), window.Count[struct{}]())
	return highest(window.Map(counts, func(r window.Result[int, int64]) Top[int] { return Top[int]{Item: r.Key, Score: int(r.Value)} }), step)
}

// highestBids is query 7: the highest bids of each 10 s.
func highestBids(g *timely.Graph, s site) timely.Stream[Top[Bid]] {
	return highest(window.Map(s.bids(g), func(b Bid) Top[Bid] { return Top[Bid]{Item: b, Score: b.Price} }), span)
}

// highest keeps the items that tie for the top score of each tumbling window.
func highest[T any](items window.Stream[Top[T]], size time.Duration) timely.Stream[Top[T]] {
	add := func(tied *[]Top[T], item Top[T]) {
		if len(*tied) > 0 && item.Score > (*tied)[0].Score {
			*tied = (*tied)[:0]
		}
		if len(*tied) == 0 || item.Score == (*tied)[0].Score {
			*tied = append(*tied, item)
		}
	}
	ties := window.Aggregator[Top[T], []Top[T], []Top[T]]{
		Add: add,
		Merge: func(tied, part *[]Top[T]) {
			for _, item := range *part {
				add(tied, item)
			}
		},
		Result: func(tied *[]Top[T]) []Top[T] { return slices.Clone(*tied) },
	}
	all := window.KeyBy(items, func(item Top[T]) (struct{}, Top[T]) { return struct{}{}, item })
	return timely.FlatMap(window.Aggregate(all, window.Tumbling(size), ties).Values(), func(r window.Result[struct{}, []Top[T]], emit func(Top[T])) {
		for _, top := range r.Value {
			emit(Top[T]{r.Window.End, top.Item, top.Score})
		}
	})
}

// A Newcomer joined and opened auctions in the window that begins at Start.
type Newcomer struct {
	Start    window.Instant
	Name     string
	Auctions int
}

// newSellers is query 8: who joined and opened an auction in the same 10 s.
func newSellers(g *timely.Graph, s site) timely.Stream[Newcomer] {
	names := window.KeyBy(s.people(g), func(p Person) (int, string) { return p.ID, p.Name })
	auctions := window.KeyBy(s.auctions(g), func(a Auction) (int, int) { return a.Seller, a.ID })
	both := window.CoGroup(names, auctions, window.Tumbling(span), window.Max[string](), window.Count[int]())
	return timely.FlatMap(both.Values(), func(r window.Result[int, window.Two[string, int64]], emit func(Newcomer)) {
		if name, auctions := r.Value.First, r.Value.Second; name != "" && auctions > 0 {
			emit(Newcomer{r.Window.Start, name, int(auctions)})
		}
	})
}

// sessions is query 11: how many bids each user makes before a pause of 10 s.
func sessions(g *timely.Graph, s site) timely.Stream[window.Result[int, int64]] {
	bids := window.KeyBy(s.bids(g), func(b Bid) (int, struct{}) { return b.Bidder, struct{}{} })
	return window.Aggregate(bids, window.Session(span), window.Count[struct{}]()).Values()
}
