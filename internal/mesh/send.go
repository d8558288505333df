package mesh

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
)

const (
	// eagerBytes of queued frames are worth a write without waiting for Flush.
	eagerBytes = 48 << 10

	// A frame is compressed only when it would wait behind congestedBytes for
	// a link that leaves this machine: then the network is the bottleneck.
	congestedBytes = 256 << 10
	minCompressed  = 1 << 10

	// compressPause frames go as they are after one that shrank too little.
	compressPause = 32
)

// sender is the outgoing half of a link.
type sender struct {
	out        [lanes]queue
	remote     bool         // the peer is not on loopback
	pause      atomic.Int32 // frames until compression is tried again
	unflushed  atomic.Bool  // something was queued since the last push began
	wanted     atomic.Bool  // the holder of writing must push once more
	aborting   atomic.Bool
	wakeWriter chan struct{}

	writing sync.Mutex // held to push; callers only ever try it
	stalled bool       // the socket is full and writeLoop has been told
	shut    bool       // nothing more can be written
}

// A queue holds a lane's encoded frames until the socket has room.
type queue struct {
	mu      sync.Mutex
	filling []byte
	waiting atomic.Int64 // bytes in filling and draining

	draining []byte // guarded by sender.writing
	drained  int

	frames, bytes atomic.Uint64
}

// add queues a frame and returns the number of bytes now waiting.
func (q *queue) add(k kind, head, body []byte) int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.filling = appendFrame(q.filling, k, head, body)
	return q.waiting.Add(int64(prefixSize + len(head) + len(body)))
}

// take removes up to maxChunk bytes, which are valid until the next call.
func (q *queue) take() []byte {
	if q.waiting.Load() == 0 {
		return nil
	}
	if q.drained == len(q.draining) {
		q.mu.Lock()
		q.filling, q.draining, q.drained = q.draining[:0], q.filling, 0
		q.mu.Unlock()
	}
	chunk := q.draining[q.drained:min(q.drained+maxChunk, len(q.draining))]
	q.drained += len(chunk)
	q.waiting.Add(-int64(len(chunk)))
	return chunk
}

func (l *link) send(lane Lane, head, body []byte) {
	q, size := &l.out[lane], len(head)+len(body)
	q.frames.Add(1)
	q.bytes.Add(uint64(size))
	var waiting int64
	if l.remote && size >= minCompressed && q.waiting.Load() >= congestedBytes && l.pause.Add(-1) < 0 {
		waiting = l.addCompressed(q, head, body)
	} else {
		waiting = q.add(kindPlain, head, body)
	}
	l.unflushed.Store(true)
	if waiting >= eagerBytes {
		l.flush()
	}
}

type compressor struct{ plain, block []byte }

var compressors = sync.Pool{New: func() any { return new(compressor) }}

func (l *link) addCompressed(q *queue, head, body []byte) int64 {
	c := compressors.Get().(*compressor)
	defer compressors.Put(c)
	c.plain = append(append(c.plain[:0], head...), body...)
	c.block = s2.Encode(slices.Grow(c.block[:0], s2.MaxEncodedLen(len(c.plain))), c.plain)
	if len(c.block) > len(c.plain)-len(c.plain)/8 {
		l.pause.Store(compressPause)
		return q.add(kindPlain, c.plain, nil)
	}
	l.pause.Store(0)
	return q.add(kindCompressed, c.block, nil)
}

func (l *link) sayGoodbye() {
	for lane := range lanes {
		l.out[lane].add(kindGoodbye, nil, nil)
	}
	l.goodbyes.Add(1)
	l.flush()
}

func (l *link) sayAbort(notice []byte) {
	l.aborting.Store(true)
	l.out[Progress].add(kindAbort, notice, nil)
	l.flush()
}

// flush pushes, or leaves that to whoever is pushing already.
func (l *link) flush() {
	l.wanted.Store(true)
	for l.wanted.Load() && l.writing.TryLock() {
		l.wanted.Store(false)
		if !l.stalled && !l.push(false) {
			l.stalled = true
			signal(l.wakeWriter)
		}
		l.writing.Unlock()
	}
}

// writeLoop takes over when the socket is full.
func (l *link) writeLoop() {
	for {
		select {
		case <-l.wakeWriter:
		case <-l.ended:
			return
		}
		l.writing.Lock()
		l.push(true)
		l.stalled = false
		l.writing.Unlock()
		l.flush()
	}
}

// push moves the queues to the socket, one chunk of each lane a write, and
// reports whether that is done. If wait is false it stops at a full socket.
func (l *link) push(wait bool) bool {
	for !l.shut {
		l.unflushed.Store(false)
		finished := l.finished() // read first: our goodbyes are queued by then
		empty, err := l.socket.drain(wait)
		if err == nil && !empty {
			return false
		}
		wrote := false
		if err == nil {
			wrote, err = l.writeChunks()
		}
		switch {
		case err != nil:
			// The reader reports the loss, after any abort notice still unread.
			l.shut = true
		case wrote:
		case finished:
			l.shut = true
			l.socket.closeWrite()
		default:
			return true
		}
	}
	return true
}

func (l *link) writeChunks() (wrote bool, err error) {
	for lane := range lanes {
		if lane == Data && l.aborting.Load() {
			continue
		}
		if chunk := l.out[lane].take(); len(chunk) > 0 {
			if _, err := l.session.streams[lane].Write(chunk); err != nil {
				return false, err
			}
		}
	}
	return l.session.writeTo(l.conn)
}

// trimQueues gives back the memory that a burst left behind.
func (l *link) trimQueues() {
	if !l.writing.TryLock() {
		return
	}
	for lane := range lanes {
		q := &l.out[lane]
		q.mu.Lock()
		if q.waiting.Load() == 0 {
			q.filling, q.draining, q.drained = trimmed(q.filling), trimmed(q.draining), 0
		}
		q.mu.Unlock()
	}
	l.writing.Unlock()
	l.flush() // on behalf of anyone who found the lock taken
}
