package main

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// emitFollowed is [emit] for a followed file. Its epochs end by the clock, and so
// elsewhere after a process is lost, but its rows come again in the same order.
func emitFollowed(s *session, results timely.Stream[windowRow], write format[windowRow]) {
	var last graphio.Name // the place of the last row written, which outlasts attempts
	timely.Sink(results, "write new rows", exchange.Gather[windowRow](), func(v *timely.Vertex) timely.Recv[windowRow] {
		v.Stateless()
		epochs := scope.NewPerTime(v, func(t timely.Time, all *[]windowRow) error {
			places, rows := placesOf(*all), (*all)[:0]
			for i, place := range places {
				if place > last {
					rows = append(rows, (*all)[i])
				}
			}
			if *all = rows[:0]; len(rows) == 0 {
				return nil
			}
			s.bar.hide()
			last = slices.Max(places)
			return s.out.commit(func(w io.Writer) error { return write(w, t.Epoch, rows) })
		})
		return func(t timely.Time, batch []windowRow) error {
			rows := epochs.At(t)
			*rows = append(*rows, batch...)
			return nil
		}
	})
}

func (w *windowJob) writeRows(out io.Writer, _ uint64, rows []windowRow) error {
	order := graphio.Order(placesOf(rows))
	return writeInOrder(out, len(rows), func(text []byte, from, to int) []byte {
		var bounds []byte
		var last windowRow
		for r := range fetched(rows, order[from:to]) {
			if r.Window != last.Window {
				bounds = append(r.Window.Start.Time().AppendFormat(bounds[:0], time.RFC3339Nano), '\t')
				bounds = append(r.Window.End.Time().AppendFormat(bounds, time.RFC3339Nano), '\t')
			}
			last, text = r, appendInt(append(appendKey(append(text, bounds...), r.Key), '\t'), r.Value.First)
			if w.sum != "" {
				text = appendFloat(append(text, '\t'), r.Value.Second)
			}
			text = append(text, '\n')
		}
		return text
	})
}

func appendKey(dst []byte, key string) []byte {
	if !strings.ContainsAny(key, "\t\n\r\\") {
		return append(dst, key...)
	}
	name, _ := graphio.ParseID[graphio.Name](key) // any text but the empty one is a name
	return graphio.AppendID(dst, name)
}

// placesOf returns bytes that sort as each row does: by start, end and key.
func placesOf(rows []windowRow) []graphio.Name {
	places := make([]graphio.Name, len(rows))
	var all strings.Builder
	var place []byte
	for i := range rows {
		r := &rows[i]
		place = binary.BigEndian.AppendUint64(place[:0], uint64(r.Window.Start)^1<<63)
		place = binary.BigEndian.AppendUint64(place, uint64(r.Window.End)^1<<63)
		if place = appendKeyPlace(place, r.Key); all.Cap()-all.Len() < len(place) {
			all.Reset()
			all.Grow(len(place) * min(len(rows)-i, 1+1<<16/len(place)))
		}
		all.Write(place)
		places[i] = graphio.Name(all.String()[all.Len()-len(place):])
	}
	return places
}

// appendKeyPlace puts integers first, by value, and then names, by bytes.
func appendKeyPlace(dst []byte, key string) []byte {
	digits, negative := strings.CutPrefix(key, "-")
	if digits == "" || digits[0]-'0' > 9 || key == "-0" || graphio.KindOf(digits) == graphio.NameIDs {
		return append(append(dst, 2), key...) // such as 007
	}
	n, _ := strconv.ParseUint(digits, 10, 64)
	if negative {
		return binary.BigEndian.AppendUint64(append(dst, 0), ^n)
	}
	return binary.BigEndian.AppendUint64(append(dst, 1), n)
}
