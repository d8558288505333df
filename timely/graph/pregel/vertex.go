package pregel

// A Vertex is a vertex of the graph, during its call of [Program.Compute].
type Vertex[ID comparable, V, E, M any] struct {
	// ID names the vertex.
	ID ID
	// Value is kept from one superstep to the next, and is the result.
	Value V

	superstep  int
	halted     bool
	targets    []uint32
	edgeValues []E
	post       *post[ID, M]
	shared     []channel
}

// Superstep returns the number of the superstep, from 0.
func (v *Vertex[ID, V, E, M]) Superstep() int { return v.superstep }

// VoteToHalt puts the vertex to sleep after this call, until it gets a message.
func (v *Vertex[ID, V, E, M]) VoteToHalt() { v.halted = true }

// Edges returns the values of the vertex's outgoing edges, for reading or editing.
// Their order is arbitrary, but the same in every superstep.
func (v *Vertex[ID, V, E, M]) Edges() []E { return v.edgeValues }

// Target returns the vertex that an edge, given by its index in [Vertex.Edges], leads to.
func (v *Vertex[ID, V, E, M]) Target(edge int) ID { return v.post.targets.ids[v.targets[edge]] }

// SendAlong sends a message along one edge, given by its index in [Vertex.Edges].
func (v *Vertex[ID, V, E, M]) SendAlong(edge int, message M) {
	v.post.send(v.targets[edge:edge+1], message)
}

// SendAll sends a message along every outgoing edge.
func (v *Vertex[ID, V, E, M]) SendAll(message M) { v.post.send(v.targets, message) }

// SendTo sends a message to any vertex, which is added with a zero value if it does
// not exist. It costs a hash lookup that sending along an edge does not.
func (v *Vertex[ID, V, E, M]) SendTo(id ID, message M) {
	v.post.send(v.post.number([]ID{id}), message)
}

func (v *Vertex[ID, V, E, M]) channels() []channel { return v.shared }
