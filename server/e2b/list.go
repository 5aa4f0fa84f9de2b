package e2b

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const defaultPageSize = 100

// listed is something with a place in a list. Positions sort as text, oldest first.
type listed[T any] struct {
	position string
	item     T
}

func positionOf(at time.Time, id string) string { return fmt.Sprintf("%020d-%s", at.UnixNano(), id) }

// page returns the items that a request asks for, newest first by default, and names the next page in a header.
func page[T any](w http.ResponseWriter, query url.Values, all []listed[T]) ([]T, error) {
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultPageSize)))
	if err != nil || limit < 1 {
		return nil, invalid("limit is %.40q; give a number from 1", query.Get("limit"))
	}
	direction, known := map[string]int{"": -1, "desc": -1, "asc": 1}[query.Get("order")]
	if !known {
		return nil, invalid(`order is %.40q; use "asc" or "desc"`, query.Get("order"))
	}
	if last := query.Get("nextToken"); last != "" {
		if strings.IndexByte(last, '-') != 20 {
			return nil, invalid("nextToken is %.100q; use the one of an earlier page", last)
		}
		all = slices.DeleteFunc(all, func(each listed[T]) bool { return direction*strings.Compare(each.position, last) <= 0 })
	}
	slices.SortFunc(all, func(a, b listed[T]) int { return direction * strings.Compare(a.position, b.position) })
	if len(all) > limit {
		all = all[:limit]
		w.Header().Set("X-Next-Token", all[limit-1].position)
	}
	items := make([]T, len(all))
	for i, each := range all {
		items[i] = each.item
	}
	return items, nil
}

// selection is the filter of a list of sandboxes.
type selection struct {
	metadata     map[string]string
	states       []string
	template     string
	startedAfter time.Time
}

func parseSelection(query url.Values) (chosen selection, err error) {
	chosen.template = query.Get("template")
	chosen.states = strings.FieldsFunc(strings.Join(query["state"], ","), func(r rune) bool { return r == ',' })
	for _, state := range chosen.states {
		if state != running && state != paused {
			return chosen, invalid(`state is %.40q; use "running" or "paused"`, state)
		}
	}
	if after := query.Get("startedAfter"); after != "" {
		if chosen.startedAfter, err = time.Parse(time.RFC3339, after); err != nil {
			return chosen, invalid("startedAfter is %.40q; give a time such as 2030-01-02T15:04:05Z", after)
		}
	}
	pairs, err := url.ParseQuery(query.Get("metadata"))
	if err != nil {
		return chosen, invalid("metadata must have the form of a query, such as user=a&app=b: %v", err)
	}
	chosen.metadata = map[string]string{}
	for name := range pairs { // the SDKs escape each name and each value once more
		plainName, err1 := url.PathUnescape(name)
		plainValue, err2 := url.PathUnescape(pairs.Get(name))
		if err := cmp.Or(err1, err2); err != nil {
			return chosen, invalid("metadata has a %% that starts no escape: %v", err)
		}
		chosen.metadata[plainName] = plainValue
	}
	return chosen, nil
}

func (s selection) matches(stored record) bool {
	for name, wanted := range s.metadata {
		if value, isSet := stored.Metadata[name]; !isSet || value != wanted {
			return false
		}
	}
	inState := len(s.states) == 0 || slices.Contains(s.states, stored.state())
	return inState && (s.template == "" || s.template == stored.Template) && !stored.StartedAt.Before(s.startedAfter)
}

func (a *Adapter) list(w http.ResponseWriter, r *http.Request) error {
	return a.listBy(w, r, r.URL.Query())
}

// listRunning is the older route, which has no pages.
func (a *Adapter) listRunning(w http.ResponseWriter, r *http.Request) error {
	return a.listBy(w, r, url.Values{"metadata": r.URL.Query()["metadata"], "state": {running}, "limit": {"1000000000"}})
}

func (a *Adapter) listBy(w http.ResponseWriter, r *http.Request, query url.Values) error {
	own, err := a.summariesFor(query)
	if err != nil {
		return err
	}
	var found []listed[summary]
	seen := map[string]bool{} // one that is moving can be on two nodes
	for _, each := range slices.Concat(append(askOthers[[]summary](r.Context(), a, question{List: &query}), own)...) {
		if !seen[each.SandboxID] {
			seen[each.SandboxID] = true
			found = append(found, listed[summary]{positionOf(each.StartedAt, a.workspaceOf(each.SandboxID)), each})
		}
	}
	summaries, err := page(w, query, found)
	if err == nil {
		writeJSON(w, http.StatusOK, summaries)
	}
	return err
}

// summariesFor returns all of this hub's sandboxes that a query selects.
func (a *Adapter) summariesFor(query url.Values) (summaries []summary, _ error) {
	chosen, err := parseSelection(query)
	if err != nil {
		return nil, err
	}
	for _, box := range a.all() {
		if chosen.matches(box.record()) {
			summaries = append(summaries, a.summarize(box))
		}
	}
	return summaries, nil
}
