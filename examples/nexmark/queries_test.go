package main

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/window"
)

var testSite = site{events: 32_345, spacing: 3 * time.Millisecond}

// history returns the site's events, with the bids in order of time.
func history() (people []window.Event[Person], auctions []window.Event[Auction], bids []window.Event[Bid]) {
	for i := range testSite.events {
		switch {
		case i%50 == 0:
			people = append(people, testSite.person(i))
		case i%50 <= 3:
			auctions = append(auctions, testSite.auction(i))
		default:
			bids = append(bids, testSite.bid(i))
		}
	}
	slices.SortFunc(bids, func(a, b window.Event[Bid]) int { return cmp.Compare(a.Time, b.Time) })
	return people, auctions, bids
}

func check[T comparable](t *testing.T, query func(*timely.Graph, site) timely.Stream[T], want []T) {
	t.Helper()
	if len(want) < 10 {
		t.Fatalf("only %d rows to compare", len(want))
	}
	for _, workers := range []int{1, 3} {
		g, surplus := timely.NewGraph(), map[T]int{}
		timely.Subscribe(query(g, testSite), func(_ uint64, rows []T) error {
			for _, row := range rows {
				surplus[row]++
			}
			return nil
		})
		if err := timely.Run(t.Context(), g, timely.Config{Workers: workers}); err != nil {
			t.Fatal(err)
		}
		for _, row := range want {
			surplus[row]--
		}
		for row, n := range surplus {
			if n != 0 {
				t.Fatalf("%d workers: %+d of %+v", workers, n, row)
			}
		}
	}
}

func TestQueries0To2(t *testing.T) {
	_, _, bids := history()
	var all, euros, selected []Bid
	for _, e := range bids {
		b := e.Value
		all, euros = append(all, b), append(euros, Bid{b.Auction, b.Bidder, 908 * b.Price / 1000})
		if b.Auction%123 == 0 {
			selected = append(selected, b)
		}
	}
	check(t, passThrough, all)
	check(t, inEuros, euros)
	check(t, selection, selected)
}

func TestQuery3(t *testing.T) {
	people, auctions, _ := history()
	var want []Offer
	for _, a := range auctions {
		if seller := people[a.Value.Seller].Value; a.Value.Category == 10 && slices.Contains([]string{"OR", "ID", "CA"}, seller.State) {
			want = append(want, Offer{seller, a.Value.ID})
		}
	}
	check(t, localOffers, want)
}

func TestQuery4(t *testing.T) {
	_, auctions, bids := history()
	prices := map[int]int{}
	for _, b := range bids {
		if a := auctions[b.Value.Auction]; a.Time <= b.Time && b.Time < a.Value.Expires && b.Value.Price >= a.Value.Reserve {
			prices[a.Value.ID] = max(prices[a.Value.ID], b.Value.Price)
		}
	}
	slices.SortFunc(auctions, func(a, b window.Event[Auction]) int { return cmp.Compare(a.Value.Expires, b.Value.Expires) })
	var want []Average
	sales, totals := map[int]int{}, map[int]int{}
	for _, a := range auctions {
		if price, category := prices[a.Value.ID], a.Value.Category; price > 0 {
			sales[category]++
			totals[category] += price
			want = append(want, Average{category, sales[category], totals[category] / sales[category]})
		}
	}
	check(t, averagePrices, want)
}

const second = window.Instant(time.Second)

func TestQueries5And7(t *testing.T) {
	_, _, bids := history()
	var hot []Top[int]
	var high []Top[Bid]
	for end := 2 * second; end <= bids[len(bids)-1].Time+10*second; end += 2 * second {
		inside := slices.DeleteFunc(slices.Clone(bids), func(b window.Event[Bid]) bool { return b.Time < end-10*second || b.Time >= end })
		counts, most, price := map[int]int{}, 0, 0
		for _, b := range inside {
			counts[b.Value.Auction]++
			most, price = max(most, counts[b.Value.Auction]), max(price, b.Value.Price)
		}
		for auction, n := range counts {
			if n == most {
				hot = append(hot, Top[int]{end, auction, n})
			}
		}
		for _, b := range inside {
			if b.Value.Price == price && end%(10*second) == 0 {
				high = append(high, Top[Bid]{end, b.Value, price})
			}
		}
	}
	check(t, hotItems, hot)
	check(t, highestBids, high)
}

func TestQuery8(t *testing.T) {
	people, auctions, _ := history()
	var want []Newcomer
	for _, p := range people {
		n := Newcomer{Start: p.Time - p.Time%(10*second), Name: p.Value.Name}
		for _, a := range auctions {
			if a.Value.Seller == p.Value.ID && a.Time >= n.Start && a.Time < n.Start+10*second {
				n.Auctions++
			}
		}
		if n.Auctions > 0 {
			want = append(want, n)
		}
	}
	check(t, newSellers, want)
}

func TestQuery11(t *testing.T) {
	_, _, bids := history()
	var want []window.Result[int, int64]
	latest := map[int]int{} // each bidder's, in want
	for _, b := range bids {
		i, known := latest[b.Value.Bidder]
		if !known || b.Time >= want[i].Window.End {
			i, latest[b.Value.Bidder] = len(want), len(want)
			want = append(want, window.Result[int, int64]{Key: b.Value.Bidder, Window: window.Window{Start: b.Time}})
		}
		want[i].Window.End = b.Time + 10*second
		want[i].Value++
	}
	check(t, sessions, want)
}
