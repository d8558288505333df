package mesh

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"
)

// protocolVersion changes with anything that processes send each other.
const protocolVersion = 1

// Hello is what a process brings to the mesh.
type Hello struct {
	Workers int      // must be the same in every process
	Graph   []string // one line a stage; must be the same in every process
	Note    []byte   // opaque; see Mesh.Note
}

// processStart tells a process from the one that it replaces.
var processStart = time.Now().UnixNano()

// A greeting is the first message on an authenticated connection. It is JSON,
// so that any two versions can read each other's Version.
type greeting struct {
	Version   int
	Processes int
	Process   int
	To        int // whom the dialer meant to reach
	Workers   int
	Graph     digest
	Note      []byte
	Started   int64
	Silence   time.Duration
	Call      string // random for each Connect
	Plain     bool   // the sender needs no encryption
}

type digest = [sha256.Size]byte

func digestLines(lines []string) (sum digest) {
	h := sha256.New()
	var buf []byte
	for _, line := range lines {
		buf = append(binary.AppendUvarint(buf[:0], uint64(len(line))), line...)
		h.Write(buf)
	}
	h.Sum(sum[:0])
	return sum
}

// A candidate is a connection to a peer that agrees with this process.
type candidate struct {
	conn   net.Conn // socket, or TLS over it
	socket *socket
	dialed bool
	peer   int
	theirs greeting
}

// A mismatch is a difference that rules out running together.
type mismatch struct {
	peer  int
	shape bool // the two may not agree on who else is to come
	text  string
}

func (m *mismatch) Error() string { return m.text }

// greet authenticates a connection and compares the two ends. If this end
// dialed, to is the process that it wants; otherwise to is negative.
func (j *joiner) greet(raw net.Conn, to int) (*candidate, error) {
	c := &candidate{socket: &socket{Conn: raw}, dialed: to >= 0}
	var err error
	if c.dialed {
		c.conn, err = j.credentials.dial(c.socket, j.cluster.Hosts[to])
	} else {
		c.conn, err = j.credentials.accept(c.socket)
	}
	if err != nil {
		return nil, err
	}
	ours := j.greeting
	ours.To, ours.Plain = to, j.credentials.local && c.socket.loopback()
	if err := c.trade(ours, &c.theirs); err != nil {
		return nil, err
	}
	c.peer = c.theirs.Process
	if err := j.compare(c, ours); err != nil {
		return nil, err
	}

	// TLS reads ahead, so neither end may send plain bytes until the other has
	// read its last record. The dialer knows that first, and says so.
	if ours.Plain && c.theirs.Plain {
		c.conn = c.socket
	}
	if c.dialed {
		return c, writeVote(c.conn, vote{})
	}
	_, err = readVote(c.conn)
	return c, err
}

// compare returns the first difference, in the same words at both ends.
func (j *joiner) compare(c *candidate, ours greeting) error {
	theirs := c.theirs
	differ := func(shape bool, what string, here, there any) error {
		a, b := ours.Process, theirs.Process
		if a > b {
			a, b, here, there = b, a, there, here
		}
		return &mismatch{c.peer, shape, fmt.Sprintf("processes differ in %s: process %d has %v, process %d has %v", what, a, here, b, there)}
	}
	dialer, listener := theirs, ours
	if c.dialed {
		dialer, listener = ours, theirs
	}
	switch {
	case ours.Version != theirs.Version:
		return differ(false, "protocol version", ours.Version, theirs.Version)
	case ours.Processes != theirs.Processes:
		return differ(true, "the number of processes", ours.Processes, theirs.Processes)
	case dialer.To != listener.Process || dialer.Process <= dialer.To || dialer.Process >= ours.Processes:
		return &mismatch{c.peer, true, fmt.Sprintf("processes differ in their hosts: process %d dialed process %d and reached process %d",
			dialer.Process, dialer.To, listener.Process)}
	case ours.Workers != theirs.Workers:
		return differ(false, "the number of workers", ours.Workers, theirs.Workers)
	case ours.Graph == theirs.Graph:
		return nil
	}
	var graph []string
	if err := c.trade(j.graph, &graph); err != nil {
		return err
	}
	i := 0
	for i < len(graph) && i < len(j.graph) && graph[i] == j.graph[i] {
		i++
	}
	line := func(graph []string) string {
		if i == len(graph) {
			return "no more stages"
		}
		return strconv.Quote(graph[i])
	}
	return differ(false, "their dataflow", line(j.graph), line(graph))
}

// trade sends one JSON message and receives one; the dialer sends first.
func (c *candidate) trade(ours, theirs any) error {
	if c.dialed {
		if err := writeMessage(c.conn, ours); err != nil {
			return err
		}
	}
	if err := readMessage(c.conn, theirs); err != nil || c.dialed {
		return err
	}
	return writeMessage(c.conn, ours)
}

func writeMessage(w io.Writer, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	} else if len(body) > MaxFrame {
		return frameTooLarge(len(body))
	}
	_, err = w.Write(appendFrame(nil, kindPlain, body, nil))
	return err
}

func readMessage(r io.Reader, message any) error {
	var size uint32
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return err
	} else if size > MaxFrame {
		return frameTooLarge(int(size))
	}
	body, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, message)
}
