package shape

import "unsafe"

// A Dealer appends each record to the lane that owns its key group. Lane i of n owns
// the groups g with g*n>>8 == i. Every lane must have room for all the records.
type Dealer func(records Slice, lanes []Slice)

// DealerFor returns a Dealer that hashes as it goes, for small pointer-free records
// that start with a key of one word. For others it returns nil.
func (key *Key) DealerFor(r *Record) Dealer {
	if !key.dense || !r.Flat || !unalignedLoads {
		return nil
	}
	return dealers[[2]uintptr{key.root.size, r.root.size}]
}

// dealers are by the sizes of key and record, so that no program compiles its own.
var dealers = map[[2]uintptr]Dealer{
	{4, 4}:  deal[uint32, uint32],
	{4, 8}:  deal[uint32, uint64],
	{4, 12}: deal[uint32, [3]uint32],
	{4, 16}: deal[uint32, [2]uint64],
	{4, 24}: deal[uint32, [3]uint64],
	{8, 8}:  deal[uint64, uint64],
	{8, 12}: deal[uint64, [3]uint32],
	{8, 16}: deal[uint64, [2]uint64],
	{8, 24}: deal[uint64, [3]uint64],
	{8, 32}: deal[uint64, [4]uint64],
}

func deal[K uint32 | uint64, R any](erased Slice, lanes []Slice) {
	records := Typed[R](erased)
	size := int(unsafe.Sizeof(records[0]))
	if len(lanes) == 2 {
		highs := halve[K](records, unsafe.Add(lanes[0].data, lanes[0].Len*size), unsafe.Add(lanes[1].data, lanes[1].Len*size))
		lanes[0].Len, lanes[1].Len = lanes[0].Len+len(records)-highs, lanes[1].Len+highs
		return
	}
	for i := range records {
		lane := &lanes[uint64(*(*K)(unsafe.Pointer(&records[i])))*spread>>56*uint64(len(lanes))>>8]
		*(*R)(unsafe.Add(lane.data, lane.Len*size)) = records[i]
		lane.Len++
	}
}

// halve writes each record to both lanes and keeps one, which needs neither a branch
// nor a count in memory for the next record to wait on.
//
//go:noinline
func halve[K uint32 | uint64, R any](records []R, low, high unsafe.Pointer) (highs int) {
	size := int(unsafe.Sizeof(records[0]))
	for i := range records {
		r, upper := records[i], int(uint64(*(*K)(unsafe.Pointer(&records[i])))*spread>>63)
		*(*R)(unsafe.Add(low, (i-highs)*size)), *(*R)(unsafe.Add(high, highs*size)) = r, r
		highs += upper
	}
	return highs
}
