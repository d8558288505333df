package progress

import "github.com/google/btree"

// tail is the overflow of a TimeMap. Its values are untyped, so that the tree's code is
// compiled once and not for every kind of map.
type tail struct{ tree *btree.BTree }

type tailItem struct {
	time  Time
	value any
}

func (a *tailItem) Less(b btree.Item) bool { return a.time.before(b.(*tailItem).time) }

func newTail() *tail { return &tail{btree.New(16)} }

func (t *tail) len() int { return t.tree.Len() }

func (t *tail) put(at Time, value any) { t.tree.ReplaceOrInsert(&tailItem{at, value}) }

func (t *tail) take(at Time) any {
	if item, ok := t.tree.Delete(&tailItem{time: at}).(*tailItem); ok {
		return item.value
	}
	return nil
}

func (t *tail) seek(from Time) (found Time, value any) {
	t.tree.AscendGreaterOrEqual(&tailItem{time: from}, func(item btree.Item) bool {
		found, value = item.(*tailItem).time, item.(*tailItem).value
		return false
	})
	return found, value
}

func (t *tail) each(visit func(Time, any) bool) {
	t.tree.Ascend(func(item btree.Item) bool { return visit(item.(*tailItem).time, item.(*tailItem).value) })
}
