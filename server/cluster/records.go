package cluster

import "sandhub/hub/store"

// Records is what store.Store.E2BSnapshots is for one hub.
type Records struct{ node *Node }

// E2BSnapshots returns the records that all nodes share.
func (n *Node) E2BSnapshots() Records { return Records{n} }

// All returns the records.
func (r Records) All() (records []store.Record, _ error) {
	err := r.node.catchUp(r.node.life)
	for id, record := range r.node.e2bSnapshots.All() {
		records = append(records, store.Record{ID: id, JSON: *record})
	}
	return records, err
}

// Save adds or replaces a record.
func (r Records) Save(record store.Record) error {
	return r.node.e2bSnapshots.Set(r.node.life, record.ID, &record.JSON)
}

// Delete deletes a record, if there is one.
func (r Records) Delete(id string) error { return r.node.e2bSnapshots.Set(r.node.life, id, nil) }
