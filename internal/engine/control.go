package engine

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/progress"
	api "github.com/gyre/gyre/worker"
)

// controlTag says what a message between processes is about.
type controlTag uint8

const (
	beginTag         controlTag = iota // from process 0: where the attempt starts
	hurryTag                           // to process 0: a checkpoint is wanted
	reshapeTag                         // to process 0: another shape is wanted
	orderTag                           // from process 0: make a cut
	receiptTag                         // to process 0: the sender's part of a checkpoint is stored
	outcomeTag                         // from process 0: a checkpoint is committed
	dismissTag                         // from process 0: the computation is over
	pieceTag                           // state for the next attempt
	refusalTag                         // why the state cannot be moved
	statsQuestionTag                   // statistics are wanted
	statsAnswerTag                     // here they are
)

// hear handles a control message, and may keep its body. It must not block.
func (p *attempt) hear(from int, tag controlTag, body []byte) error {
	if !p.expects(from, tag) {
		return errFrame
	}
	switch tag {
	case beginTag:
		return decode(body, p.begin)
	case hurryTag:
		p.keeper.want(func(k *keeper) { k.due = true })
	case reshapeTag:
		return decode(body, func(s api.Shape) { p.keeper.want(func(k *keeper) { k.shape = &s }) })
	case orderTag:
		return decode(body, p.obey)
	case receiptTag:
		return decode(body, p.keeper.collect)
	case outcomeTag:
		return decode(body, p.learn)
	case dismissTag:
		p.dismissed.Store(true)
		p.postAll(func(w *worker) { w.cut.over = true })
	case pieceTag:
		return p.receivePiece(body)
	case statsQuestionTag, statsAnswerTag:
		return p.hearStats(from, tag, body)
	case refusalTag:
		p.job.refuse(string(body))
	default:
		return errFrame
	}
	return nil
}

// expects reports whether a message makes sense between these two processes.
func (p *attempt) expects(from int, tag controlTag) bool {
	checkpointed := p.job.checkpointed()
	switch tag {
	case beginTag, outcomeTag, dismissTag:
		return checkpointed && from == 0
	case hurryTag, receiptTag:
		return checkpointed && p.layout.Process == 0
	case reshapeTag:
		return p.layout.Process == 0
	case orderTag:
		return from == 0
	default:
		return true
	}
}

func decode[T any](body []byte, handle func(T)) error {
	var message T
	if err := json.Unmarshal(body, &message); err != nil {
		return err
	}
	handle(message)
	return nil
}

// encode is for the plain structs that decode reads.
func encode(message any) []byte {
	body, err := json.Marshal(message)
	if err != nil {
		panic(fmt.Sprintf("gyre: encoding a %T: %v", message, err))
	}
	return body
}

// controlFrameBytes is how much of a control message one frame carries.
const controlFrameBytes = 1 << 20

// tell sends a control message of any size to a process, which may be this one. Any
// goroutine may call it. Messages arrive in order with each other and with data.
func (p *attempt) tell(to int, tag controlTag, body []byte) {
	if to == p.layout.Process {
		if err := p.hear(to, tag, body); err != nil {
			p.Stop(err)
		}
		return
	}
	n := p.network
	n.telling.Lock()
	defer n.telling.Unlock()
	if n.closed {
		return
	}
	for more := byte(1); more == 1; {
		size := min(len(body), controlFrameBytes)
		if size == len(body) {
			more = 0
		}
		n.transport.Send(to, mesh.Data, []byte{byte(controlLetter), byte(tag), more}, body[:size])
		body = body[size:]
	}
	n.transport.Flush()
}

// tellAll tells this process last, since what it hears may end the attempt.
func (p *attempt) tellAll(tag controlTag, body []byte) {
	for i := range p.layout.Processes {
		p.tell((p.layout.Process+1+i)%p.layout.Processes, tag, body)
	}
}

// hush drops control messages from now on, since nothing may follow a goodbye.
func (n *network) hush() {
	n.telling.Lock()
	defer n.telling.Unlock()
	n.closed = true
}

func (n *network) readControl(from int, frame []byte) error {
	if len(frame) < 2 {
		return errFrame
	}
	peer := &n.peers[from]
	if peer.control = append(peer.control, frame[2:]...); frame[1] == 1 {
		return nil
	}
	body := peer.control
	peer.control = nil
	return n.process.hear(from, controlTag(frame[0]), body)
}

func (o *outbox) addMarker(marker letter) {
	*o.queue.Add() = marker
	o.urgent = true
}

// mark sends a marker to the workers of all other processes.
func (n *network) mark(marker letter) {
	frame := binary.AppendUvarint([]byte{byte(markerLetter), byte(marker.place), marker.count}, marker.time.Epoch)
	for process := range n.peers {
		if process != n.process.layout.Process {
			n.transport.Send(process, mesh.Data, frame, nil)
		}
	}
}

func (n *network) readMarker(from *peer, frame []byte) error {
	if len(frame) < 3 || phase(frame[0]) > leaving || frame[1] > 1 {
		return errFrame
	}
	value, _ := binary.Uvarint(frame[2:])
	for local, w := range n.process.workers {
		from.outbox[local].addMarker(letter{time: progress.Time{Epoch: value}, place: int32(frame[0]), count: frame[1], kind: markerLetter})
		from.outbox[local].publish(w)
	}
	return nil
}

// post has the worker run f in its next step, which may be inside a callback.
func (w *worker) post(f func(*worker)) {
	w.mu.Lock()
	if !w.exited {
		w.questions = append(w.questions, f)
	}
	w.mu.Unlock()
	w.asked.Store(true)
	w.host.Bell.Ring()
}

func (p *attempt) postAll(f func(*worker)) {
	for _, w := range p.workers {
		w.post(f)
	}
}

// background runs a slow task off the workers. Its error ends the attempt.
func (p *attempt) background(task func() error) {
	run := func() {
		if err := task(); err != nil {
			p.Stop(err)
		}
	}
	if p.sim != nil {
		p.sim.once(func() {
			if p.ctx.Err() == nil {
				run()
			}
		})
	} else {
		p.tasks.Go(run)
	}
}
