package exchange_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/quick"
	"time"
	"unique"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/shape"
)

func ExampleCodec() {
	type post struct {
		author string
		tags   []string
	}
	codec := exchange.CodecFor[post]()
	wire, err := codec.Append(nil, []post{{"ada", []string{"go", "graphs"}}})
	if err != nil {
		panic(err)
	}
	posts, rest, err := codec.Decode(nil, wire)
	fmt.Println(posts, len(rest), err)
	// Output: [{ada [go graphs]}] 0 <nil>
}

type treeRecord struct {
	label    string
	at       time.Time
	from     netip.Addr
	flags    [2]paddedKey
	next     *treeRecord
	children []treeRecord
	byName   map[string]*treeRecord
	set      map[int16]struct{}
	nothings []struct{}
}

func sampleTrees() []treeRecord {
	return []treeRecord{{}, {
		label: "root", at: time.Unix(1e9, 7).UTC(), from: netip.MustParseAddr("fe80::1%eth0"),
		flags: [2]paddedKey{1: {B: -1, E: true}}, next: &treeRecord{label: strings.Repeat("long", 50)},
		children: []treeRecord{{children: []treeRecord{}, set: map[int16]struct{}{}}},
		byName:   map[string]*treeRecord{"a": {label: "a"}, "none": nil},
		set:      map[int16]struct{}{1: {}, -2: {}}, nothings: make([]struct{}, 3),
	}}
}

func encodeBatch[T any](tb testing.TB, records []T) []byte {
	tb.Helper()
	wire, err := exchange.CodecFor[T]().Append(nil, records)
	if err != nil {
		tb.Fatal(err)
	}
	return wire
}

// checkTravels checks that records survive encoding and cloning, and that a cut batch is an error.
func checkTravels[T any](t *testing.T, records ...T) {
	t.Helper()
	codec, wire := exchange.CodecFor[T](), encodeBatch(t, records)
	for cut := 0; cut < len(wire); cut += 1 + len(wire)/40 {
		if got, _, err := codec.Decode(nil, wire[:cut]); err == nil || len(got) != 0 {
			t.Fatalf("%T cut to %d of %d bytes gives %v, %v", records, cut, len(wire), got, err)
		}
	}
	wire = append(wire, "rest"...)
	// The space after the first record is dirty, as in a recycled batch.
	dst := append(append(make([]T, 1), records[len(records)-1]), records...)[:1]
	got, rest, err := codec.Decode(dst, wire)
	if err != nil || string(rest) != "rest" {
		t.Fatalf("%T: rest %q, error %v", records, rest, err)
	}
	clear(wire)
	if !reflect.DeepEqual(got[1:], records) {
		t.Fatalf("decoded %+v, want %+v", got[1:], records)
	}
	if got := codec.Clone(make([]T, 1), records); !reflect.DeepEqual(got[1:], records) {
		t.Fatalf("cloned %+v, want %+v", got[1:], records)
	}
}

func checkRandomTravels[T any](t *testing.T) {
	t.Helper()
	r := rand.New(rand.NewSource(1))
	for range 10 {
		v, _ := quick.Value(reflect.TypeFor[[3]T](), r)
		records, ok := reflect.TypeAssert[[3]T](v)
		if !ok {
			t.Fatalf("no random %T", records)
		}
		checkTravels(t, records[:]...)
	}
}

func TestRecordsArriveEqual(t *testing.T) {
	type wide struct {
		A bool
		S [2]string
		P **int16
		C complex128
		B []byte
		Z struct{}
	}
	for _, check := range []func(*testing.T){
		checkRandomTravels[uint64], checkRandomTravels[paddedKey], checkRandomTravels[struct{}], checkRandomTravels[string],
		checkRandomTravels[wide], checkRandomTravels[[]wide], checkRandomTravels[[]string], checkRandomTravels[[][]bool],
		checkRandomTravels[map[paddedKey]wide], checkRandomTravels[map[struct{}]*struct{}], checkRandomTravels[map[string][]int],
	} {
		check(t)
	}
	checkTravels(t, sampleTrees()...)
	checkTravels(t, new(big.Int).Lsh(big.NewInt(-3), 200), nil)
	checkTravels(t, netip.Prefix{}, netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("::ffff:1.2.3.4/128"))
}

func TestTimesKeepInstantAndOffset(t *testing.T) {
	now := time.Now()
	times := []time.Time{now, now.In(time.FixedZone("", -12345)), now.In(time.FixedZone("", 3600)), time.Unix(-1<<50, 1)}
	got, _, err := exchange.CodecFor[time.Time]().Decode(nil, encodeBatch(t, times))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range times {
		if !got[i].Equal(want) || got[i].Format(time.RFC3339Nano) != want.Format(time.RFC3339Nano) {
			t.Errorf("%v arrived as %v", want, got[i])
		}
	}
}

func TestCodecRefusals(t *testing.T) {
	type lock sync.Mutex
	type job struct{ Run func() }
	checkRefusals(t, map[string]error{
		"field jobs[].Run (func()) is a function": appendError[struct{ jobs []*job }](),
		"field Err (error) is an interface":       appendError[struct{ Err error }](),
		"field Mutex (sync.Mutex)":                appendError[struct{ sync.Mutex }](),
		"lock in it has meaning only":             appendError[*lock](),
		"unique.Handle[string]":                   appendError[unique.Handle[string]](),
		"time.Location":                           appendError[*time.Location](),
		"keys compare by address":                 appendError[map[*int]int](),
		"it is a channel":                         errorOf(exchange.CodecFor[chan int]().Append(nil, nil)),
	})
}

func TestCloneSharesNothingItOwns(t *testing.T) {
	trees := sampleTrees()
	c := exchange.CodecFor[treeRecord]().Clone(nil, trees)[1]
	c.next.label, c.children[0].label, c.byName["a"].label = "x", "y", "z"
	c.children[0].set[1] = struct{}{}
	clear(c.set)
	if !reflect.DeepEqual(trees, sampleTrees()) {
		t.Error("editing a clone changed the original")
	}

	type client struct{ sync.Mutex }
	type local struct {
		client *client
		zone   *time.Location
		err    error
		attrs  map[string]any
	}
	original := local{&client{}, time.Local, os.ErrClosed, map[string]any{"a": 1}}
	clone := exchange.CodecFor[local]().Clone(nil, []local{original})[0]
	if !reflect.DeepEqual(clone, original) || clone.client != original.client || clone.zone != time.Local {
		t.Errorf("clone is %v, want the resources of %v", clone, original)
	}
	if clear(clone.attrs); len(original.attrs) != 1 {
		t.Error("a map of interfaces is shared")
	}
}

func TestCyclicAndDeepValues(t *testing.T) {
	type link struct{ left, right *link }
	type nest map[int]nest
	ring, self := &link{}, nest{}
	ring.left, ring.right, self[0], self[1] = ring, ring, self, self
	var chain *link
	for range 50_000 {
		chain = &link{left: chain}
	}
	links := exchange.CodecFor[*link]()
	checkRefusals(t, map[string]error{
		"link: a value is cyclic": errorOf(links.Append(nil, []*link{ring})),
		"nest: a value is cyclic": errorOf(exchange.CodecFor[nest]().Append(nil, []nest{self})),
		"more than 10000 deep":    errorOf(links.Append(nil, []*link{chain})),
	})
	if c := links.Clone(nil, []*link{ring})[0]; c == ring || c.left != c || c.right != c {
		t.Error("the clone of a ring is not a new ring")
	}
	word := strconv.IntSize / 8
	if got, want := links.Bytes(links.Clone(nil, []*link{ring, chain})), 2*word*50_002; got != want {
		t.Errorf("Bytes = %d, want %d", got, want)
	}
}

func TestDecodeRefusesBadInput(t *testing.T) {
	type nest []nest
	huge := binary.AppendUvarint(nil, math.MaxUint64)
	// Every level claims nearly all the bytes that are left.
	greedy := append(bytes.Repeat(binary.AppendUvarint(nil, 10_000), 5000), make([]byte, 10_000)...)
	badBool := encodeBatch(t, make([][2]bool, 3))
	badBool[len(badBool)-1] = 2
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, c := range []struct {
		err  error
		want string
	}{
		{decodeError[uint64](huge), "unexpected EOF"},
		{decodeError[struct{}](huge), "unexpected EOF"},
		{decodeError[string](append([]byte{1}, huge...)), "unexpected EOF"},
		{decodeError[map[int]int](append([]byte{1}, huge...)), "unexpected EOF"},
		{decodeError[nest](greedy), "unexpected EOF"},
		{decodeError[nest](bytes.Repeat([]byte{2}, 20_000)), "deep"},
		{decodeError[int](bytes.Repeat([]byte{0xff}, 20)), "overflows"},
		{decodeError[[2]bool](badBool), "bool"},
		{decodeError[paddedKey](append([]byte{1}, bytes.Repeat([]byte{2}, 32)...)), "bool"},
		{decodeError[*byte]([]byte{1, 1, 0}), "pointer"},
		{decodeError[time.Time]([]byte{1, 0, 0xff, 0xff, 0xff, 0xff, 0x0f, 0}), "time"},
	} {
		checkRefusals(t, map[string]error{c.want: c.err})
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 8<<20 {
		t.Errorf("refusing allocated %d bytes", used)
	}
}

func decodeError[T any](wire []byte) error {
	_, _, err := exchange.CodecFor[T]().Decode(nil, wire)
	return err
}

func FuzzDecode(f *testing.F) {
	f.Add(encodeBatch(f, sampleTrees()))
	codec := exchange.CodecFor[treeRecord]()
	f.Fuzz(func(t *testing.T, wire []byte) {
		records, _, err := codec.Decode(nil, wire)
		if err != nil {
			return
		}
		if held := codec.Bytes(records); held > 100*len(wire) {
			t.Fatalf("%d bytes became %d", len(wire), held)
		}
		again, rest, err := codec.Decode(nil, encodeBatch(t, codec.Clone(nil, records)))
		if err != nil || len(rest) != 0 || !reflect.DeepEqual(again, records) {
			t.Fatalf("%+v came back as %+v, %v", records, again, err)
		}
	})
}

type wordRecord struct {
	word  string
	count int64
}

func wordRecords() []wordRecord {
	words := make([]wordRecord, 1024)
	for i := range words {
		words[i] = wordRecord{fmt.Sprintf("word%04d", i), int64(i)}
	}
	return words
}

func roundTripper[T any](tb testing.TB, records []T) func() {
	tb.Helper()
	codec, wire, out := exchange.CodecFor[T](), encodeBatch(tb, records), make([]T, len(records))
	return func() {
		wire, err := codec.Append(wire[:0], records)
		if err == nil {
			_, _, err = codec.Decode(out[:0], wire)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
}

func TestCodecAllocations(t *testing.T) {
	if allocs := testing.AllocsPerRun(5, roundTripper(t, make([]paddedKey, 100))); allocs != 0 {
		t.Errorf("flat records allocate %v times", allocs)
	}
	if allocs := testing.AllocsPerRun(5, roundTripper(t, wordRecords())); allocs > 20 {
		t.Errorf("1024 words allocate %v times", allocs)
	}
}

func TestCodecDescribesItsType(t *testing.T) {
	type id uint32
	type node struct {
		ID    id
		At    [2]time.Time
		Edges map[id][]*node
	}
	nodes, words, flat := exchange.CodecFor[node](), exchange.CodecFor[wordRecord](), exchange.CodecFor[paddedKey]()
	want := "exchange_test.node=struct{ID exchange_test.id=uint32; At [2]time.Time; Edges map[exchange_test.id][]*exchange_test.node}"
	if got := shape.RecordOf[node]().Signature; !strings.HasPrefix(got, want) {
		t.Errorf("signature is %s, want %s", got, want)
	}
	if !flat.Flat() || words.Flat() || nodes.Flat() ||
		shape.RecordOf[paddedKey]().Deep || shape.RecordOf[wordRecord]().Deep || !shape.RecordOf[node]().Deep {
		t.Error("Flat or Deep is wrong")
	}
	batch := wordRecords()
	if got, want := words.Bytes(batch), 1024*(int(reflect.TypeFor[wordRecord]().Size())+8); got != want {
		t.Errorf("Bytes of words = %d, want %d", got, want)
	}
	big := []map[string][]string{{strings.Repeat("k", 5000): {strings.Repeat("v", 5000)}}}
	if got := exchange.CodecFor[map[string][]string]().Bytes(big); got < 10_000 || got > 10_500 {
		t.Errorf("Bytes of a map = %d, want about 10,000", got)
	}
	numbers := make([]paddedKey, 5)
	poison(numbers)
	poison(batch)
	if last := numbers[4]; last.D != 0xdbdbdbdb || !last.E || batch[1023] != (wordRecord{}) {
		t.Errorf("poisoned records are %v and %v", last, batch[1023])
	}
}

// BenchmarkCodec encodes and decodes batches of 1024.
func BenchmarkCodec(b *testing.B) {
	for name, roundTrip := range map[string]func(){
		"flat":   roundTripper(b, make([]edgeKey, 1024)),
		"padded": roundTripper(b, make([]paddedKey, 1024)),
		"words":  roundTripper(b, wordRecords()),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				roundTrip()
			}
		})
	}
}

func appendError[T any]() error {
	_, err := exchange.CodecFor[T]().Append(nil, nil)
	return err
}
